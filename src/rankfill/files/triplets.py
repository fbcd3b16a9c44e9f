"""Long form: records of a row id, a column id and a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.digits import Notation
from rankfill.files.fields import Positions
from rankfill.files.grid import read_grid
from rankfill.files.numbers import Numbers
from rankfill.files.options import TableOptions
from rankfill.files.records import Records
from rankfill.files.sheet import Texts, coded, is_blank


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
    """NaN where the value is a gap."""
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


def triplets_of(
    records: Records, at: Positions, options: TableOptions, with_unit: bool = False
) -> Triplets:
    """The values may be cells such as 5 kg only `with_unit`."""
    assert at.value is not None
    rows, cols = read_ids(records, at.row), read_ids(records, at.col)
    cells = numbers_of(records, at.numeric, options, at.numeric[:with_unit])
    numbers = weighted_values(cells, options)
    values, *weights = np.ascontiguousarray(numbers.T)
    notation = cells.notations(numbers)[0]
    return Triplets(rows, cols, values, weights[0] if weights else None, records, at, notation)


def weighted_values(
    cells: Numbers, options: TableOptions, units: dict[int, str] | None = None
) -> Floats:
    """The numbers of a column of values, and of a column of weights if one follows."""
    numbers = cells.values(options.missing, units=units)
    if (bad := lacks_weight(numbers)).any():
        raise cells.refusal(int(bad.argmax()), 1, "is not a weight of 0 or more")
    return numbers


def lacks_weight(numbers: Floats) -> Flags:
    return ~(numbers[:, 1:] >= 0).all(axis=1) & ~np.isnan(numbers[:, 0])


def read_ids(records: Records, col: int) -> Ids:
    return Ids(*coded(id_cells(records, col)))


def id_cells(records: Records, col: int) -> Texts:
    cells = records.sheet.column(col, records.rows)
    if (blank := is_blank(cells)).any():
        row = records.rows[blank.argmax()]
        raise records.sheet.refusal(row, col, "is empty, where an id is needed", records.names[col])
    return cells


def numbers_of(
    records: Records, cols: list[int], options: TableOptions, with_units: Sequence[int] = ()
) -> Numbers:
    grid = read_grid(records.sheet, options, records.rows, np.array(cols), with_units)
    names = [records.names[col] for col in cols]
    return Numbers(grid, np.arange(len(records.rows)), np.arange(len(cols)), names)
