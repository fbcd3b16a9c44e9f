"""The Gauss-Newton system with one side eliminated, solved without building it."""

from collections.abc import Callable, Iterator

import numpy as np

from rankfill.backends.threads import Backend, Solved
from rankfill.core.arrays import Floats
from rankfill.core.factors import Factors


class ReducedSystem:
    """How the squared error curves as one side moves and the other follows at its best.

    This is the Schur complement of JᵀWJ. A product costs O(n_entries * rank).
    """

    def __init__(self, backend: Backend, factors: Factors, side: int, follower: Solved) -> None:
        self._backend = backend
        self._side = side
        self._follower = follower
        self._pull_back = backend.linearised(factors)
        self._rest = Factors.zeros(backend.entries.shape, factors.rank)

    def followed(self, move: Floats) -> Factors:
        """A move of the free side, together with the other side's response."""
        alone = self._rest.replacing(self._side, move)
        pull = self._pull_back(1 - self._side, alone)
        response = self._backend.apply_covariances(self._follower, pull)
        return alone.replacing(1 - self._side, -response)

    def times(self, move: Floats) -> Floats:
        return self._pull_back(self._side, self.followed(move))


def conjugate_gradients(
    times: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], target: Floats
) -> Iterator[tuple[Floats, float]]:
    """Ever better solutions of ``times(x) = target``, each with its relative residual."""
    solution, residual = np.zeros(target.shape), target.copy()
    direction = precondition(residual).copy()
    first = size = float(np.vdot(residual, direction))
    while size > 0:
        product = times(direction).copy()
        curvature = float(np.vdot(direction, product))
        if not curvature > 0:
            return
        solution += size / curvature * direction
        residual -= size / curvature * product
        preconditioned = precondition(residual).copy()
        old_size, size = size, float(np.vdot(residual, preconditioned))
        yield solution, (max(size, 0.0) / first) ** 0.5
        direction = preconditioned + size / old_size * direction
