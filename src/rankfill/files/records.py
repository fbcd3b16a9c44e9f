"""Which rows are records in a file that is keyed by ids, and what its columns are called.

A table's rows are told apart by their numbers. Here any text can be an id, and there may be no
numbers at all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rankfill.core.arrays import Flags, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.grid import spell
from rankfill.files.header import find_header, header_names, holds_units, refuse_long_rows
from rankfill.files.layout import NOTE, TOTAL
from rankfill.files.options import TableOptions
from rankfill.files.sheet import TEXT, Sheet, Texts, flags, is_blank

_HEAD_ROWS = 200
SAMPLE_RECORDS = 1000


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
    usual_cells: float
    """How many cells most rows fill."""
    width: int
    """No record has a cell beyond it."""

    @property
    def sample(self) -> Indices:
        return self.rows[:SAMPLE_RECORDS]

    def kinds(self, cols: list[int]) -> NDArray[np.int8]:
        """The kinds of the sample's cells."""
        return spell(self.sheet, self.sample, np.array(cols)).of("kind", np.int8)

    def title(self, col: int) -> str:
        return self.names[col] or f"column {col + 1}"


def find_records(
    sheet: Sheet,
    options: TableOptions,
    is_name: Callable[[str], bool],
    n_ids: int,
    with_units: bool = False,
) -> Records:
    """Each record has `n_ids` ids. `is_name` recognises the cells that give a header away.

    So do the numbers below it, which include cells such as 5 m only `with_units`.
    """
    filled, n_cells = _filled(sheet)
    is_record = n_cells > 0
    usual = float(np.median(n_cells[is_record])) if is_record.any() else 0
    if sheet.header is not None:
        header = 0 if sheet.header else None
        is_record[0] &= not sheet.header
    else:
        is_record[_notes(sheet, filled, n_cells, usual, n_ids, is_first=True)] = False
        head = np.flatnonzero(is_record)[:_HEAD_ROWS]
        header = find_header(sheet, head, options, is_name, with_units) if len(head) else None
        if header is not None:
            is_record[: header + 1] = False
            is_record[
                [row for row in head[head > header][:1] if holds_units(sheet, row, header)]
            ] = False
            _drop_repeats(sheet, sheet.cells(header), is_record)
    rows = np.flatnonzero(is_record)
    if not len(rows):
        raise RankfillError(f"{sheet.name} has no records")

    filled = filled[is_record]
    names = header_names(sheet, header, rows, filled)
    others = ~is_record & (n_cells > 0)
    if header is None:
        width = int(np.bincount(sheet.widths[rows]).argmax())
        refuse_long_rows(sheet, rows, filled, width, has_header=False)
    else:
        width = int(sheet.widths[header] + filled[:, sheet.widths[header] :].any())
        others[header] = False
    used = np.flatnonzero(filled.any(axis=0) | np.array([bool(name) for name in names])).tolist()
    return Records(sheet, header, names, rows, used, sheet.lines[others].tolist(), usual, width)


def later_records(first: Records, sheet: Sheet, n_ids: int) -> Records:
    """The records, if any, of a later block of the file that starts with `first`."""
    filled, n_cells = _filled(sheet)
    is_record = n_cells > 0
    if sheet.header is not None:
        is_record[0] &= not sheet.header
        return replace(first, sheet=sheet, rows=np.flatnonzero(is_record), other_lines=[])
    is_record[_notes(sheet, filled, n_cells, first.usual_cells, n_ids, is_first=False)] = False
    if first.header is not None:
        cells = first.sheet.cells(first.header)
        _drop_repeats(sheet, cells, is_record)
        if first.width > len(cells) and (sheet.widths[is_record] != first.width).any():
            # What looked like R's row names was a cell too many.
            refuse_long_rows(
                first.sheet, first.rows, _filled(first.sheet)[0][first.rows], len(cells), True
            )
    rows = np.flatnonzero(is_record)
    if filled.shape[1] > first.width:
        refuse_long_rows(sheet, rows, filled[is_record], first.width, first.header is not None)
    other_lines = sheet.lines[~is_record & (n_cells > 0)].tolist()
    return replace(first, sheet=sheet, rows=rows, other_lines=other_lines)


def _filled(sheet: Sheet) -> tuple[Flags, Indices]:
    """Which cells are not blank, and how many of them each row has."""
    written = ~is_blank(sheet.texts)
    filled = np.zeros((len(sheet.widths), sheet.widths.max()), bool, order="F")
    for col, cells in enumerate(filled.T):
        cells[:] = written.take(sheet.starts + col * sheet.stride, mode="clip")
        cells &= col < sheet.widths
    return filled, filled.sum(axis=1, dtype=np.int32)


def _drop_repeats(sheet: Sheet, header: list[str], is_record: Flags) -> None:
    """Files joined end to end repeat their header."""
    if not all(cell.isdecimal() for cell in header if cell):
        is_record[sheet.rows_like(header, np.flatnonzero(is_record))] = False


def _notes(
    sheet: Sheet, filled: Flags, n_cells: Indices, usual: float, n_ids: int, is_first: bool
) -> Indices:
    """Comments anywhere, lone cells above and below the records, and a closing total."""
    body = np.flatnonzero(n_cells >= min(2, usual))
    top = body.min(initial=len(n_cells)) if is_first else -1
    bottom = body.max(initial=-1) if sheet.is_last else len(n_cells)
    short = np.flatnonzero((n_cells > 0) & (n_cells < usual))
    firsts = sheet.texts.take(sheet.starts[short] + filled[short].argmax(axis=1) * sheet.stride)
    outside = ((short < top) | (short > bottom)) & ((n_ids > 1) | (sheet.widths[short] == 1))
    total = (short == bottom) & _start_with(firsts, f"({TOTAL.pattern})$")
    notes = short[outside | total | _start_with(firsts, NOTE.pattern)]
    if sheet.separator != " ":
        return notes
    # Here a comment has as many cells as it has words.
    marked = pc.is_in(sheet.texts.take(sheet.starts), pa.array(["#", "%"], TEXT))
    return np.r_[notes, np.flatnonzero(flags(marked))]


def _start_with(texts: Texts, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(texts, f"^({pattern})", ignore_case=True))
