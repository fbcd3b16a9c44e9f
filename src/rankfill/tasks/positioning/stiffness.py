"""The linear systems of a network, in which each range is a spring between its two ends."""

from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from rankfill.core.arrays import Floats
from rankfill.solvers.cholesky import Cholesky, Dissection
from rankfill.solvers.linear import conjugate_gradients
from rankfill.tasks.positioning.network import Network, norms

# Times a point's own stiffness. It gives the motions that nothing resists a finite answer.
_RIDGE, _FIRM_RIDGE = 1e-12, 1e-9
_MOST_ENTRIES = 100e6
_AFFORDABLE_FLOPS, _FLOPS_PER_RANGE = 1e10, 2e5
_MOST_STEPS = 1000


def directions(network: Network, points: Floats) -> tuple[Floats, Floats]:
    """Each range's unit vector, zero where its ends coincide, and its length."""
    offsets = network.offsets(points)
    lengths = norms(offsets)
    return offsets / np.maximum(lengths, 1e-30)[:, None], lengths


class Springs:
    """The pattern of the system. It is factored where that is affordable, else iterated on."""

    def __init__(self, network: Network, points: Floats) -> None:
        self.network = network
        first, second = network.first[network.inner], network.second[network.inner]
        linked = network.at_points(network.inner) > 0
        self.linked = np.flatnonzero(linked)
        self.lone = np.flatnonzero(~linked & ~network.pinned)
        self.gather: csr_array = abs(network.incidence).T.tocsr()
        self.plan: Dissection | None = None
        if len(first):
            places = linked.cumsum() - 1
            plan = Dissection(points[linked], network.parts[linked], places[first], places[second])
            budget = _AFFORDABLE_FLOPS + _FLOPS_PER_RANGE * min(len(first), 10 * len(self.linked))
            if plan.entries <= _MOST_ENTRIES and plan.flops <= budget:
                self.plan = plan

    @property
    def direct(self) -> bool:
        return self.plan is not None or len(self.linked) == 0

    def blocks(self, units: Floats, along: Floats, across: Floats | float) -> Floats:
        """Each spring's matrix, given its stiffness along its range and across it."""
        dim = units.shape[1]
        blocks = np.einsum("ei,ej->eij", units * (along - across)[:, None], units)
        for axis in range(dim):
            blocks[:, axis, axis] += across
        return blocks

    def own_blocks(self, blocks: Floats) -> Floats:
        """Each point's stiffness while all the others are held."""
        dim = blocks.shape[1]
        return (self.gather @ blocks.reshape(-1, dim * dim)).reshape(-1, dim, dim)


class Stiffness:
    """The system for given springs. `grounding` ties each coordinate to its present value."""

    def __init__(self, springs: Springs, blocks: Floats, grounding: Floats | float = 0.0) -> None:
        self._springs, self._blocks = springs, blocks
        own, axes = springs.own_blocks(blocks), np.arange(blocks.shape[1])
        sizes = np.einsum("nii->n", own)[:, None]
        sizes = sizes + 1e-6 * (sizes.mean() or 1.0)
        self._diagonal = grounding + _RIDGE * sizes
        own[:, axes, axes] += self._diagonal
        self._factor: Cholesky | None = None
        if springs.plan is not None:
            couplings = -blocks.compress(springs.network.inner, axis=0)
            try:
                self._factor = Cholesky(springs.plan, np.vstack([own[springs.linked], couplings]))
            except np.linalg.LinAlgError:  # Rounding outweighed the ridge.
                own[:, axes, axes] += _FIRM_RIDGE * sizes.max()
                self._factor = Cholesky(springs.plan, np.vstack([own[springs.linked], couplings]))
        alone = springs.lone if springs.direct else springs.network.movable
        self._inverses = np.zeros(own.shape)
        self._inverses[alone] = invert(own[alone])

    def solve(self, forces: Floats, tol: float = 1e-10) -> Floats:
        """The moves that `forces` cause. Both have shape (n_points, dim)."""
        moves = self._each_alone(forces)
        if self._factor is not None:
            linked = self._springs.linked
            solution = self._factor.solve(forces[linked].reshape(-1, 1))
            moves[linked] = solution.reshape(len(linked), -1)
        elif not self._springs.direct:
            solutions = conjugate_gradients(self._times, self._each_alone, forces)
            for moves, residual in islice(solutions, _MOST_STEPS):  # noqa: B007
                if residual < tol:
                    break
        return moves

    def variances(self) -> Floats:
        """The trace of each point's block of the inverse. Needs a direct system."""
        variances = np.einsum("nii->n", self._inverses)
        if self._factor is not None:
            linked = self._springs.linked
            variances[linked] = self._factor.inverse_diagonal().reshape(len(linked), -1).sum(axis=1)
        return variances

    def _each_alone(self, forces: Floats) -> Floats:
        return np.einsum("nij,nj->ni", self._inverses, forces)

    def _times(self, moves: Floats) -> Floats:
        network = self._springs.network
        pulls = np.einsum("eij,ej->ei", self._blocks, network.offsets(moves))
        return network.incidence.T @ pulls + self._diagonal * moves


def invert(blocks: Floats) -> Floats:
    """Gauss-Jordan on many small positive definite matrices, far faster than a LAPACK call each."""
    work = np.moveaxis(blocks, 0, -1).copy()
    for k in range(len(work)):
        pivot, column = 1 / work[k, k], work[:, k].copy()
        work[:, k], work[k, k], column[k] = 0.0, 1.0, 0.0
        work[k] *= pivot
        work -= column[:, None] * work[k]
    return np.moveaxis(work, -1, 0)
