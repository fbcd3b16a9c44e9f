"""Learn the noise, the shrinkage and the rank, by message passing."""

import math

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.loop import Iterate, Outcome, Patience, Run, iterate
from rankfill.solvers.message_passing import MessagePassing
from rankfill.strategy.masks import is_crowded, is_narrow
from rankfill.strategy.starts import faint_start

MOST_LEARNED_RANK = 256
NEARLY_EXACT = 1e-5
"""The error at which message passing hands over to an exact solver."""

_FIRST_RANK = 8
_PATIENCE = Patience(steps=1500, window=8, gain=2e-3, tiring=40)
_SETTLING = Patience(steps=60, window=1, gain=4e-3, enough=NEARLY_EXACT)
_CALM_DAMPING = 0.6
# Strengths of directions, in units of the weakest that could be told from noise.
_DEAD, _LIVELY, _DOUBTFUL = 0.15, 0.4, 3.0
_CLEAR_GAP = 3.0
# A share of the leave-one-out mean square that is not worth more directions.
_NEGLIGIBLE = 0.004
# The entries' worth by which each direction flatters it: the priors have seen every entry.
_FLATTERY = 4


def learn(
    backend: Backend,
    rank: int,
    run: Run,
    start: Factors | None = None,
    enough: float = NEARLY_EXACT,
) -> Outcome:
    """Pass messages at one rank until the leave-one-out error levels off."""
    outcome = _pass(backend, rank, run, start, enough)
    if outcome.status in ("diverged", "stalled") and not run.spent:
        calmer = _pass(backend, rank, run, start, enough, damping=_CALM_DAMPING)
        if calmer.status == "converged" or calmer.reached.score < outcome.reached.score:
            return calmer
    return outcome


def settle(backend: Backend, start: Factors, noise: float, run: Run) -> Outcome:
    """Pass messages from a fit that lacks only its shrinkage. A few sweeps do."""
    entries, start = backend.entries, start.balanced()
    variance = noise / (2 * entries.oversampling(start.rank))
    solver = MessagePassing(backend, start, noise, variance, damping=0.0)
    solver.priors = [Prior.learned(factor) for factor in start]
    # The fit's own error is this much smaller a part of the score than the noise is.
    patience = _SETTLING._replace(gain=_SETTLING.gain / entries.oversampling(start.rank))
    return iterate(solver, run, patience, _sweep_effort(backend, start.rank))


def is_clear(backend: Backend, factors: Factors, noise: float) -> bool:
    """Whether every direction varies so far above the noise that shrinkage will keep it.

    An offset does not vary along one side, and it takes many sweeps to learn that.
    """
    centred = (factors.replacing(side, own - own.mean(axis=0)) for side, own in enumerate(factors))
    ratios = (signal_to_noise(backend, Iterate(each, 0.0, 0.0, noise=noise)) for each in centred)
    return all(each[-1] > _DOUBTFUL for each in ratios)


def learn_rank(
    backend: Backend, run: Run, start: Factors | None = None, enough: float = NEARLY_EXACT
) -> Outcome:
    """Raise the rank while the new directions live and help, then drop those that died."""
    highest = min(max(backend.entries.highest_rank, 1), MOST_LEARNED_RANK)
    rank = min(next_rank(backend, 0) if start is None else start.rank, highest)
    outcome = learn(backend, rank, run, None if start is None else start.balanced(rank), enough)
    while rank < highest and outcome.reached.error > enough and not run.spent:
        if signal_to_noise(backend, outcome.reached)[-1] < _LIVELY:
            break
        rank = min(next_rank(backend, rank), highest)
        start = widened(backend, outcome.reached, rank, run)
        wider = learn(backend, rank, run, start, enough)
        if wider.reached.error > enough and not _helps(
            wider.reached, outcome.reached, len(backend.entries)
        ):
            break
        outcome = wider
    return outcome if outcome.reached.error <= enough else _pruned(backend, outcome, run)


def _pass(
    backend: Backend,
    rank: int,
    run: Run,
    start: Factors | None,
    enough: float,
    damping: float = 0.15,
) -> Outcome:
    if start is None:
        start, noise, variance = faint_start(backend, rank, run), 0.1, 1 / rank
    else:
        noise = variance = backend.squares(backend.residuals(start)) / len(backend.entries)
    solver = MessagePassing(backend, start, noise, variance, damping=damping)
    # Near the counting limit, and with few entries, the error falls after a long level stretch.
    window = _PATIENCE.window * (3 if backend.entries.oversampling(rank) < 1.25 else 1)
    patience = _PATIENCE._replace(enough=enough, window=window)
    return iterate(solver, run, patience, _sweep_effort(backend, rank))


def _sweep_effort(backend: Backend, rank: int) -> float:
    return 2e-4 + 1e-10 * (rank + 12) ** 2 * len(backend.entries)


def next_rank(backend: Backend, rank: int) -> int:
    """A whole number of vector lanes higher, but by short steps where the mask is crowded."""
    stride = range(rank + max(_FIRST_RANK, rank // 16 * 8), rank, -1)
    return next(
        (higher for higher in stride if not is_crowded(backend, higher)), rank + 1 + rank // 6
    )


def signal_to_noise(backend: Backend, learned: Iterate) -> Floats:
    """Each direction's strength, over that of the weakest which could be told from noise."""
    weakest_detectable = math.sqrt(learned.noise) / backend.entries.noise_norm
    return learned.factors.strengths() / weakest_detectable


def _helps(wide: Iterate, narrow: Iterate, n_entries: int) -> bool:
    """Whether more directions predict better, by more than fitting noise would make it seem."""
    margin = 1 - _NEGLIGIBLE - _FLATTERY * (wide.factors.rank - narrow.factors.rank) / n_entries
    closer = wide.held_out < margin * narrow.held_out and wide.score < narrow.score
    return closer or wide.score < narrow.score / 2


def widened(backend: Backend, learned: Iterate, rank: int, run: Run) -> Factors:
    """With faint random directions added, up to `rank`."""
    fresh = faint_start(backend, rank - learned.factors.rank, run)
    return learned.factors.balanced().plus(fresh.times(learned.error))


def _pruned(backend: Backend, outcome: Outcome, run: Run) -> Outcome:
    """Drop dead directions, and weak ones behind a clear gap if they do not help."""
    ratios = signal_to_noise(backend, outcome.reached)
    alive = max(int((ratios > _DEAD).sum()), 1)
    wide = outcome.reached._replace(factors=outcome.reached.factors.balanced(alive))
    gaps = [k for k in range(1, alive) if ratios[k] < min(_DOUBTFUL, ratios[k - 1] / _CLEAR_GAP)]
    if not gaps and alive > 1 and is_narrow(backend, alive):
        gaps = [alive - 1]
    if gaps and not run.spent:
        narrow = learn(backend, gaps[0], run, wide.factors.balanced(gaps[0]), 0.0)
        if not _helps(wide, narrow.reached, len(backend.entries)):
            return narrow
    return outcome._replace(reached=wide)
