"""Reach a matrix that matches every observed entry, at the lowest rank that does."""

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.solvers.filling import Filling
from rankfill.solvers.loop import Outcome, Patience, Run, iterate
from rankfill.strategy.least_squares import HASTY, HOPEFUL, polish
from rankfill.strategy.masks import ENOUGH_TO_ANNEAL, SMALL
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.solution import Solution
from rankfill.strategy.starts import anneal, faint_start

# A direction this much weaker than the strongest may be fitting nothing but gaps.
_SUSPECT = 0.02
# A direction this close to the error is part of the error.
_ABOVE_ERROR = 3.0
_POWER_STEPS, _CLIP = 4, 1.5
_MANY_NODES, _AMPLE = 20_000, 4.0
_NEARLY_FULL, _EMPTIEST = 0.65, 0.4
_FILLING = Patience(steps=60, window=1, gain=0.06)


def anneal_to_exact(
    core: Backend, rank: int, run: Run, start: Factors | None = None, error: float = 1.0
) -> Outcome:
    """The fastest way to an exact fit where entries are plenty or the mask is crowded.

    `error` is that of the `start`, or more.
    """
    oversampling = core.entries.oversampling(rank)
    plenty = oversampling >= ENOUGH_TO_ANNEAL
    firmness = 0.5 if plenty else 0.3
    # Among very many thin nodes a few get stuck, which only a smaller error rules out.
    sure = plenty and (sum(core.entries.shape) <= _MANY_NODES or oversampling >= _AMPLE)
    enough = 0.03 if sure else 3e-3
    if plenty and _is_nearly_full(core):
        solver = Filling(core.entries, (start or faint_start(core, rank, run)).right)
        outcome = iterate(solver, run, _FILLING)
        noisy = outcome.status == "converged" and outcome.reached.error > enough
        if outcome.status == "exact" or noisy or run.spent:
            return outcome
        start, error = outcome.reached.factors, outcome.reached.error
    if start is None and plenty:
        start = _rough_directions(core, rank, run)
    outcome = anneal(core, rank, run, firmness, enough, start, error)
    if outcome.reached.error > enough or outcome.status == "exact" or run.spent:
        return outcome
    return polish(core, outcome.reached.factors, run, HASTY if plenty else HOPEFUL)


def _is_nearly_full(core: Backend) -> bool:
    """Filling is as slow as the emptiest row or column makes it."""
    entries = core.entries
    if not entries.is_whole or entries.density < _NEARLY_FULL or len(entries) <= SMALL:
        return False
    shares = (entries.degrees[side].min() / entries.shape[1 - side] for side in (ROWS, COLS))
    return min(shares) >= _EMPTIEST and entries.weights.min() == entries.weights.max()


def _rough_directions(core: Backend, rank: int, run: Run) -> Factors:
    """A few power steps, which do the work of the first sweeps at a fraction of their cost."""
    entries = core.entries
    # Clipped, so that a few large entries do not draw the directions to themselves.
    data = (entries.weights * entries.values).clip(-_CLIP, _CLIP)
    left, right = faint_start(core, rank, run)
    for _ in range(_POWER_STEPS // (1 if entries.oversampling(rank) < 2 * _AMPLE else 2)):
        left = core.multiply(ROWS, data, right)
        right = np.linalg.qr(core.multiply(COLS, data, left)).Q
    return Factors(core.multiply(ROWS, data, right) / (2 * entries.density), right)


def significant(outcome: Outcome) -> Factors:
    """The directions that stand clear of the remaining error."""
    factors, error = outcome.reached.factors, outcome.reached.error
    return factors.balanced(max(int((factors.strengths() > _ABOVE_ERROR * error).sum()), 1))


def conclude(backend: Backend, peeling: Peeling, outcome: Outcome, run: Run) -> Solution:
    """Extend a fit to the core over the whole matrix, at a lower rank if that is exact too.

    A direction too many lets an exact fit take any value in some gaps.
    """
    lowest = _lowest_exact(peeling.core, outcome, run)
    rank = lowest.reached.factors.rank
    if rank < peeling.rank and not run.spent:
        wider = Peeling(backend, rank)
        start = wider.restrict(peeling.extend(lowest.reached.factors))
        if (lowest := polish(wider.core, start, run, HOPEFUL)).status == "exact":
            peeling, outcome = wider, lowest
    solution = Solution.least_squares(peeling.core, outcome.status, outcome.reached.factors)
    return solution._replace(factors=peeling.extend(solution.factors))


def _lowest_exact(core: Backend, outcome: Outcome, run: Run) -> Outcome:
    while outcome.status == "exact" and not run.spent:
        factors = outcome.reached.factors
        strengths = factors.strengths()
        if strengths[-1] >= _SUSPECT * strengths[0]:
            break
        rank = min(significant(outcome).rank, factors.rank - 1)
        lower = polish(core, factors.balanced(rank), run, HASTY)
        if lower.status != "exact":
            break
        outcome = lower
    return outcome
