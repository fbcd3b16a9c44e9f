"""What runs when nothing is prescribed: an exact fit if there is one, else learned shrinkage."""

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Outcome, Run
from rankfill.strategy.bayesian import pass_messages
from rankfill.strategy.exact import anneal_to_exact, conclude
from rankfill.strategy.learning import NEARLY_EXACT, learn
from rankfill.strategy.least_squares import HASTY, polish
from rankfill.strategy.masks import WELL_SAMPLED, is_crowded
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.remedies import relearned, remedied, simplest
from rankfill.strategy.solution import Solution


def automatic(
    backend: Backend, rank: int | None, start: Factors | None, restarts: int, run: Run
) -> Solution:
    """Try the quickest way to an exact fit, then message passing, then the remedies."""
    peeling = None if rank is None else Peeling(backend, rank)
    if peeling is None or not peeling.has_spare:
        solution = pass_messages(backend, rank, start, run)
    else:
        first = _first_try(peeling, start, run)
        if first.status == "exact" or run.spent:
            return simplest(backend, conclude(backend, peeling, first, run), run)
        reusable = peeling.core is backend and first.reached.noise > 0
        solution = pass_messages(backend, rank, start, run, first if reusable else None)
        # A plain fit overfits by a known factor. If it is still far closer, it is the better basin.
        overfit = len(peeling.core.entries) / peeling.core.entries.spare(peeling.rank)
        if 2 * overfit * first.reached.error**2 < solution.noise and first.status != "diverged":
            solution = relearned(
                backend, peeling.rank, peeling.extend(first.reached.factors), solution, run
            )
    return simplest(backend, remedied(backend, rank, solution, restarts, run), run)


def _first_try(peeling: Peeling, start: Factors | None, run: Run) -> Outcome:
    core, rank = peeling.core, peeling.rank
    if start is not None:
        return polish(core, peeling.restrict(start), run, HASTY)
    if core.entries.oversampling(rank) >= WELL_SAMPLED or is_crowded(core, rank):
        return anneal_to_exact(core, rank, run)
    outcome = learn(core, rank, run)
    if outcome.reached.error > NEARLY_EXACT or outcome.status == "exact" or run.spent:
        return outcome
    return polish(core, outcome.reached.factors, run, HASTY)
