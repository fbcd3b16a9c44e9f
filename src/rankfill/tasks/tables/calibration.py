"""Turn predicted variances into intervals and draws, by how held-out cells fell around them."""

from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.views import View

# Quantiles are kept at these points of the normal distribution.
_POINTS = np.linspace(-3.5, 3.5, 71)
_BELOW = np.array([NormalDist().cdf(point) for point in _POINTS])
_WITHIN = 2 * _BELOW[_POINTS >= 0] - 1
# A column leans on all columns, and those on the normal distribution, as if on so many cells.
_POOLED_CELLS, _NORMAL_CELLS = 60.0, 5.0
# The blend was chosen on these same cells, which hides about so many cells' error in a column.
_FLATTERY = 3.0
_LEAST_SPREAD = 1e-15


class _Bands(NamedTuple):
    """Each cell's belief as a normal distribution, on the log scale in a logged column."""

    centre: Floats
    spread: Floats
    logged: Flags
    shift: Floats

    @classmethod
    def of(cls, belief: Belief, cols: Indices, view: View) -> Self:
        logged, shift = view.logged[cols], view.shift[cols]
        size = np.maximum(belief.mean + shift, 1e-100)
        variance = np.where(logged, np.log1p(belief.variance / size**2), belief.variance)
        centre = np.where(logged, np.log(size) - variance / 2, belief.mean)
        return cls(centre, np.maximum(np.sqrt(variance), _LEAST_SPREAD), logged, shift)

    def score(self, values: Floats) -> Floats:
        logs = np.log(np.maximum(values + self.shift, 1e-100))
        return (np.where(self.logged, logs, values) - self.centre) / self.spread

    def value(self, scores: Floats | float) -> Floats:
        warped = self.centre + scores * self.spread
        return np.where(self.logged, np.exp(np.minimum(warped, 200.0)) - self.shift, warped)


class Calibration(NamedTuple):
    view: View
    reaches: Floats
    """For each column, quantiles of how many predicted deviations an interval had to reach."""
    misses: Floats
    """The same for the signed errors."""

    @classmethod
    def learned(
        cls, belief: Belief, truth: Floats, cols: Indices, view: View, steps: Floats
    ) -> Self:
        """`steps` is the distance between a column's possible values, or 0."""
        bands = _Bands.of(belief, cols, view)
        # An interval's ends are rounded too, so it need only come within half a step.
        slack = steps[cols] / 2
        reached = np.clip(bands.value(0.0), truth - slack, truth + slack)
        reaches = _quantiles(np.abs(bands.score(reached)), cols, len(steps), _WITHIN)
        reaches *= 1 + _FLATTERY / (len(truth) / len(steps) + 10)
        return cls(view, reaches, _quantiles(bands.score(truth), cols, len(steps), _BELOW))

    def interval(self, belief: Belief, cols: Indices, level: float) -> tuple[Floats, Floats]:
        point = -NormalDist().inv_cdf((1 - level) / 2)
        points = _POINTS[_POINTS >= 0]
        reach = np.array([np.interp(point, points, own) for own in self.reaches])[cols]
        reach *= max(point / points[-1], 1.0)
        bands = _Bands.of(belief, cols, self.view)
        return bands.value(-reach), bands.value(reach)

    def draw(self, belief: Belief, cols: Indices, shocks: Floats) -> Floats:
        """Map standard normal `shocks` to values."""
        places = np.interp(shocks, _POINTS, np.arange(len(_POINTS)))
        below = np.minimum(places.astype(int), len(_POINTS) - 2)
        low, high = self.misses[cols, below], self.misses[cols, below + 1]
        return _Bands.of(belief, cols, self.view).value(low + (places - below) * (high - low))


def _quantiles(scores: Floats, cols: Indices, n_cols: int, levels: Floats) -> Floats:
    def leaning(own: Floats, prior: Floats, cells: float) -> Floats:
        ranks = levels * (len(own) + 1) - 1
        found = np.interp(ranks, np.arange(len(own)), np.sort(own)) if len(own) else prior
        return prior + (found - prior) * len(own) / (len(own) + cells)

    pooled = leaning(scores, _POINTS[-len(levels) :], _NORMAL_CELLS)
    cuts = np.cumsum(np.bincount(cols, minlength=n_cols))[:-1]
    by_column = np.split(scores[np.argsort(cols, kind="stable")], cuts)
    return np.array([leaning(own, pooled, _POOLED_CELLS) for own in by_column])
