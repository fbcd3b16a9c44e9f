"""Rigid motions, and the flats that sets of points span."""

from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats, Indices


def nearest_orthogonal(matrices: Floats) -> Floats:
    u, _, vt = np.linalg.svd(matrices)
    return u @ vt


def aligned(points: Floats, sources: Floats, targets: Floats) -> Floats:
    """`points` under the shift, turn and mirroring that takes `sources` closest to `targets`."""
    source, target = sources.mean(axis=0), targets.mean(axis=0)
    return (points - source) @ nearest_orthogonal(
        (sources - source).T @ (targets - target)
    ) + target


def principal_axes(points: Floats) -> Floats:
    """Orthonormal rows, the widest direction first, each with its largest entry positive."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1]
    return axes * np.sign(np.take_along_axis(axes, abs(axes).argmax(axis=1)[:, None], axis=1))


def scaled_from_landmarks(distances: Floats, landmarks: Indices, n_axes: int) -> Floats:
    """Classical scaling of all points, from a row of distances for each landmark among them."""
    squares = distances**2
    products = -0.5 * (squares - squares[:, landmarks].mean(axis=1, keepdims=True))
    products -= products.mean(axis=0)
    points = np.zeros((distances.shape[1], n_axes))
    spreads, axes = np.linalg.eigh(products[:, landmarks])
    kept = np.flatnonzero(spreads > 1e-12 * spreads[-1])[::-1][:n_axes]
    points[:, : len(kept)] = products.T @ axes[:, kept] / np.sqrt(spreads[kept])
    return points


class Flat(NamedTuple):
    """A point, line, plane or whole space."""

    centre: Floats
    normals: Floats
    """Orthonormal rows: the directions that it lacks."""

    @classmethod
    def through(cls, points: Floats, thickness: float) -> Self:
        """The lowest flat that passes within about `thickness` of all the points."""
        centre, axes = points.mean(axis=0), principal_axes(points)
        return cls(centre, axes[abs((points - centre) @ axes.T).max(axis=0) <= thickness])

    def heights(self, points: Floats) -> Floats:
        return (points - self.centre) @ self.normals.T

    def mirrored(self, points: Floats) -> Floats:
        return points - 2 * self.heights(points) @ self.normals

    def turns(self, points: Floats) -> list[Floats]:
        """The velocities of `points` under each rotation that leaves the flat in place."""
        offsets = points - self.centre
        return [
            np.outer(offsets @ a, b) - np.outer(offsets @ b, a)
            for a, b in combinations(self.normals, 2)
        ]
