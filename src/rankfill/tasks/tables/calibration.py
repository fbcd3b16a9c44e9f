"""Turn predicted variances into intervals and draws, by how held-out cells fell around them."""

from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.columns import ENOUGH_CELLS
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
# Drift is measured on so few stretches that it has Student's tails, with this many degrees.
_DRIFT_FREEDOM = 4.0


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
        bands = _Bands.of(belief, cols, view)
        # An interval's ends are rounded too, so it need only come within half a step.
        slack = steps[cols] / 2
        reached = np.clip(bands.value(0.0), truth - slack, truth + slack)
        reaches = _quantiles(np.abs(bands.score(reached)), cols, len(steps), _WITHIN)
        reaches *= 1 + _FLATTERY / (len(truth) / len(steps) + 10)
        return cls(view, reaches, _quantiles(bands.score(truth), cols, len(steps), _BELOW))

    def allowing_for(self, n_cells: Indices) -> Self:
        """Widen, as Student would, the columns whose very spread rests on a few cells.

        Their held-out cells cannot show this: those same cells have set the column's units.
        """
        few = np.flatnonzero(n_cells < ENOUGH_CELLS)
        if len(few) == 0:
            return self
        from scipy.special import stdtrit

        cells = np.arange(ENOUGH_CELLS + 1).clip(2)[:, None]
        below = np.maximum(_BELOW[_POINTS >= 0], 0.51)
        student = stdtrit(cells - 1, below) * np.sqrt((cells + 1) / (cells - 1))
        factors = (student / student[-1])[n_cells[few]]
        reaches, misses = self.reaches.copy(), self.misses.copy()
        reaches[few] *= factors
        # Draws keep their shape: with Student's tails, one in a thousand would be absurd.
        misses[few] *= factors[:, [np.searchsorted(_WITHIN, 0.68)]]
        return self._replace(reaches=reaches, misses=misses)

    def interval(
        self, belief: Belief, drifts: Floats, cols: Indices, level: float
    ) -> tuple[Floats, Floats]:
        point = -NormalDist().inv_cdf((1 - level) / 2)
        reach = _read_off(self.reaches, cols, _POINTS[_POINTS >= 0], point)
        reach *= max(point / _POINTS[-1], 1.0)
        bands = _Bands.of(belief, cols, self.view)
        student = point * (1 + (point**2 + 1) / (4 * _DRIFT_FREEDOM))  # Cornish and Fisher's.
        reach = np.hypot(reach, student * np.sqrt(drifts) / bands.spread)
        return bands.value(-reach), bands.value(reach)

    def draw(self, belief: Belief, drifts: Floats, cols: Indices, shocks: Floats) -> Floats:
        """Map standard normal `shocks` to values."""
        bands, scores = (
            _Bands.of(belief, cols, self.view),
            _read_off(self.misses, cols, _POINTS, shocks),
        )
        drifted = np.hypot(scores, shocks * np.sqrt(drifts) / bands.spread)
        return bands.value(np.where(drifts > 0, np.copysign(drifted, shocks), scores))


def _read_off(quantiles: Floats, cols: Indices, points: Floats, at: Floats | float) -> Floats:
    """Interpolate in the rows `cols` of a table of quantiles, which are kept at `points`."""
    places = np.interp(at, points, np.arange(len(points)))
    below = np.minimum(np.floor(places).astype(int), len(points) - 2)
    low, high = quantiles[cols, below], quantiles[cols, below + 1]
    return low + (places - below) * (high - low)


def _quantiles(scores: Floats, cols: Indices, n_cols: int, levels: Floats) -> Floats:
    """Each column's quantiles, which lean on all columns', as those do on the normal ones."""

    def leaning(rising: Floats, counts: Indices, prior: Floats, cells: float) -> Floats:
        sizes, firsts = counts[:, None], (np.cumsum(counts) - counts)[:, None]
        ranks = firsts + np.clip(levels * (sizes + 1) - 1, 0, sizes - 1)
        found = np.interp(ranks, np.arange(len(rising)), rising) if len(rising) else prior
        return prior + (found - prior) * sizes / (sizes + cells)

    order = np.argsort(scores)
    pooled = leaning(scores[order], np.array([len(scores)]), _POINTS[-len(levels) :], _NORMAL_CELLS)
    by_column = scores[order[np.argsort(cols[order], kind="stable")]]
    return leaning(by_column, np.bincount(cols, minlength=n_cols), pooled, _POOLED_CELLS)
