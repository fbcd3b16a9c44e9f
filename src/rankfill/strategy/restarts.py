"""Restarts through random norms, in the form chosen by benchmarks/random_norms.py."""

from collections.abc import Callable

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Outcome, Run
from rankfill.strategy.starts import random_norm_start

Descent = Callable[[Backend, Factors, bool], Outcome]
"""Runs a solver from a start; if the flag is set, only for as long as it gains quickly."""


def restart(backend: Backend, outcome: Outcome, descend: Descent, count: int, run: Run) -> Outcome:
    """Up to `count` times, start afresh under random norms and descend under the user's own.

    Going on from the failed fit, under any norm, recovers no more than going on without one.
    """
    if count == 0 or not backend.entries.is_whole:
        return outcome
    best = outcome
    for _ in range(count):
        if best.status == "exact" or run.spent:
            break
        start = random_norm_start(backend, outcome.reached.factors.rank, run)
        if not run.spent:
            best = better(best, descend(backend, start, True))

    def finished(brief: Outcome) -> Outcome:
        if run.spent:
            return brief._replace(status=run.spent)
        return descend(backend, brief.reached.factors, False)

    if best.status in ("exact", "diverged"):
        return best
    # A brief descent may stop well above its minimum, so the first keeps its chance.
    final = finished(best)
    if best is outcome or final.status == "exact" or outcome.status == "diverged" or run.spent:
        return final
    return better(final, finished(outcome))


def better(old: Outcome, new: Outcome) -> Outcome:
    """The lower of two outcomes of one objective. One that ran away is the last resort."""
    return min(old, new, key=lambda outcome: (outcome.status == "diverged", outcome.reached.score))
