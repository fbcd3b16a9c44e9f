"""What follows from counting entries, wherever they are held."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from typing import Any, ClassVar

import numpy as np

from rankfill.core.arrays import Indices
from rankfill.core.caching import cached_property

ROWS, COLS = 0, 1


class Counts(ABC):
    shape: tuple[int, int]
    is_whole: ClassVar[bool]
    """Whether the entries are in arrays at hand, and not in blocks."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def degrees(self) -> tuple[Indices, Indices]:
        """How many entries each row has, and each column."""

    @property
    def shorter_side(self) -> int:
        return shorter_side(self.shape)

    @property
    def density(self) -> float:
        """The share of cells that are observed."""
        return len(self) / (self.shape[ROWS] * self.shape[COLS])

    @property
    def noise_norm(self) -> float:
        """The spectral norm of residuals of size 1, within a small factor."""
        return (len(self) * self.density) ** 0.25

    @cached_property
    def occupied_shape(self) -> tuple[int, int]:
        """The shape without empty rows and columns."""
        n_rows, n_cols = (int(np.count_nonzero(degrees)) for degrees in self.degrees)
        return n_rows, n_cols

    @cached_property
    def heaviest(self: Any) -> float:
        """The largest weight, over the mean one."""
        return float(self.weights.max() / self.weights.mean())

    def spare(self, rank: int) -> int:
        """How many entries there are beyond the counting limit. Negative if too few."""
        return len(self) - degrees_of_freedom(self.occupied_shape, rank)

    def oversampling(self, rank: int) -> float:
        return len(self) / degrees_of_freedom(self.occupied_shape, rank)

    @property
    def highest_rank(self) -> int:
        """The highest rank within the counting limit; 0 if there is none."""
        ranks = range(1, min(self.occupied_shape) + 1)
        return bisect_left(ranks, True, key=lambda rank: self.spare(rank) < 0)


def shorter_side(shape: tuple[int, int]) -> int:
    return ROWS if shape[ROWS] < shape[COLS] else COLS


def degrees_of_freedom(shape: tuple[int, int], rank: int) -> int:
    """How many numbers it takes to describe a matrix of this shape and rank."""
    rank = min(rank, *shape)
    return rank * (shape[0] + shape[1] - rank)
