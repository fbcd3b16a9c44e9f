"""Carry a completion over to changed entries: locally where that is safe, else by refitting."""

from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rankfill.backends.pool import Pool
from rankfill.backends.threads import Backend, predict
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS, Entries, position_keys
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.loop import Run
from rankfill.solvers.posterior import MOST_STALENESS, Posterior
from rankfill.solvers.revision import revise
from rankfill.strategy.masks import WELL_SAMPLED
from rankfill.strategy.request import Request, solve
from rankfill.strategy.solution import Solution
from rankfill.strategy.starts import resized
from rankfill.strategy.wild import without_cells
from rankfill.tasks.fit_beliefs import Beliefs
from rankfill.tasks.scaling import Scaling

if TYPE_CHECKING:
    from rankfill.tasks.fit import Fit

# Where each entry can tip the balance, a refit is due after this share of change.
_TOUCHY_STALENESS = 0.03
# An error this many times the fit's best so far means that something new has appeared.
_DEGRADED = 1.5
# The share of the held-out mean square that another direction must remove.
_WORTH_A_DIRECTION = 0.03
_UNDUE = 0.05
_ROOM_TO_GROW = 1.15
# Under forgetting, an entry that has only this share of its weight left is dropped.
_FORGOTTEN = 1e-2


def merged(fit: "Fit", change: Entries, forgetting: float) -> tuple[Entries, Floats | None]:
    """The entries after a change, and the share of its weight that each has retained."""
    if not forgetting and fit.retained is None:
        return fit.entries.revised(change), None
    shares = (1 - forgetting) * (
        np.ones(len(fit.entries)) if fit.retained is None else fit.retained
    )
    kept = shares >= (_FORGOTTEN if change.weights.any() else 0)
    old = replace(fit.entries, weights=fit.entries.weights * (1 - forgetting)).select(kept)
    ages = replace(old, values=shares[kept]).revised(replace(change, values=np.ones(len(change))))
    return old.revised(change), ages.values


def carry_over(
    fit: "Fit",
    change: Entries,
    forgetting: float,
    backend: Backend,
    scaling: Scaling,
    pool: Pool,
    run: Run,
) -> tuple[Solution, Beliefs | None]:
    """Solve the changed entries of `backend`, and give the beliefs if they still hold."""
    settings, report = fit.settings, fit.report
    degraded = report.estimated_error > _DEGRADED * fit.lowest_error
    if _displaces_much(fit, change):
        return solve(backend, settings.request(scaling, "auto"), run), None
    if settings.learns and report.status == "converged":
        beliefs = fit.beliefs(pool)
        calm = report.oversampling >= WELL_SAMPLED and not degraded
        scaled = replace(change, values=change.values / beliefs.scaling.value)
        stale = beliefs.posterior.staleness_after(change, forgetting)
        if stale <= (MOST_STALENESS if calm else _TOUCHY_STALENESS) and not _surprises(
            beliefs.posterior, scaled
        ):
            return _locally(fit, beliefs, scaled, forgetting, scaling)

    request = settings.request(scaling, "auto")
    noisy = report.status == "converged" and (forgetting > 0 or report.oversampling >= WELL_SAMPLED)
    if noisy:
        request = _without_remedies(request)
    # Otherwise the rank is in doubt, and the fit starts afresh.
    if report.status == "exact" or (noisy and not degraded):
        request = request._replace(rank=fit.rank, init=_extended(fit, backend, scaling))
    solution = solve(backend, request, run)
    worse = scaling.value * solution.held_out**0.5 > _DEGRADED * fit.lowest_error
    if request.rank is not None and (worse or settings.rank is None):
        solution = _grown(backend, request, solution, run)
    return solution, None


def _without_remedies(request: Request) -> Request:
    """For data that is known to be noisy, where a search for an exact fit would be wasted."""
    automatic = request.solver == "auto" and request.penalty is None
    return request._replace(solver="message-passing") if automatic else request


def _displaces_much(fit: "Fit", change: Entries) -> bool:
    """Whether the entries that go were set aside, or had an undue say in a noisy fit."""
    wild = fit.report.wild_cells
    if wild and np.isin(position_keys(*np.transpose(wild)), change.keys).any():
        return True
    entries = without_cells(Backend(fit.entries), wild).entries
    if fit.report.status == "exact" or not (gone := np.isin(entries.keys, change.keys)).any():
        return False
    residuals = entries.values - predict(fit.factors, entries.rows, entries.cols)
    scale = np.abs(entries.values).max()
    squares = (entries.weights * (sizes / scale) ** 2 for sizes in (entries.values, residuals))
    return any(each[gone].sum() > (_UNDUE + 2 * gone.mean()) * each.sum() for each in squares)


def _surprises(posterior: Posterior, change: Entries) -> bool:
    """Whether new entries miss their predictions by more than chance explains."""
    new = change.select(change.weights > 0)
    left, right = (posterior.lookup(side, new.nodes(side)) for side in (ROWS, COLS))
    misses = new.values - np.einsum("er,er->e", left.factor, right.factor)
    noises = posterior.noise / (posterior.fresh_weight * new.weights)
    squares = misses**2 / (noises + left.uncertainty + right.uncertainty)
    return bool(squares.sum() > 2 * len(new) + 20)


def _locally(
    fit: "Fit", beliefs: Beliefs, change: Entries, forgetting: float, scaling: Scaling
) -> tuple[Solution, Beliefs]:
    posterior, report = deepcopy(beliefs.posterior), fit.report
    posterior.commit(
        change, revise(posterior.forgetful(forgetting), change), forgetting, ExitStack()
    )
    left, right = (
        factor[:size] for factor, size in zip(posterior.factors(), change.shape, strict=True)
    )
    solution = Solution(
        report.status,
        Factors(left, right).times(beliefs.scaling.value / scaling.value),
        (report.estimated_error / scaling.value) ** 2,
        (report.noise / scaling.value) ** 2 / scaling.weight,
        report.penalty / scaling.penalty,
        wild_cells=report.wild_cells,
    )
    return solution, beliefs._replace(posterior=posterior)


def _extended(fit: "Fit", backend: Backend, scaling: Scaling) -> Factors:
    """Old factors, with new rows and then new columns fitted to them."""
    factors, shape = fit.factors.times(1 / scaling.value), backend.entries.shape
    grown = Factors.zeros(shape, factors.rank)
    turns = []
    for side, old in enumerate(factors):
        grown[side][: len(old)] = old
        turns.append(np.where(np.arange(shape[side]) < len(old), 0, 1 + side))
    noise = max(1e-12, (fit.report.training_error / scaling.value) ** 2)
    priors = (Prior.learned(factor, noise * np.eye(factors.rank)) for factor in factors)
    by_row, by_col = (prior._replace(precision=noise * prior.precision) for prior in priors)
    return backend.solve_in_turn(grown, np.concatenate(turns), (by_row, by_col))


def _grown(backend: Backend, request: Request, solution: Solution, run: Run) -> Solution:
    """Add the paper's rank-one update to the fit for as long as it predicts better."""
    for rank in range(solution.factors.rank + 1, backend.entries.highest_rank + 1):
        if (
            solution.status == "exact"
            or run.spent
            or backend.entries.oversampling(rank) < _ROOM_TO_GROW
        ):
            break
        start = resized(without_cells(backend, solution.wild_cells), solution.factors, rank, run)
        wider = solve(backend, _without_remedies(request)._replace(rank=rank, init=start), run)
        if not wider.held_out < (1 - _WORTH_A_DIRECTION) * solution.held_out:
            break
        solution = wider
    return solution
