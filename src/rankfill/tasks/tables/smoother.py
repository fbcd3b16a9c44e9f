"""Predict the cells of each column from those above and below."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.kernels import smoothing
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.columns import column_means

_SETTINGS = np.array(
    [
        (memory, momentum, noise)
        for memory in (0.0, 0.5, 0.8, 0.93, 0.98, 0.995, 0.9995)
        for momentum in (0.0, 0.4, 0.75, 0.93)
        for noise in (1e-4, 0.1, 0.5, 2.0, 8.0, 40.0, 300.0)
        if momentum <= memory
    ]
)
_SEARCH_ROWS = 2000
# A column takes the setting that suits the others unless it loses more deviance than this.
_LOYALTY = 20.0


class Smoother(NamedTuple):
    settings: Floats
    sizes: Floats
    """For each column, the variance of its shocks."""

    @classmethod
    def fitted(cls, rows: Floats) -> Self:
        """Choose each column's memory, momentum and noise by their likelihood."""
        sizes, deviances = np.empty((2, rows.shape[1], len(_SETTINGS)))
        series = (rows - column_means(rows)).T
        # Where each column has most of its cells, since some may start late or stop early.
        seen = np.cumsum(~np.isnan(series), axis=1)
        width = min(_SEARCH_ROWS, len(rows))
        firsts = (seen[:, width - 1 :] - seen[:, : len(rows) - width + 1]).argmax(axis=1)
        series = np.take_along_axis(series, firsts[:, None] + np.arange(width), axis=1)
        smoothing.compare(np.ascontiguousarray(series), _SETTINGS, sizes, deviances)
        typical = np.median(deviances - deviances.min(axis=1, keepdims=True), axis=0)
        best = (deviances + np.minimum(4 * (typical - typical.min()), _LOYALTY)).argmin(axis=1)
        return cls(_SETTINGS[best], sizes[np.arange(len(best)), best])

    def predict(self, rows: Floats, guide: Floats | float = 0.0) -> Belief:
        """Every cell from the others of its column, as departures from a `guide`."""
        guide = guide + column_means(rows - guide)
        means, variances = np.empty((2, *rows.T.shape))
        smoothing.smooth(np.ascontiguousarray((rows - guide).T), self.settings, means, variances)
        return Belief(guide + means.T, variances.T * self.sizes)


def interpolated(rows: Floats) -> Floats:
    """Straight lines down each column, level past its ends, and 0 in an empty one."""
    return np.array([interpolated_column(column) for column in rows.T]).T


def interpolated_column(column: Floats) -> Floats:
    seen = np.flatnonzero(~np.isnan(column))
    if len(seen) == 0:
        return np.zeros(len(column))
    return np.interp(np.arange(len(column)), seen, column[seen])
