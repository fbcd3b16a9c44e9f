"""Which rows of a sheet are titles, the header, records and notes."""

import re
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.grid import Grid, mostly_numbers
from rankfill.files.spelling import Kind

NOTE = re.compile(r"[#*]\s|\*|(sources?|notes?)\b.*:", re.IGNORECASE)
TOTAL = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)
_RULER = re.compile(r":?-{3,}:?")
_YEARS = (1700, 2200)
SAY_WHICH = "say which with --header or --no-header"


@dataclass(frozen=True)
class Layout:
    header: int | None
    records: Indices


def find_layout(grid: Grid, header: bool | None = None) -> Layout:
    """Find the header, if `header` allows one, and the rows that are records."""
    if (settled := grid.sheet.header) is not None:
        return Layout(0 if settled else None, grid.rows[settled:])
    rows = _Rows(grid)
    if header is False:
        header_row = None
    else:
        header_row = rows.header_of_words(certain=bool(header))
        if header_row is None and (header or _is_axis(grid, rows.first_of_numbers, rows.numeric)):
            header_row = rows.first_of_numbers
    is_record = (rows.n_cells > 0) & ~rows.notes()
    is_record[: rows.first_record(header_row)] = False
    if header_row is not None:
        is_record[_repeats_of(grid, header_row)] = False
    is_record[_totals(grid, np.flatnonzero(is_record))] = False
    if not is_record.any():
        raise RankfillError(f"{grid.sheet.name} has no rows below its header")
    return Layout(header_row, np.flatnonzero(is_record))


