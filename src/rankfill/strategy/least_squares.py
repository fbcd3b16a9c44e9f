"""Find the lowest minimum of the least-squares objective, by one remedy after another."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.solvers.als import Alternating
from rankfill.solvers.gauss_newton import GaussNewton
from rankfill.solvers.loop import Outcome, Patience, Run, iterate
from rankfill.solvers.objective import assess
from rankfill.strategy.learning import learn
from rankfill.strategy.masks import WELL_SAMPLED, is_banded, is_crowded
from rankfill.strategy.propagation import propagated_start
from rankfill.strategy.restarts import better, restart
from rankfill.strategy.starts import anneal, random_start

HASTY = Patience(steps=30, window=2, gain=0.5)
"""Enough for an exact fit that is close."""
HOPEFUL = Patience(steps=150, window=8, gain=0.05, effort=0.3)
"""Enough for an exact fit that is far."""
THOROUGH = Patience(steps=600, window=10, gain=1e-9, effort=20.0)
"""Enough for any minimum."""

_MOST_ATTEMPTS, _PATCH_ATTEMPTS = 16, 4
_SURE_RESTARTS, _FEW_ENTRIES = 4, 1500
_RELAXING = Patience(steps=500, window=5, gain=1e-9)
_CLOSE = 0.01
# In entries times rank: large problems get fewer attempts.
_WORK_FOR_ATTEMPTS = 2_000_000


def polish(
    backend: Backend, start: Factors, run: Run, patience: Patience, penalty: float = 0.0
) -> Outcome:
    """Gauss-Newton from a start, unless that is exact or no step is left to take."""
    first = assess(backend, start, penalty)
    if status := ("exact" if first.error <= run.tol else run.spent):
        return Outcome(status, first)
    damping = min(max(first.error**2, 1e-12), 1e-2)
    solver = GaussNewton(backend, start, run, penalty, damping, patience.gain / 100)
    return iterate(solver, run, patience)


def search(
    backend: Backend,
    starts: Iterable[Factors],
    run: Run,
    patience: Patience,
    penalty: float = 0.0,
    restarts: int = 0,
) -> Outcome:
    """Descend from each start until one is exact, or the lowest minimum turns up twice.

    Starts, and then restarts, each get the effort that `patience` allows.
    """
    best: Outcome | None = None
    effort_before, attempts = run.effort, 0
    for start in starts:
        attempts += 1
        if penalty and not run.spent:
            # Weak directions give a penalised objective flat valleys, where this is far quicker.
            start = iterate(
                Alternating(backend, start, penalty, 1.8), run, _RELAXING
            ).reached.factors
        outcome = polish(backend, start, run, patience, penalty)
        tolerance = max(patience.gain / 10, 3e-3 if penalty else 1e-6)
        again = best and math.isclose(outcome.reached.score, best.reached.score, rel_tol=tolerance)
        best = outcome if best is None else better(best, outcome)
        if (
            again
            or best.status == "exact"
            or run.spent
            or run.effort - effort_before > patience.effort
        ):
            break
    assert best is not None
    least = _SURE_RESTARTS if len(backend.entries) <= _FEW_ENTRIES else 0
    if used := run.effort - effort_before:
        restarts = min(restarts, max(int(attempts * (2 * patience.effort / used - 1)), least))

    def descend(weighted: Backend, start: Factors, briefly: bool) -> Outcome:
        return polish(weighted, start, run, HOPEFUL if briefly else patience, penalty)

    return restart(backend, best, descend, restarts, run)


def fresh_starts(backend: Backend, rank: int, run: Run) -> Iterator[Factors]:
    """Starts in order of promise, as many as the mask calls for and its size allows."""
    entries = backend.entries
    banded = is_banded(backend, run)
    affordable = min(_WORK_FOR_ATTEMPTS // (len(entries) * rank), _MOST_ATTEMPTS)
    easy = entries.oversampling(rank) >= WELL_SAMPLED and not banded

    def solve_patch(patch: Backend) -> Factors:
        starts = (anneal(patch, rank, run.aside()).reached.factors for _ in range(_PATCH_ATTEMPTS))
        return search(
            patch, starts, replace(run.aside(), tol=1e-14), HOPEFUL
        ).reached.factors.balanced()

    if (
        banded
        and entries.is_whole
        and (start := propagated_start(backend, rank, solve_patch)) is not None
    ):
        with np.errstate(over="ignore", invalid="ignore"):
            close = assess(backend, start, 0.0).error < _CLOSE
        if close:  # Under noise, errors pile up along the band.
            yield start
    for attempt in range(max(affordable, 1 if easy else 2)):
        if not (easy or banded or is_crowded(backend, rank)) and attempt % 2 == 0:
            yield learn(backend, rank, run).reached.factors
        elif attempt % 4 == 3:
            yield random_start(backend, rank, run)
        else:
            yield anneal(
                backend, rank, run, 0.3 * run.rng.lognormal(0, 0.5 * (attempt > 0))
            ).reached.factors
