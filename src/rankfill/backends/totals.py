"""The side that is not cut: blocks add up its nodes' sums, which are then solved once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.kernels.lanes import padded_width, padded_zeros


@dataclass(eq=False)
class Totals:
    """For each node Σ vvᵀ/s, of which the upper triangle counts, and below it Σ yv/s."""

    array: Floats
    rank: int

    @classmethod
    def zeros(cls, n_nodes: int, rank: int) -> Self:
        width = padded_width(rank)
        rows = padded_zeros(n_nodes * (width + 1), rank)
        return cls(rows.reshape(n_nodes, width + 1, width), rank)

    def __add__(self, other: Self) -> Self:
        # The blocks of one process have added to the same array already.
        return self if other is self else type(self)(self.array + other.array, self.rank)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only what counts travels: a third of the array, at usual ranks."""
        return _unpacked, (self._flat.take(self._places, axis=1), self.rank)

    def __sizeof__(self) -> int:
        return self.array.nbytes

    @property
    def _flat(self) -> Floats:
        return self.array.reshape(len(self.array), self.array[:1].size)

    @property
    def _places(self) -> np.ndarray:
        (rows, cols), width = np.triu_indices(self.rank), self.array.shape[2]
        return np.append(rows * width + cols, width * width + np.arange(self.rank))


def _unpacked(packed: Floats, rank: int) -> Totals:
    totals = Totals.zeros(len(packed), rank)
    totals._flat[:, totals._places] = packed
    return totals
