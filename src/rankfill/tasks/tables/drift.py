"""How errors grow inside long runs of gaps, where neighbouring rows are alike.

A row that is held out at random leaves its neighbours to learn from. A gap in a long run has no
such help, and the relations between columns may have drifted. So whole stretches of rows are held
out as well, and what they add to the error is fitted as a power of the distance from data.
"""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.tables.columns import column_means
from rankfill.tasks.tables.ensemble import Member
from rankfill.tasks.tables.factor_model import fit_factors
from rankfill.tasks.tables.runs import FAR, gap_distances, looks_ordered
from rankfill.tasks.tables.work import Work

_STRETCHES = 4
_FEWEST_ROWS, _MOST_ROWS, _FEWEST_CELLS = 16, 600, 4
# Unordered rows are tested only if this share of their gaps is far from data.
_FAR_SHARE = 0.1
_POWERS = np.array([0.25, 0.5, 0.75, 1.0, 1.25])
_GROWTHS = np.append(0.0, np.geomspace(0.02, 1e4, 60))
# A column has only a few stretches, so this share of its rate comes from the other columns'.
_POOLED_SHARE = 0.5


class Drift(NamedTuple):
    """Variances in column units or, in a logged column, on the log scale."""

    rates: Floats
    power: float
    usual: Floats
    """Each column's mean over the gaps of the fit, for rows whose place is not known."""

    def at(self, distances: Floats, cols: Indices) -> Floats:
        return self.rates[cols] * _growth(distances, self.power)

    def past_the_ends(self, gaps: Flags) -> Floats:
        """For every gap in ordered rows. Those between observed cells are held by them."""
        distances, open_ends = gap_distances(gaps)
        return self.at(distances, np.nonzero(gaps)[1]) * (open_ends > 0)


def measure_drift(
    member: Member, rows: Floats, stride: float, ordered: bool, work: Work
) -> Drift | None:
    """`rows` are in their order, and each stands for `stride` rows of the table."""
    gaps = np.isnan(rows)
    if len(rows) < _FEWEST_ROWS or work.run.spent or not (ordered or looks_ordered(rows)):
        return None
    distances, cols = gap_distances(gaps)[0], np.nonzero(gaps)[1]
    if not ordered and (distances > FAR).sum() <= _FAR_SHARE * len(distances):
        return None
    step = -(-len(rows) // _MOST_ROWS)
    rank = member.factors.loadings.shape[1]
    squares, far, control = _backtest(member.view.forward(rows[::step]), rank, work)
    tested = ~np.isnan(squares) & (control > 0)
    if not tested.any():
        return None
    own = np.nonzero(tested)[1]
    rates, power = _rates(squares[tested] / control[own], far[tested] * step * stride, own, control)
    drift = Drift(rates * member.view.scale**2, power, np.empty(0))
    sums = np.bincount(cols, drift.at(distances * stride, cols), len(rates))
    return drift._replace(usual=sums / np.maximum(gaps.sum(axis=0), 1))


def _backtest(rows: Floats, rank: int, work: Work) -> tuple[Floats, Floats, Floats]:
    """Each cell's squared error and distance from data when its stretch is held out.

    Also each column's mean square when as many rows are held out one by one.
    """
    time, gaps = np.arange(len(rows)), np.isnan(rows)
    stretches = [time * _STRETCHES // len(rows) == k for k in range(_STRETCHES)]
    controls = [time % _STRETCHES == k for k in range(_STRETCHES)]

    def squared_errors(job: tuple[Flags, np.random.Generator]) -> Floats:
        held, rng = job
        # From scratch: a warm start would remember the stretch.
        model = fit_factors(rows[~held], rank, rng, work)
        squares = (model.predict(rows[held]).mean - rows[held]) ** 2
        return np.where((~gaps[~held]).sum(axis=0) >= _FEWEST_CELLS, squares, np.nan)

    masks = stretches + controls
    found = work.map(squared_errors, list(zip(masks, work.generators(len(masks)), strict=True)))
    distances = np.zeros(rows.shape)
    for held in stretches:
        hidden, spread = gaps | held[:, None], np.zeros(rows.shape)
        spread[hidden] = gap_distances(hidden)[0]
        distances[held] = spread[held]
    return np.vstack(found[:_STRETCHES]), distances, column_means(np.vstack(found[_STRETCHES:]))


def _rates(
    ratios: Floats, distances: Floats, cols: Indices, control: Floats
) -> tuple[Floats, float]:
    """Fit ``ratios ≈ 1 + rate · growth(distance)`` by likelihood, as ratios of variances."""
    bins = np.rint(2 * np.log2(np.maximum(distances, 1.0))).astype(int)
    counts, sums = np.bincount(bins), np.bincount(bins, ratios)
    shapes = _growth(2 ** (np.arange(len(counts)) / 2), _POWERS[:, None])
    shapes /= shapes[:, -1:] + 1e-300
    expected = 1 + _GROWTHS[:, None, None] * shapes
    deviances = (counts * np.log(expected) + sums / expected).sum(axis=-1)
    power = float(_POWERS[deviances.min(axis=0).argmin()])
    excess, growth = (
        np.bincount(cols, each, len(control)) for each in (ratios - 1, _growth(distances, power))
    )
    pooled = max(excess.sum(), 0.0) / (growth.sum() + 1)
    own = np.where(growth > 0, np.maximum(excess, 0.0) / (growth + 1), pooled)
    return control * (_POOLED_SHARE * pooled + (1 - _POOLED_SHARE) * own), power


def _growth(distances: Floats, power: float | Floats) -> Floats:
    return np.maximum(distances, 1.0) ** power - 1
