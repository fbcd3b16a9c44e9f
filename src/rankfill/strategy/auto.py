"""What runs when nothing is prescribed: an exact fit if there is one, else learned shrinkage."""

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.kernels.lanes import LANES
from rankfill.solvers.loop import Outcome, Run
from rankfill.strategy.bayesian import pass_messages
from rankfill.strategy.exact import anneal_to_exact, conclude
from rankfill.strategy.learning import NEARLY_EXACT, is_clear, learn, next_rank, settle, widened
from rankfill.strategy.least_squares import HASTY, polish
from rankfill.strategy.masks import ENOUGH_TO_ANNEAL, SMALL, WELL_SAMPLED, is_crowded
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.remedies import relearned, remedied, simplest
from rankfill.strategy.scouting import scout
from rankfill.strategy.solution import Solution


def automatic(
    backend: Backend, rank: int | None, start: Factors | None, restarts: int, run: Run
) -> Solution:
    """Try the quickest way to an exact fit, then message passing, then the remedies."""
    if rank is None:
        solution = _at_any_rank(backend, start, run)
    else:
        solution = _at_rank(backend, rank, start, run)
    return simplest(backend, remedied(backend, rank, solution, restarts, run), run)


def _at_any_rank(backend: Backend, start: Factors | None, run: Run) -> Solution:
    if start is not None or (scouted := scout(backend, run)) is None:
        return pass_messages(backend, None, start, run)
    peeling, first, complete = scouted
    if first.status == "exact" or run.spent:
        return conclude(backend, peeling, first, run)
    if complete and (settled := _settled(backend, peeling, first, run)):
        return pass_messages(backend, None, None, run, settled)
    found = first.reached._replace(factors=_extended(peeling, first))
    whole_lanes = (peeling.rank // LANES + 1) * LANES
    rank = min(next_rank(backend, peeling.rank), whole_lanes, backend.entries.highest_rank)
    return pass_messages(backend, None, widened(backend, found, rank, run), run)


def _at_rank(backend: Backend, rank: int, start: Factors | None, run: Run) -> Solution:
    if not (peeling := Peeling(backend, rank)).has_spare:
        return pass_messages(backend, rank, start, run)
    first = _first_try(peeling, start, run)
    if first.status == "exact" or run.spent:
        return conclude(backend, peeling, first, run)
    reusable = peeling.core is backend and first.reached.noise > 0
    learned = first if reusable else _settled(backend, peeling, first, run)
    solution = pass_messages(backend, rank, start, run, learned)
    # A plain fit overfits by a known factor. If it is still far closer, it is the better basin.
    if 2 * _noise(peeling, first) < solution.noise and first.status != "diverged":
        return relearned(backend, rank, peeling.extend(first.reached.factors), solution, run)
    return solution


def _noise(peeling: Peeling, fit: Outcome) -> float:
    entries = peeling.core.entries
    return fit.reached.error**2 * len(entries) / entries.spare(peeling.rank)


def _extended(peeling: Peeling, fit: Outcome) -> Factors:
    return peeling.extend(fit.reached.factors, noise=_noise(peeling, fit))


def _settled(backend: Backend, peeling: Peeling, first: Outcome, run: Run) -> Outcome | None:
    """Shrinkage for a plain fit, if that is so well founded that learning need not start over."""
    core, noise = peeling.core, _noise(peeling, first)
    if (
        first.status != "converged"
        or len(core.entries) <= SMALL
        or core.entries.oversampling(peeling.rank) < ENOUGH_TO_ANNEAL
        or first.reached.error <= NEARLY_EXACT
        or not is_clear(core, first.reached.factors, noise)
    ):
        return None
    settled = settle(backend, _extended(peeling, first), noise, run)
    stands = settled.status == "converged" and is_clear(backend, settled.reached.factors, noise)
    return settled if stands or run.spent else None


def _first_try(peeling: Peeling, start: Factors | None, run: Run) -> Outcome:
    core, rank = peeling.core, peeling.rank
    if start is not None:
        return polish(core, peeling.restrict(start), run, HASTY)
    plenty = WELL_SAMPLED if len(core.entries) <= SMALL else ENOUGH_TO_ANNEAL
    if core.entries.oversampling(rank) >= plenty or is_crowded(core, rank):
        return anneal_to_exact(core, rank, run)
    outcome = learn(core, rank, run)
    if outcome.reached.error > NEARLY_EXACT or outcome.status == "exact" or run.spent:
        return outcome
    return polish(core, outcome.reached.factors, run, HASTY)
