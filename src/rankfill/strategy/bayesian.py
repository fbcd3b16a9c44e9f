"""The fit with learned shrinkage, finished by Gauss-Newton if the data turns out to be exact."""

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Outcome, Run
from rankfill.strategy.exact import conclude, significant
from rankfill.strategy.learning import NEARLY_EXACT, learn, learn_rank
from rankfill.strategy.least_squares import HASTY, HOPEFUL, polish
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.solution import Solution

# Message passing cannot resolve an error much below this.
_FAINTEST = 2e-8
# As mean squares, of data whose own is 1.
_FAINT_NOISE, _WILD = 1e-10, 4.0


def pass_messages(
    backend: Backend,
    rank: int | None,
    start: Factors | None,
    run: Run,
    outcome: Outcome | None = None,
) -> Solution:
    """Learn from all entries, unless an `outcome` has done so, and finish an exact fit."""
    outcome, peeling = outcome or _learn(backend, rank, start, run, NEARLY_EXACT), None
    if outcome.reached.error > NEARLY_EXACT and _spoiled(outcome) and not run.spent:
        thick = Peeling(backend, outcome.reached.factors.rank)
        if thick.has_spare and thick.core is not backend:
            return _from_core(backend, thick, pass_messages(thick.core, rank, None, run), run)
    for enough in (NEARLY_EXACT, _FAINTEST):
        if outcome.reached.error > enough or run.spent:
            break
        factors = significant(outcome)
        if peeling is not None:
            factors = peeling.extend(factors)
        if not (candidate := Peeling(backend, factors.rank)).has_spare:
            break
        polished = polish(candidate.core, candidate.restrict(factors), run, HASTY)
        closer = enough == _FAINTEST and polished.reached.error < outcome.reached.error
        if polished.status == "exact" or closer or run.spent:
            return conclude(backend, candidate, polished, run)
        if enough > _FAINTEST:
            # Something faint is left. So faint, rounding spoils the messages of thin nodes.
            peeling = candidate
            start = peeling.restrict(factors if rank is None else outcome.reached.factors)
            outcome = _learn(peeling.core, rank, start, run, _FAINTEST)
    solution = Solution.learned(outcome)
    if peeling is None:
        return solution
    return solution._replace(factors=peeling.extend(solution.factors, noise=solution.noise))


def _spoiled(outcome: Outcome) -> bool:
    """Whether the noise has all but vanished while the error has not, as thin nodes can cause."""
    reached = outcome.reached
    return outcome.status != "converged" or reached.noise < _FAINT_NOISE or reached.held_out > _WILD


def _from_core(backend: Backend, peeling: Peeling, solution: Solution, run: Run) -> Solution:
    if solution.status != "exact":
        noise = max(solution.noise, _FAINT_NOISE)
        return solution._replace(factors=peeling.extend(solution.factors, noise=noise))
    wider = Peeling(backend, solution.factors.rank)
    start = wider.restrict(peeling.extend(solution.factors))
    return conclude(backend, wider, polish(wider.core, start, run, HOPEFUL), run)


def _learn(
    backend: Backend, rank: int | None, start: Factors | None, run: Run, enough: float
) -> Outcome:
    if rank is None:
        return learn_rank(backend, run, start, enough)
    return learn(backend, rank, run, start, enough)
