"""How far the noise in the ranges moves each point, to first order."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.positioning.fitting import Fitted
from rankfill.tasks.positioning.noise import FAINTEST
from rankfill.tasks.positioning.stiffness import Stiffness, directions

_SAMPLES = 24
# Below this share of its own weight, the ranges cannot tell a bias from a move of the points.
_NO_HOLD = 1e-7


class Gauge(NamedTuple):
    """The rigid motions that are open to a group. They are not counted as error."""

    nodes: Indices
    motions: Floats
    """Of shape (n_nodes, dim, n_motions)."""
    reference: Flags
    """The nodes on which two layouts are aligned before they are compared."""

    def orthonormal(self) -> Floats:
        """The motions, made orthonormal on the reference. Those that it cannot see are left out."""
        seen = self.motions[self.reference].reshape(-1, self.motions.shape[2])
        _, sizes, axes = np.linalg.svd(seen, full_matrices=False)
        kept = sizes > 1e-7 * max(sizes[0], 1)
        return self.motions @ (axes[kept].T / sizes[kept])


class Spread(NamedTuple):
    points: Floats
    """The root mean square distance of each point from its true place."""
    bias: float


def spread(fitted: Fitted, gauges: list[Gauge], fit_bias: bool, rng: np.random.Generator) -> Spread:
    network, springs, points = fitted.network, fitted.springs, fitted.layout.points
    weights = network.weights * ~fitted.verdict.wild
    units, lengths = directions(network, points)
    noise = max(np.nan_to_num(fitted.noise), FAINTEST)
    # In the plane of its anchors a tag is held only by the curve of its spheres, and a zero
    # range holds a point in every direction.
    alone = np.bincount(network.parts)[network.range_parts] == 1
    bend = (noise / np.sqrt(network.weights) / (2 * lengths + 1e-30)).clip(max=1)
    across = np.where(alone, bend**2 + 1e-9 * bend, lengths < FAINTEST)
    blocks = springs.blocks(units, weights, weights * across)

    bases = [gauge.orthonormal() for gauge in gauges]
    motions = np.zeros((*points.shape, max((basis.shape[2] for basis in bases), default=0)))
    seen, grounding = motions.copy(), np.zeros(points.shape)
    for gauge, basis in zip(gauges, bases, strict=True):
        reference, count = gauge.nodes[gauge.reference], basis.shape[2]
        if count == 0:
            continue
        motions[gauge.nodes, :, :count] = basis
        seen[reference, :, :count] = basis[gauge.reference]
        # Ground as many coordinates as there are motions, so that nothing else is restrained.
        picks = qr(basis[gauge.reference].reshape(-1, count).T, mode="r", pivoting=True)[1][:count]
        grounding[reference[picks // points.shape[1]], picks % points.shape[1]] = weights.max()
    stiffness = Stiffness(springs, blocks, grounding)

    def realigned(moves: Floats) -> Floats:
        for nodes, _, _ in gauges:
            moves[nodes] -= motions[nodes] @ np.einsum("ndk,nd->k", seen[nodes], moves[nodes])
        return moves

    def forces(pulls: Floats) -> Floats:
        return network.incidence.T @ (units * pulls[:, None])

    if springs.direct:
        variances = stiffness.variances()
        responses = np.zeros(seen.shape)
        for k in range(seen.shape[2]):
            responses[..., k] = stiffness.solve(seen[..., k])
        for nodes, _, _ in gauges:
            among = np.einsum("ndk,ndl->kl", seen[nodes], responses[nodes])
            shifted = motions[nodes] @ among - 2 * responses[nodes]
            variances[nodes] += np.einsum("ndk,ndk->n", motions[nodes], shifted)
    else:
        draws = (np.sqrt(weights) * rng.standard_normal(len(network)) for _ in range(_SAMPLES))
        moves = (realigned(stiffness.solve(forces(errors), 1e-4)) for errors in draws)
        variances = sum(((move**2).sum(axis=1) for move in moves), np.zeros(len(points))) / _SAMPLES

    bias = 0.0
    if fit_bias:
        following = stiffness.solve(forces(weights))
        stretches = np.einsum("ed,ed->e", units, network.offsets(following))
        hold = float(weights @ (1 - stretches) ** 2)
        if hold < _NO_HOLD * weights.sum():
            return Spread(np.where(network.pinned, 0, math.inf), math.inf)
        variances += (realigned(following) ** 2).sum(axis=1) / hold
        bias = fitted.noise / math.sqrt(hold)
    return Spread(np.where(network.pinned, 0, fitted.noise * np.sqrt(variances.clip(0))), bias)
