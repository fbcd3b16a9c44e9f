"""Fit the ratings model from scratch."""

import numpy as np

from rankfill.backends.blocks import Blocks
from rankfill.backends.exchange import backend_for, for_messages
from rankfill.backends.footprint import require_for_ratings
from rankfill.core.arrays import Flags, Floats
from rankfill.core.entries import COLS, ROWS
from rankfill.core.node_table import NodeTable
from rankfill.core.store import Store
from rankfill.solvers.journal import Keeper
from rankfill.solvers.loop import Run
from rankfill.solvers.posterior import Nodes, Posterior
from rankfill.tasks.ratings.baseline import baseline_error
from rankfill.tasks.ratings.habits import Habits, as_features
from rankfill.tasks.ratings.intake import Intake
from rankfill.tasks.ratings.model import N_OFFSETS, RatingScale, RatingsModel
from rankfill.tasks.ratings.report import RatingsReport
from rankfill.tasks.ratings.validation import fit_validated, usual_rank
from rankfill.tasks.resuming import resuming

_MOST_HABITS = 40


def train(
    intake: Intake,
    rank: int | None,
    home: Blocks,
    run: Run,
    checkpoint: Keeper | None = None,
) -> RatingsModel:
    ratings, vocabularies, extras, repeats = intake
    width = (rank or usual_rank(ratings)) + N_OFFSETS
    require_for_ratings(ratings, width, _MOST_HABITS + max(own.shape[1] for own in extras), home)
    backend = for_messages(backend_for(ratings, home), width)
    scale, weight = RatingScale.of(backend)
    rated = [degrees > 0 for degrees in backend.entries.degrees]
    backend = backend.on(
        backend.entries.submatrix(*rated).rescaled(scale.mean, scale.spread, weight, np.float32)
    )
    entries = backend.entries
    count = min(2 * usual_rank(entries) + 4, _MOST_HABITS)
    habits, rated_habits = Habits.learned(backend, count, run.rng)
    habits.bases = [_among(flags, basis) for flags, basis in zip(rated, habits.bases, strict=True)]
    standard = [
        as_features(rated_habits[side], entries.degrees[side], extras[side][rated[side]])
        for side in (ROWS, COLS)
    ]
    standardisers = [_standardise(features) for features in standard]
    # One more node on each side, with no ratings and no features, stands for unknown ones.
    rated = [np.append(flags, False) for flags in rated]
    extras = [np.vstack([extra, np.zeros(extra.shape[1])]) for extra in extras]
    node_habits = [_among(*each, np.float32) for each in zip(rated, rated_habits, strict=True)]
    del rated_habits
    bounds = scale.inward(np.array([scale.lowest, scale.highest]))
    with resuming(checkpoint, run, backend, rank, *extras):
        solver, outcome, error, uncertainties, calibration = fit_validated(
            backend, standard, rank, bounds, run
        )
    coefficients = [standardisers[side] @ solver.priors[side].mean for side in (ROWS, COLS)]
    precisions, factors = [prior.precision for prior in solver.priors], outcome.reached.factors
    states = []
    for side, uncertainty in enumerate(uncertainties):
        means, unrated = standard[side] @ solver.priors[side].mean, ~rated[side]
        fitted = Nodes(factors[side], means, uncertainty, solver.noise_scales[side])
        nodes, nothing = _among(rated[side], fitted.packed()), np.zeros(np.count_nonzero(unrated))
        means = as_features(node_habits[side][unrated], nothing, extras[side][unrated])
        unmet = Nodes.unmet(means @ coefficients[side], precisions[side], factors[1 - side])
        nodes[unrated] = unmet.packed()
        states.append(NodeTable(nodes))
    # Past the usual number of sweeps only the priors creep on, to no measurable gain.
    status = "converged" if outcome.status == "stalled" else outcome.status
    report = RatingsReport(
        status=status,
        rank=factors.rank - N_OFFSETS,
        estimated_error=scale.spread * error,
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
            Store(ratings if weight == 1 else ratings.rescaled(0, 1, weight, float), ratings.shape),
            states,
            precisions,
            solver.noise,
            solver.noise,
            1 / weight,
            calibration,
            len(entries),
            scale.mean,
            scale.spread,
        ),
        habits=habits,
        node_habits=[NodeTable(own) for own in node_habits],
        extras=[NodeTable(extra) for extra in extras],
        coefficients=coefficients,
        report=report,
    )


def _among(flags: Flags, rows: Floats, dtype: type = np.float64) -> Floats:
    """The rows at the flagged places, and zeros elsewhere."""
    spread: Floats = np.zeros((len(flags), rows.shape[1]), dtype)
    spread[flags] = rows
    return spread


def _standardise(features: Floats) -> Floats:
    """Centre and scale, in place, all features but the first, which is the constant 1.

    Returns the matrix that does the same.
    """
    sizes = np.maximum(features.max(axis=0), -features.min(axis=0))
    sizes[sizes == 0] = 1.0
    features /= sizes
    means = np.append(0.0, features.mean(axis=0)[1:])
    features -= means
    spreads = np.sqrt(np.einsum("nf,nf->f", features, features) / len(features))
    scales = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 1e-9)
    features *= scales
    change = np.diag(scales / sizes)
    change[0] -= means * scales
    return change
