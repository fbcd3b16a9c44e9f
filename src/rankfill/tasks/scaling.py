"""The change of units under which solvers see every problem."""

import math
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.entries import Entries


class Scaling(NamedTuple):
    """Divide by these, and weights have mean 1 and values have weighted mean square 1."""

    value: float
    weight: float

    @classmethod
    def of(cls, entries: Entries) -> Self:
        # Dividing by the largest first keeps the squares from overflowing.
        heaviest, largest = entries.weights.max(), np.abs(entries.values).max() or 1.0
        weights = entries.weights / heaviest
        mean_square = weights @ (entries.values / largest) ** 2 / weights.sum()
        return cls(float(largest * (math.sqrt(mean_square) or 1)), float(heaviest * weights.mean()))

    def scale(self, entries: Entries) -> Entries:
        return entries.rescaled(0.0, self.value, self.weight, np.float64)

    @property
    def penalty(self) -> float:
        return self.value * self.weight
