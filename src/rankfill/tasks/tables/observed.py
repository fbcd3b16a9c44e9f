"""Rows grouped by where their gaps are. Within a group, the scores share one covariance."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats, Indices


class Observed(NamedTuple):
    known: Floats
    """The rows, with 0 in their gaps."""
    patterns: Floats
    """For each group, 1 in the columns that it has, and 0 in the others."""
    groups: Indices
    """Each row's group."""

    @classmethod
    def of(cls, rows: Floats) -> Self:
        seen = ~np.isnan(rows)
        bits = np.packbits(seen, axis=1)
        order = np.lexsort(bits.T)
        starts = np.ones(len(rows), bool)
        starts[1:] = (bits[order[1:]] != bits[order[:-1]]).any(axis=1)
        groups = np.empty(len(rows), np.intp)
        groups[order] = starts.cumsum() - 1
        return cls(np.where(seen, rows, 0.0), seen[order[starts]].astype(float), groups)
