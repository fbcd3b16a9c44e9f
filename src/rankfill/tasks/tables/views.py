"""The scale on which a model sees each column: as it is, or by its logarithm."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.columns import column_means, column_spreads

# Tried as the c in log(x + c), in units of a column's typical positive value.
_SHIFTS = (0.0, 0.3, 1.0)
# The plain logarithm turns products into sums, so it wins a near tie in log-likelihood per cell.
_PLAIN_LOG_BONUS = 0.02
# Unless some column gains this much, a second view would only double the time.
_LEAST_GAIN = 0.005
# On the log scale: how far past the largest value a fill may go, and the variance that counts.
_HEADROOM, _MOST_VARIANCE = 0.7, 2.0
_MOSTLY = 2 / 3
_FARTHEST = 1e6


class View(NamedTuple):
    """Maps columns in units of their standard deviation to standardised ones, and back."""

    logged: Flags
    shift: Floats
    centre: Floats
    scale: Floats
    top: Floats
    """The largest observed value on this view's scale."""

    @classmethod
    def plain(cls, rows: Floats) -> Self:
        return cls._fitted(rows, np.zeros(rows.shape[1], bool), np.zeros(rows.shape[1]))

    @classmethod
    def logarithmic(cls, rows: Floats, lowest: Floats) -> Self:
        """Take logarithms of the columns that are never negative and more nearly normal so."""
        amounts = np.where((lowest >= 0) & (rows >= 0), rows, np.nan)
        typical = np.exp(column_means(np.log(np.where(amounts > 0, amounts, np.nan))))
        inside = (amounts > lowest) & (amounts < np.fmax.reduce(amounts))
        best = np.where(inside.any(axis=0), np.log(column_spreads(rows) + 1e-300), -np.inf)
        logged, shift = np.zeros(len(lowest), bool), np.zeros(len(lowest))
        worthwhile, helps = best - _LEAST_GAIN, False
        for share in _SHIFTS:
            possible = lowest + share > 0
            logs = np.log(np.where(possible, amounts + share * typical, np.nan))
            spreads = column_spreads(logs)
            misfit = np.log(spreads + 1e-300) + column_means(logs)
            better = possible & (spreads > 1e-4) & (misfit < best)
            helps |= bool((misfit < worthwhile)[better].any())
            best[better] = misfit[better] - _PLAIN_LOG_BONUS * (share == 0)
            logged[better], shift[better] = True, share * typical[better]
        # Columns that are mostly skewed are likely to be amounts of one kind, related by ratios.
        positive = (lowest > 0) & (column_spreads(rows) > 1e-4 * typical) & inside.any(axis=0)
        if (logged & positive).sum() > _MOSTLY * len(lowest):
            logged[positive], shift[positive] = True, 0.0
        elif not helps:
            return cls.plain(rows)
        return cls._fitted(rows, logged, shift)

    @classmethod
    def _fitted(cls, rows: Floats, logged: Flags, shift: Floats) -> Self:
        warped = _warped(rows, logged, shift)
        centre, scale = column_means(warped), column_spreads(warped)
        scale[scale < 1e-9] = 1.0
        top = np.nan_to_num((np.fmax.reduce(warped) - centre) / scale)
        return cls(logged, shift, centre, scale, top)

    def forward(self, rows: Floats) -> Floats:
        """A value that has no logarithm becomes a gap."""
        standard = (_warped(rows, self.logged, self.shift) - self.centre) / self.scale
        return np.ascontiguousarray(standard.clip(-_FARTHEST, _FARTHEST))

    def back(self, belief: Belief, standard: Floats, cells: Flags) -> Belief:
        """The mean and variance of some `cells` of the rows `standard`, along a last axis."""
        rows, cols = np.nonzero(cells)
        mean = belief.mean[..., rows, cols] * self.scale[cols] + self.centre[cols]
        variance = belief.variance[..., rows, cols] * self.scale[cols] ** 2
        if (logged := self.logged[cols]).any():
            # A row that is past the known range elsewhere may be as far past it here.
            excess = np.fmax.reduce(standard - self.top, axis=1, initial=0.0)[rows[logged]]
            cols = cols[logged]
            highest = (self.top[cols] + excess) * self.scale[cols] + self.centre[cols] + _HEADROOM
            spread = np.minimum(variance[..., logged], _MOST_VARIANCE)
            size = np.exp(np.minimum(mean[..., logged] + spread / 2, np.minimum(highest, 100.0)))
            mean[..., logged] = size - self.shift[cols]
            variance[..., logged] = size**2 * np.expm1(spread)
        return Belief(mean, variance)

    def variance_back(self, means: Floats, variances: Floats, cols: Indices) -> Floats:
        """In column units, the `variances` of cells whose logged columns are on the log scale."""
        sizes = np.minimum(means + self.shift[cols], 1e100)
        relative = np.expm1(np.minimum(variances, _MOST_VARIANCE))
        return np.where(self.logged[cols], sizes**2 * relative, variances)


def _warped(rows: Floats, logged: Flags, shift: Floats) -> Floats:
    warped, shifted = rows.copy(), rows[:, logged] + shift[logged]
    warped[:, logged] = np.log(np.where(shifted > 0, shifted, np.nan))
    return warped
