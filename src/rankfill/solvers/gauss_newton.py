"""Damped Gauss-Newton with the longer side projected out (variable projection)."""

from itertools import islice

import numpy as np
from scipy.linalg.lapack import dposv

from rankfill.backends.threads import Backend, Solved
from rankfill.core.arrays import Floats
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.linear import ReducedSystem, conjugate_gradients, reduced_matrix
from rankfill.solvers.loop import Iterate, Run
from rankfill.solvers.objective import assess

_MOST_INNER_STEPS = 300
_LEAST_DAMPING, _MOST_DAMPING = 1e-15, 1e3
# Up to this effort, a direct solve is quicker than the usual number of conjugate gradients.
_MOST_DIRECT_EFFORT = 6e-4
_SLIGHT_DAMPING = 1e-3


class GaussNewton:
    """Levenberg-Marquardt steps on the shorter side, with the longer side always at its best.

    Damping only the free side is what carries this method along the long valleys of banded
    masks, where alternating methods crawl (Hong, Zach and Fitzgibbon 2017). It has settled
    when a step that is hardly damped gains less than `resolution`, as a share of the score.
    """

    name = "gauss-newton"

    def __init__(
        self,
        backend: Backend,
        start: Factors,
        run: Run,
        penalty: float = 0.0,
        damping: float = 1e-2,
        resolution: float = 0.0,
    ) -> None:
        self._backend = backend
        self._run = run
        self._penalty = penalty
        self._damping = damping
        self._resolution = resolution
        self._side = backend.entries.shorter_side
        self._forcing = 0.1
        self._current, self._follower = self.project(start.balanced())

    def project(self, factors: Factors) -> tuple[Iterate, Solved]:
        """Keep the span of the free side, and fit the other side to it."""
        if self._penalty:
            free = factors.balanced()[self._side]
        else:
            free = np.linalg.qr(factors[self._side]).Q
        follower = self._follow(free)
        factors = factors.replacing(self._side, free).replacing(1 - self._side, follower.factor)
        return assess(self._backend, factors, self._penalty, follower.squares), follower

    def descent(self, factors: Factors) -> Floats:
        """The negative gradient for the free side."""
        slopes = self._backend.entries.weights * self._backend.residuals(factors)
        pull = self._backend.multiply(self._side, slopes, factors[1 - self._side])
        return pull - self._penalty * factors[self._side]

    def step(self) -> Iterate:
        current = self._current
        descent = self.descent(current.factors)
        move = self._solve(descent)
        moved = current.factors.replacing(self._side, current.factors[self._side] + move)
        if self._penalty:  # Balancing needs both sides.
            left, right = self._system().followed(move)
            moved = Factors(current.factors.left + left, current.factors.right + right)
        trial, follower = self.project(moved)
        if trial.score < current.score:
            self._current, self._follower = trial, follower
            self._damping = max(self._damping / 10, _LEAST_DAMPING)
            # Solve more finely as the fit closes in, for quadratic convergence.
            wanted = 0.3 * self._run.tol / max(trial.error, self._run.tol)
            self._forcing = min(0.1, max(trial.score / current.score, wanted))
            slight = trial.score > (1 - self._resolution) * current.score
            return trial._replace(settled=slight and self._damping < _SLIGHT_DAMPING)
        self._damping *= 10
        negligible = float(np.vdot(move, descent)) <= 1e-13 * current.score
        return current._replace(settled=negligible or self._damping > _MOST_DAMPING)

    def memory(self) -> tuple[Iterate, float, float]:
        return self._current, self._damping, self._forcing

    def recall(self, memory: tuple[Iterate, float, float]) -> None:
        self._current, self._damping, self._forcing = memory
        self._follower = self._follow(self._current.factors[self._side])

    def _follow(self, free: Floats) -> Solved:
        prior = Prior.ridge(free.shape[1], self._penalty)
        return self._backend.solve(1 - self._side, free, prior, measure=True, keep_covariances=True)

    def _system(self) -> ReducedSystem:
        return ReducedSystem(self._backend, self._current.factors, self._side, self._follower)

    def _solve(self, descent: Floats) -> Floats:
        backend, follower = self._backend, self._follower.factor
        typical = np.square(follower).sum() / follower.shape[1] * backend.entries.density
        shift = self._penalty + self._damping * float(typical)
        size, unknowns = len(descent), descent.size
        effort = len(follower) * (2e-9 * size**2 + 6e-11 * unknowns**2) + 3e-11 * unknowns**3
        if backend.entries.is_whole and effort <= _MOST_DIRECT_EFFORT:
            self._run.effort += 3e-4 + effort
            factors = self._current.factors
            matrix = reduced_matrix(backend.entries, factors, self._side, self._follower)
            matrix.flat[:: unknowns + 1] += shift
            _, move, failed = dposv(matrix, descent.ravel())
            if not failed:
                return move.reshape(descent.shape)
        return self._iterate(descent, shift)

    def _iterate(self, descent: Floats, shift: float) -> Floats:
        backend, follower, system = self._backend, self._follower.factor, self._system()
        blocks = backend.solve(
            self._side, follower, Prior.ridge(follower.shape[1], shift), keep_covariances=True
        )
        solutions = conjugate_gradients(
            lambda move: system.times(move) + shift * move,
            lambda residual: backend.apply_covariances(blocks, residual),
            descent,
        )
        move, cost = (
            np.zeros(descent.shape),
            5e-5 + 5e-10 * len(backend.entries) * (4 + descent.shape[1]),
        )
        for move, residual in islice(solutions, _MOST_INNER_STEPS):  # noqa: B007
            self._run.effort += cost
            if residual <= self._forcing or self._run.spent:
                break
        return move
