"""Distances as a table: with names along its edges, or a bare square of numbers."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Indices
from rankfill.core.errors import RankfillError
from rankfill.files.distances_cells import Cells, columns_with_units, read_cells
from rankfill.files.grid import spell
from rankfill.files.options import TableOptions
from rankfill.files.sheet import Sheet, coded
from rankfill.files.spelling import Kind, spelling_of

_HEAD_ROWS, _SAMPLE_LABELS = 20, 10_000
_WIDEST_LIST = 4


class NamedTable(NamedTuple):
    table: Cells
    names: list[str]
    rows: Indices
    cols: Indices
    """Like `rows`, each one's place among `names`."""
    form: str
    """How it was read, in words."""


def distance_table(
    sheet: Sheet, options: TableOptions, anchors: Collection[str], certain: bool
) -> NamedTable | None:
    """None if the sheet is rather a list of pairs, unless it is `certain` to be a table."""
    for row in range(min(_HEAD_ROWS, len(sheet.widths) - 1) if options.header is not False else 0):
        if _heads_a_hollow_square(sheet, row):
            break
        if _names_only_anchors(sheet, row, anchors):
            return _unnamed_tags(sheet, options, anchors)
        if _heads_labelled_rows(sheet, row, anchors):
            return _labelled(sheet, options, anchors)
    if certain or len(sheet.widths) <= sheet.widths.max() + _HEAD_ROWS:
        return _bare(sheet, options, certain)
    return None


def _heads_a_hollow_square(sheet: Sheet, row: int) -> bool:
    """Whether the first column below holds distances too, though it could pass for labels."""
    names = [cell for cell in sheet.cells(row) if cell]
    diagonal = (sheet.cell(row + 1 + k, k) for k in range(len(names)))
    return (
        bool(sheet.cell(row, 0))
        and 1 < len(names) < len(sheet.widths) - row
        and spelling_of(sheet.cell(row + 2, 0)).kind != Kind.WORD
        and all(not c.strip("0.,") or spelling_of(c).kind == Kind.MISSING for c in diagonal)
    )


def _names_only_anchors(sheet: Sheet, row: int, anchors: Collection[str]) -> bool:
    cells = sheet.cells(row)
    names = [cell for cell in cells if cell]
    return (
        cells[0] in anchors
        and all(name in anchors and not _is_number(name) for name in names)
        and sheet.widths[row + 1] <= len(cells)
        and spelling_of(sheet.cell(row + 1, 0)).kind != Kind.WORD
    )


def _heads_labelled_rows(sheet: Sheet, row: int, anchors: Collection[str]) -> bool:
    """Whether a row's cells come again as the labels of the rows below, or name anchors."""
    cells = sheet.cells(row)
    # R writes no cell above the labels.
    corner = cells[: int(sheet.widths[row + 1] <= len(cells))]
    names = [cell for cell in cells[len(corner) :] if cell]
    below = np.arange(row + 1, len(sheet.widths))[:_SAMPLE_LABELS]
    labels = [label for label in sheet.column(0, below).to_pylist() if label]
    # Among numbered points, a pair in a list can look like a header.
    listed = len(set(labels)) < len(labels) or any(map(_is_number, corner))
    if len(set(names)) < max(len(names), 2) or (listed and any(map(_is_number, names))):
        return False
    if all(map(_is_number, names)) and not _are_ids(names, corner, sheet.cell(row + 1, 1)):
        return False
    if 2 * sum(name in anchors for name in names) > len(names):
        return not any(cell in anchors for cell in corner)
    # In a list, a header such as a,b,d is not the points A, B and D.
    if spelling_of(sheet.cell(row + 1, 1)).kind != Kind.WORD and not listed:
        names = _as_labelled(names, labels, anchors)
    shared = len(set(names) & set(labels))
    no_list = len(names) >= _WIDEST_LIST or corner == [""]
    return shared == len(names) or (shared >= len(names) / 2 and no_list)


def _as_labelled(names: list[str], labels: list[str], anchors: Collection[str]) -> list[str]:
    """The header's names in the letter case of the rows' labels, unless case tells points apart."""
    by_folded = {label.casefold(): label for label in labels}
    telling = len(by_folded) < len(labels) or len({n.casefold() for n in names}) < len(names)
    if telling or any(name in anchors for name in names):
        return names
    return [by_folded.get(name.casefold(), name) for name in names]


