"""A number for each entry, for entries that are held in blocks."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from rankfill.backends.arguments import Formula

if TYPE_CHECKING:
    from rankfill.backends.spread import Spread


class PerEntry(NDArrayOperatorsMixin):
    """Takes the place of a flat array. Arithmetic only builds a formula, which blocks work out."""

    def __init__(self, entries: "Spread", function: Callable[..., Any], *arguments: Any) -> None:
        self._entries = entries
        self.formula = Formula(function, formulas(arguments))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if ufunc is np.matmul:
            return self._entries.total(np.dot, *inputs)
        return PerEntry(self._entries, ufunc, *inputs)

    def clip(self, low: float, high: float) -> "PerEntry":
        return PerEntry(self._entries, np.clip, self, low, high)

    def sum(self) -> float:
        return self._entries.total(np.sum, self)

    def mean(self) -> float:
        return self.sum() / len(self._entries)

    def any(self) -> bool:
        return bool(self._entries.total(np.count_nonzero, self))

    def max(self) -> float:
        return max(self._entries.total(_largest, self))

    def min(self) -> float:
        return -(-self).max()


def formulas(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(part.formula if isinstance(part, PerEntry) else part for part in arguments)


def _largest(values: np.ndarray) -> list[float]:
    return [values.max(initial=-np.inf)]
