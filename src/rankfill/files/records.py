"""Which rows are records in a file that is keyed by ids, and what its columns are called.

A table's rows are told apart by their numbers. Here any text can be an id, and there may be no
numbers at all.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rankfill.core.arrays import Flags, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.columns import header_names
from rankfill.files.grid import spell
from rankfill.files.layout import NOTE, TOTAL
from rankfill.files.options import TableOptions
from rankfill.files.sheet import TEXT, Sheet, flags, is_blank
from rankfill.files.spelling import Kind, spelling_of

_HEAD_ROWS = 200
_SAMPLE_RECORDS = 1000


@dataclass(frozen=True)
class Records:
    sheet: Sheet
    header: int | None
    names: list[str]
    """One for each column; empty where the header gives none."""
    rows: Indices
    """Like `header`, positions among the sheet's rows."""
    used: list[int]
    """The columns that have a name or a cell."""
    other_lines: list[int]
    """Titles, notes, totals and repeats of the header."""

    @property
    def sample(self) -> Indices:
        return self.rows[:_SAMPLE_RECORDS]

    def kinds(self, cols: list[int]) -> NDArray[np.int8]:
        """The kinds of the sample's cells."""
        return spell(self.sheet, self.sample, np.array(cols)).of("kind", np.int8)

    def title(self, col: int) -> str:
        return self.names[col] or f"column {col + 1}"


def find_records(
    sheet: Sheet, options: TableOptions, is_name: Callable[[str], bool], n_ids: int
) -> Records:
    """Each record has `n_ids` ids. `is_name` recognises the cells that give a header away."""
    every_row = np.arange(len(sheet.widths))
    blank = is_blank(sheet.texts)
    filled = np.zeros((len(every_row), sheet.widths.max()), bool, order="F")
    for col, cells in enumerate(filled.T):
        cells[:] = ~blank.take(sheet.starts + col * sheet.stride, mode="clip") & (
            col < sheet.widths
        )
    n_cells = filled.sum(axis=1, dtype=np.int32)

    is_record = n_cells > 0
    if sheet.header is not None:
        header = 0 if sheet.header else None
        is_record[0] &= not sheet.header
    else:
        is_record[_notes(sheet, n_cells, n_ids)] = False
        head = every_row[is_record][:_HEAD_ROWS]
        header = _find_header(sheet, head, options, is_name) if len(head) else None
        if header is not None:
            is_record[: header + 1] = False
            is_record[
                [row for row in head[head > header][:1] if _holds_units(sheet, row, header)]
            ] = False
            if not all(cell.isdecimal() for cell in sheet.cells(header) if cell):
                is_record[sheet.rows_like(header, every_row[is_record])] = False
    rows = every_row[is_record]
    if not len(rows):
        raise RankfillError(f"{sheet.name} has no records")

    filled = filled[is_record]
    names = header_names(sheet, header, rows, filled)
    if header is None:
        _refuse_long_rows(sheet, rows, filled)
    others = ~is_record & (n_cells > 0) & (every_row != (-1 if header is None else header))
    used = np.flatnonzero(filled.any(axis=0) | np.array([bool(name) for name in names])).tolist()
    return Records(sheet, header, names, rows, used, sheet.lines[others].tolist())


def _notes(sheet: Sheet, n_cells: Indices, n_ids: int) -> list[int]:
    """Comments anywhere, lone cells above and below the records, and a closing total."""
    usual = np.median(n_cells[n_cells > 0]) if n_cells.any() else 0
    body = np.flatnonzero(n_cells >= min(2, usual))
    notes = []
    if sheet.separator == " ":
        # Here a comment has as many cells as it has words.
        firsts = sheet.column(0, np.arange(len(n_cells)))
        notes = np.flatnonzero(flags(pc.is_in(firsts, pa.array(["#", "%"], TEXT)))).tolist()
    for row in np.flatnonzero((n_cells > 0) & (n_cells < usual)).tolist():
        first = next(filter(None, sheet.cells(row)))
        outside = not body[0] <= row <= body[-1] and (n_ids > 1 or sheet.widths[row] == 1)
        if outside or NOTE.match(first) or (row == body[-1] and TOTAL.fullmatch(first)):
            notes.append(row)
    return notes


def _find_header(
    sheet: Sheet, head: Indices, options: TableOptions, is_name: Callable[[str], bool]
) -> int | None:
    if options.header is False:
        return None
    kinds = spell(sheet, head, np.arange(sheet.widths[head].max()), options.missing).of(
        "kind", np.int8
    )
    n_cells = (kinds != Kind.BLANK).sum(axis=1)
    # Captions such as "Year:,2024" may stand above the header. R leaves one name out.
    usual = np.median(n_cells)
    first_full = int(np.argmax(n_cells >= usual))
    for at in range(first_full, max(first_full - 2, -1), -1):
        if n_cells[at] >= usual - 1 and _is_header(sheet, head[at:], kinds[at:], is_name):
            return int(head[at])
    return int(head[first_full]) if options.header else None


def _is_header(
    sheet: Sheet, rows: Indices, kinds: NDArray[np.int8], is_name: Callable[[str], bool]
) -> bool:
    cells = sheet.cells(rows[0])
    names = [cell for cell in cells if cell]
    # pandas numbers the columns of a frame that has no names.
    if names == [str(k) for k in range(len(names))] and len(rows) > 1:
        if not cells[0]:
            return True
        if len(names) > 2:
            raise sheet.refusal(
                rows[0],
                0,
                "starts a row that could be a header or data; "
                "say which with --header or --no-header",
            )
    if (kinds[0] == Kind.NUMBER).any():
        return False
    below = np.array([sheet.cells(row) != cells for row in rows])
    n_numbers = (kinds[below] == Kind.NUMBER).sum(axis=0)
    above_numbers = (kinds[0] == Kind.WORD) & (n_numbers > (kinds[below] == Kind.WORD).sum(axis=0))
    n_known = sum(map(is_name, names))
    if n_known > 1:
        return True
    # An id comes again further down, if only with other digits, and a name does not.
    recurs = any(
        _shape(cell) in map(_shape, sheet.column(col, rows[below]).to_pylist())
        for col, cell in enumerate(cells)
        if cell
    )
    return bool(n_known or above_numbers.any()) and not recurs


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", cell)


def _holds_units(sheet: Sheet, row: int, header: int) -> bool:
    """A row below the header, with no number and nothing under the first name."""
    first = next(col for col, name in enumerate(sheet.cells(header)) if name)
    numbers = (spelling_of(cell).kind == Kind.NUMBER for cell in sheet.cells(row))
    return sheet.widths[row] > 2 and sheet.cell(row, first) in ("", "-") and not any(numbers)


def _refuse_long_rows(sheet: Sheet, rows: Indices, filled: Flags) -> None:
    """With no header, the commonest width stands in for its width."""
    usual = int(np.bincount(sheet.widths[rows]).argmax())
    if filled[:, usual:].any():
        record, col = np.argwhere(filled[:, usual:])[0]
        raise sheet.refusal(
            rows[record],
            usual + col,
            f"lies beyond the {usual} columns of most rows; "
            f"a cell that holds {sheet.separator!r} needs quotes",
        )
