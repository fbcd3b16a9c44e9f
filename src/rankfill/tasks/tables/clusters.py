"""Rough clusters of complete rows, as starts for mixtures."""

import numpy as np

from rankfill.core.arrays import Flags, Floats

_STEPS = 3


def cluster_centres(points: Floats, n_clusters: int, rng: np.random.Generator) -> Floats:
    """A few steps of k-means from random rows."""
    centres = points[rng.choice(len(points), n_clusters, replace=n_clusters > len(points))]
    for _ in range(_STEPS if n_clusters > 1 else 0):
        members = nearest(points, centres)
        centres = (members @ points + 1e-3 * centres) / (members.sum(axis=1)[:, None] + 1e-3)
    return centres


def nearest(points: Floats, centres: Floats) -> Flags:
    """For each centre, which points are nearest to it."""
    labels = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
    return labels == np.arange(len(centres))[:, None]


def memberships(points: Floats, n_clusters: int, rng: np.random.Generator) -> Flags:
    return nearest(points, cluster_centres(points, n_clusters, rng))
