"""All that learning a prior needs to know about a side's factors. Blocks of nodes add up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rankfill.core.arrays import Floats


@dataclass(frozen=True)
class Moments:
    count: int
    mean: Floats
    scatter: Floats
    """About the mean, with each node's own covariance added."""
    cross: Floats
    """``features.T @ factor``; empty without features."""

    @classmethod
    def of(
        cls, factor: Floats, covariance: Floats | float = 0.0, features: Floats | None = None
    ) -> Self:
        """`covariance` is the mean of the nodes' own."""
        mean = factor.sum(axis=0) / max(len(factor), 1)
        centred = factor - mean
        cross = factor[:0] if features is None else features.T @ factor
        return cls(len(factor), mean, centred.T @ centred + len(factor) * covariance, cross.copy())

    def __add__(self, other: Self) -> Self:
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / max(count, 1)
        scatter = self.scatter + other.scatter + self.count * share * np.outer(gap, gap)
        return type(self)(count, self.mean + share * gap, scatter, self.cross + other.cross)

    @property
    def square(self) -> Floats:
        """The mean outer product of a node's factor with itself."""
        return self.scatter / self.count + np.outer(self.mean, self.mean)

    def transformed(self, matrix: Floats) -> Self:
        """Those of ``factor @ matrix``."""
        scatter = matrix.T @ self.scatter @ matrix
        return type(self)(self.count, self.mean @ matrix, scatter, self.cross @ matrix)
