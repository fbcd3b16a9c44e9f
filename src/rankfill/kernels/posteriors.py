"""Gaussian posteriors of many small regressions at once.

A row of `packed` is the upper triangle of a symmetric matrix, row by row.
"""

from rankfill.kernels.dense import Floats, Indices
from rankfill.kernels.jit import inner, kernel
from rankfill.kernels.lanes import LANES, load, repeat, store

# A pivot this far below its diagonal entry is rounding error.
_SMALLEST_PIVOT = 1e-14


@kernel
def invert_packed(packed: Floats, triangle: Floats, lines: Floats) -> None:
    """Invert each matrix in place, one in each lane. Unconstrained directions get zeros.

    The scratch arrays have a row of lanes for each number of a triangle, and three for each rank.
    """
    rank = len(lines) // 3
    for first in range(0, len(packed), LANES):
        for lane in range(LANES):
            node = min(first + lane, len(packed) - 1)
            for at in range(len(triangle)):
                triangle[at, lane] = packed[node, at]
        for k in range(rank):
            store(lines, 2 * rank + k, 0, load(triangle, _place(k, k, rank), 0))
        for k in range(rank):
            _sweep(triangle, lines, rank, k)
        for lane in range(min(LANES, len(packed) - first)):
            for at in range(len(triangle)):
                packed[first + lane, at] = -triangle[at, lane]


@inner
def _place(row: int, col: int, rank: int) -> int:
    return row * (2 * rank - row - 1) // 2 + col


@inner
def _sweep(triangle: Floats, lines: Floats, rank: int, k: int) -> None:
    """Symmetric Gauss-Jordan on one pivot. After every pivot, minus the inverse is left.

    `lines` holds the pivot's column, that column over the pivot, and the first diagonal.
    """
    corner = _place(k, k, rank)
    for lane in range(LANES):
        pivot = triangle[corner, lane]
        sound = pivot > _SMALLEST_PIVOT * lines[2 * rank + k, lane]
        triangle[corner, lane] = 1.0 / pivot if sound else 0.0
    inverse = load(triangle, corner, 0)
    for i in range(rank):
        entry = load(triangle, _place(min(i, k), max(i, k), rank), 0)
        store(lines, i, 0, entry)
        store(lines, rank + i, 0, entry * inverse)
    for i in range(rank):
        scaled, start = load(lines, rank + i, 0), _place(i, 0, rank)
        for j in range(i, rank):
            store(triangle, start + j, 0, load(triangle, start + j, 0) - scaled * load(lines, j, 0))
    for i in range(rank):
        store(triangle, _place(min(i, k), max(i, k), rank), 0, load(lines, rank + i, 0))
    store(triangle, corner, 0, repeat(0.0) - inverse)


@kernel
def multiply(packed: Floats, owners: Indices, vectors: Floats, out: Floats) -> None:
    """Add to `out` the product of each vector and its owner's matrix."""
    rank = vectors.shape[1]
    for node in range(len(vectors)):
        at = 0
        for i in range(rank):
            line, rest, after = packed[owners[node], at:], vectors[node, i:], out[node, i:]
            own = line[0] * rest[0]
            for j in range(1, rank - i):
                own += line[j] * rest[j]
                after[j] += line[j] * rest[0]
            after[0] += own
            at += rank - i


@kernel
def add_outer(packed: Floats, owners: Indices, vectors: Floats) -> None:
    """Add each vector's outer product to its owner's matrix."""
    rank = vectors.shape[1]
    for node in range(len(vectors)):
        at = 0
        for i in range(rank):
            out, rest, scale = packed[owners[node], at:], vectors[node, i:], vectors[node, i]
            for j in range(rank - i):
                out[j] += scale * rest[j]
            at += rank - i
