"""Distinct observed entries, indexed by row and by column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices, is_even, picked
from rankfill.core.caching import cached_property
from rankfill.core.counts import COLS as COLS
from rankfill.core.counts import ROWS as ROWS
from rankfill.core.counts import Counts
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations
from rankfill.core.ordering import by_position, without_repeats
from rankfill.kernels import graph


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


@dataclass(frozen=True, eq=False)
class Entries(Counts):
    """Entries sorted by row, then column. No position repeats and every weight is positive."""

    rows: Indices
    cols: Indices
    values: Floats
    weights: Floats
    shape: tuple[int, int]

    is_whole = True

    @classmethod
    def merged(cls, observations: Observations, allow_empty: bool = False) -> Self:
        """Drop entries of weight 0, and give a repeated position its weighted mean."""
        entries = cls.listed(observations)
        if len(entries) == 0 and not allow_empty:
            cause = "every weight is 0" if len(observations) else "there are no observed entries"
            raise RankfillError(f"{cause}, so there is nothing to complete the matrix from")
        return entries.in_order()

    @classmethod
    def listed(cls, observations: Observations) -> Self:
        """Those of positive weight, as they come; see `in_order`."""
        rows, cols, values = observations.rows, observations.cols, observations.values
        weights = ones(len(values)) if observations.weights is None else observations.weights
        entries = cls(rows, cols, values, weights, observations.shape)
        return entries.select(weights > 0) if observations.n_weighted < len(values) else entries

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        """Pieces of one shape, one after another; see `in_order`."""
        *parts, weights = zip(*(piece.arrays for piece in pieces), strict=True)
        rows, cols, values = map(np.concatenate, parts)
        even = all((part == 1).all() for part in weights)
        joined = ones(len(rows)) if even else np.concatenate(weights)
        return cls(rows, cols, values, joined, pieces[0].shape)

    def in_order(self) -> Self:
        """Keep the class's promises of order and of no repeats, for arrays that may break them."""
        arrays = by_position(self.arrays, self.shape)
        return self if arrays is None else type(self)(*without_repeats(arrays), self.shape)

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[object, ...]:
        # Leave the cached index behind.
        weights = self.weights[:1].copy() if is_even(self.weights) else self.weights
        return _rebuilt, ((*self.arrays[:3], weights), self.shape)

    def __sizeof__(self) -> int:
        # With its index. A cluster's scheduler goes by this.
        return len(self) * (20 + 4 * self.values.itemsize)

    @property
    def arrays(self) -> tuple[Indices, Indices, Floats, Floats]:
        return self.rows, self.cols, self.values, self.weights

    def check_whole(self) -> None:
        """Refuse arrays that break this class's promises, as in a damaged file."""
        Observations(self.rows, self.cols, self.values, self.shape, self.weights)
        steps = np.diff(self.rows)
        if ((steps < 0) | ((steps == 0) & (self.cols[1:] <= self.cols[:-1]))).any():
            raise ValueError("the entries are out of order")

    @property
    def keys(self) -> Indices:
        """One ascending number for each position."""
        return position_keys(self.rows, self.cols)

    def nodes(self, side: int) -> Indices:
        return self.cols if side == COLS else self.rows

    @cached_property
    def degrees(self) -> tuple[Indices, Indices]:
        firsts = np.arange(self.shape[ROWS] + 1, dtype=self.rows.dtype)
        by_row = np.diff(np.searchsorted(self.rows, firsts))
        return by_row, np.bincount(self.cols, minlength=self.shape[COLS])

    def sums(self, side: int, data: Floats) -> Floats:
        """The sum of a number for each entry, over each node of a side."""
        sums, occupied = np.zeros(self.shape[side]), self.degrees[side] > 0
        if side == COLS:
            return sums + np.bincount(self.cols, data, len(sums))
        sums[occupied] = np.add.reduceat(data, self.starts[ROWS][:-1][occupied], dtype=float)
        return sums

    def at_entries(self, side: int, numbers: np.ndarray) -> np.ndarray:
        """For each entry, the number of its node on one side."""
        return numbers.take(self.cols) if side == COLS else numbers.repeat(self.degrees[ROWS])

    @cached_property
    def starts(self) -> tuple[Indices, Indices]:
        """As in each `Side`."""
        by_row, by_col = (np.append(0, degrees.cumsum()) for degrees in self.degrees)
        return by_row, by_col

    @cached_property
    def by_column(self) -> tuple[Indices, Indices]:
        """The entries in order of column, and each one's place in that order."""
        order, places = np.empty((2, len(self)), np.int32)
        graph.group(self.cols, self.starts[COLS], order, places)
        return order, places

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        """The view from the rows and the view from the columns."""
        (row_starts, col_starts), (order, places) = self.starts, self.by_column
        weights = np.require(self.weights, None, ["C", "W"])
        return (
            Side(row_starts, self.cols, places, self.values, weights),
            Side(
                col_starts,
                self.rows.take(order),
                order,
                self.values.take(order),
                weights.take(order),
            ),
        )

    @cached_property
    def graph(self) -> tuple[Indices, Indices]:
        """Starts and neighbours as in a `Side`, for the rows and then the columns as one list."""
        starts = np.concatenate([self.starts[ROWS], len(self) + self.starts[COLS][1:]])
        by_col = self.rows.take(self.by_column[0])
        return starts, np.concatenate([self.cols + self.shape[ROWS], by_col])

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
            by_row = by_row._replace(values=values)
            by_col = by_col._replace(values=values.take(by_col.twins))
        if weights is not self.weights:
            by_row = by_row._replace(weights=weights)
            by_col = by_col._replace(weights=weights.take(by_col.twins))
        # The index is the same, so fill the cache instead of sorting again.
        vars(changed).update(
            {name: getattr(self, name) for name in ("degrees", "starts", "by_column")},
            sides=(by_row, by_col),
        )
        return changed

    def rescaled(self, origin: float, unit: float, weight: float, dtype: type) -> Self:
        """(values - origin) / unit and weights / weight, in arrays that kernels can take."""
        values, weights = (self.values - origin) / unit, self.weights / weight
        np.maximum(weights, np.finfo(dtype).tiny ** 0.5, out=weights)
        return replace(
            self, values=values.astype(dtype, copy=False), weights=weights.astype(dtype, copy=False)
        )

    def select(self, kept: Flags) -> Self:
        """Some of the entries, in a matrix of the same shape."""
        return self.take(kept)

    def take(self, places: Indices | Flags | slice) -> Self:
        rows, cols, values = self.rows[places], self.cols[places], self.values[places]
        return type(self)(rows, cols, values, picked(self.weights, places, len(rows)), self.shape)

    def around(self, rows: Flags, cols: Flags) -> Self:
        """Entries at hand, among which are all those of some rows and of some columns."""
        return self

    def whole(self) -> Self:
        return self

    def in_pieces(self) -> Self:
        return self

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


def ones(count: int) -> Floats:
    """Weights that are all 1, and take no memory."""
    return np.broadcast_to(1.0, count)


def _rebuilt(arrays: Sequence[np.ndarray], shape: tuple[int, int]) -> Entries:
    # A read-only array, as from a network buffer, would make Numba compile a second time.
    rows, cols, values, weights = (np.require(a, None, "W") for a in arrays)
    even = len(weights) < len(rows)
    return Entries(
        rows, cols, values, np.broadcast_to(weights, len(rows)) if even else weights, shape
    )