class _Rows:
    """Rows are told apart by what they hold in the columns that are mostly numbers."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.numeric = mostly_numbers(grid.kinds)
        kinds = grid.kinds[:, self.numeric]
        self.n_cells = (grid.kinds != Kind.BLANK).sum(axis=1)
        self.n_numbers = (kinds == Kind.NUMBER).sum(axis=1)
        self.n_words = (kinds == Kind.WORD).sum(axis=1)
        if not self.n_numbers.any():
            raise RankfillError(
                f"{grid.sheet.name} has no column of numbers; "
                "if its cells are split wrongly, give --separator"
            )
        self.first_cell_is_word = grid.kinds[:, 0] == Kind.WORD
        self.short = grid.sheet.widths < np.median(grid.sheet.widths[self.n_numbers > 0])
        # A title such as "Year:,2024" holds a number too.
        caption = self.first_cell_is_word & (self.n_cells == 2) & (self.numeric.sum() > 2)
        self.first_of_numbers = _first((self.n_numbers > 0) & ~caption, self.n_numbers > 0)
        self.first_clean = _first(
            (self.n_numbers > 0) & (self.n_words == 0) & ~caption, self.n_numbers > 0
        )

    def header_of_words(self, certain: bool) -> int | None:
        """The row above the numbers that names most of their columns."""
        above = slice(self.first_clean)
        # A title may reach over a few columns of numbers; a header reaches over most.
        n_named = (self.grid.kinds[above, self.numeric] != Kind.BLANK).sum(axis=1)
        wide = (self.n_cells[above] > 1) & (certain | (2 * n_named >= self.numeric.sum()))
        n_words = np.where(wide, self.n_words[above], 0)
        if not n_words.any():
            return None
        n_names = np.where(n_words > 0, self.n_cells[above] - self.n_numbers[above] / 2, 0)
        row = int(n_names.argmax())
        if certain or n_words[row] > self.n_numbers[row] or _is_axis(self.grid, row, self.numeric):
            return row
        col = int(np.argmax((self.grid.kinds[row] == Kind.WORD) & self.numeric))
        raise self.grid.sheet.refusal(
            row, col, f"stands among numbers, so this could be a header or data; {SAY_WHICH}"
        )

    def first_record(self, header: int | None) -> int:
        if header is None:
            title = self.short | (self.first_cell_is_word & (self.n_cells == 1))
            return _first(~title | (self.n_numbers > 0))
        # Units or a second line of names may follow the header. Units may all be dashes, and
        # then only the lack of a label tells them from a record.
        first_cells = self.grid.kinds[:, 0]
        unlabelled = (first_cells <= Kind.MISSING) & (first_cells[self.first_clean] == Kind.WORD)
        heading = (self.n_numbers == 0) & (unlabelled | (2 * self.n_words > self.numeric.sum()))
        if self.grid.sheet.separator == "|" and header + 1 < len(heading):
            # Markdown draws a line below its header.
            cells = filter(None, self.grid.sheet.cells(header + 1))
            heading[header + 1] |= all(map(_RULER.fullmatch, cells))
        below = np.arange(len(heading)) > header
        return _first(below & ~heading & (self.n_cells > 0))

    def notes(self) -> Flags:
        """Comments, and footnotes set off from the table. Any other label makes a record."""
        sheet = self.grid.sheet
        notes = self.first_cell_is_word & (self.n_numbers == 0)
        last_of_numbers = np.flatnonzero(self.n_numbers)[-1]
        after_blank = sheet.follows_blank_line()
        after_blank[1:] |= self.n_cells[:-1] == 0
        set_off = after_blank & (self.n_cells == 1) | (sheet.widths == 1)
        set_off[: last_of_numbers + 1] = False
        in_footer = np.logical_or.accumulate(set_off)
        for row in np.flatnonzero(notes & ~in_footer).tolist():
            notes[row] = bool(NOTE.match(sheet.cell(row, 0)))
        return notes


def _first(*choices: Flags) -> int:
    """The first marked position of the first choice that has one; the end if none has."""
    return next((int(marks.argmax()) for marks in choices if marks.any()), len(choices[0]))


def _repeats_of(grid: Grid, header: int) -> list[int]:
    """Files joined end to end repeat their header."""
    if not (grid.kinds[header] == Kind.WORD).any():
        return []
    return grid.sheet.rows_like(grid.sheet.cells(header), grid.rows).tolist()


def _totals(grid: Grid, records: Indices) -> list[int]:
    """Last rows that sum up the others. A sum over gaps would mislead the fit."""

    def is_total(row: int) -> bool:
        label = next(filter(None, grid.sheet.cells(row)))
        return bool(TOTAL.fullmatch(label.rstrip(":")))

    return list(takewhile(is_total, records[::-1].tolist()))


def _is_axis(grid: Grid, row: int, numeric: Flags) -> bool:
    """Whether a row of numbers names its columns, as years, wavelengths or 0, 1, 2 do."""
    kinds = grid.kinds[row]
    named = numeric & (kinds == Kind.NUMBER)
    axis, below = grid.values[row, named], grid.values[row + 1 :, named]
    complete = (kinds[numeric][1:] > Kind.MISSING).all()
    if len(axis) < 2 or not complete or not np.isfinite(axis).all() or not len(below):
        return False
    steps = np.diff(axis)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False

    whole = bool((axis == np.round(axis)).all())
    years = whole and _YEARS[0] <= axis.min() and axis.max() <= _YEARS[1]
    even = len(axis) > 2 and _share_evenly_spaced(axis[None]) == 1
    # Even steps say nothing if every row has them. Smooth spectra have them only in part.
    regular = years or (even and _share_evenly_spaced(below) < 0.9)
    counting = axis[0] in (0, 1) and bool((steps == 1).all())
    if _has_blank_corner(grid, row) and (regular or counting or not numeric[0]):
        return True
    # Three numbers are often evenly spaced by chance.
    striking = years or (regular and (counting or len(axis) > 3))

    below = np.where(np.isfinite(below), below, np.nan)
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    remote = np.mean(np.maximum(low - axis, axis - high) > high - low) > 0.5
    among_fractions = whole and np.mean((below % 1 > 0).any(axis=0)) > 0.5
    if (regular and remote) or (striking and among_fractions):
        return True
    if striking or (remote and len(axis) > 2 and len(below) > 4):
        raise grid.sheet.refusal(
            row, int(named.argmax()), f"starts a row that could be a header or data; {SAY_WHICH}"
        )
    return False


def _has_blank_corner(grid: Grid, row: int) -> bool:
    """pandas and R leave the cell above the row labels empty."""
    below = row + 1 + np.flatnonzero((grid.kinds[row + 1 :] != Kind.BLANK).any(axis=1))
    labels, index = grid.kinds[below, 0], grid.values[below, 0]
    rising = (index[1:] > index[:-1]).all() and (grid.decimals[below, 0] == 0).all()
    return bool(grid.kinds[row, 0] == Kind.BLANK and (rising or (labels == Kind.WORD).all()))


def _share_evenly_spaced(values: Floats) -> float:
    """The share of adjacent triples with equal steps, give or take rounding."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values)
        change = np.abs(np.diff(steps))
        even = change <= 0.1 * np.abs(steps[:, 1:])
    return float(even.sum() / max(1, np.isfinite(change).sum()))
