"""The convex relaxation, and what can be said of its answer."""

import math

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.core.report import FINISHED
from rankfill.solvers.loop import Patience, Run, iterate
from rankfill.solvers.nuclear import NuclearNorm
from rankfill.strategy.solution import Solution

_USUAL_STEPS = 2000
_WINDOW = 50


def least_nuclear_norm(backend: Backend, rank: int | None, penalty: float, run: Run) -> Solution:
    """The minimiser, whose rank is its own affair. A lower `rank` keeps its leading directions."""
    # Weights do not matter to a constraint, and even ones are the quickest to meet.
    weighted = backend if penalty else backend.on(backend.entries.with_weights(None))
    steps = _USUAL_STEPS if run.max_iter == math.inf else int(run.max_iter)
    status, reached = iterate(NuclearNorm(weighted, run, penalty), run, Patience(steps, _WINDOW, 0))
    factors, note = reached.factors, ""
    if factors.rank == 0:
        factors = Factors.zeros(backend.entries.shape, 1)
    if rank is not None and factors.rank > rank:
        if status in FINISHED:
            status = "stalled"
            note = (
                f"The nuclear norm is least at rank {factors.rank}, and these are only the leading "
                f"{rank} of those directions. Leave the rank open to get them all, or use the "
                f"automatic solver for the best fit of rank {rank}."
            )
        factors = factors.balanced(rank)
    elif not penalty and status in FINISHED:
        note = "The fit has the least nuclear norm of all that match the observed entries."
        if backend.entries.spare(factors.rank) < 0:
            note += (
                " That is no sign of recovery: give noisy data a penalty, and try exact data with "
                "the automatic solver, which needs fewer entries."
            )
    return Solution.least_squares(backend, status, factors, penalty)._replace(note=note)
