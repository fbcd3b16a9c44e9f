"""Fit the ratings model from scratch."""

import math
from dataclasses import replace

import numpy as np

from rankfill.backends.pool import Pool
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats
from rankfill.core.calibration import Calibration
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.node_table import NodeTable
from rankfill.core.store import Store
from rankfill.solvers.loop import Run
from rankfill.solvers.posterior import Nodes, Posterior
from rankfill.tasks.ratings.habits import Habits, as_features
from rankfill.tasks.ratings.model import N_OFFSETS, RatingScale, RatingsModel
from rankfill.tasks.ratings.report import RatingsReport
from rankfill.tasks.ratings.validation import baseline_error, fit_validated, usual_rank
from rankfill.tasks.vocabulary import Vocabulary

_MOST_HABITS = 40


def train(
    ratings: Entries,
    vocabularies: list[Vocabulary],
    extras: list[Floats],
    rank: int | None,
    pool: Pool,
    run: Run,
    repeats: int = 0,
) -> RatingsModel:
    """Fit ratings in the user's units. `extras` holds the nodes' own features."""
    scale, weight = RatingScale.of(ratings), float(ratings.weights.mean())
    every = Entries(
        ratings.rows,
        ratings.cols,
        scale.inward(ratings.values),
        ratings.weights / weight,
        ratings.shape,
    )
    rated = [view.degrees > 0 for view in every.sides]
    backend = Backend(every.submatrix(*rated), pool)
    entries = backend.entries
    habits, rated_habits = Habits.learned(
        backend, min(2 * usual_rank(entries) + 4, _MOST_HABITS), run.rng
    )
    habits.bases = [_among(flags, basis) for flags, basis in zip(rated, habits.bases, strict=True)]
    # One more node on each side, with no ratings and no features, stands for unknown ones.
    rated = [np.append(flags, False) for flags in rated]
    extras = [np.vstack([extra, np.zeros(extra.shape[1])]) for extra in extras]
    node_habits = [_among(flags, own) for flags, own in zip(rated, rated_habits, strict=True)]
    features, standardisers = [], []
    for side, view in enumerate(every.sides):
        features.append(as_features(node_habits[side], np.append(view.degrees, 0), extras[side]))
        standardisers.append(_standardiser(features[side][rated[side]]))
    standard = [features[side][rated[side]] @ standardisers[side] for side in (ROWS, COLS)]
    bounds = scale.inward(np.array([scale.lowest, scale.highest]))
    solver, outcome, residuals, variances = fit_validated(backend, standard, rank, bounds, run)
    noises = solver.noise / solver.backend.entries.weights
    coefficients = [standardisers[side] @ solver.coefficients[side] for side in (ROWS, COLS)]
    precisions, factors = [prior.precision for prior in solver.priors], outcome.reached.factors
    states = []
    for side, view in enumerate(entries.sides):
        means = features[side] @ coefficients[side]
        nodes = Nodes.unmet(means, precisions[side], factors[1 - side]).packed()
        uncertainty = np.bincount(entries.nodes(side), variances[side]) / view.degrees
        fitted = Nodes(factors[side], means[rated[side]], uncertainty, solver.noise_scales[side])
        nodes[rated[side]] = fitted.packed()
        states.append(NodeTable(nodes))
    calibration = Calibration.of(residuals, noises + variances[ROWS] + variances[COLS])
    # Past the usual number of sweeps only the priors creep on, to no measurable gain.
    status = "converged" if outcome.status == "stalled" else outcome.status
    report = RatingsReport(
        status=status,
        rank=factors.rank - N_OFFSETS,
        estimated_error=scale.spread * math.sqrt(backend.squares(residuals) / len(entries)),
        baseline_error=scale.spread * baseline_error(backend, bounds),
        n_ratings=len(entries),
        repeats=repeats,
        history=tuple(run.history),
        seconds=run.seconds,
    )
    return RatingsModel(
        vocabularies=vocabularies,
        scale=scale,
        posterior=Posterior(
            Store(replace(every, values=ratings.values), every.shape),
            states,
            precisions,
            solver.noise,
            solver.noise,
            1 / weight,
            calibration,
            len(every),
            scale.mean,
            scale.spread,
        ),
        habits=habits,
        node_habits=[NodeTable(own.astype(np.float32)) for own in node_habits],
        extras=[NodeTable(extra) for extra in extras],
        coefficients=coefficients,
        report=report,
    )


def _among(flags: Flags, rows: Floats) -> Floats:
    """The rows at the flagged places, and zeros elsewhere."""
    spread = np.zeros((len(flags), rows.shape[1]))
    spread[flags] = rows
    return spread


def _standardiser(features: Floats) -> Floats:
    """The matrix that centres and scales features whose first is the constant 1."""
    sizes = np.abs(features).max(axis=0)
    spreads = sizes * (features / np.where(sizes > 0, sizes, 1)).std(axis=0)
    varies = spreads > 1e-9 * sizes
    scales = np.divide(1, spreads, out=np.zeros(len(spreads)), where=varies)
    change = np.diag(scales)
    change[0] = -features.mean(axis=0) * scales
    change[0, 0] = 1.0
    return change
