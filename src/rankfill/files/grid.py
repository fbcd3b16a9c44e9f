"""The kind and the value of every cell of a sheet, as arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.files.delimited import CELL_BREAK, Sheet
from rankfill.files.spelling import TO_PLAIN, Kind, Spelling, spelling_of

# A cell's shape is its text with every digit but a leading zero turned into 9. Millions of
# numbers share a few dozen shapes, so each shape is classified once.
_LEADING_ZERO = "\1"
_TO_SHAPE = str.maketrans("012345678" + _LEADING_ZERO, "999999999" + "0")
_BLOCK_CELLS = 100_000


@dataclass(frozen=True)
class Spellings:
    """The spelling of every cell. Rows are padded with blanks to the same width."""

    distinct: list[Spelling]
    index: Indices

    def of(self, field: str, dtype: type[np.generic]) -> NDArray[Any]:
        """One field of `Spelling`, for every cell."""
        return np.array([getattr(s, field) for s in self.distinct]).astype(dtype)[self.index]


@dataclass(frozen=True)
class Grid:
    """A sheet's cells, read with one decimal mark."""

    sheet: Sheet
    spellings: Spellings
    decimal: str
    kinds: NDArray[np.int8]
    values: Floats
    """NaN in all but the numbers that agree with the decimal mark."""
    decimals: Indices
    """Digits written after the decimal mark; -1 where there is no value."""


def read_grid(sheet: Sheet, decimal: str | None = None, missing: Sequence[str] = ()) -> Grid:
    """Classify and parse every cell. `missing` adds words that mean a gap, in any case."""
    spellings = _spell(sheet, {word.strip().casefold() for word in missing})
    kinds = spellings.of("kind", np.int8)
    by_mark = {
        ".": spellings.of("point_decimals", np.int32),
        ",": spellings.of("comma_decimals", np.int32),
    }
    decimal = decimal or _find_decimal(sheet, kinds, by_mark["."], by_mark[","])
    decimals = by_mark[decimal]
    return Grid(sheet, spellings, decimal, kinds, _parse(sheet, decimals >= 0, decimal), decimals)


def mostly_numbers(kinds: NDArray[np.int8]) -> Flags:
    """Mark the columns that hold numbers, and no more words than numbers from the first on."""
    numbers = kinds == Kind.NUMBER
    words = (kinds == Kind.WORD) & np.logical_or.accumulate(numbers, axis=0)
    return numbers.sum(axis=0) >= np.maximum(words.sum(axis=0), 1)


def _blocks(sheet: Sheet) -> Iterator[tuple[slice, str]]:
    """Yield runs of rows as one text each, so that string methods work on many cells a call."""
    step = max(1, _BLOCK_CELLS // int(sheet.widths.max()))
    for start in range(0, len(sheet.rows), step):
        rows = slice(start, start + step)
        yield rows, CELL_BREAK.join(sheet.rows[rows])


def _written(sheet: Sheet) -> Flags:
    return np.arange(sheet.widths.max()) < sheet.widths[:, None]


def _spell(sheet: Sheet, missing: set[str]) -> Spellings:
    def shapes(block: str) -> Iterable[str]:
        if missing:
            cells = block.split(CELL_BREAK)
            block = CELL_BREAK.join("NA" if c.strip().casefold() in missing else c for c in cells)
        block = CELL_BREAK + block.replace(_LEADING_ZERO, "\2")
        for before in (CELL_BREAK, "-"):
            block = block.replace(before + "0", before + _LEADING_ZERO)
        return block[1:].translate(_TO_SHAPE).split(CELL_BREAK)

    positions: defaultdict[str, int] = defaultdict(count(1).__next__, {"": 0})
    every_shape = chain.from_iterable(shapes(block) for _, block in _blocks(sheet))
    written = _written(sheet)
    index = np.zeros(written.shape, np.int32)
    index[written] = np.fromiter(map(positions.__getitem__, every_shape), np.int32)
    return Spellings([spelling_of(shape) for shape in positions], index)


def _parse(sheet: Sheet, numbers: Flags, decimal: str) -> Floats:
    written = _written(sheet)
    values = np.full(numbers.shape, np.nan)
    for rows, block in _blocks(sheet):
        cells = block.translate(TO_PLAIN[decimal]).split(CELL_BREAK)
        chosen = compress(cells, numbers[rows][written[rows]].tolist())
        values[rows][numbers[rows]] = np.fromiter(map(float, map(str.strip, chosen)), np.float64)
    return values


def _find_decimal(sheet: Sheet, kinds: NDArray[np.int8], point: Indices, comma: Indices) -> str:
    """Choose the mark that most numbers need, given their decimals under each."""
    numeric = mostly_numbers(kinds)
    need_point = np.count_nonzero((point >= 0) & (comma < 0) & numeric)
    need_comma = np.count_nonzero((comma >= 0) & (point < 0) & numeric)
    if need_point or need_comma:
        return "." if need_point >= need_comma else ","

    # Only whole numbers and the likes of 1.234 are left. Follow the separator's custom, unless
    # the mark may be grouping thousands: it is the other one, or stands beside whole numbers.
    custom, by_custom, by_other = (
        (",", comma, point) if sheet.separator == ";" else (".", point, comma)
    )
    doubtful = (by_other > 0) & numeric
    if sheet.separator not in ",;":
        whole = (point == 0) & (comma == 0)
        doubtful |= (by_custom > 0) & numeric & (whole.sum(axis=0) > 1)
    if doubtful.any():
        row, col = np.argwhere(doubtful)[0]
        raise sheet.refusal(
            row,
            col,
            "could have three decimals or a thousands separator; "
            "give the decimal mark with --decimal point or --decimal comma",
        )
    return custom
