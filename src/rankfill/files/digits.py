"""How a column's filled values are written: with the digits that their accuracy supports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices

# All three are in column standard deviations.
_EXACT_ERROR = 1e-7
_ROUNDING_NOISE = 1e-12
_SNAP = 1e-6

_FLOAT_DIGITS = 15
_EXPONENTS = 307
_STEPS = 10.0 ** -np.arange(-_EXPONENTS, _EXPONENTS + 1)
_PLAIN_RANGE = (1e-6, 1e16)
_BLOCK_CELLS = 30_000


@dataclass(frozen=True)
class Notation:
    """How a column writes its observed numbers."""

    mark: str = "."
    fewest_decimals: int = 0
    most_decimals: int = 0
    prefix: str = ""
    suffix: str = ""


def spell_fills(
    fills: Floats, table: Floats, errors: Floats, notations: Sequence[Notation], whole: Flags
) -> Iterator[list[str]]:
    """Write the `fills` of the gaps in `table`, row after row, a block at a time.

    The other arguments are for each column. `errors` are in its standard deviations.
    """
    columns, gap_cols = _Columns.of(table, errors, notations, whole), np.nonzero(np.isnan(table))[1]
    decorated = np.array([bool(n.mark != "." or n.prefix or n.suffix) for n in notations])
    for first in range(0, len(fills), _BLOCK_CELLS):
        part = slice(first, first + _BLOCK_CELLS)
        values, cols = fills[part].astype(float), gap_cols[part]
        decimals, exact = np.empty(len(cols), int), errors[cols] < _EXACT_ERROR
        for own, rounding in ((exact, _shortest_exact), (~exact, _within_error)):
            values[own], decimals[own] = rounding(values[own], columns.at(cols[own]))
        texts = _written(values, decimals, columns.size[cols])
        for at in np.flatnonzero(decorated[cols]).tolist():
            texts[at] = _in_notation(texts[at], notations[cols[at]])
        yield texts


class _Columns(NamedTuple):
    """What decides the digits, for each column or for each fill."""

    lowest: Floats
    highest: Floats
    size: Floats
    spread: Floats
    error: Floats
    whole: Flags
    resolved: Indices
    """The most decimals that a float of this size has. It limits the next two."""
    fewest: Indices
    most: Indices

    @classmethod
    def of(cls, table: Floats, errors: Floats, notations: Sequence[Notation], whole: Flags) -> Self:
        lowest, highest = np.fmin.reduce(table), np.fmax.reduce(table)
        size = np.maximum(-lowest, highest)
        size[size == 0] = 1.0
        spread = np.nanstd(table / size, axis=0) * size
        spread = np.where(spread > 0, spread, size)
        resolved = _FLOAT_DIGITS - 1 - np.floor(np.log10(size)).astype(int)
        decimals = np.array([(n.fewest_decimals, n.most_decimals) for n in notations]).T
        fewest, most = np.minimum(decimals, resolved)
        return cls(lowest, highest, size, spread, errors, whole, resolved, fewest, most)

    def at(self, cols: Indices) -> "_Columns":
        return _Columns._make(field[cols] for field in self)


def _within_error(fills: Floats, own: _Columns) -> tuple[Floats, Indices]:
    """Rounding to half the error adds at most 1% to it."""
    needed = np.ceil(-np.log10(own.error / 2) - np.log10(own.spread))
    places = np.minimum(np.where(own.whole, 0, np.fmax(needed, own.most)), own.resolved)
    least = np.minimum(10.0**-places, own.lowest)
    fills = np.where((own.lowest > 0) & (fills > 0), np.maximum(fills, least), fills)
    fills = np.where(own.whole & (own.lowest >= 0) & (own.highest == 1), fills.clip(0, 1), fills)
    return np.where(own.whole, np.rint(fills), fills), np.where(own.whole, own.fewest, places)


def _shortest_exact(fills: Floats, own: _Columns) -> tuple[Floats, Indices]:
    """Round each value to the fewest decimals that lose only the solver's own error."""
    noise = own.spread * np.maximum(3 * own.error, _ROUNDING_NOISE)
    shortest, decimals = fills.copy(), own.resolved.copy()
    for dropped in range(_FLOAT_DIGITS + 1):
        places = np.clip(own.resolved - dropped, -_EXPONENTS, _EXPONENTS)
        step = _STEPS[places + _EXPONENTS]
        rounded = np.rint(fills / step) * step
        # A value this close to a round number is that number: chance does it once in 5,000.
        allowed = np.maximum(noise, np.minimum(_SNAP * own.spread, 1e-4 * step))
        close = (np.abs(rounded - fills) <= allowed) | (dropped == 0)
        np.copyto(shortest, rounded, where=close)
        np.copyto(decimals, places, where=close)
    return shortest, np.maximum(decimals, own.fewest)


def _written(values: Floats, decimals: Indices, sizes: Floats) -> list[str]:
    plain = (_PLAIN_RANGE[0] <= sizes) & (sizes < _PLAIN_RANGE[1])
    places = np.maximum(decimals, 0) * plain
    formats = [f"z.{count}f" for count in range(places.max() + 1)]
    texts = list(map(format, values.tolist(), map(formats.__getitem__, places.tolist())))
    for at in np.flatnonzero(~plain).tolist():
        texts[at] = f"{round(float(values[at]), int(decimals[at])):z.15g}"
    return texts


def _in_notation(text: str, notation: Notation) -> str:
    sign = "-" if text.startswith("-") else ""
    digits = text.removeprefix("-").replace(".", notation.mark)
    return f"{sign}{notation.prefix}{digits}{notation.suffix}"
