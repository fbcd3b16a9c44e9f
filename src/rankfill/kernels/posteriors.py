"""Gaussian posteriors of many small regressions at once."""

from rankfill.kernels.dense import Floats, dot, factorise, invert
from rankfill.kernels.jit import kernel
from rankfill.kernels.lanes import LANES


@kernel
def solve_packed(packed: Floats, vectors: Floats, scratch: Floats) -> None:
    """Replace each precision A by its inverse, and each vector b by A⁻¹b.

    A row of `packed` is an upper triangle, row by row. `scratch` holds six padded squares.
    """
    rank = vectors.shape[1]
    matrix, unit, inverse, vector = scratch[0], scratch[1], scratch[2], scratch[3]
    pivots, lower, scaled = vector[1], scratch[4], scratch[5]
    for node in range(len(packed)):
        at = 0
        for i in range(rank):
            vector[0, i] = vectors[node, i]
            for j in range(i - i % LANES, i):
                matrix[i, j] = 0.0
            for j in range(i, rank):
                matrix[i, j] = packed[node, at + j - i]
            at += rank - i
        factorise(matrix, rank, unit, pivots)
        invert(unit, pivots, rank, inverse, lower, scaled)
        at = 0
        for i in range(rank):
            vectors[node, i] = dot(inverse, i, vector, 0)
            for j in range(i, rank):
                packed[node, at + j - i] = inverse[i, j]
            at += rank - i


@kernel
def add_outer(packed: Floats, vectors: Floats) -> None:
    """Add each vector's outer product to its packed upper triangle."""
    rank = vectors.shape[1]
    for node in range(len(packed)):
        at = 0
        for i in range(rank):
            out, rest, scale = packed[node, at:], vectors[node, i:], vectors[node, i]
            for j in range(rank - i):
                out[j] += scale * rest[j]
            at += rank - i
