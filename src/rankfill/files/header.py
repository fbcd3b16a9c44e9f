"""The header of a file that is keyed by ids, and the names that any header gives."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rankfill.core.arrays import Flags, Indices
from rankfill.files.grid import spell
from rankfill.files.layout import SAY_WHICH
from rankfill.files.options import TableOptions
from rankfill.files.sheet import Sheet
from rankfill.files.spelling import Kind, spelling_of


def header_names(sheet: Sheet, header: int | None, records: Indices, filled: Flags) -> list[str]:
    """The header's names, once it is certain that they line up with the `filled` cells below."""
    width = filled.shape[1]
    if header is None:
        return [""] * width
    names = [" ".join(name.split()) for name in sheet.cells(header)]
    # R writes row names with no header cell above them.
    if filled[:, len(names) :].any() and (sheet.widths[records] == len(names) + 1).all():
        names.insert(0, "")
    refuse_long_rows(sheet, records, filled, len(names), has_header=True)
    return names + [""] * (width - len(names))


def refuse_long_rows(
    sheet: Sheet, records: Indices, filled: Flags, width: int, has_header: bool
) -> None:
    if (beyond := filled[:, width:]).any():
        record, col = np.unravel_index(beyond.argmax(), beyond.shape)
        columns = f"header's {width} columns" if has_header else f"{width} columns of most rows"
        raise sheet.refusal(
            records[record],
            width + int(col),
            f"lies beyond the {columns}; a cell that holds {sheet.separator!r} needs quotes",
        )


def find_header(
    sheet: Sheet,
    head: Indices,
    options: TableOptions,
    is_name: Callable[[str], bool],
    with_units: bool,
) -> int | None:
    if options.header is False:
        return None
    cols = np.arange(sheet.widths[head].max())
    spellings = spell(sheet, head, cols, options.missing, cols.tolist() if with_units else ())
    kinds = spellings.of("kind", np.int8)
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
                rows[0], 0, f"starts a row that could be a header or data; {SAY_WHICH}"
            )
    if (kinds[0] == Kind.NUMBER).any():
        return False
    below = np.array([sheet.cells(row) != cells for row in rows])
    n_numbers = (kinds[below] == Kind.NUMBER).sum(axis=0)
    above_numbers = (kinds[0] == Kind.WORD) & (n_numbers > (kinds[below] == Kind.WORD).sum(axis=0))
    n_known = sum(map(is_name, names))
    if n_known > 1 or not (n_known or above_numbers.any()):
        return n_known > 1
    # An id comes again further down, if only with other digits, and a name does not.
    return not any(
        cell and _shape(cell) == _shape(other)
        for row in rows[below]
        for cell, other in zip(cells, sheet.cells(row), strict=False)
    )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", cell)


def holds_units(sheet: Sheet, row: int, header: int) -> bool:
    """A row below the header, with no number and nothing under the first name."""
    first = next(col for col, name in enumerate(sheet.cells(header)) if name)
    numbers = (spelling_of(cell).kind == Kind.NUMBER for cell in sheet.cells(row))
    return sheet.widths[row] > 2 and sheet.cell(row, first) in ("", "-") and not any(numbers)
