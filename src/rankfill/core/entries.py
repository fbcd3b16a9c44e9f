"""Distinct observed entries, indexed by row and by column."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations
from rankfill.kernels import graph

ROWS, COLS = 0, 1


class Side(NamedTuple):
    """The entries as the rows see them, or as the columns do. Either is called a node."""

    starts: Indices
    """Node i has the entries from ``starts[i]`` up to ``starts[i + 1]``."""
    others: Indices
    """Each entry's node on the other side."""
    twins: Indices
    """Each entry's place in the other side's order."""
    values: Floats
    weights: Floats

    @property
    def degrees(self) -> Indices:
        return np.diff(self.starts)


@dataclass(frozen=True, eq=False)
class Entries:
    """Entries sorted by row, then column. No position repeats and every weight is positive."""

    rows: Indices
    cols: Indices
    values: Floats
    weights: Floats
    shape: tuple[int, int]

    @classmethod
    def merged(cls, observations: Observations) -> Self:
        """Drop entries of weight 0, and give a repeated position its weighted mean."""
        rows, cols, values = observations.rows, observations.cols, observations.values
        weights = observations.weights
        if weights is None:
            weights = np.ones(len(values))
        elif not (kept := weights > 0).all():
            rows, cols, values, weights = rows[kept], cols[kept], values[kept], weights[kept]
        if len(values) == 0:
            cause = "every weight is 0" if len(observations) else "there are no observed entries"
            raise RankfillError(f"{cause}, so there is nothing to complete the matrix from")
        keys = rows.astype(np.int64) * observations.shape[1] + cols
        if not (keys[1:] > keys[:-1]).all():
            order = np.argsort(keys)
            firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
            rows, cols = rows[order[firsts]], cols[order[firsts]]
            values, weights = values[order], weights[order]
            if len(firsts) < len(keys):
                totals = np.add.reduceat(weights, firsts)
                shares = weights / np.repeat(totals, np.diff(firsts, append=len(keys)))
                values, weights = np.add.reduceat(shares * values, firsts), totals
        return cls(rows, cols, values, weights, observations.shape)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        """The view from the rows and the view from the columns."""
        row_starts, col_starts = (
            np.concatenate([[0], np.bincount(nodes, minlength=size).cumsum()])
            for nodes, size in zip((self.rows, self.cols), self.shape, strict=True)
        )
        order, places = np.empty((2, len(self)), np.int32)
        graph.group(self.cols, col_starts, order, places)
        by_col = (array.take(order) for array in (self.rows, self.values, self.weights))
        return (
            Side(row_starts, self.cols, places, self.values, self.weights),
            Side(col_starts, next(by_col), order, *by_col),
        )

    @cached_property
    def energy(self) -> float:
        """The weighted sum of squared values."""
        return float(self.weights @ self.values**2)

    def select(self, kept: Flags) -> Self:
        """Some of the entries, in a matrix of the same shape."""
        parts = (array[kept] for array in (self.rows, self.cols, self.values, self.weights))
        rows, cols, values, weights = parts
        return type(self)(rows, cols, values, weights, self.shape)

    def submatrix(self, kept_rows: Flags, kept_cols: Flags) -> Self:
        """The matrix of some rows and columns, renumbered."""
        if kept_rows.all() and kept_cols.all():
            return self
        part = self.select(kept_rows[self.rows] & kept_cols[self.cols])
        rows = (kept_rows.cumsum(dtype=np.int32) - 1)[part.rows]
        cols = (kept_cols.cumsum(dtype=np.int32) - 1)[part.cols]
        shape = (int(kept_rows.sum()), int(kept_cols.sum()))
        return type(self)(rows, cols, part.values, part.weights, shape)


def degrees_of_freedom(shape: tuple[int, int], rank: int) -> int:
    """How many numbers it takes to describe a matrix of this shape and rank."""
    rank = min(rank, *shape)
    return rank * (shape[0] + shape[1] - rank)
