"""The Gauss-Newton system with one side eliminated."""

from collections.abc import Callable, Iterator

import numpy as np

from rankfill.backends.threads import Backend, Solved
from rankfill.core.arrays import Floats
from rankfill.core.entries import Entries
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


def reduced_matrix(entries: Entries, factors: Factors, side: int, follower: Solved) -> Floats:
    """A `ReducedSystem` written out, for a small matrix whose entries are at hand.

    With n free nodes and m followers it costs O(m * n² * rank²).
    """
    free, other, rank = factors[side], factors[1 - side], factors.rank
    size = len(free)
    weights = np.zeros((len(other), size))
    weights[entries.nodes(1 - side), entries.nodes(side)] = entries.weights
    heard = weights[:, :, None] * free
    # For each follower, what it cannot absorb of a change in its entries.
    unabsorbed = (heard @ -follower.covariances[:, :, :rank] @ heard.mT).reshape(len(other), -1)
    unabsorbed[:, :: size + 1] += weights
    squares = (other[:, :, None] * other[:, None, :]).reshape(len(other), -1)
    blocks = (unabsorbed.T @ squares).reshape(size, size, rank, rank)
    return blocks.transpose(0, 2, 1, 3).reshape(size * rank, -1)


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
