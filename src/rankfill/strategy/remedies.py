"""Second opinions, for the cases in which message passing is known to go wrong."""

from collections.abc import Iterator

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.core.report import FINISHED
from rankfill.solvers.loop import Run
from rankfill.strategy.bayesian import pass_messages
from rankfill.strategy.exact import anneal_to_exact, conclude
from rankfill.strategy.least_squares import HOPEFUL, THOROUGH, fresh_starts, polish, search
from rankfill.strategy.masks import SMALL, TINY, WELL_SAMPLED, is_banded, is_crowded, is_narrow
from rankfill.strategy.misfit import glance, is_noise, leaves_a_pattern
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.restarts import better
from rankfill.strategy.rigidity import undetermined
from rankfill.strategy.solution import Solution

_SETTLING = THOROUGH._replace(gain=1e-4, effort=1.0)
# In entries times rank: above this, no rank is tried on the mere chance that it is exact.
_WORK_FOR_GUESSES = 300_000
# Of `Run.effort`, for trying one rank after another.
_EFFORT_FOR_RANKS = 5.0
_MOST_RANKS = 16
_BRIEF = HOPEFUL._replace(window=4, effort=0.01)
_MOST_NODES = 0.75


def remedied(
    backend: Backend, rank: int | None, solution: Solution, restarts: int, run: Run
) -> Solution:
    """The learned solution, or one that is exact or predicts clearly better."""
    if solution.status == "exact" or run.spent:
        return solution
    if rank is not None and leaves_a_pattern(backend, solution, run):
        solution = _through_a_higher_rank(backend, rank, solution, run)
    banded, effort_before = is_banded(backend, run), run.effort
    for candidate in _ranks_to_retry(backend, rank, solution, banded):
        if (
            solution.status == "exact"
            or run.spent
            or run.effort > effort_before + _EFFORT_FOR_RANKS
        ):
            break
        if candidate == rank or (banded and rank is None):
            solution = _searched(backend, candidate, solution, restarts, banded, run)
        else:
            solution = _exact_at(backend, candidate, banded, run, solution) or solution
    return solution


def simplest(backend: Backend, solution: Solution, run: Run) -> Solution:
    """If an exact fit can flex, one of a lower rank, should there be any.

    Directions that live in the gaps can be as strong as real ones, so their size is no guide.
    """
    if solution.status != "exact":
        return solution
    rank = solution.factors.rank
    loose = undetermined(backend, rank, run, solution.factors)
    flags = np.concatenate(loose)
    if flags.any() and (flags.mean() > 0.25 or flags[Peeling(backend, rank).kept].any()):
        banded, effort_before = is_banded(backend, run), run.effort
        for lower in range(1, min(rank, _MOST_RANKS)):
            if run.spent or run.effort > effort_before + _EFFORT_FOR_RANKS:
                break
            if simpler := _exact_at(backend, lower, banded, run):
                return simpler
    return solution._replace(loose=loose)


def relearned(
    backend: Backend, rank: int, start: Factors, solution: Solution, run: Run
) -> Solution:
    """The better of a solution, and message passing from another start."""
    if run.spent:
        return solution
    again = pass_messages(backend, rank, start, run)
    return min(solution, again, key=lambda fit: (fit.status not in FINISHED, fit.held_out))


def _ranks_to_retry(
    backend: Backend, rank: int | None, solution: Solution, banded: bool
) -> Iterator[int]:
    entries, used = backend.entries, solution.factors.rank
    highest = min(entries.highest_rank, rank or entries.highest_rank)
    if len(entries) <= TINY:
        yield from range(1, max(highest, 1) + 1)
    elif rank is not None:
        scarce = entries.oversampling(rank) < WELL_SAMPLED
        shaky = len(entries) <= SMALL or is_crowded(backend, rank)
        troubled = solution.status != "converged" or entries.oversampling(rank) < 1.1
        if (scarce and shaky) or troubled or banded:
            yield rank
        if banded:
            yield from range(1, min(rank, _MOST_RANKS))
    elif banded:  # Spare directions patch up the seams between a band's stretches.
        yield from range(1, min(used, _MOST_RANKS) + 1)
    elif len(entries) * used <= _WORK_FOR_GUESSES:
        if len(entries) <= SMALL or entries.oversampling(used) < WELL_SAMPLED:
            yield used
        # Across a short side, message passing can take one more weak direction for noise.
        if is_narrow(backend, used) and used + 1 < highest:
            yield used + 1
        highest -= entries.spare(highest) == 0
        affordable = len(entries) * highest <= _WORK_FOR_GUESSES
        if highest > used and affordable and is_crowded(backend, highest):
            yield highest


