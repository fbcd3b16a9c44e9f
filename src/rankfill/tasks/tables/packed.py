"""Many small symmetric matrices, each stored as one row that holds its upper triangle."""

from functools import cache

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.kernels import posteriors
from rankfill.kernels.lanes import LANES, padded_zeros


@cache
def triangle(size: int) -> tuple[Indices, Indices]:
    rows, cols = np.triu_indices(size)
    return rows, cols


def diagonal(size: int) -> Flags:
    return np.equal(*triangle(size))


def outer(vectors: Floats, onto: Floats | None = None, owners: Indices | None = None) -> Floats:
    """Each row's outer product with itself, added in place `onto` its own or its owner's matrix."""
    if onto is None:
        onto = np.zeros((len(vectors), len(triangle(vectors.shape[1])[0])))
    posteriors.add_outer(onto, _or_own(owners, vectors), np.ascontiguousarray(vectors))
    return onto


def forms(matrices: Floats, vectors: Floats) -> Floats:
    """vᵀAv for every matrix A (down) and every vector v (across)."""
    return matrices @ (outer(vectors) * (2.0 - diagonal(vectors.shape[1]))).T


def solve(matrices: Floats, vectors: Floats, owners: Indices | None = None) -> None:
    """In place: invert each positive definite matrix, and apply the inverse to its vectors."""
    scratch = (padded_zeros(size, LANES) for size in (matrices.shape[1], 3 * vectors.shape[1]))
    posteriors.invert_packed(matrices, *scratch)
    sides = vectors.copy()
    vectors[:] = 0.0
    posteriors.multiply(matrices, _or_own(owners, vectors), sides, vectors)


def _or_own(owners: Indices | None, vectors: Floats) -> Indices:
    return np.arange(len(vectors)) if owners is None else owners


def unpack(matrices: Floats, size: int) -> Floats:
    rows, cols = triangle(size)
    full = np.empty((*matrices.shape[:-1], size, size))
    full[..., rows, cols] = full[..., cols, rows] = matrices
    return full
