"""Array types shared by every layer, and arrays that take little memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Pieces:
    """A flat array that is never in memory as a whole. Saved, it loads as an ordinary one."""

    dtype: DTypeLike
    length: int
    parts: Callable[[], Iterable[NDArray[Any]]]
    """Yields flat arrays whose lengths add up to `length`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return np.concatenate, (list(self.parts()),)


def is_even(array: object) -> bool:
    """Whether it is one number, repeated without taking memory."""
    return isinstance(array, np.ndarray) and array.strides == (0,)


def picked(array: Floats, places: Indices | Flags | slice, count: int) -> Floats:
    """``array[places]``, which are `count` numbers. An even array stays even."""
    return np.broadcast_to(array[0], count) if is_even(array) and count else array[places]
