"""One worksheet of an xlsx workbook as a sheet."""

import datetime
import warnings
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np
import openpyxl
import pyarrow as pa

from rankfill.core.errors import RankfillError
from rankfill.files.options import TableOptions
from rankfill.files.sheet import (
    TEXT,
    Edits,
    Sheet,
    check_shape,
    check_size,
    position_among,
    refusing_damage,
)
from rankfill.files.worksheet_xml import edit_workbook, first_uncalculated
from rankfill.files.writing import MAX_WORKSHEET_ROWS

MAX_UNPACKED_BYTES = 250_000_000
MAX_CELLS = 25_000_000


@dataclass(frozen=True, kw_only=True)
class WorkbookSheet(Sheet):
    format = "xlsx"

    data: bytes
    part: str
    """The worksheet's path inside the archive."""

    def rewritten(self, edits: Edits) -> bytes:
        with refusing_damage(self.name, "an xlsx workbook"):
            return edit_workbook(self, self.data, self.part, edits)


def read_workbook(name: str, data: bytes, options: TableOptions, max_cells: int) -> Sheet:
    """Read the chosen worksheet, or the only one with numbers. Formulas give their saved values."""
    with refusing_damage(name, "an xlsx workbook"), warnings.catch_warnings():
        # openpyxl warns of what it could not save again, and it saves nothing here.
        warnings.simplefilter("ignore")
        archive = ZipFile(BytesIO(data))
        n_bytes = sum(part.file_size for part in archive.infolist())
        check_size(name, n_bytes, MAX_UNPACKED_BYTES, "bytes unpacked")
        book = openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True)
        for each in book.worksheets:
            # Some programs state a wrong size, and rows beyond it would be lost.
            each.reset_dimensions()
        worksheet = _choose(name, book.worksheets, options.sheet)
        part = worksheet._worksheet_path
        if cell := first_uncalculated(archive.read(part)):
            raise RankfillError(
                f"{name}, cell {cell}: the formula has no saved value; "
                "open the workbook in a spreadsheet and save it"
            )
        texts, widths, lines, has_numbers = _read_rows(name, worksheet, options.skip, max_cells)
    if not lines:
        raise RankfillError(f"{name} is empty")
    # A worksheet has no short rows: the cells that it leaves out are empty.
    widest = max(widths)
    written = np.arange(widest) < np.array(widths)[:, None]
    positions = pa.array(written.ravel().cumsum() - 1, mask=~written.ravel())
    return WorkbookSheet(
        name=name,
        texts=pa.array(texts, TEXT).take(positions).fill_null(""),
        starts=np.arange(len(lines)) * widest,
        widths=np.full(len(lines), widest),
        lines=np.array(lines),
        unit="row",
        # Numbers that are all stored as text may have either mark.
        decimal="." if has_numbers else None,
        data=data,
        part=part,
    )


def _read_rows(
    name: str, worksheet: Any, skip: int, max_cells: int
) -> tuple[list[str], list[int], list[int], bool]:
    """The cells; each row's width and number; and whether any cell is stored as a float."""
    texts: list[str] = []
    widths, lines, has_numbers = [], [], False
    # A few bytes can address a far corner, or repeat a long text.
    widest = n_visited = n_characters = 0
    for line, row in enumerate(worksheet.iter_rows(values_only=True), 1):
        check_size(name, line, MAX_WORKSHEET_ROWS, "rows")
        check_size(name, n_visited := n_visited + len(row), 4 * MAX_CELLS, "cells, with empty ones")
        if line <= skip or row.count(None) == len(row):
            continue
        cells = ["" if value is None else _as_text(value) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            texts += cells
            widths.append(len(cells))
            lines.append(line)
            has_numbers = has_numbers or any(isinstance(value, float) for value in row)
            widest = max(widest, len(cells))
            n_characters += sum(map(len, cells))
            check_shape(name, len(lines), widest, min(max_cells, MAX_CELLS))
            check_size(name, n_characters, MAX_UNPACKED_BYTES, "characters")
    return texts, widths, lines, has_numbers


def _choose(name: str, worksheets: list[Any], wanted: str | None) -> Any:
    if wanted is not None:
        titles = [worksheet.title for worksheet in worksheets]
        if (position := position_among(titles, wanted)) is None:
            raise RankfillError(f"{name} has no sheet {wanted!r}; it has {', '.join(titles)}")
        return worksheets[position]
    visible = [worksheet for worksheet in worksheets if worksheet.sheet_state == "visible"]
    tables = [worksheet for worksheet in visible if _holds_a_table(worksheet)]
    if len(tables) > 1:
        listed = ", ".join(worksheet.title for worksheet in tables)
        raise RankfillError(f"{name} has tables on several sheets ({listed}); give --sheet")
    return (tables or visible or worksheets)[0]


def _holds_a_table(worksheet: Any) -> bool:
    """Whether two of its first rows have a number and another cell, as a page of notes has not."""
    rows = worksheet.iter_rows(max_row=200, values_only=True)
    cells = ([value for value in row if value is not None] for row in rows)
    return sum(len(row) > 1 and any(isinstance(v, int | float) for v in row) for row in cells) > 1


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()
