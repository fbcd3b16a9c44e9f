"""A file as a table of numbers with gaps, and the edits that fill them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.columns import Column, column_position, find_columns
from rankfill.files.digits import Notation, spell_fills
from rankfill.files.grid import Grid, mostly_numbers, mostly_quantities, read_grid
from rankfill.files.header import header_names
from rankfill.files.layout import find_layout
from rankfill.files.numbers import Numbers
from rankfill.files.options import TableOptions as TableOptions
from rankfill.files.sheet import TEXT, Edits, Sheet, Texts
from rankfill.files.source import read_sheet
from rankfill.files.spelling import Kind

MAX_CELLS = 25_000_000


@dataclass(frozen=True)
class Table:
    """The numbers of a file, and what is needed to name them and write them back."""

    values: Floats
    """One row for each record and one column for each of `columns`, with NaN in the gaps."""
    columns: list[Column]
    """The columns of `values`. Each has at least one number."""
    other_columns: list[Column]
    notations: list[Notation]
    sheet: Sheet
    header: int | None
    records: Indices
    """Like `header`, positions among the sheet's rows."""
    other_lines: list[int]
    """Titles, notes, totals and empty rows inside the table."""
    short_lines: list[int]
    """Records that end before the last column of numbers."""
    names: list[str]
    """The header's name for each column of the sheet."""
    record_values: Floats
    """The numbers of each record, one for each of `number_positions`."""

    @property
    def number_positions(self) -> list[int]:
        """The columns of the sheet that hold `values`."""
        return [column.position for column in self.columns]

    def row_name(self, record: int) -> str:
        """A record's line, and its label if it has one."""
        place, label = self.sheet.place(self.records[record]), self._labels([record])[0].as_py()
        return f"{place} ({' '.join(label.split())})" if label else place

    def gap_keys(self) -> dict[str, Any]:
        """Named Arrow arrays that identify the gaps, row after row."""
        rows, cols = np.nonzero(np.isnan(self.values))
        return {
            self.sheet.unit: pa.array(self.sheet.lines[self.records[rows]]),
            "label": self._labels(rows),
            "column": pa.array(map(str, self.columns), TEXT).take(cols),
        }

    def spelled(self, values: Floats, errors: Floats | float, whole: Flags | bool = False) -> Texts:
        """The gaps' `values` as text, row after row. `errors` are in standard deviations."""
        errors, whole = (np.broadcast_to(each, len(self.columns)) for each in (errors, whole))
        fills = values[np.isnan(self.values)]
        blocks = spell_fills(fills, self.values, errors, self.notations, whole)
        return pa.concat_arrays([pa.array([], TEXT), *(pa.array(texts, TEXT) for texts in blocks)])

    def edits(self, texts: Texts) -> Edits:
        """What puts `spelled` gaps into the sheet."""
        rows, cols = np.nonzero(np.isnan(self.values))
        positions = np.array(self.number_positions)
        return Edits(self.records[rows], positions[cols], texts, self.notations[0].mark)

    def _labels(self, records: Indices | list[int]) -> Texts:
        labelling = (c.position for c in self.other_columns if c.role != "empty")
        return self.sheet.column(next(labelling, len(self.names)), self.records[records])


def read_table(path: str, options: TableOptions | None = None) -> Table:
    """Read a file, or standard input if `path` is ``-``, in time linear in its size."""
    options = options or TableOptions()
    return table_of(read_sheet(path, options, MAX_CELLS), options)


def table_of(sheet: Sheet, options: TableOptions) -> Table:
    grid = read_grid(sheet, options)
    if options.numeric and (with_units := _named_quantities(grid, options)):
        grid = read_grid(sheet, options, with_units=with_units)
    layout = find_layout(grid, options.header)
    records = layout.records
    every_column = find_columns(grid, layout, options.keep, options.numeric)

    candidates = [column for column in every_column if column.role == "numbers"]
    values = _numbers(grid, records, candidates).values(options.missing, can_keep=True)
    used = np.isfinite(values).sum(axis=0) > 0
    columns = [column for column, has in zip(candidates, used, strict=True) if has]
    if not columns:
        raise RankfillError(f"{sheet.name} has no column of numbers; --numeric can name one")
    others = [c for c in every_column if c.role not in ("numbers", "unused")] + [
        Column(c.position, c.name, "empty")
        for c, has in zip(candidates, used, strict=True)
        if not has
    ]
    values = np.ascontiguousarray(values[:, used])
    refuse_unplaced_gaps(grid, records, columns)
    short = records[sheet.widths[records] <= columns[-1].position]
    return Table(
        values=values,
        columns=columns,
        other_columns=others,
        notations=_numbers(grid, records, columns).notations(values),
        sheet=sheet,
        header=layout.header,
        records=records,
        other_lines=lines_left_out(grid, records, layout.header),
        short_lines=[sheet.line_number(row) for row in short],
        names=[column.name for column in every_column],
        record_values=values,
    )


def _named_quantities(grid: Grid, options: TableOptions) -> list[int]:
    """The columns of cells such as 5 kg that the user names as numeric."""
    if not (candidates := np.flatnonzero(mostly_quantities(grid.spellings)).tolist()):
        return []
    if not mostly_numbers(grid.kinds).any():
        # The header is found by the numbers below it, whatever their decimal mark.
        grid = read_grid(grid.sheet, replace(options, decimal="."), with_units=candidates)
    layout = find_layout(grid, options.header)
    filled = grid.kinds[layout.records] != Kind.BLANK
    names = header_names(grid.sheet, layout.header, layout.records, filled)
    named = {column_position(grid.sheet, names, wanted) for wanted in options.numeric}
    return [col for col in candidates if col in named]


def _numbers(grid: Grid, records: Indices, columns: list[Column]) -> Numbers:
    positions = np.array([column.position for column in columns], np.intp)
    return Numbers(grid, records, positions, [column.name for column in columns])


def refuse_unplaced_gaps(grid: Grid, records: Indices, columns: list[Column]) -> None:
    """Between spaces, an empty cell vanishes and the cells after it move left."""
    if grid.sheet.separator != " ":
        return
    blanks = np.argwhere(grid.kinds[_numbers(grid, records, columns).cells] == Kind.BLANK)
    if len(blanks):
        raise RankfillError(
            f"{grid.sheet.name}, line {grid.sheet.line_number(records[blanks[0, 0]])}: a cell is "
            "empty, and spaces do not show which; write NA in each gap"
        )


def lines_left_out(grid: Grid, records: Indices, header: int | None) -> list[int]:
    """Titles, notes, totals, and empty rows among the records."""
    others = (grid.kinds != Kind.BLANK).any(axis=1)
    others[records[0] : records[-1]] = True
    others[records] = False
    if header is not None:
        others[header] = False
    return [grid.sheet.line_number(row) for row in np.flatnonzero(others).tolist()]
