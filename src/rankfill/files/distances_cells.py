"""The numbers in a table of distances. Whatever a column of them is called, it holds distances."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.columns import Column
from rankfill.files.grid import read_grid, spell
from rankfill.files.header import header_names
from rankfill.files.layout import find_layout
from rankfill.files.numbers import Numbers
from rankfill.files.options import TableOptions
from rankfill.files.sheet import Sheet
from rankfill.files.spelling import Kind
from rankfill.files.table import lines_left_out, refuse_unplaced_gaps

_SAMPLE_ROWS = 200


class Cells(NamedTuple):
    sheet: Sheet
    values: Floats
    """One row for each of `records` and one column for each of `columns`, with NaN in the gaps."""
    records: Indices
    columns: list[Column]
    names: list[str]
    """The header's name for each column of the sheet."""
    other_lines: list[int]


def read_cells(
    sheet: Sheet,
    options: TableOptions,
    anchors: Collection[str] = (),
    *,
    labelled: bool,
    header: bool,
) -> Cells:
    """Every column with a number in it, but for the first if the rows are `labelled`."""
    grid = read_grid(sheet, options, with_units=columns_with_units(sheet, options, labelled))
    layout = find_layout(grid, header)
    records, kinds = layout.records, grid.kinds[layout.records]
    names = header_names(sheet, layout.header, records, kinds != Kind.BLANK)
    numeric = ((kinds == Kind.NUMBER) | (kinds == Kind.INFINITE)).any(axis=0)
    # Words under a point's name are mistakes, where other columns of words are remarks.
    points = {*anchors, *(sheet.column(0, records).to_pylist() if labelled else ())} - {""}
    numeric |= [name in points for name in names]
    cols = np.flatnonzero(numeric[labelled:]) + labelled
    numbers = Numbers(grid, records, cols, [names[col] for col in cols])
    values = in_one_unit(numbers, options)
    used = ~np.isnan(values).all(axis=0)
    columns = [Column(col, names[col], "numbers") for col in cols[used].tolist()]
    if not columns:
        raise RankfillError(f"{sheet.name} has no column of numbers")
    if header and (unnamed := [column for column in columns if not column.name]):
        raise RankfillError(f"{sheet.name}: {unnamed[0]} has distances but no name")
    refuse_unplaced_gaps(grid, records, columns)
    others = lines_left_out(grid, records, layout.header)
    return Cells(sheet, values[:, used], records, columns, names, others)


def columns_with_units(sheet: Sheet, options: TableOptions, labelled: bool) -> range:
    """All if most distances have a unit. Beside bare ones, a column such as 2 m is a remark."""
    cols = range(labelled, sheet.widths.max())
    if not cols:
        return cols
    head = np.arange(min(len(sheet.widths), _SAMPLE_ROWS))
    # A header may be all numbers.
    spellings = spell(sheet, head[1:], np.array(cols), options.missing)
    n_bare = np.count_nonzero(spellings.of("kind", np.int8) == Kind.NUMBER)
    return cols if np.count_nonzero(spellings.quantities()) > n_bare else range(0)


def in_one_unit(numbers: Numbers, options: TableOptions) -> Floats:
    """The values of columns that are lengths, and so cannot each have a unit of their own."""
    values, spellings = numbers.values(options.missing), numbers.grid.spellings
    units, index = np.array([each.unit for each in spellings.distinct]), spellings.index
    if any(units) and len(met := np.unique(units[index[numbers.cells][~np.isnan(values)]])) > 1:
        spelled = " and ".join(unit or "none" for unit in met)
        raise RankfillError(f"{numbers.grid.sheet.name} has lengths in several units: {spelled}")
    return values
