"""Run the ratings solver so that its rank, and its own account of its error, can be trusted."""

import math
from typing import Any, NamedTuple

import numpy as np

from rankfill.backends.arguments import PerNode, both
from rankfill.backends.exchange import is_relayed
from rankfill.backends.messages import LeftOut
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats
from rankfill.core.calibration import Calibration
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
_FEWEST_STEPS, _MOST_STEPS = 16, 60
_MOST_CALIBRATED = 200_000
# New noise scales shift the score, so the window fits between two of them.
_RELAYED_PATIENCE = Patience(steps=32, window=2, gain=1e-3)


class Validated(NamedTuple):
    solver: RegressedMessagePassing
    outcome: Outcome
    error: float
    """Of predicting an entry, had it been held out."""
    uncertainties: list[Floats]
    """What each row, and each column, typically adds to the variance of that prediction."""
    calibration: Calibration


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
    scaled by how much worse the held entries fared before they were let in. Among millions of
    entries that is too little to measure, and none is held out.
    """
    entries, width = backend.entries, (rank or usual_rank(backend.entries)) + N_OFFSETS
    # Priors settle more slowly on little data, where sweeps are also cheap.
    steps = int(np.clip(1.5e6 / len(entries), _FEWEST_STEPS, _MOST_STEPS))
    patience = Patience(steps, window=steps // 5, gain=5e-4)
    if is_relayed(entries, width):
        solver, outcome = _grown(backend, features, width, rank, 0, run, _RELAYED_PATIENCE)
        return _checked(solver, outcome, bounds, None, 0.0)
    n_held = max(_HELD_SHARE * len(entries), min(_FEWEST_HELD, len(entries) // 20))
    held = backend.lottery(run.rng) < min(n_held, _MOST_HELD) / len(entries)
    rest = backend.on(entries.select(~held))
    room = len(entries) - len(rest.entries)
    solver, early = _grown(rest, features, width, rank, room, run, patience)
    factors = early.reached.factors
    solver.admit(backend, ~held, factors)
    unseen = backend.squares(held * _clipped(entries, backend.residuals(factors), bounds))
    return _checked(solver, iterate(solver, run, patience), bounds, held, unseen)


def _grown(
    backend: Backend,
    features: list[Floats],
    width: int,
    rank: int | None,
    room: int,
    run: Run,
    patience: Patience,
) -> tuple[RegressedMessagePassing, Outcome]:
    """Fit at this `width` or, unless the `rank` is given, at wider ones while they are filled."""
    widest = min(_MOST_LEARNED_RANK, *backend.entries.shape) if rank is None else 0
    while True:
        solver = RegressedMessagePassing(backend, features, width, run.rng, room)
        outcome = iterate(solver, run, patience)
        if width >= widest or run.spent:
            return solver, outcome
        if signal_to_noise(backend, outcome.reached)[-1 - N_OFFSETS] <= _STRONG:
            return solver, outcome
        width += max(LANES, width // 16 * LANES)
        del solver


def _checked(
    solver: RegressedMessagePassing,
    outcome: Outcome,
    bounds: Floats,
    held: Flags | None,
    unseen: float,
) -> Validated:
    """`unseen` is the squared error of the `held` entries before they were let in."""
    entries, long = solver.backend.entries, 1 - solver.backend.entries.shorter_side
    stride = 1 + len(entries) // _MOST_CALIBRATED
    sampled = PerNode(long, np.arange(entries.shape[long]) % stride == 0)
    weights = solver.unweighted.entries.weights
    squares, seen, sample, *variances = solver.exchange.survey(
        _summary, weights, bounds, solver.noise, held, long, sampled
    )
    doubt = _DOUBT * squares / len(entries) + 1e-30
    flattery = math.sqrt(max((unseen + doubt) / (seen + doubt), 1.0))
    return Validated(
        solver,
        outcome,
        flattery * math.sqrt(squares / len(entries)),
        [total / degrees for total, degrees in zip(variances, entries.degrees, strict=True)],
        Calibration.of(flattery * np.concatenate(sample), np.ones(1)),
    )


def _summary(
    backend: Backend,
    left_out: LeftOut,
    weights: Floats,
    bounds: Floats,
    noise: float,
    held: Flags | None,
    long: int,
    sampled: Flags,
) -> tuple[Any, ...]:
    entries, (by_row, by_col) = backend.entries, left_out.variances
    misses = _clipped(entries, left_out.residuals, bounds)
    squares, some = weights * misses**2, entries.at_entries(long, sampled)
    spreads = np.sqrt(noise / entries.weights[some] + by_row[some] + by_col[some])
    return (
        squares.sum(),
        0.0 if held is None else squares[held].sum(),
        [misses[some] / spreads],
        *both([entries.sums(side, left_out.variances[side]) for side in (ROWS, COLS)]),
    )


def _clipped(entries: Entries, residuals: Floats, bounds: Floats) -> Floats:
    """The residuals of predictions that are held within the `bounds`."""
    return entries.values - (entries.values - residuals).clip(*bounds)
