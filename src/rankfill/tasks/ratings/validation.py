"""Run the ratings solver so that its rank, and its own account of its error, can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from rankfill.backends.threads import Backend, predict
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.kernels.lanes import LANES
from rankfill.solvers.loop import Outcome, Patience, Run, iterate
from rankfill.solvers.regressed import RegressedMessagePassing
from rankfill.strategy.learning import signal_to_noise
from rankfill.tasks.ratings.model import N_OFFSETS

_HELD_SHARE, _FEWEST_HELD, _MOST_HELD = 0.03, 500, 20_000
# In entries: how much evidence it takes to move the error estimate halfway.
_DOUBT = 5.0
# If even the weakest direction stands this far above the noise, there are more to find.
_STRONG = 1.5
_MOST_LEARNED_RANK = 126
_BASELINE_SHRINKAGE = 5.0


class Validated(NamedTuple):
    solver: RegressedMessagePassing
    outcome: Outcome
    residuals: Floats
    """Of each entry, had it been held out."""
    variances: list[Floats]
    """What each entry's row, and its column, add to the variance of that residual."""


def usual_rank(entries: Entries) -> int:
    """A rank that usually has room to spare; the learned priors shrink what is not needed.

    It grows slowly with the number of ratings, as far as the busier side can use it.
    """
    rank = min(2.1 * len(entries) ** 0.175, len(entries) / min(entries.shape))
    return LANES * max(round(rank / LANES), 1) - N_OFFSETS


def fit_validated(
    backend: Backend, features: list[Floats], rank: int | None, bounds: Floats, run: Run
) -> Validated:
    """Fit with some entries held out, then with all.

    Leave-one-out residuals flatter a little, since the priors have seen every entry. They are
    scaled by how much worse the held entries fared before they were let in.
    """
    entries = backend.entries
    n_held = max(_HELD_SHARE * len(entries), min(_FEWEST_HELD, len(entries) // 20))
    held = run.rng.choice(len(entries), int(min(n_held, _MOST_HELD)), replace=False)
    heard = np.ones(len(entries), bool)
    heard[held] = False
    rest, width = backend.on(entries.select(heard)), (rank or usual_rank(entries)) + N_OFFSETS
    # Priors settle more slowly on little data, where sweeps are also cheap.
    steps = int(np.clip(1.5e6 / len(entries), 16, 60))
    patience = Patience(steps, window=steps // 5, gain=5e-4)
    while True:
        solver = RegressedMessagePassing(rest, features, width, run.rng, len(held))
        early = iterate(solver, run, patience).reached
        room = width < min(_MOST_LEARNED_RANK, *entries.shape) and rank is None and not run.spent
        if not (room and signal_to_noise(rest, early)[-1 - N_OFFSETS] > _STRONG):
            break
        width += max(LANES, width // 16 * LANES)
    solver.admit(backend, heard)
    outcome = iterate(solver, run, patience)

    def misses(values: Floats, predictions: Floats) -> Floats:
        return values - np.clip(predictions, bounds[0], bounds[1])

    residuals, *variances = solver.backend.leave_one_out(solver.messages)
    residuals = misses(entries.values, entries.values - residuals)
    unseen = misses(
        entries.values[held], predict(early.factors, entries.rows[held], entries.cols[held])
    )
    before, after = (entries.weights[held] @ errors**2 for errors in (unseen, residuals[held]))
    doubt = _DOUBT * backend.squares(residuals) / len(entries) + 1e-30
    residuals *= math.sqrt(max(float((before + doubt) / (after + doubt)), 1.0))
    return Validated(solver, outcome, residuals, variances)


def baseline_error(backend: Backend, bounds: Floats) -> float:
    """The leave-one-out error of the mean plus a shrunken offset for each user and item."""
    entries, residuals = backend.entries, backend.entries.values.copy()
    totals = [np.bincount(entries.nodes(side), entries.weights) for side in (ROWS, COLS)]
    offsets = [np.zeros(len(total)) for total in totals]
    for side in (COLS, ROWS) * 3:
        pull = np.bincount(entries.nodes(side), entries.weights * residuals)
        step = (pull - _BASELINE_SHRINKAGE * offsets[side]) / (totals[side] + _BASELINE_SHRINKAGE)
        offsets[side] += step
        residuals -= step[entries.nodes(side)]
    odds = sum(
        entries.weights
        / (totals[side][entries.nodes(side)] + _BASELINE_SHRINKAGE - entries.weights)
        for side in (ROWS, COLS)
    )
    held_out = entries.values - np.clip(
        entries.values - residuals * (1 + odds), bounds[0], bounds[1]
    )
    return math.sqrt(backend.squares(held_out) / len(entries))
