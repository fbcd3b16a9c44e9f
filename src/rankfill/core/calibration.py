"""How wide an interval must be, judging by residuals that the fit did not use."""

from numbers import Real
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError

_MOST_KEPT = 4000


def check_level(level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise RankfillError(f"level is {level!r}; expected a number between 0 and 1, such as 0.9")


class Calibration(NamedTuple):
    sizes: Floats
    """Evenly spaced quantiles of a held-out residual's size, in predicted standard deviations."""

    @classmethod
    def of(cls, residuals: Floats, variances: Floats) -> Self:
        sizes = np.sort(np.abs(residuals) / np.sqrt(variances))
        if len(sizes) > _MOST_KEPT:
            sizes = sizes[np.arange(1, _MOST_KEPT + 1) * len(sizes) // (_MOST_KEPT + 1)]
        return cls(sizes)

    def width(self, level: float) -> float:
        """The standard deviations, each way, that hold this share of new observations."""
        check_level(level)
        place = level * (len(self.sizes) + 1)
        if place > len(self.sizes):  # Too few residuals to tell.
            return max(NormalDist().inv_cdf((1 + level) / 2), float(self.sizes.max(initial=0)))
        return float(np.interp(place, np.arange(len(self.sizes) + 1), [0.0, *self.sizes]))
