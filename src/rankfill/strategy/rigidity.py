"""Which rows and columns the observed entries hold in place.

This is the randomised local test of Singer and Cucuringu (2010): draw a move of the factors,
remove every part of it that an observed entry would notice, and see what still moves.
"""

from itertools import islice

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.linear import ReducedSystem, conjugate_gradients
from rankfill.solvers.loop import Run
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.starts import random_start

_RIDGE = 1e-12
# Moves are drawn with standard normal entries, so a real one is this small by a 0.1% chance.
_STILL = 1e-3
_UNNOTICED = 1e-10
_MOST_STEPS = 3000
_PIVOTS = 16


def undetermined(
    backend: Backend, rank: int, run: Run, exact: Factors | None = None
) -> tuple[Flags, Flags]:
    """The rows and columns outside the largest part that is fixed at this rank.

    The answer is for a generic matrix, or for the `exact` completion if there is one.
    """
    peeling = Peeling(backend, rank)
    has_core = peeling.kept.any()
    part = peeling.core if has_core else backend
    if exact is None:
        factors = random_start(part, rank, run)
    else:
        factors = peeling.restrict(exact) if has_core else exact
    body = _rigid_body(part, factors, run)
    if has_core:
        known = peeling.kept.copy()
        known[peeling.kept] = body
        body = peeling.reach(known)
    return peeling.split(~body)


def flex(backend: Backend, factors: Factors, run: Run) -> Factors | None:
    """A random move of well-scaled factors that changes the matrix, but no observed entry.

    None if there is no such move, or if none was isolated in the time allowed.
    """
    backend = backend.on(backend.entries.with_weights(None))
    side, ridge = backend.entries.shorter_side, Prior.ridge(factors.rank, _RIDGE)
    follower = backend.solve(1 - side, factors[side], ridge, keep_covariances=True)
    blocks = backend.solve(side, factors[1 - side], ridge, keep_covariances=True)
    system = ReducedSystem(backend, factors, side, follower)
    # A change of basis leaves the matrix alone, and is not counted as a move.
    basis = np.linalg.qr(factors[side]).Q

    def off_basis(move: Floats) -> Floats:
        return move - basis @ (basis.T @ move)

    drawn = Factors(*(run.rng.standard_normal(factor.shape) for factor in factors))
    move = off_basis(drawn[side])
    noticed = system.times(move)
    if np.linalg.norm(noticed) > _UNNOTICED * np.linalg.norm(move) > 0:
        solutions = conjugate_gradients(
            system.times, lambda residual: backend.apply_covariances(blocks, residual), noticed
        )
        for removed, residual in islice(solutions, _MOST_STEPS):
            move = off_basis(drawn[side] - removed)
            if np.linalg.norm(move) < _STILL:
                move = np.zeros(move.shape)
                break
            if residual < _UNNOTICED:
                break
            if run.seconds > 1.2 * run.time_limit + 0.1:
                return None
        else:
            return None
    slack = _RIDGE * backend.apply_covariances(follower, drawn[1 - side])
    if np.linalg.norm(move) < _STILL and np.abs(slack).max() < _STILL:
        return None
    moves = system.followed(move)
    return moves.replacing(1 - side, moves[1 - side] + slack)


def well_scaled(factors: Factors) -> Factors:
    """Factors of the same rigidity, with nodes and directions all of about size 1."""

    def scaled(factor: Floats) -> Floats:
        sizes = np.sqrt(np.einsum("nr,nr->n", factor, factor))[:, None]
        # A node at the level of rounding error is a true zero.
        factor = np.divide(
            factor, sizes, out=np.zeros(factor.shape), where=sizes > 1e-9 * sizes.max()
        )
        return np.linalg.qr(factor).Q * len(factor) ** 0.5

    u, _, v = factors.svd()
    return Factors(scaled(u), scaled(v))


def _rigid_body(backend: Backend, factors: Factors, run: Run) -> Flags:
    """The largest set of nodes that a flex moves as a mere change of basis would."""
    entries = backend.entries
    factors = well_scaled(factors)
    moves = flex(backend, factors, run)
    if moves is None:
        return np.full(sum(entries.shape), entries.spare(factors.rank) >= 0)
    best, best_cells = np.zeros(sum(entries.shape), bool), 0
    by_col = entries.sides[COLS]
    pivots = entries.cols[run.rng.integers(len(entries), size=_PIVOTS)]
    for col in [by_col.degrees.argmax(), *pivots]:
        if best[entries.shape[ROWS] + col]:
            continue
        rows = by_col.others[by_col.starts[col] : by_col.starts[col + 1]]
        change = np.linalg.lstsq(factors.left[rows], moves.left[rows])[0]
        strays = moves.left - factors.left @ change, moves.right + factors.right @ change.T
        still = [np.linalg.norm(stray, axis=1) < _STILL / 10 for stray in strays]
        cells = int(still[ROWS].sum()) * int(still[COLS].sum())
        if cells > best_cells:
            best, best_cells = np.concatenate(still), cells
    return best
