"""How a column's filled values are written: with the digits that their accuracy supports."""

import math
from dataclasses import dataclass

import numpy as np

from rankfill.core.arrays import Floats, Indices

# All three are in column standard deviations.
_EXACT_ERROR = 1e-7
_ROUNDING_NOISE = 1e-12
_SNAP = 1e-6

_FLOAT_DIGITS = 15
_EXPONENTS = 307
_PLAIN_RANGE = (1e-6, 1e16)


@dataclass(frozen=True)
class Notation:
    """How a column writes its observed numbers."""

    mark: str = "."
    fewest_decimals: int = 0
    most_decimals: int = 0
    prefix: str = ""
    suffix: str = ""


def spell_fills(
    fills: Floats, observed: Floats, error: float, notation: Notation, whole: bool = False
) -> list[str]:
    """Write a column's `fills`, whose `error` is in standard deviations of `observed`."""
    size = float(np.abs(observed).max()) or 1.0
    spread = float(np.std(observed / size)) * size or size
    resolved = _FLOAT_DIGITS - 1 - math.floor(math.log10(size))
    if error < _EXACT_ERROR:
        fills, decimals = _shortest_exact(fills, spread, error, resolved)
        decimals = np.maximum(decimals, min(notation.fewest_decimals, resolved))
    else:
        # Rounding to half the error adds at most 1% to it.
        needed = math.ceil(-math.log10(error / 2) - math.log10(spread))
        places = min(0 if whole else max(needed, notation.most_decimals), resolved)
        if observed.min() > 0:
            fills = np.where(
                fills > 0, np.maximum(fills, min(10.0**-places, observed.min())), fills
            )
        if whole and observed.min() >= 0 and observed.max() == 1:
            fills = np.clip(fills, 0, 1)
        if whole:
            fills, places = np.round(fills), min(notation.fewest_decimals, resolved)
        decimals = np.full(len(fills), places)

    if _PLAIN_RANGE[0] <= size < _PLAIN_RANGE[1]:
        formats = [f"z.{places}f" for places in range(max(resolved, 0) + 1)]
        chosen = map(formats.__getitem__, np.maximum(decimals, 0).tolist())
        texts = list(map(format, fills.tolist(), chosen))
    else:
        texts = [f"{value:z.15g}" for value in map(round, fills.tolist(), decimals.tolist())]
    if notation.mark != ".":
        texts = [text.replace(".", notation.mark) for text in texts]
    if notation.prefix or notation.suffix:
        texts = [_with_signs(text, notation) for text in texts]
    return texts


def _shortest_exact(
    fills: Floats, spread: float, error: float, resolved: int
) -> tuple[Floats, Indices]:
    """Round each value to the fewest decimals that lose only the solver's own error."""
    places = np.clip(np.arange(resolved - _FLOAT_DIGITS, resolved + 1), -_EXPONENTS, _EXPONENTS)
    steps = 10.0 ** -places[:, None]
    rounded = np.round(fills / steps) * steps
    noise = spread * max(3 * error, _ROUNDING_NOISE)
    # A value this close to a round number is that number: chance does it once in 5,000.
    close = np.abs(rounded - fills) <= np.maximum(noise, np.minimum(_SNAP * spread, 1e-4 * steps))
    close[-1] = True
    shortest = close.argmax(axis=0)
    return rounded[shortest, np.arange(len(fills))], places[shortest]


def _with_signs(text: str, notation: Notation) -> str:
    sign = "-" if text.startswith("-") else ""
    return f"{sign}{notation.prefix}{text.removeprefix('-')}{notation.suffix}"
