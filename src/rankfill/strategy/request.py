"""Turn what the caller prescribed into a run of solvers; whatever is left open is learned."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from rankfill.backends.threads import Backend
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.solvers.als import Alternating
from rankfill.solvers.gauss_newton import GaussNewton
from rankfill.solvers.loop import Outcome, Patience, Run, Solver, iterate
from rankfill.solvers.riemannian import Riemannian
from rankfill.strategy.auto import automatic
from rankfill.strategy.bayesian import pass_messages
from rankfill.strategy.canonical import in_canonical_order
from rankfill.strategy.convex import least_nuclear_norm
from rankfill.strategy.learning import learn
from rankfill.strategy.least_squares import THOROUGH, fresh_starts, search
from rankfill.strategy.masks import WELL_SAMPLED
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.restarts import restart
from rankfill.strategy.solution import Solution
from rankfill.strategy.starts import STARTS, anneal, refitted_start, resized, spectral_start
from rankfill.strategy.wild import without_wild_cells

_MOST_RESTARTS = 12
# In entries times rank: large problems get fewer restarts.
_WORK_FOR_RESTARTS = 1_000_000


class _Method(NamedTuple):
    build: Callable[[Backend, Factors, Run, float], Solver]
    usual_start: Callable[[Backend, int, Run], Factors]
    steps: int


_METHODS = {
    "riemannian": _Method(
        lambda backend, start, _, penalty: Riemannian(backend, start, penalty), refitted_start, 5000
    ),
    "als": _Method(
        lambda backend, start, _, penalty: Alternating(backend, start, penalty),
        spectral_start,
        5000,
    ),
    "gauss-newton": _Method(
        GaussNewton, lambda backend, rank, run: anneal(backend, rank, run).reached.factors, 600
    ),
}
SOLVERS = ("auto", "message-passing", *_METHODS, "nuclear")


class Request(NamedTuple):
    """Validated settings, in the units of the scaled entries. None leaves a choice open."""

    rank: int | None = None
    solver: str = "auto"
    init: str | Factors = "auto"
    restarts: int | None = None
    penalty: float | None = None

    @property
    def learns(self) -> bool:
        """Whether no objective is prescribed, so that noisy data ends up with learned priors."""
        return self.penalty is None and self.solver in ("auto", "message-passing")


def solve(backend: Backend, request: Request, run: Run) -> Solution:
    """Fit entries whose weights have mean 1 and whose values have weighted mean square 1."""
    if not request.learns:
        return _solve(backend, request, run)

    def solve_rest(rest: Backend, unit: float) -> Solution:
        if isinstance(request.init, Factors):
            return _solve(rest, request._replace(init=request.init.times(1 / unit)), run)
        return in_canonical_order(rest, lambda arranged: _solve(arranged, request, run))

    return without_wild_cells(backend, solve_rest, request.rank, run)


def _solve(backend: Backend, request: Request, run: Run) -> Solution:
    rank, penalty = request.rank, request.penalty
    if not backend.entries.values.any():
        return Solution("exact", Factors.zeros(backend.entries.shape, 1), 0.0, 0.0, penalty or 0.0)
    if backend.entries.occupied_shape != backend.entries.shape:
        return _without_empty_nodes(backend, request, run)
    if request.solver == "nuclear":  # Convex, so starts and restarts would change nothing.
        return least_nuclear_norm(backend, rank, penalty or 0.0, run)
    if rank is None and isinstance(request.init, Factors):
        rank = request.init.rank
    learns, learned = request.learns, None
    if (rank is None and not (learns and request.init == "auto")) or (
        penalty is None and not learns
    ):
        learned = automatic(backend, rank, None, 0, run.aside())
        rank = rank or learned.factors.rank
    start = None if rank is None else _start(backend, rank, request.init, run.aside())
    if learns and request.solver == "auto":
        return automatic(backend, rank, start, _restarts(backend, rank, 0.0, request), run)
    if learns:
        return pass_messages(backend, rank, start, run)
    assert rank is not None
    if penalty is None:
        assert learned is not None
        penalty = learned.penalty
    if request.solver in _METHODS:
        return _run_method(backend, rank, penalty, start, request, run)
    return _minimise(backend, rank, penalty, start, request, run)


def _without_empty_nodes(backend: Backend, request: Request, run: Run) -> Solution:
    """Solve the rest, and give empty nodes the mean factor; under a penalty, zero is theirs."""
    occupied = [degrees > 0 for degrees in backend.entries.degrees]
    rest = backend.on(backend.entries.submatrix(*occupied))
    if isinstance(request.init, Factors):
        start = Factors(request.init.left[occupied[ROWS]], request.init.right[occupied[COLS]])
        request = request._replace(init=start.balanced())
    if request.rank is not None:
        request = request._replace(rank=min(request.rank, *rest.entries.shape))
    solution = _solve(rest, request, run)
    factors = Factors.zeros(backend.entries.shape, solution.factors.rank)
    for factor, solved, flags in zip(factors, solution.factors, occupied, strict=True):
        if not request.penalty and request.solver != "nuclear":
            factor[:] = solved.mean(axis=0)
        factor[flags] = solved
    return solution._replace(factors=factors, loose=None)


def _start(backend: Backend, rank: int, init: str | Factors, run: Run) -> Factors | None:
    if isinstance(init, Factors):
        return resized(backend, init, rank, run)
    return None if init == "auto" else STARTS[init](backend, rank, run)


def _restarts(backend: Backend, rank: int | None, penalty: float, request: Request) -> int:
    """As many as were asked for; else some, where an exact fit could exist and be hard to find."""
    if request.restarts is not None:
        return request.restarts
    entries = backend.entries
    if rank is None or penalty or not 1 <= entries.oversampling(rank) < WELL_SAMPLED:
        return 0
    return min(_WORK_FOR_RESTARTS // (len(entries) * rank), _MOST_RESTARTS)


def _run_method(
    backend: Backend, rank: int, penalty: float, start: Factors | None, request: Request, run: Run
) -> Solution:
    """One named solver on all entries, and its random-norm restarts."""
    method = _METHODS[request.solver]
    steps = method.steps if run.max_iter == float("inf") else int(run.max_iter)
    patience = Patience(steps, window=10, gain=10 * run.tol)

    def descend(weighted: Backend, factors: Factors, briefly: bool) -> Outcome:
        limits = patience._replace(window=20, gain=0.05) if briefly else patience
        return iterate(method.build(weighted, factors, run, penalty), run, limits)

    restarts = _restarts(backend, rank, penalty, request)
    start = start or method.usual_start(backend, rank, run.aside())
    outcome = descend(backend, start, briefly=restarts > 0)
    outcome = restart(backend, outcome, descend, restarts, run)
    factors, peeling = outcome.reached.factors, Peeling(backend, rank)
    if penalty or not peeling.has_spare:
        return Solution.least_squares(backend, outcome.status, factors, penalty)
    solution = Solution.least_squares(peeling.core, outcome.status, peeling.restrict(factors))
    return solution._replace(factors=factors)


def _minimise(
    backend: Backend, rank: int, penalty: float, start: Factors | None, request: Request, run: Run
) -> Solution:
    """The lowest minimum of the objective that the remedies can find."""
    peeling = Peeling(backend, rank)
    peeled = not penalty and peeling.has_spare
    part = peeling.core if peeled else backend
    if start is not None and peeled:
        start = peeling.restrict(start)
    if request.solver == "auto":
        starts = chain([] if start is None else [start], fresh_starts(part, rank, run))
    else:
        starts = chain([learn(part, rank, run, start).reached.factors])
    restarts = _restarts(part, rank, penalty, request)
    outcome = search(part, starts, run, THOROUGH, penalty, restarts)
    solution = Solution.least_squares(part, outcome.status, outcome.reached.factors, penalty)
    if peeled:
        return solution._replace(factors=peeling.extend(solution.factors, shrink=False))
    return solution