def _are_ids(numbers: list[str], corner: list[str], first_cell: str) -> bool:
    """A bare table with nothing on its diagonal also repeats its first row as its first column."""
    if not all(number.isdecimal() for number in numbers):
        return False
    titled = any(spelling_of(cell).kind == Kind.WORD for cell in corner)
    counting = bool((np.diff([float(number) for number in numbers]) == 1).all())
    return titled or counting or (_is_number(first_cell) and not first_cell.strip("0.,"))


def _is_number(cell: str) -> bool:
    return spelling_of(cell).kind == Kind.NUMBER


def _labelled(sheet: Sheet, options: TableOptions, anchors: Collection[str]) -> NamedTable:
    table = read_cells(sheet, options, anchors, labelled=True, header=True)
    labels, rows = coded(sheet.column(0, table.records))
    if "" in labels:
        raise sheet.refusal(table.records[rows == labels.index("")][0], 0, "is not a point's name")
    if len(labels) < len(rows):
        again = table.records[np.argmax(rows != np.arange(len(rows)))]
        raise sheet.refusal(again, 0, "labels a second row; give repeated readings as a list")
    # The header's names have their spaces tidied.
    names = {" ".join(label.split()): label for label in labels}
    headed = _as_labelled([column.name for column in table.columns], list(names), anchors)
    names |= {name: name for name in headed if name not in names}
    places = {name: place for place, name in enumerate(names)}
    rows = np.array([places[" ".join(label.split())] for label in labels])
    cols = np.array([places[name] for name in headed])
    return NamedTable(
        table, list(names.values()), rows, cols, "a table with named rows and columns"
    )


def _unnamed_tags(sheet: Sheet, options: TableOptions, anchors: Collection[str]) -> NamedTable:
    table = read_cells(sheet, options, anchors, labelled=False, header=True)
    rows = table.records - table.records[0]
    heard, cols = np.unique([column.name for column in table.columns], return_inverse=True)
    names = [*map(str, range(1, rows[-1] + 2)), *heard.tolist()]
    form = "a column for each anchor and a row for each tag, numbered from 1"
    return NamedTable(table, names, rows, cols + rows[-1] + 1, form)


def _bare(sheet: Sheet, options: TableOptions, certain: bool) -> NamedTable | None:
    """A square of numbers, perhaps under a row of names."""
    n_rows, width = len(sheet.widths), int(sheet.widths.max())
    with_units = columns_with_units(sheet, options, labelled=False)
    spellings = spell(sheet, np.arange(n_rows), np.arange(width), options.missing, with_units)
    kinds = spellings.of("kind", np.int8)
    words, filled = kinds == Kind.WORD, kinds != Kind.BLANK
    records = (kinds == Kind.NUMBER).any(axis=1)
    if not certain and 2 * words[records].any(axis=1).sum() >= records.sum():
        return None
    header = options.header
    if header is None:
        # Names above a square of numbers are words, or else pandas' 0, 1, 2.
        numbered = sheet.cells(0) == [str(col) for col in range(width)] and n_rows == width + 1
        header = numbered or bool(words.sum(axis=1).max() >= max(width - 1, 2))
    # A first column with no title is the index that pandas writes beside a list.
    if header and not certain and words.any() and not filled[words.sum(axis=1).argmax(), 0]:
        return None
    table = read_cells(sheet, options, labelled=False, header=header)

    # An empty first row is a point too, as in a lower triangle with nothing on its diagonal.
    first, span = int(table.records[0]), int(np.ptp(table.records)) + 1
    n_empty = min(int(np.cumprod(~filled[:first].any(axis=1)[::-1]).sum()), max(width - span, 0))
    rows, cols = table.records - first + n_empty, np.array([c.position for c in table.columns])
    size = int(max(rows.max(), cols.max())) + 1
    square = size <= width + 1 and size <= n_rows - first + n_empty
    if not certain and width <= _WIDEST_LIST:
        hollow = not np.nan_to_num(table.values[rows[:, None] == cols]).any()
        symmetric = np.array_equal(table.values, table.values.T, equal_nan=True)
        square &= size <= width and (hollow or symmetric)
    if not square and certain:
        raise RankfillError(
            f"{sheet.name} has {span} rows of {len(cols)} numbers; a table of distances is square, "
            "or has a name for each row and column"
        )
    if not square:
        return None
    if not header:
        names = [str(number + 1) for number in range(size)]
        return NamedTable(table, names, rows, cols, "a square table, its points numbered from 1")
    names = table.names[: max(size, sum(map(bool, table.names)))]
    if "" in names or len(set(names)) < max(size, len(names)):
        raise RankfillError(f"{sheet.name}: the header needs a distinct name for each point")
    return NamedTable(table, names, rows, cols, "a square table, its points named by its header")
