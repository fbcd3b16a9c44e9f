"""Array types shared by every layer."""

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
