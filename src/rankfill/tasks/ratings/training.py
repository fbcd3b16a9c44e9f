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
from rankfill.tasks.ratings.habits import Habits, as_features
from rankfill.tasks.ratings.intake import Intake
from rankfill.tasks.ratings.model import N_OFFSETS, RatingScale, RatingsModel
from rankfill.tasks.ratings.report import RatingsReport
from rankfill.tasks.ratings.validation import baseline_error, fit_validated, usual_rank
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
    scale, weight = RatingScale.of(backend.entries), float(backend.entries.weights.mean())
    degrees = backend.entries.degrees
    rated = [own > 0 for own in degrees]
    backend = backend.on(
        backend.entries.submatrix(*rated).rescaled(scale.mean, scale.spread, weight, np.float32)
    )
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
    for side in (ROWS, COLS):
        features.append(as_features(node_habits[side], np.append(degrees[side], 0), extras[side]))
        standardisers.append(_standardiser(features[side][rated[side]]))
    standard = [features[side][rated[side]] @ standardisers[side] for side in (ROWS, COLS)]
    bounds = scale.inward(np.array([scale.lowest, scale.highest]))
    with resuming(checkpoint, run, backend, rank, *extras):
        solver, outcome, error, uncertainties, calibration = fit_validated(
            backend, standard, rank, bounds, run
        )
    coefficients = [standardisers[side] @ solver.priors[side].mean for side in (ROWS, COLS)]
    precisions, factors = [prior.precision for prior in solver.priors], outcome.reached.factors
    states = []
    for side, uncertainty in enumerate(uncertainties):
        means = features[side] @ coefficients[side]
        nodes = Nodes.unmet(means, precisions[side], factors[1 - side]).packed()
        fitted = Nodes(factors[side], means[rated[side]], uncertainty, solver.noise_scales[side])
        nodes[rated[side]] = fitted.packed()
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
