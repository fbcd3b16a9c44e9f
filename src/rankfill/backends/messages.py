"""What each side last told the other: for each entry, a cavity and its variance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from rankfill.core.arrays import Flags, Floats
from rankfill.core.entries import COLS, Entries
from rankfill.core.factors import Factors
from rankfill.kernels.lanes import padded, padded_zeros

# Messages are most of a fit's memory, so they are changed in place, this many at a time.
_BLOCK = 4096


@dataclass
class Messages:
    """For each side, in that side's order of entries."""

    vectors: list[Floats]
    variances: list[Floats]

    @classmethod
    def first(
        cls,
        entries: Entries,
        factors: Factors,
        variance: float,
        dtype: DTypeLike = np.float64,
        room: int = 0,
    ) -> Self:
        """Whole factors, all with one variance, stored as `dtype` with `room` for more entries."""
        messages = cls([], [np.full(len(entries), variance) for _ in factors])
        for view, factor in zip(entries.sides, factors, strict=True):
            nodes = np.repeat(np.arange(len(factor)), view.degrees)
            messages.vectors.append(padded_zeros(len(nodes) + room, factors.rank, dtype))
            padded(factor).astype(dtype).take(nodes, 0, messages.vectors[-1][: len(nodes)], "clip")
        return messages

    def transform(self, side: int, matrix: Floats) -> None:
        """Multiply one side's cavities by a square matrix."""
        for first in range(0, len(self.vectors[side]), _BLOCK):
            block = self.vectors[side][first : first + _BLOCK, : len(matrix)]
            block[:] = block @ matrix.astype(block.dtype)

    def admit(self, entries: Entries, old: Flags, factors: Factors, variance: float) -> None:
        """Spread out over more `entries`. Those not marked `old` start with whole factors."""
        twins = entries.sides[COLS].twins
        for side, flags in enumerate((old, old[twins])):
            vectors, places, new = self.vectors[side], np.flatnonzero(flags), np.flatnonzero(~flags)
            for first in reversed(range(0, len(places), _BLOCK)):
                block = places[first : first + _BLOCK]
                vectors[block] = vectors[first : first + len(block)].copy()
            nodes = entries.nodes(side)[twins[new] if side == COLS else new]
            vectors[new, : factors.rank] = factors[side][nodes]
            variances = np.full(len(flags), variance)
            variances[places] = self.variances[side]
            self.variances[side] = variances
