"""The kind and the value of the cells of a sheet, as arrays."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.files.options import TableOptions
from rankfill.files.sheet import TEXT, Sheet, Texts, coded, flags
from rankfill.files.spelling import Kind, Spelling, spelling_of, value_of

_TO_SHAPE = np.frombuffer(bytes.maketrans(b"012345678", b"999999999"), np.uint8)
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class Spellings:
    """The spelling of every cell. Rows are padded with blanks to the same width."""

    distinct: list[Spelling]
    index: Indices

    def of(self, field: str, dtype: type[np.generic]) -> NDArray[Any]:
        """One field of `Spelling`, for every cell."""
        return np.array([getattr(s, field) for s in self.distinct]).astype(dtype)[self.index]

    def quantities(self) -> Flags:
        """Mark the words such as 5 kg."""
        return np.array([s.quantity is not None for s in self.distinct], bool)[self.index]


@dataclass(frozen=True)
class Grid:
    """Some rows and columns of a sheet, read with one decimal mark."""

    sheet: Sheet
    rows: Indices
    cols: Indices
    spellings: Spellings
    decimal: str
    kinds: NDArray[np.int8]
    values: Floats
    """NaN in all but the numbers that agree with the decimal mark."""
    decimals: Indices
    """Digits written after the decimal mark; -1 where there is no value."""


def read_grid(
    sheet: Sheet,
    options: TableOptions,
    rows: Indices | None = None,
    cols: Indices | None = None,
    with_units: Sequence[int] = (),
) -> Grid:
    """Classify and parse the cells of `rows` by `cols`, or all. For `with_units`, see `spell`."""
    rows = np.arange(len(sheet.widths)) if rows is None else rows
    cols = np.arange(sheet.widths.max()) if cols is None else cols
    spellings = spell(sheet, rows, cols, options.missing, with_units)
    kinds = spellings.of("kind", np.int8)
    by_mark = {
        ".": spellings.of("point_decimals", np.int32),
        ",": spellings.of("comma_decimals", np.int32),
    }
    decimal = sheet.decimal or options.decimal
    if not decimal:
        voters = _voters(spellings, kinds, by_mark["."], by_mark[","])
        decimal = _find_decimal(sheet, rows, cols, voters, by_mark["."], by_mark[","])
    decimals = by_mark[decimal]
    values = np.full(kinds.shape, np.nan)
    for part in _blocks(rows, cols):
        numbers = decimals[part] >= 0
        texts = sheet.block(rows[part], cols).filter(numbers.ravel())
        values[part][numbers] = parse_numbers(texts, decimal)
    return Grid(sheet, rows, cols, spellings, decimal, kinds, values, decimals)


def spell(
    sheet: Sheet,
    rows: Indices,
    cols: Indices,
    missing: Sequence[str] = (),
    with_units: Sequence[int] = (),
) -> Spellings:
    """Classify cells. `missing` adds words that mean a gap, in any case.

    A cell such as 5 kg is a word, except in the sheet's columns `with_units`.
    """
    # Whole numbers are matched later, by value, so that a header or an id may equal one.
    words = [word.strip().lower() for word in missing if not word.lstrip("-").isdecimal()]
    positions: dict[Spelling, int] = {}
    index = np.zeros((len(rows), len(cols)), np.int32)
    for part in _blocks(rows, cols):
        texts = sheet.block(rows[part], cols)
        if words:
            texts = pc.if_else(pc.is_in(pc.utf8_lower(texts), pa.array(words, TEXT)), "NA", texts)
        shapes, codes = coded(_shapes(texts))
        known = [positions.setdefault(spelling_of(shape), len(positions)) for shape in shapes]
        index[part] = np.array(known, np.int32)[codes].reshape(-1, len(cols))
    spellings = Spellings(list(positions), index)
    return _with_quantities(spellings, np.isin(cols, with_units)) if with_units else spellings


def _with_quantities(spellings: Spellings, wanted: Flags) -> Spellings:
    """Make numbers of the cells in a column's commonest unit, and not of a header such as 24h."""
    if not (wanted := wanted & mostly_quantities(spellings)).any():
        return spellings
    units = [spelling.quantity.unit if spelling.quantity else "" for spelling in spellings.distinct]
    # The empty unit sorts first.
    codes = np.unique(["", *units], return_inverse=True)[1][1:]
    index = spellings.index.copy()
    for col in np.flatnonzero(wanted):
        own = codes[index[:, col]]
        index[own == np.bincount(own)[1:].argmax() + 1, col] += len(units)
    return Spellings([*spellings.distinct, *(s.quantity or s for s in spellings.distinct)], index)


def mostly_quantities(spellings: Spellings) -> Flags:
    """Mark the columns that hold more cells such as 5 kg than bare numbers."""
    numbers = spellings.of("kind", np.int8) == Kind.NUMBER
    return spellings.quantities().sum(axis=0) > numbers.sum(axis=0)


def parse_numbers(texts: Texts, decimal: str) -> Floats:
    """The values of texts that are all numbers with the mark `decimal`."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64()).to_numpy()
    plain = pc.match_substring_regex(texts, rf"^-?[0-9]+([{decimal}][0-9]+)?([eE][-+]?[0-9]+)?$")
    values = np.empty(len(texts))
    simple = texts.filter(plain)
    simple = simple if decimal == "." else pc.replace_substring(simple, decimal, ".")
    values[flags(plain)] = simple.cast(pa.float64()).to_numpy()
    others, codes = coded(texts.filter(pc.invert(plain)))
    values[~flags(plain)] = np.array([value_of(t, decimal) for t in others])[codes]
    return values


def mostly_numbers(kinds: NDArray[np.int8]) -> Flags:
    """Mark the columns that hold numbers, and no more words than numbers from the first on."""
    numbers = kinds == Kind.NUMBER
    words = (kinds == Kind.WORD) & np.logical_or.accumulate(numbers, axis=0)
    return numbers.sum(axis=0) >= np.maximum(words.sum(axis=0), 1)


def _blocks(rows: Indices, cols: Indices) -> list[slice]:
    step = max(1, _BLOCK_CELLS // len(cols))
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def _shapes(texts: Texts) -> Texts:
    """Each text with every digit but a leading zero turned into 9.

    Millions of numbers share a few dozen shapes, so each shape is classified once.
    """
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1)
    characters = np.frombuffer(content, np.uint8)
    shapes = _TO_SHAPE[characters]
    lengths = np.diff(bounds)
    firsts = bounds[:-1][lengths > 1]
    firsts += characters[firsts] == ord("-")
    shapes[firsts[characters[firsts] == ord("0")]] = ord("0")
    return pa.Array.from_buffers(TEXT, len(texts), [None, offsets, pa.py_buffer(shapes)])


def _voters(spellings: Spellings, kinds: NDArray[np.int8], point: Indices, comma: Indices) -> Flags:
    """The columns that settle the decimal mark: those with units only if no other depends on it."""
    numeric = mostly_numbers(kinds)
    has_unit = np.array([spelling.unit not in ("", "%") for spelling in spellings.distinct])
    if not has_unit.any():
        return numeric
    bare = numeric & ~has_unit[spellings.index].any(axis=0)
    return bare if ((point > 0) | (comma > 0))[:, bare].any() else numeric


def _find_decimal(
    sheet: Sheet, rows: Indices, cols: Indices, numeric: Flags, point: Indices, comma: Indices
) -> str:
    """Choose the mark that most numbers need, given their decimals under each."""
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
            rows[row],
            cols[col],
            "could have three decimals or a thousands separator; "
            "give the decimal mark with --decimal point or --decimal comma",
        )
    return custom
