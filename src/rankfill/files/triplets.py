"""Long form: records of a row id, a column id and, unless they are bare pairs, a value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.digits import Notation
from rankfill.files.fields import Fields as Fields
from rankfill.files.fields import Positions, find_fields
from rankfill.files.grid import read_grid
from rankfill.files.numbers import Numbers
from rankfill.files.options import TableOptions
from rankfill.files.records import Records, find_records
from rankfill.files.sheet import coded
from rankfill.files.source import read_sheet

MAX_CELLS = 200_000_000


class Ids(NamedTuple):
    """Record k has the id ``labels[codes[k]]``. Labels come in order of first appearance."""

    labels: list[str]
    codes: Indices


@dataclass(frozen=True)
class Triplets:
    """Every record of a file, in order. Repeated pairs are kept."""

    rows: Ids
    cols: Ids
    values: Floats
    """NaN where the value is a gap, and everywhere if only pairs were asked for."""
    weights: Floats | None
    records: Records
    positions: Positions
    notation: Notation
    """How the values are written."""

    @property
    def name(self) -> str:
        return self.records.sheet.name

    @property
    def lines(self) -> Indices:
        """Each record's line in the file."""
        return self.records.sheet.lines[self.records.rows]

    def refusal(self, record: int, col: int, problem: str) -> RankfillError:
        """An error that gives the place and text of a record's cell, one of `positions`."""
        records = self.records
        return records.sheet.refusal(records.rows[record], col, problem, records.names[col])


def read_triplets(
    path: str,
    options: TableOptions | None = None,
    fields: Fields | None = None,
    *,
    with_values: bool = True,
) -> Triplets:
    """Read a file, or standard input if `path` is ``-``, in time linear in its size."""
    options = options or TableOptions()
    sheet = read_sheet(path, options, MAX_CELLS)
    fields = fields or Fields()
    records = find_records(sheet, options, fields.is_name, n_ids=2)
    return triplets_of(records, find_fields(records, fields, with_values), options)


def triplets_of(records: Records, at: Positions, options: TableOptions) -> Triplets:
    rows, cols = read_ids(records, at.row), read_ids(records, at.col)
    numeric = [col for col in (at.value, at.weight) if col is not None]
    if not numeric:
        return Triplets(
            rows, cols, np.full(len(records.rows), np.nan), None, records, at, Notation()
        )

    cells = numbers_of(records, numeric, options)
    numbers = cells.values(options.missing)
    values = np.ascontiguousarray(numbers[:, 0])
    weights = None if at.weight is None else np.ascontiguousarray(numbers[:, 1])
    triplets = Triplets(rows, cols, values, weights, records, at, cells.notations(numbers)[0])
    if at.weight is not None and (bad := ~(numbers[:, 1] >= 0) & ~np.isnan(values)).any():
        raise triplets.refusal(int(bad.argmax()), at.weight, "is not a weight of 0 or more")
    return triplets


def read_ids(records: Records, col: int) -> Ids:
    labels, codes = coded(records.sheet.column(col, records.rows))
    if "" in labels:
        row = records.rows[np.argmax(codes == labels.index(""))]
        raise records.sheet.refusal(row, col, "is empty, where an id is needed", records.names[col])
    return Ids(labels, codes)


def numbers_of(records: Records, cols: list[int], options: TableOptions) -> Numbers:
    grid = read_grid(records.sheet, options, records.rows, np.array(cols))
    names = [records.names[col] for col in cols]
    return Numbers(grid, np.arange(len(records.rows)), np.arange(len(cols)), names)
