"""Long form as a table: each absent pair of ids is a gap, and its fill is a new record."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.core.arrays import Indices
from rankfill.core.errors import RankfillError
from rankfill.files.columns import Column
from rankfill.files.periods import is_period, natural_order
from rankfill.files.records import Records
from rankfill.files.sheet import TEXT, Edits, Texts, coded
from rankfill.files.table import MAX_CELLS, Table
from rankfill.files.triplets import Ids, Triplets


@dataclass(frozen=True)
class LongTable(Table):
    """The rows and `columns` of `values` are ids. `records` are still the sheet's."""

    source: Records
    keys: tuple[Ids, Ids]
    """Each record's row and column. A code past the last column marks a column left empty."""
    key_positions: tuple[int, int]
    value_position: int
    repeats: int

    @property
    def number_positions(self) -> list[int]:
        return [self.value_position]

    def row_name(self, record: int) -> str:
        return self.keys[0].labels[record]

    def gap_keys(self) -> dict[str, Any]:
        gaps = np.nonzero(np.isnan(self.values))
        return {
            self.source.title(position): pa.array(ids.labels, TEXT).take(places)
            for position, ids, places in zip(self.key_positions, self.keys, gaps, strict=True)
        }

    def edits(self, texts: Texts) -> Edits:
        gaps = np.isnan(self.values)
        gap_numbers = gaps.cumsum().reshape(gaps.shape) - 1
        rows, cols = (ids.codes for ids in self.keys)
        empty = np.flatnonzero(np.isnan(self.record_values[:, 0]) & (cols < gaps.shape[1]))
        # Where another record gives the pair's value, there is nothing to fill.
        empty = empty[gaps[rows[empty], cols[empty]]]
        gaps[rows[empty], cols[empty]] = False

        absent = np.nonzero(gaps)
        if self.key_positions[1] < self.key_positions[0]:
            order = np.argsort(absent[1], kind="stable")
            absent = absent[0][order], absent[1][order]
        added = [
            texts.take(gap_numbers[absent])
            if col == self.value_position
            else self._new(col, absent)
            for col in range(len(self.names) if gaps.any() else 0)
        ]
        return Edits(
            rows=self.records[empty],
            cols=np.full(len(empty), self.value_position),
            texts=texts.take(gap_numbers[rows[empty], cols[empty]]),
            decimal=self.notations[0].mark,
            added=added[: self.sheet.widths[self.records].max()],
            added_numbers=[self.value_position],
            after=int(self.records[-1]),
        )

    def _new(self, col: int, absent: tuple[Indices, ...]) -> Texts:
        """A column's cells in new records: those that either id settles, or else none."""
        labels, codes = coded(self.sheet.column(col, self.records))
        for ids, places in zip(self.keys, absent, strict=True):
            by_id = np.zeros(len(ids.labels), codes.dtype)
            by_id[ids.codes] = codes
            if (by_id[ids.codes] == codes).all():
                return pa.array(labels, TEXT).take(by_id[places])
        return pa.repeat(pa.scalar("", TEXT), len(absent[0]))


def long_table(triplets: Triplets, may_transpose: bool) -> LongTable:
    """Time runs down the rows if it may: neighbouring rows can then inform each other."""
    source, at = triplets.records, triplets.positions
    assert at.value is not None
    sides = [(at.row, triplets.rows), (at.col, triplets.cols)]
    timed = [is_period(source.names[position], ids.labels) for position, ids in sides]
    if may_transpose and timed == [False, True]:
        sides.reverse()
    (row_position, rows), (col_position, cols) = sides
    if (n_cells := len(rows.labels) * len(cols.labels)) > MAX_CELLS:
        raise RankfillError(
            f"{triplets.name} has {n_cells:,} pairs of ids, past the limit of {MAX_CELLS:,} "
            "cells; for chosen pairs, use rankfill fit and rankfill predict"
        )

    weights = np.ones(len(triplets.values)) if triplets.weights is None else triplets.weights
    valued = ~np.isnan(triplets.values)
    used = np.bincount(cols.codes[valued], minlength=len(cols.labels)) > 0
    if not used.any():
        raise RankfillError(f"{triplets.name} has no numbers in {source.title(at.value)}")
    rows, cols = (
        _in_order(rows, natural_order(rows.labels)),
        _in_order(cols, np.argsort(~used, stable=True)),
    )
    shape = len(rows.labels), int(used.sum())
    cells, which = np.unique(
        np.ravel_multi_index((rows.codes[valued], cols.codes[valued]), shape), return_inverse=True
    )
    # A pair whose only weight is 0 is still observed: its text must not change.
    weights = np.maximum(weights[valued], np.finfo(float).tiny)
    shares = weights / np.bincount(which, weights)[which]
    values = np.full(shape, np.nan)
    values.flat[cells] = np.bincount(which, shares * triplets.values[valued])

    columns = [Column(k, label, "numbers") for k, label in enumerate(cols.labels[: shape[1]])]
    return LongTable(
        values=values,
        columns=columns,
        other_columns=[Column(at.value, label, "empty") for label in cols.labels[shape[1] :]],
        notations=[triplets.notation] * len(columns),
        sheet=source.sheet,
        header=source.header,
        records=source.rows,
        other_lines=source.other_lines,
        short_lines=[],
        names=source.names,
        source=source,
        keys=(rows, cols),
        key_positions=(row_position, col_position),
        value_position=at.value,
        record_values=triplets.values[:, None],
        repeats=len(which) - len(cells),
    )


def _in_order(ids: Ids, order: Indices) -> Ids:
    return Ids([ids.labels[k] for k in order.tolist()], np.argsort(order)[ids.codes])
