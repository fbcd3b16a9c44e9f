"""Distinct observed entries, indexed by row and by column."""

from bisect import bisect_left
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
    def merged(cls, observations: Observations, allow_empty: bool = False) -> Self:
        """Drop entries of weight 0, and give a repeated position its weighted mean."""
        rows, cols, values = observations.rows, observations.cols, observations.values
        weights = observations.weights
        if weights is None:
            weights = np.ones(len(values))
        elif not (kept := weights > 0).all():
            rows, cols, values, weights = rows[kept], cols[kept], values[kept], weights[kept]
        if len(values) == 0 and not allow_empty:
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

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        # Leave the cached index behind.
        return type(self), (self.rows, self.cols, self.values, self.weights, self.shape)

    def check_whole(self) -> None:
        """Refuse arrays that break this class's promises, as in a damaged file."""
        Observations(self.rows, self.cols, self.values, self.shape, self.weights)
        if (np.diff(self.keys) <= 0).any():
            raise ValueError("the entries are out of order")

    @property
    def keys(self) -> Indices:
        """One ascending number for each position."""
        return position_keys(self.rows, self.cols)

    def nodes(self, side: int) -> Indices:
        return self.cols if side == COLS else self.rows

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        """The view from the rows and the view from the columns."""
        row_starts, col_starts = (
            np.concatenate([[0], np.bincount(nodes, minlength=size).cumsum()])
            for nodes, size in zip((self.rows, self.cols), self.shape, strict=True)
        )
        order, places = np.empty((2, len(self)), np.int32)
        graph.group(self.cols, col_starts, order, places)
        values, weights = self.values.take(order), self.weights.take(order)
        return (
            Side(row_starts, self.cols, places, self.values, self.weights),
            Side(col_starts, self.rows.take(order), order, values, weights),
        )

    @cached_property
    def graph(self) -> tuple[Indices, Indices]:
        """Starts and neighbours as in a `Side`, for the rows and then the columns as one list."""
        by_row, by_col = self.sides
        starts = np.concatenate([by_row.starts, len(self) + by_col.starts[1:]])
        return starts, np.concatenate([by_row.others + self.shape[ROWS], by_col.others])

    @property
    def shorter_side(self) -> int:
        return ROWS if self.shape[ROWS] < self.shape[COLS] else COLS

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
        n_rows, n_cols = (int(np.count_nonzero(side.degrees)) for side in self.sides)
        return n_rows, n_cols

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

    def revised(self, change: "Entries") -> Self:
        """With a change's entries in place of those at their positions; weight 0 removes one."""
        rows, cols = np.append(change.rows, self.rows), np.append(change.cols, self.cols)
        _, firsts = np.unique(np.append(change.keys, self.keys), return_index=True)
        values, weights = (
            np.append(change.values, self.values),
            np.append(change.weights, self.weights),
        )
        kept = firsts[weights[firsts] > 0]
        return type(self)(rows[kept], cols[kept], values[kept], weights[kept], change.shape)

    def with_values(self, values: Floats) -> Self:
        return self._with(values, self.weights)

    def with_weights(self, weights: Floats | None) -> Self:
        """The same entries under other weights; None makes them all 1."""
        if weights is None and (self.weights == 1).all():
            return self
        return self._with(self.values, np.ones(len(self)) if weights is None else weights)

    def _with(self, values: Floats, weights: Floats) -> Self:
        changed = type(self)(self.rows, self.cols, values, weights, self.shape)
        by_row, by_col = self.sides
        if values is not self.values:
            by_col = by_col._replace(values=values.take(by_col.twins))
        if weights is not self.weights:
            by_col = by_col._replace(weights=weights.take(by_col.twins))
        # The index is the same, so fill the cache instead of sorting again.
        vars(changed)["sides"] = by_row._replace(values=values, weights=weights), by_col
        return changed

    def select(self, kept: Flags) -> Self:
        """Some of the entries, in a matrix of the same shape."""
        rows, cols = self.rows[kept], self.cols[kept]
        return type(self)(rows, cols, self.values[kept], self.weights[kept], self.shape)

    def submatrix(self, kept_rows: Flags, kept_cols: Flags) -> Self:
        """The matrix of some rows and columns, renumbered."""
        if kept_rows.all() and kept_cols.all():
            return self
        part = self.select(kept_rows[self.rows] & kept_cols[self.cols])
        rows = (kept_rows.cumsum(dtype=np.int32) - 1)[part.rows]
        cols = (kept_cols.cumsum(dtype=np.int32) - 1)[part.cols]
        shape = (int(kept_rows.sum()), int(kept_cols.sum()))
        return type(self)(rows, cols, part.values, part.weights, shape)


def position_keys(rows: Indices, cols: Indices) -> Indices:
    """One number for each position, in order of row and then column, whatever the shape."""
    return rows.astype(np.int64) << 32 | cols


def degrees_of_freedom(shape: tuple[int, int], rank: int) -> int:
    """How many numbers it takes to describe a matrix of this shape and rank."""
    rank = min(rank, *shape)
    return rank * (shape[0] + shape[1] - rank)
