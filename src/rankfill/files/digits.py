"""How a column's filled values are written: with the digits that their accuracy supports."""

import math
from dataclasses import dataclass

import numpy as np

from rankfill.core.arrays import Floats

# All three are in column standard deviations.
_EXACT_ERROR = 1e-7
_ROUNDING_NOISE = 1e-12
_SNAP = 1e-6

_FLOAT_DIGITS = 15
_PLAIN_RANGE = (1e-6, 1e16)


@dataclass(frozen=True)
class Notation:
    """How a column writes its observed numbers."""

    mark: str = "."
    fewest_decimals: int = 0
    most_decimals: int = 0
    prefix: str = ""
    suffix: str = ""


def spell_fills(fills: Floats, observed: Floats, error: float, notation: Notation) -> list[str]:
    """Write a column's `fills`, whose `error` is in standard deviations of `observed`."""
    size = float(np.abs(observed).max()) or 1.0
    spread = float(np.std(observed / size)) * size or size
    resolved = _FLOAT_DIGITS - 1 - math.floor(math.log10(size))
    if error < _EXACT_ERROR:
        decimals = _fewest_exact_decimals(fills, spread, error, resolved)
        decimals = np.maximum(decimals, min(notation.fewest_decimals, resolved))
        fills_and_decimals = zip(fills.tolist(), decimals.tolist(), strict=True)
    else:
        # Rounding to half the error adds at most 1% to it.
        needed = math.ceil(-math.log10(error / 2) - math.log10(spread))
        common = min(max(needed, notation.most_decimals), resolved)
        fills_and_decimals = zip(fills.tolist(), [common] * len(fills), strict=True)

    if _PLAIN_RANGE[0] <= size < _PLAIN_RANGE[1]:
        texts = [f"{value:z.{max(places, 0)}f}" for value, places in fills_and_decimals]
    else:
        texts = [f"{round(value, places):z.15g}" for value, places in fills_and_decimals]
    if notation.mark != ".":
        texts = [text.replace(".", notation.mark) for text in texts]
    if notation.prefix or notation.suffix:
        texts = [_with_signs(text, notation) for text in texts]
    return texts


def _fewest_exact_decimals(fills: Floats, spread: float, error: float, resolved: int) -> np.ndarray:
    """For each value, the fewest decimals that lose only the solver's own error."""
    noise = spread * max(10 * error, _ROUNDING_NOISE)
    decimals = np.full(len(fills), resolved)
    for places in range(resolved - 1, resolved - _FLOAT_DIGITS - 1, -1):
        step = 10.0**-places
        if step == 0:
            continue
        # A value this close to a round number is that number: chance does it once in 5,000.
        tolerance = max(noise, min(_SNAP * spread, 1e-4 * step))
        decimals[np.abs(fills - np.round(fills / step) * step) <= tolerance] = places
    return decimals


def _with_signs(text: str, notation: Notation) -> str:
    sign = "-" if text.startswith("-") else ""
    return f"{sign}{notation.prefix}{text.removeprefix('-')}{notation.suffix}"