def _through_a_higher_rank(backend: Backend, rank: int, solution: Solution, run: Run) -> Solution:
    """A pattern in the residuals may mean a local minimum, which more directions lead out of."""
    higher = min(rank + max(rank // 2, 4), backend.entries.highest_rank)
    if higher <= rank:
        return solution
    wide = pass_messages(backend, higher, None, run)
    if wide.status == "exact" and wide.factors.rank <= rank:
        return wide
    start = wide.factors.balanced(rank)
    return relearned(backend, start.rank, start, solution, run)


def _exact_at(
    backend: Backend, rank: int, banded: bool, run: Run, learned: Solution | None = None
) -> Solution | None:
    """An exact fit at a guessed rank. Near the limit nothing less is evidence for that rank."""
    peeling = Peeling(backend, rank)
    if not peeling.has_spare:
        return None if rank > 1 or peeling.kept.any() else _interpolated(backend, rank, 0, run)
    core = peeling.core
    if banded:
        outcome = search(core, fresh_starts(core, rank, run), run, HOPEFUL)
    else:
        outcome = anneal_to_exact(core, rank, run)
        near = learned is not None and 0 <= rank - learned.factors.rank <= 1
        if learned and near and len(core.entries) <= SMALL and outcome.status != "exact":
            outcome = glance(peeling, learned, run)
            # Where many nodes are too thin for it, no search would confirm the rank.
            plausible = rank == learned.factors.rank and peeling.kept.mean() >= _MOST_NODES
            if plausible and outcome.status != "exact" and not is_noise(core, outcome, learned):
                outcome = search(core, fresh_starts(core, rank, run), run, _BRIEF)
    return conclude(backend, peeling, outcome, run) if outcome.status == "exact" else None


def _interpolated(backend: Backend, rank: int, restarts: int, run: Run) -> Solution | None:
    """With just enough entries, nothing speaks against taking them at their word."""
    if backend.entries.spare(rank) != 0:
        return None
    outcome = search(backend, fresh_starts(backend, rank, run), run, HOPEFUL, restarts=restarts)
    exact = outcome.status == "exact"
    return Solution.least_squares(backend, "exact", outcome.reached.factors) if exact else None


def _searched(
    backend: Backend, rank: int, solution: Solution, restarts: int, banded: bool, run: Run
) -> Solution:
    """Search for the least-squares fit, and take it if it is exact or predicts far better."""
    peeling = Peeling(backend, rank)
    if not peeling.has_spare:
        return _interpolated(backend, rank, restarts, run) or solution
    core = peeling.core
    outcome = None
    if solution.factors.rank == rank and not banded:
        outcome = glance(peeling, solution, run)
        if is_noise(core, outcome, solution):
            return solution
    if outcome is None or outcome.status != "exact":
        # A long search is wasted on a small core whose fit would leave most nodes to guesswork.
        slight = len(core.entries) <= TINY and peeling.reach(peeling.kept).mean() < _MOST_NODES
        patience, restarts = (_BRIEF, 0) if slight else (HOPEFUL, restarts)
        searched = search(core, fresh_starts(core, rank, run), run, patience, restarts=restarts)
        outcome = better(searched, outcome or searched)
    if outcome.status == "exact":
        return conclude(backend, peeling, outcome, run)
    if run.spent or outcome.status == "diverged":
        return solution
    promising = Solution.least_squares(core, outcome.status, outcome.reached.factors).held_out
    if not promising < (0.8 if solution.status == "converged" else 1.0) * solution.held_out:
        return solution
    plain = conclude(backend, peeling, polish(core, outcome.reached.factors, run, _SETTLING), run)
    best = relearned(backend, rank, plain.factors, solution, run)
    # Its error is measured on the core alone, and it has no shrinkage, so it must win clearly.
    clearly = 1.0 if best.status not in FINISHED else 0.25 * (plain.status == "converged")
    return (
        plain if plain.status != "diverged" and plain.held_out < clearly * best.held_out else best
    )
