"""One low-rank model with a noise level for each column: variational factor analysis.

A row is ``offset + loadings @ z + noise``, with z standard normal. The prior on each direction
of the loadings is learned, so directions that the data does not support shrink away.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.tasks.tables import packed
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.observed import Observed
from rankfill.tasks.tables.work import Work

LEAST_NOISE = 1e-12
_USUAL_RANK, _MOST_RANK = 32, 128
_TALL = 32
# At the start: the least noise, and the least variance of a direction over the noise.
_RIDGE, _FAINTEST = 1e-3, 0.1
# Limits on the numbers held in rank-by-rank matrices, and on one iteration's multiplications.
_MOST_MEMORY, _MOST_WORK = 4e7, 2e10
# The rank is found on this many rows; the rest only refine the fit.
_SEARCH_ROWS = 3000
# Each column's noise leans on the other columns' as if on this many cells.
_POOLED_CELLS = 4.0
_LEVEL = 5e-3
_SPARE_DIRECTIONS = 2
# The share of the mean square error that further directions must save, to count in the rank.
_USEFUL = 0.02


class FactorModel(NamedTuple):
    offset: Floats
    loadings: Floats
    """Columns by rank, strongest direction first."""
    doubts: Floats
    """The posterior variance of each loading."""
    noise: Floats
    """A variance for each column."""

    @property
    def rank(self) -> int:
        """How many directions stand clear of their own uncertainty."""
        return max(int(((self.loadings**2).sum(axis=0) > self.doubts.sum(axis=0)).sum()), 1)

    def strongest(self, rank: int) -> "FactorModel":
        """With only the first directions. What the others explained counts as noise."""
        noise = self.noise + (self.loadings[:, rank:] ** 2).sum(axis=1)
        return FactorModel(self.offset, self.loadings[:, :rank], self.doubts[:, :rank], noise)

    def useful_rank(self, rows: Floats) -> int:
        """The fewest directions that predict as well as all. Others only stand in for noise."""

        def loss(rank: int) -> float:
            return float(np.nansum((self.strongest(rank).predict(rows).mean - rows) ** 2))

        enough = (1 + _USEFUL) * loss(self.rank)
        return 1 + bisect_left(range(1, self.rank), True, key=lambda rank: loss(rank) <= enough)

    def covariance(self) -> Floats:
        return self.loadings @ self.loadings.T + np.diag(self.noise + self.doubts.sum(axis=1))

    def scores(self, observed: Observed) -> tuple[Floats, Floats]:
        """The posterior of z: each row's mean, and each group's covariance, packed."""
        known, patterns, groups = observed
        diagonal = packed.diagonal(self.loadings.shape[1])
        moments = packed.outer(self.loadings)
        moments[:, diagonal] += self.doubts
        covariances = patterns @ (moments / self.noise[:, None])
        covariances += diagonal
        pulls = self.loadings / self.noise[:, None]
        means = known @ pulls
        means -= (patterns @ (self.offset[:, None] * pulls)).take(groups, axis=0)
        packed.solve(covariances, means, groups)
        return means, covariances

    def fitted(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's z, and the mean and variance of every cell before its noise."""
        observed = Observed.of(rows)
        scores, covariances = self.scores(observed)
        spread = np.maximum(packed.forms(covariances, self.loadings), 0.0)
        return scores, scores @ self.loadings.T + self.offset, spread.take(observed.groups, axis=0)

    def predict(self, rows: Floats) -> Belief:
        """Every cell, from the other observed cells of its row."""
        scores, fitted, spread = self.fitted(rows)
        seen = ~np.isnan(rows)
        # Taking an observed cell out of its row's fit is a rank-one change.
        growth = 1 / np.maximum(1 - seen * spread / self.noise, 1e-9)
        mean = fitted - np.where(seen, rows - fitted, 0.0) * (growth - 1)
        return Belief(mean, spread * growth + self.noise + scores**2 @ self.doubts.T)

    def shocks(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """Standard normal numbers, correlated within each row as its gaps' errors are."""
        made = rng.standard_normal((len(rows), self.loadings.shape[1])) @ self.loadings.T
        made += self.offset + np.sqrt(self.noise) * rng.standard_normal(rows.shape)
        _, fitted, spread = self.fitted(np.where(np.isnan(rows), np.nan, made))
        return (made - fitted) / np.sqrt(spread + self.noise)


def fit_factors(
    rows: Floats, rank: int | None, rng: np.random.Generator, work: Work, grow: bool = True
) -> FactorModel:
    """Fit standardised rows, at a given rank or at one that leaves directions unused.

    Without `grow`, the rank goes no higher than the usual one.
    """
    n_rows, n_cols = rows.shape
    few = rows[rng.permutation(n_rows)[:_SEARCH_ROWS]]
    if rank is not None:
        model = refine(_spectral_start(few, min(rank, *few.shape), rng), few, 100, work)
    else:
        affordable = min(_MOST_MEMORY / max(rows.shape), _MOST_WORK / rows.size) ** 0.5
        # A typical column cannot pin down more directions than it has cells.
        cells = math.ceil((~np.isnan(rows)).sum() / n_cols)
        highest = max(min(n_cols - 1, cells - 1, _MOST_RANK, max(int(affordable), 8)), 1)
        highest = highest if grow else min(_USUAL_RANK, highest)
        # In a tall table, a fit at half the rank is far quicker and tells whether that is enough.
        tried = min(_USUAL_RANK // 2 if n_rows >= _TALL * n_cols else _USUAL_RANK, highest)
        model = refine(_spectral_start(few, tried, rng), few, 100, work)
        while model.rank == tried < highest and not work.run.spent:
            tried = min(2 * tried, highest)
            model = refine(_spectral_start(few, tried, rng), few, 100, work)
        kept = slice(model.rank + _SPARE_DIRECTIONS)
        model = model._replace(loadings=model.loadings[:, kept], doubts=model.doubts[:, kept])
        # The unused directions' uncertainty has been counted as noise.
        model = refine(model, few, 20, work)
    return model if len(few) == n_rows else refine(model, rows, 8, work)


def refine(model: FactorModel, rows: Floats, most_steps: int, work: Work) -> FactorModel:
    """Alternate between rows and columns until the noise levels off."""
    observed = Observed.of(rows)
    totals = _Totals.of(observed)
    for step in range(most_steps):
        previous, model = model, _improved(model, observed, totals)
        change = abs(math.log(model.noise.sum() / previous.noise.sum()))
        in_time = work.step("factor analysis", model.rank, math.sqrt(model.noise.mean()))
        if not in_time or (change < _LEVEL and step >= 5):
            break
    return model


def _spectral_start(rows: Floats, rank: int, rng: np.random.Generator) -> FactorModel:
    known = np.nan_to_num(rows)
    if len(rows) >= _TALL * rows.shape[1] and rank < _USUAL_RANK:
        return _whitened_start(known, rank)
    sketch = rng.standard_normal((rows.shape[1], min(rank + 8, *rows.shape)))
    for _ in range(3):
        basis = np.linalg.qr(known @ sketch).Q
        sketch = known.T @ basis
    directions, strengths, _ = np.linalg.svd(sketch, full_matrices=False)
    loadings = directions[:, :rank] * strengths[:rank] / math.sqrt(len(rows))
    n_cols = len(loadings)
    return FactorModel(np.zeros(n_cols), loadings, np.zeros_like(loadings), np.full(n_cols, 0.1))


def _whitened_start(known: Floats, rank: int) -> FactorModel:
    """Take as noise what the other columns leave open, so that no direction stands in for it."""
    covariance = known.T @ known / len(known) + _RIDGE * np.eye(known.shape[1])
    spreads = np.linalg.inv(covariance).diagonal() ** -0.5
    variances, directions = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    strengths = np.sqrt(np.maximum(variances[::-1][:rank] - 1, _FAINTEST))
    loadings = spreads[:, None] * directions[:, ::-1][:, :rank] * strengths
    return FactorModel(np.zeros(len(loadings)), loadings, np.zeros_like(loadings), spreads**2)


class _Totals(NamedTuple):
    """What no step changes."""

    sizes: Floats
    """Of the groups. The rest are for each column."""
    seen: Floats
    counts: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, observed: Observed) -> "_Totals":
        known, patterns, groups = observed
        sizes = np.bincount(groups).astype(float)
        squares = np.einsum("ij,ij->j", known, known)
        return cls(sizes, patterns.take(groups, axis=0), sizes @ patterns, known.sum(0), squares)


def _improved(model: FactorModel, observed: Observed, totals: _Totals) -> FactorModel:
    known, patterns, groups = observed
    counts, noise, rank = totals.counts, model.noise[:, None], model.loadings.shape[1]
    scores, moments = model.scores(observed)
    scores -= np.ones(len(known)) @ scores / len(known)
    moments *= totals.sizes[:, None]
    packed.outer(scores, moments, groups)
    spread = packed.unpack(np.ones(len(moments)) @ moments / len(known), rank)
    turn, prior = _balanced_prior(model, spread, counts)

    # Regress each column on the scores, both centred on the rows in which it is observed.
    damped = counts + 0.01 * model.noise
    level, centre = totals.sums / damped, totals.seen.T @ scores / damped[:, None]
    grams = patterns.T @ moments - packed.outer(centre * np.sqrt(damped)[:, None])
    crosses = known.T @ scores - centre * (level * damped)[:, None]
    covariances, loadings = grams / noise + prior, crosses / noise
    packed.solve(covariances, loadings)

    twice = 2.0 - packed.diagonal(rank)
    squares = totals.squares - level**2 * damped - 2 * (loadings * crosses).sum(axis=1)
    squares += (grams * packed.outer(loadings, onto=covariances.copy())) @ twice
    squares = np.maximum(squares, 0.0) + model.noise
    typical = np.exp(np.average(np.log(squares / (counts + 1e-9)), weights=counts + 1e-9))
    learned = (squares + _POOLED_CELLS * min(typical, 1.0)) / (counts + _POOLED_CELLS)
    return FactorModel(
        level - (centre * loadings).sum(axis=1),
        loadings @ turn,
        np.maximum(packed.forms(covariances, turn.T), 0.0),
        np.maximum(learned, LEAST_NOISE),
    )


def _balanced_prior(model: FactorModel, spread: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The basis in which scores are white and loadings uncorrelated, and the loadings' precision.

    Changing to it at every step saves most of the iterations.
    """
    root = np.linalg.cholesky(spread)
    moment = model.loadings.T @ model.loadings + np.diag(model.doubts.sum(axis=0))
    strengths, rotation = np.linalg.eigh(root.T @ moment @ root / len(counts))
    turn = root @ rotation[:, ::-1]
    # With a floor, a direction that noise has hidden comes back when the noise falls. All floors
    # together stay below the noise, or each would raise the other without end.
    strengths = np.maximum(strengths[::-1], model.noise.mean() / max(counts.mean(), 2 * len(turn)))
    return turn, (turn / strengths @ turn.T)[packed.triangle(len(turn))]
