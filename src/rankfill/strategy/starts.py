"""Where a solver begins."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.solvers.als import Alternating, AnnealedAlternating
from rankfill.solvers.loop import Outcome, Patience, Run, iterate
from rankfill.solvers.objective import assess
from rankfill.solvers.random_norms import RandomNorms, random_norm
from rankfill.solvers.riemannian import Riemannian

_EXTRA_DIRECTIONS = 5
_MOST_POWER_STEPS = 30
_RANK_ONE_PATIENCE = Patience(steps=50, window=2, gain=1e-4)
_ANNEALING_PATIENCE = Patience(steps=60, window=3, gain=0.1)
# Penalties, in units of the spectral norm of residuals of size 1.
_FIRST_PENALTY, _LAST_PENALTY = 0.1, 0.003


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


def leading_part(
    backend: Backend, values: Floats, rank: int, run: Run, steps: int = _MOST_POWER_STEPS
) -> Factors:
    """The spectral start for other `values` at the same entries, by subspace iteration."""
    entries = backend.entries
    data = entries.weights * values / entries.density
    width = min(rank + _EXTRA_DIRECTIONS, *entries.shape)
    left = run.rng.standard_normal((entries.shape[ROWS], width))
    captured = 0.0
    for _ in range(steps):
        right = np.linalg.qr(backend.multiply(COLS, data, left)).Q
        left = backend.multiply(ROWS, data, right)
        previous, captured = captured, np.linalg.eigvalsh(left.T @ left)[-rank:].sum()
        if captured <= (1 + 1e-6) * previous or run.spent:
            break
    return Factors(left, right).balanced(rank)


def rank_one_start(backend: Backend, rank: int, run: Run) -> Factors:
    """The paper's start: add the best rank-one fit to what is left, `rank` times over."""
    return resized(backend, Factors.zeros(backend.entries.shape), rank, run)


def refitted_start(
    backend: Backend, rank: int, run: Run, sweeps: int = 3, firmness: float = 0.3
) -> Factors:
    """The paper's start, with all terms refitted after each new one.

    It is the shrinkage in the refit that helps: it stops a term from growing in the gaps.
    """
    factors = Factors.zeros(backend.entries.shape)
    while factors.rank < rank:
        factors = resized(backend, factors, factors.rank + 1, run)
        penalty = firmness * backend.entries.noise_norm * assess(backend, factors, 0.0).error
        solver = Alternating(backend, factors, penalty)
        factors = iterate(solver, run.aside(), _exactly(sweeps)).reached.factors
    return factors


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
    backend: Backend,
    rank: int,
    run: Run,
    firmness: float = 0.3,
    enough: float = 3e-3,
    start: Factors | None = None,
    error: float = 1.0,
) -> Outcome:
    """Alternate under a shrinking penalty until the error is small `enough`, or levels off."""
    solver = AnnealedAlternating(backend, start or faint_start(backend, rank, run), firmness, error)
    # A start that knows the leading directions has no level stretch to cross.
    window = _ANNEALING_PATIENCE.window if start is None else 2
    return iterate(solver, run, _ANNEALING_PATIENCE._replace(enough=enough, window=window))


def random_norm_start(
    backend: Backend, rank: int, run: Run, norms: Iterator[Entries] | None = None, sweeps: int = 60
) -> Factors:
    """Alternate from faint factors, under a new random norm and a lower penalty in each sweep."""
    norms = norms or (random_norm(backend.entries, run.rng) for _ in count())
    penalties = backend.entries.noise_norm * np.geomspace(_FIRST_PENALTY, _LAST_PENALTY, sweeps)
    solver = RandomNorms(backend, faint_start(backend, rank, run), norms, iter(penalties))
    return iterate(solver, run, _exactly(sweeps)).reached.factors


def _exactly(steps: int) -> Patience:
    return Patience(steps, window=steps, gain=0.0)


STARTS: dict[str, Callable[[Backend, int, Run], Factors]] = {
    "rank-one": rank_one_start,
    "refitted": refitted_start,
    "spectral": spectral_start,
    "random": random_start,
}
