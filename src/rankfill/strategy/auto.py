"""What runs when nothing is prescribed: an exact fit if there is one, else learned shrinkage."""

from collections.abc import Iterator

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Outcome, Run
from rankfill.strategy.exact import anneal_to_exact, conclude, significant
from rankfill.strategy.learning import NEARLY_EXACT, learn, learn_rank
from rankfill.strategy.least_squares import HASTY, HOPEFUL, THOROUGH, fresh_starts, polish, search
from rankfill.strategy.masks import WELL_SAMPLED, is_banded, is_crowded
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.solution import Solution

# Message passing cannot resolve an error much below this.
_FAINTEST = 2e-8
_SETTLING = THOROUGH._replace(gain=1e-4, effort=1.0)
# With fewer entries than these, message passing's averages are shaky, then worthless.
_SMALL, _TINY = 3000, 400
# In entries times rank: above this, no rank is tried on the mere chance that it is exact.
_WORK_FOR_GUESSES = 300_000


def automatic(
    backend: Backend, rank: int | None, start: Factors | None, restarts: int, run: Run
) -> Solution:
    """Try the quickest way to an exact fit, then message passing, then the remedies."""
    outcome = None
    if rank is not None:
        peeling = Peeling(backend, rank)
        if peeling.has_spare:
            outcome = _first_try(peeling, start, run)
            if outcome.status == "exact" or run.spent:
                return conclude(backend, peeling, outcome, run)
            if peeling.core is not backend or not outcome.reached.noise > 0:
                outcome = None
    solution = pass_messages(backend, rank, start, run, outcome)
    for candidate in _ranks_to_retry(backend, rank, solution, run):
        if solution.status == "exact" or run.spent:
            break
        solution = _remedy(backend, candidate, candidate == rank, solution, restarts, run)
    return solution


def pass_messages(
    backend: Backend,
    rank: int | None,
    start: Factors | None,
    run: Run,
    outcome: Outcome | None = None,
) -> Solution:
    """Learn from all entries, unless an `outcome` has done so, and finish an exact fit."""
    outcome, peeling = outcome or _learn(backend, rank, start, run, NEARLY_EXACT), None
    for enough in (NEARLY_EXACT, _FAINTEST):
        if outcome.reached.error > enough or run.spent:
            break
        factors, whole = significant(outcome), outcome.reached.factors
        if peeling is not None:
            factors, whole = peeling.extend(factors), peeling.extend(whole)
        if not (candidate := Peeling(backend, factors.rank)).has_spare:
            break
        polished = polish(candidate.core, candidate.restrict(factors), run, HASTY)
        closer = enough == _FAINTEST and polished.reached.error < outcome.reached.error
        if polished.status == "exact" or closer or run.spent:
            return conclude(backend, candidate, polished, run)
        if enough > _FAINTEST:
            # Something faint is left. So faint, rounding spoils the messages of thin nodes.
            peeling, start = candidate, candidate.restrict(factors if rank is None else whole)
            outcome = _learn(peeling.core, rank, start, run, _FAINTEST)
    solution = Solution.learned(outcome)
    if peeling is None:
        return solution
    return solution._replace(factors=peeling.extend(solution.factors, noise=solution.noise))


def _learn(
    backend: Backend, rank: int | None, start: Factors | None, run: Run, enough: float
) -> Outcome:
    if rank is None:
        return learn_rank(backend, run, start, enough)
    return learn(backend, rank, run, start, enough)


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


def _ranks_to_retry(
    backend: Backend, rank: int | None, solution: Solution, run: Run
) -> Iterator[int]:
    """The ranks at which an exact or much closer fit may have escaped message passing."""
    if solution.status == "exact" or run.spent:
        return
    entries, used = backend.entries, solution.factors.rank
    highest = min(entries.highest_rank, rank or entries.highest_rank)
    if len(entries) <= _TINY:
        yield from range(1, highest)
        yield max(highest, 1)
    elif rank is not None:
        scarce = entries.oversampling(rank) < WELL_SAMPLED
        shaky = len(entries) <= _SMALL or is_crowded(backend, rank)
        troubled = solution.status != "converged" or entries.oversampling(rank) < 1.1
        if (scarce and shaky) or troubled or is_banded(backend, run):
            yield rank
    elif len(entries) * used <= _WORK_FOR_GUESSES:
        if len(entries) <= _SMALL or is_banded(backend, run):
            yield used
        highest -= entries.spare(highest) == 0
        if (
            highest > used
            and is_crowded(backend, highest)
            and len(entries) * highest <= _WORK_FOR_GUESSES
        ):
            yield highest


def _remedy(
    backend: Backend, rank: int, given: bool, solution: Solution, restarts: int, run: Run
) -> Solution:
    """Search for the least-squares fit, and take it if it is exact or predicts far better."""
    peeling = Peeling(backend, rank)
    if not peeling.has_spare:
        if backend.entries.spare(rank) == 0 and (given or (rank == 1 and not peeling.kept.any())):
            # Just enough entries: nothing speaks against taking them at their word.
            starts = fresh_starts(backend, rank, run)
            outcome = search(backend, starts, run, HOPEFUL, restarts=restarts)
            if outcome.status == "exact":
                return Solution.least_squares(backend, "exact", outcome.reached.factors)
        return solution
    core = peeling.core
    searching = given or is_banded(core, run)
    if searching:
        outcome = search(core, fresh_starts(core, rank, run), run, HOPEFUL, restarts=restarts)
    else:
        outcome = anneal_to_exact(core, rank, run)
    if outcome.status == "exact":
        return conclude(backend, peeling, outcome, run)
    if run.spent or outcome.status == "diverged":
        return solution
    promising = Solution.least_squares(core, outcome.status, outcome.reached.factors).held_out
    # Near the counting limit that estimate is rough, so a guessed rank must win by far.
    margin = 1.0 if solution.status != "converged" else 0.8 if searching else 0.01
    if not promising < margin * solution.held_out:
        return solution
    plain = conclude(backend, peeling, polish(core, outcome.reached.factors, run, _SETTLING), run)
    candidates = [solution]
    if not run.spent:
        candidates.append(Solution.learned(learn(backend, rank, run, plain.factors, 0.0)))
    best = min(candidates, key=lambda fit: (fit.status != "converged", fit.held_out))
    # Its error is measured on the core alone, and it has no shrinkage, so it must win clearly.
    clearly = 0.25 if best.status == "converged" else 1.0
    return (
        plain if plain.status != "diverged" and plain.held_out < clearly * best.held_out else best
    )
