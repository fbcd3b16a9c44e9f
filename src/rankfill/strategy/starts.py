"""Where a solver begins."""

from collections.abc import Callable

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.solvers.als import AnnealedAlternating
from rankfill.solvers.loop import Outcome, Patience, Run, iterate
from rankfill.solvers.riemannian import Riemannian

_EXTRA_DIRECTIONS = 5
_MOST_POWER_STEPS = 30
_RANK_ONE_PATIENCE = Patience(steps=50, window=2, gain=1e-4)
_ANNEALING_PATIENCE = Patience(steps=60, window=3, gain=0.1)


def random_start(backend: Backend, rank: int, run: Run) -> Factors:
    """Normal factors whose product has the size of the data."""
    left, right = (run.rng.standard_normal((size, rank)) for size in backend.entries.shape)
    return Factors(left, right).times(rank**-0.5)


def faint_start(backend: Backend, rank: int, run: Run) -> Factors:
    """Random factors small enough that the data's strongest directions grow out of them first."""
    return random_start(backend, rank, run).times(0.1)


def spectral_start(backend: Backend, rank: int, run: Run) -> Factors:
    """The truncated SVD of the data with zeros in the gaps, scaled up for the share missing."""
    return leading_part(backend, backend.entries.values, rank, run)


def leading_part(backend: Backend, values: Floats, rank: int, run: Run) -> Factors:
    """The spectral start for other `values` at the same entries, by subspace iteration."""
    entries = backend.entries
    data = entries.weights * values / entries.density
    width = min(rank + _EXTRA_DIRECTIONS, *entries.shape)
    left = run.rng.standard_normal((entries.shape[ROWS], width))
    captured = 0.0
    for _ in range(_MOST_POWER_STEPS):
        right = np.linalg.qr(backend.multiply(COLS, data, left)).Q
        left = backend.multiply(ROWS, data, right)
        previous, captured = captured, np.linalg.eigvalsh(left.T @ left)[-rank:].sum()
        if captured <= (1 + 1e-6) * previous or run.spent:
            break
    return Factors(left, right).balanced(rank)


def rank_one_start(backend: Backend, rank: int, run: Run) -> Factors:
    """The paper's start: add the best rank-one fit to what is left, `rank` times over."""
    return resized(backend, Factors.zeros(backend.entries.shape), rank, run)


def resized(backend: Backend, factors: Factors, rank: int, run: Run) -> Factors:
    """Cut a matrix down to `rank`, or raise it there by the paper's rank-one updates."""
    if factors.rank > rank:
        return factors.balanced(rank)
    while factors.rank < rank:
        residuals = backend.residuals(factors)
        rest = backend.on(backend.entries.with_values(residuals))
        solver = Riemannian(rest, leading_part(rest, residuals, 1, run.aside()))
        factors = factors.plus(iterate(solver, run.aside(), _RANK_ONE_PATIENCE).reached.factors)
    return factors


def anneal(
    backend: Backend, rank: int, run: Run, firmness: float = 0.3, enough: float = 3e-3
) -> Outcome:
    """Alternate under a shrinking penalty until the error is small `enough`, or levels off."""
    solver = AnnealedAlternating(backend, faint_start(backend, rank, run), firmness)
    return iterate(solver, run, _ANNEALING_PATIENCE._replace(enough=enough))


STARTS: dict[str, Callable[[Backend, int, Run], Factors]] = {
    "rank-one": rank_one_start,
    "spectral": spectral_start,
    "random": random_start,
}
