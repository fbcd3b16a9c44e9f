"""What a model expects of some cells."""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats


class Belief(NamedTuple):
    mean: Floats
    variance: Floats

    @classmethod
    def joined(cls, parts: "list[Belief]", axis: int = 0) -> "Belief":
        return cls(*(np.concatenate(arrays, axis) for arrays in zip(*parts, strict=True)))

    def at(self, *index: object) -> "Belief":
        return Belief(self.mean[index], self.variance[index])  # type: ignore[index]

    def mixed(self, weights: Floats) -> "Belief":
        """The mixture of the beliefs along the first axis, with weights that sum to 1."""
        mean = (weights * self.mean).sum(axis=0)
        return Belief(mean, (weights * (self.variance + (self.mean - mean) ** 2)).sum(axis=0))
