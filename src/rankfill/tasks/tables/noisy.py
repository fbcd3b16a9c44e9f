"""The statistical model of a table's varying columns, in units of their standard deviations."""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.calibration import Calibration
from rankfill.tasks.tables.drift import Drift
from rankfill.tasks.tables.ensemble import Ensemble
from rankfill.tasks.tables.judging import Judged
from rankfill.tasks.tables.series import Series
from rankfill.tasks.tables.work import Work, batches

# No held-out cell counts for more than this many typical ones of its column.
_MOST_SAY = 10.0


class Noisy(NamedTuple):
    ensemble: Ensemble
    series: Series | None
    """What draws on neighbouring rows, if anything does."""
    calibration: Calibration
    inflation: Floats
    """For each column, the held-out mean square error over the predicted variance."""
    held_errors: Floats
    """Each column's root mean square error on its held-out cells."""
    drift: Drift | None = None

    def predict(self, rows: Floats, work: Work) -> Belief:
        """Every gap, in row order."""
        parts = work.map(
            lambda part: self.ensemble.predict(rows[part], np.isnan(rows[part])), batches(rows)
        )
        belief = Belief.joined(parts)
        if self.series is None:
            return belief
        return self.series.predict(rows, belief, self.ensemble)

    def drifts(self, rows: Floats) -> Floats:
        """For every gap, the variance that comes of its distance from observed cells."""
        gaps = np.isnan(rows)
        if self.drift is None:
            return np.zeros(gaps.sum())
        if self.series is None:
            return self.drift.usual[np.nonzero(gaps)[1]]
        return self.drift.past_the_ends(gaps)

    def shocks(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """A standard normal number for every gap, correlated as the errors in its row are."""
        member = self.ensemble.members[-1]
        factors = member.folds[rng.integers(len(member.folds))].factors
        return np.concatenate(
            [
                factors.shocks(member.view.forward(rows[part]), rng)[np.isnan(rows[part])]
                for part in batches(rows)
            ]
        )


def calibrated(
    judged: Judged, series: Series | None, drift: Drift | None, steps: Floats, n_cells: Indices
) -> Noisy:
    """`steps` is the distance between a column's possible values, or 0."""
    ensemble, belief, truth, cols = judged
    misses, variance = (belief.mean - truth) ** 2, belief.variance + 1e-300
    counts, squares, logs = (
        np.bincount(cols, weights, len(steps)) for weights in (None, misses, np.log(variance))
    )
    # A column without held-out cells is taken to be as hard to predict as by its mean.
    errors = np.sqrt(np.where(counts > 0, squares / np.maximum(counts, 1), 1.0))
    # One row that the model finds strange must not set the ratio for all the others.
    say = np.minimum(_MOST_SAY * np.exp(logs / np.maximum(counts, 1))[cols] / variance, 1.0)
    found, foreseen = (np.bincount(cols, say * each, len(steps)) for each in (misses, variance))
    inflation = np.where(counts > 0, found / np.maximum(foreseen, 1e-200), 1.0)
    calibration = Calibration.learned(belief, truth, cols, ensemble.members[-1].view, steps)
    return Noisy(ensemble, series, calibration.allowing_for(n_cells), inflation, errors, drift)
