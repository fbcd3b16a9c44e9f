"""A delimited file as a table of numbers with gaps, and the same file with the gaps filled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.columns import Column, find_columns
from rankfill.files.delimited import Sheet, split_rows
from rankfill.files.digits import Notation, spell_fills
from rankfill.files.grid import Grid, read_grid
from rankfill.files.layout import find_layout
from rankfill.files.spelling import TO_PLAIN, Kind, spelling_of
from rankfill.files.text import read_text


@dataclass(frozen=True)
class TableOptions:
    """What the user says about a file. Whatever is None is found from the file."""

    missing: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int = 0
    keep: Sequence[str] = ()
    numeric: Sequence[str] = ()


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

    def row_name(self, record: int) -> str:
        """A record's line, and its label if it has one."""
        row = self.records[record]
        labelling = (c for c in self.other_columns if c.role != "empty")
        label = next((self.sheet.cell(row, column.position) for column in labelling), "")
        line = f"line {self.sheet.line_number(row)}"
        return f"{line} ({' '.join(label.split())})" if label else line

    def filled(self, values: Floats, error: float) -> bytes:
        """The file with its gaps taken from `values`, accurate to `error` standard deviations."""
        gaps = np.isnan(self.values)
        texts = np.empty(gaps.shape, object)
        for col in np.flatnonzero(gaps.any(axis=0)):
            gap = gaps[:, col]
            observed = self.values[~gap, col]
            texts[gap, col] = spell_fills(values[gap, col], observed, error, self.notations[col])
        positions = np.array([column.position for column in self.columns])

        def changes() -> Iterator[tuple[int, dict[int, str]]]:
            for record in np.flatnonzero(gaps.any(axis=1)):
                gap = gaps[record]
                cells = zip(positions[gap].tolist(), texts[record][gap].tolist(), strict=True)
                yield self.records[record], dict(cells)

        return self.sheet.rewritten(changes())


def read_table(path: str, options: TableOptions | None = None) -> Table:
    """Read a file, or standard input if `path` is ``-``, in time linear in its size."""
    options = options or TableOptions()
    sheet = split_rows(read_text(path, options.encoding), options.separator, options.skip)
    # Whole numbers are matched later, by value, so that a header or an id may equal one.
    words = [token for token in options.missing if not token.lstrip("-").isdecimal()]
    grid = read_grid(sheet, options.decimal, words)
    layout = find_layout(grid, options.header)
    records = layout.records
    every_column = find_columns(grid, layout, options.keep, options.numeric)

    candidates = [column for column in every_column if column.role == "numbers"]
    values = grid.values[_cells_of(records, candidates)]
    sentinel = np.isin(values, _sentinels(options.missing, grid.decimal))
    _refuse_stray_cells(grid, records, candidates, ~sentinel & ~np.isfinite(values))
    values[sentinel] = np.nan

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
    _refuse_unplaced_gaps(grid, records, columns)
    short = records[sheet.widths[records] <= columns[-1].position]
    return Table(
        values=values,
        columns=columns,
        other_columns=others,
        notations=_notations(grid, records, columns, values),
        sheet=sheet,
        header=layout.header,
        records=records,
        other_lines=_other_lines(grid, records, layout.header),
        short_lines=[sheet.line_number(row) for row in short],
    )


def _cells_of(records: Indices, columns: list[Column]) -> tuple[Indices, ...]:
    return np.ix_(records, np.array([column.position for column in columns], np.intp))


def _sentinels(tokens: Sequence[str], decimal: str) -> list[float]:
    """The values of the tokens that are numbers, in the file's notation or else the other."""
    values = []
    for token in tokens:
        spelling = spelling_of(token)
        fits = {".": spelling.point_decimals >= 0, ",": spelling.comma_decimals >= 0}
        if spelling.kind == Kind.NUMBER:
            mark = next(mark for mark in (decimal, ".", ",") if fits[mark])
            values.append(float(token.translate(TO_PLAIN[mark])))
    return values


def _refuse_stray_cells(
    grid: Grid, records: Indices, columns: list[Column], valueless: Flags
) -> None:
    kinds = grid.kinds[_cells_of(records, columns)]
    stray = valueless & (kinds > Kind.MISSING)
    if not stray.any():
        return
    record, at = np.unravel_index(stray.argmax(), stray.shape)
    row, column = records[record], columns[at]
    if kinds[record, at] == Kind.WORD:
        problem = (
            "is not a number. If it marks a gap, name it with --missing; "
            f"to pass the column through, give --keep {column.position + 1}"
        )
    elif kinds[record, at] == Kind.NUMBER and grid.decimals[row, column.position] < 0:
        problem = (
            f"is not a number where the decimal mark is {grid.decimal!r}; "
            "correct it, or give the mark with --decimal"
        )
    else:
        problem = "is infinite. If it marks a gap, name it with --missing"
    raise grid.sheet.refusal(row, column.position, problem, column.name)


def _refuse_unplaced_gaps(grid: Grid, records: Indices, columns: list[Column]) -> None:
    """Between spaces, an empty cell vanishes and the cells after it move left."""
    if grid.sheet.separator != " ":
        return
    blanks = np.argwhere(grid.kinds[_cells_of(records, columns)] == Kind.BLANK)
    if len(blanks):
        raise RankfillError(
            f"{grid.sheet.name}, line {grid.sheet.line_number(records[blanks[0, 0]])}: a cell is "
            "empty, and spaces do not show which; write NA in each gap"
        )


def _notations(
    grid: Grid, records: Indices, columns: list[Column], values: Floats
) -> list[Notation]:
    cells = _cells_of(records, columns)
    observed = ~np.isnan(values)
    distinct, index = grid.spellings.distinct, grid.spellings.index[cells]
    first = index[observed.argmax(axis=0), np.arange(len(columns))]

    # 5% beside 0.05 may be the same amount or a hundred times it.
    percent = grid.spellings.of("percent", np.bool_)[cells]
    mixed = observed & (percent != [distinct[at].percent for at in first])
    if mixed.any():
        record, at = np.argwhere(mixed)[0]
        problem = "is in a column where only some numbers have a percent sign"
        raise grid.sheet.refusal(records[record], columns[at].position, problem, columns[at].name)

    decimals = grid.decimals[cells]
    # 1.5e-3 has four decimals.
    scaled = grid.spellings.of("exponent", np.bool_)[cells] & observed & (values != 0)
    decimals[scaled] -= np.floor(np.log10(np.abs(values[scaled]))).astype(decimals.dtype)
    most = decimals.max(axis=0, where=observed, initial=np.iinfo(decimals.dtype).min)
    fewest = decimals.min(axis=0, where=observed, initial=np.iinfo(decimals.dtype).max)
    return [
        Notation(grid.decimal, low, high, distinct[at].prefix, distinct[at].suffix)
        for low, high, at in zip(fewest.tolist(), most.tolist(), first, strict=True)
    ]


def _other_lines(grid: Grid, records: Indices, header: int | None) -> list[int]:
    others = (grid.kinds != Kind.BLANK).any(axis=1)
    others[records[0] : records[-1]] = True
    others[records] = False
    if header is not None:
        others[header] = False
    return [grid.sheet.line_number(row) for row in np.flatnonzero(others).tolist()]
