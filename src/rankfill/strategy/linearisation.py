"""The observed entries as linear equations in a small move of the factors.

A *flex* is a move that changes the matrix but no observed entry. A *stress* is a weighting of
the entries whose sum no move can change; each is one way in which the entries check each other.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from rankfill.backends.threads import Backend, Solved
from rankfill.core.arrays import Floats
from rankfill.core.entries import ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.linear import ReducedSystem, conjugate_gradients
from rankfill.solvers.loop import Run

SINGULAR = 1e-12
"""An eigenvalue of the equations, whose coefficients are about 1, that counts as 0."""
MOST_STEPS = 3000
MOST_DIRECT = 1500
"""The most unknowns for which the equations are solved through their eigenvectors."""

_SOLVED, _NEARLY_SOLVED = 1e-13, 1e-10
_SUSPECT_VARIANCE = 1e6


class Effort(NamedTuple):
    """How hard to work at the equations."""

    steps: int = MOST_STEPS
    still: float = 1e-5
    """The size at which a move counts as none. Moves are drawn with standard normal entries,
    so this is also about the chance of overlooking a lone flex."""


class Inconclusive(Exception):
    """The equations were not solved within the steps or the time allowed."""


class Linearisation:
    """The equations at well-scaled factors, with the longer side eliminated.

    They are solved by conjugate gradients at O(n_entries * rank) a step, or directly once
    that is cheaper.
    """

    def __init__(self, backend: Backend, factors: Factors, run: Run, effort: Effort) -> None:
        self._backend = backend = backend.on(backend.entries.with_weights(None))
        self._factors, self._run, self._effort = factors, run, effort
        self._side = side = backend.entries.shorter_side
        self._follower, self._slack_nodes, self._slack = _inverses(backend, 1 - side, factors)
        self._blocks = _inverses(backend, side, factors)[0]
        self._system = ReducedSystem(backend, factors, side, self._follower)
        self._basis = np.linalg.qr(factors[side]).Q
        self._spectrum: tuple[Floats, Floats] | None = None

    def flex(self) -> Factors | None:
        """A random flex, or None if there is none."""
        side, rng = self._side, self._run.rng
        drawn = self._off_basis(rng.standard_normal(self._basis.shape))
        for removed in self._solutions(self._system.times(drawn)):
            if np.linalg.norm(move := self._off_basis(drawn - removed)) < self._effort.still:
                if not self._slack.any():
                    return None
                move = np.zeros(move.shape)
                break
        moves = self._system.followed(move)
        free = rng.standard_normal((len(self._slack), self._factors.rank))
        moves[1 - side][self._slack_nodes] += np.einsum("nij,nj->ni", self._slack, free)
        return moves

    def count_flexes(self, most_draws: int) -> tuple[int, bool]:
        """How many independent flexes there are, and whether that is more than a lower bound."""
        slack = round(float(np.einsum("nii->", self._slack)))
        if self._basis.size <= MOST_DIRECT:
            held = len(self._eigenpairs()[0])
            return self._basis.size - self._factors.rank**2 - held + slack, True
        drawn = []
        for count in range(most_draws):
            moves = self.flex()
            if moves is not None:
                drawn.append(moves[self._side].ravel())
            if moves is None or np.linalg.matrix_rank(drawn, self._effort.still) <= count:
                return count + slack, True
        return most_draws + slack, False

    def stress(self) -> Floats:
        """A random stress: what no move can fit of standard normal values at the entries."""
        backend, factors, side = self._backend, self._factors, self._side
        values = self._run.rng.standard_normal(len(backend.entries))
        pull = backend.multiply(1 - side, values, factors[side])
        fitted = backend.apply_covariances(self._follower, pull)
        values -= backend.sample(factors.replacing(1 - side, fitted))
        for move in self._solutions(backend.multiply(side, values, factors[1 - side])):  # noqa: B007
            pass
        return values - backend.sample(change(factors, self._system.followed(move)))

    def _off_basis(self, move: Floats) -> Floats:
        """A change of basis leaves the matrix alone, and is not counted as a move."""
        return move - self._basis @ (self._basis.T @ move)

    def _solutions(self, target: Floats) -> Iterator[Floats]:
        """Ever better moves of the shorter side that solve the equations, the last in full."""
        size = self._basis.size
        if self._spectrum is None:
            steps = min(self._effort.steps, size) if size <= MOST_DIRECT else self._effort.steps
            try:
                yield from refine(self._system.times, self._precondition, target, steps, self._run)
                return
            except Inconclusive:
                if size > MOST_DIRECT or _is_late(self._run):
                    raise
        values, vectors = self._eigenpairs()
        yield (vectors @ (target.ravel() @ vectors / values)).reshape(target.shape)

    def _precondition(self, residual: Floats) -> Floats:
        return self._backend.apply_covariances(self._blocks, residual)

    def _eigenpairs(self) -> tuple[Floats, Floats]:
        """Those whose eigenvalue is not 0."""
        if self._spectrum is None:
            units = np.eye(self._basis.size).reshape(-1, *self._basis.shape)
            values, vectors = np.linalg.eigh([self._system.times(unit).ravel() for unit in units])
            held = values > max(SINGULAR * max(values[-1], 1.0), -10 * values[0])
            self._spectrum = values[held], vectors[:, held]
        return self._spectrum


def change(factors: Factors, moves: Factors) -> Factors:
    """What a move does to the matrix, to first order."""
    return Factors(moves.left, factors.right).plus(Factors(factors.left, moves.right))


def refine(
    times: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    target: Floats,
    steps: int,
    run: Run,
) -> Iterator[Floats]:
    """Ever better solutions of a singular system, until the residual is rounding error.

    The residual is judged against a right-hand side of size 1 or more, since the system may
    be nothing but rounding error itself.
    """
    size = min(float(np.linalg.norm(target)), 1.0)
    best, least = np.zeros(target.shape), size
    if size > _NEARLY_SOLVED:
        for solution, residual in islice(conjugate_gradients(times, precondition, target), steps):
            yield solution
            if (residual := residual * size) < min(least, _NEARLY_SOLVED):
                best, least = solution.copy(), residual
            # Past the answer, rounding error builds up along the flexes.
            if least < _SOLVED or _NEARLY_SOLVED > least < residual / 100 or _is_late(run):
                break
    if least > _NEARLY_SOLVED:
        raise Inconclusive
    yield best


def _is_late(run: Run) -> bool:
    return run.seconds > 1.2 * run.time_limit + 0.1


def _inverses(backend: Backend, side: int, factors: Factors) -> tuple[Solved, np.ndarray, Floats]:
    """The pseudo-inverse of each node's own equations.

    Also the nodes whose equations may be singular, and the projections on what those leave free.
    """
    rank, other = factors.rank, factors[1 - side]
    solved = backend.solve(side, other, Prior.ridge(rank, SINGULAR / 1000), keep_covariances=True)
    inverses = solved.covariances[:, :, :rank]
    # The kernel's Cholesky factor may also drop a direction, which leaves a variance of 0.
    variances = np.einsum("nii->ni", inverses)
    suspect = ~((variances > 1 / _SUSPECT_VARIANCE**2) & (variances < _SUSPECT_VARIANCE)).all(1)
    if not suspect.any():
        return solved, np.flatnonzero(suspect), np.zeros((0, rank, rank))
    every = np.ones(len(other), bool)
    part = backend.entries.submatrix(*((suspect, every) if side == ROWS else (every, suspect)))
    products = (other[:, :, None] * other[:, None, :]).reshape(len(other), -1)
    grams = backend.on(part).multiply(side, part.weights, products).reshape(-1, rank, rank)
    values, vectors = np.linalg.eigh(grams)
    held = values > SINGULAR * np.maximum(values[:, -1:], 1.0)
    scales = np.divide(1, values, out=np.zeros(values.shape), where=held)
    inverses[suspect] = (vectors * scales[:, None]) @ vectors.mT
    return solved, np.flatnonzero(suspect), (vectors * ~held[:, None]) @ vectors.mT
