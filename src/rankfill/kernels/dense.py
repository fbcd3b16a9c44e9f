"""Linear algebra on one node's small matrices, which are padded to whole lanes both ways."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankfill.kernels.jit import inner
from rankfill.kernels.lanes import LANES, load, repeat, spread, store, total

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]

# A pivot this far below its diagonal entry is rounding error.
_SMALLEST_PIVOT = 1e-14


@inner
def add_tile(out: Floats, row: int, col: int, left: Floats, right: Floats, depth: int) -> None:
    """Add one square tile of ``left[:depth].T @ right[:depth]`` to `out`, held in registers."""
    sum0, sum1 = load(out, row, col), load(out, row + 1, col)
    sum2, sum3 = load(out, row + 2, col), load(out, row + 3, col)
    sum4, sum5 = load(out, row + 4, col), load(out, row + 5, col)
    sum6, sum7 = load(out, row + 6, col), load(out, row + 7, col)
    for k in range(depth):
        lanes = load(right, k, col)
        sum0 += spread(left, k, row) * lanes
        sum1 += spread(left, k, row + 1) * lanes
        sum2 += spread(left, k, row + 2) * lanes
        sum3 += spread(left, k, row + 3) * lanes
        sum4 += spread(left, k, row + 4) * lanes
        sum5 += spread(left, k, row + 5) * lanes
        sum6 += spread(left, k, row + 6) * lanes
        sum7 += spread(left, k, row + 7) * lanes
    store(out, row, col, sum0)
    store(out, row + 1, col, sum1)
    store(out, row + 2, col, sum2)
    store(out, row + 3, col, sum3)
    store(out, row + 4, col, sum4)
    store(out, row + 5, col, sum5)
    store(out, row + 6, col, sum6)
    store(out, row + 7, col, sum7)


@inner
def dot(left: Floats, left_row: int, right: Floats, right_row: int) -> float:
    """``left[left_row] @ right[right_row]``"""
    lanes = load(left, left_row, 0) * load(right, right_row, 0)
    for col in range(LANES, left.shape[1], LANES):
        lanes += load(left, left_row, col) * load(right, right_row, col)
    return total(lanes)


@inner
def add_row(out: Floats, out_row: int, scale: float, source: Floats, source_row: int) -> None:
    """``out[out_row] += scale * source[source_row]``"""
    for col in range(0, out.shape[1], LANES):
        added = repeat(scale) * load(source, source_row, col)
        store(out, out_row, col, load(out, out_row, col) + added)


@inner
def copy_row(out: Floats, out_row: int, scale: float, source: Floats, source_row: int) -> None:
    """``out[out_row] = scale * source[source_row]``"""
    for col in range(0, out.shape[1], LANES):
        store(out, out_row, col, repeat(scale) * load(source, source_row, col))


@inner
def clear(out: Floats, n_rows: int) -> None:
    """``out[:n_rows] = 0``"""
    for row in range(n_rows):
        for col in range(0, out.shape[1], LANES):
            store(out, row, col, repeat(0.0))


@inner
def factorise(matrix: Floats, rank: int, unit: Floats, inverse_pivots: Floats) -> None:
    """Write a positive semidefinite matrix as ``unit.T @ D @ unit``, with `unit` triangular.

    Only the upper triangle is read, and it is overwritten. A direction that the matrix does
    not constrain gets an inverse pivot of zero, so solutions stay finite.
    """
    for k in range(rank):
        diagonal = matrix[k, k]
        first = k - k % LANES
        for col in range(first, rank, LANES):
            lanes = load(matrix, k, col)
            for j in range(k):
                lanes -= spread(unit, j, k) * load(matrix, j, col)
            store(matrix, k, col, lanes)
        pivot = matrix[k, k]
        inverse = 1.0 / pivot if pivot > _SMALLEST_PIVOT * diagonal else 0.0
        inverse_pivots[k] = inverse
        for col in range(first, rank, LANES):
            store(unit, k, col, repeat(inverse) * load(matrix, k, col))


@inner
def substitute(unit: Floats, inverse_pivots: Floats, rank: int, vector: Floats) -> None:
    """Solve a factorised system in place, for the right-hand side ``vector[0]``."""
    for k in range(rank):
        known = vector[0, k]
        for col in range(k - k % LANES, rank, LANES):
            # This also spoils places up to k, which are not read again.
            store(vector, 0, col, load(vector, 0, col) - repeat(known) * load(unit, k, col))
        vector[1, k] = known * inverse_pivots[k]
    clear(vector, 1)
    if rank <= LANES:  # Waiting on a sum of lanes takes longer than so few products.
        for k in range(rank - 1, -1, -1):
            known = vector[1, k]
            for j in range(rank - 1, k, -1):
                known -= unit[k, j] * vector[0, j]
            vector[0, k] = known
        return
    for k in range(rank - 1, -1, -1):
        vector[0, k] = vector[1, k] - dot(unit, k, vector, 0)


@inner
def invert(
    unit: Floats, inverse_pivots: Floats, rank: int, out: Floats, lower: Floats, scaled: Floats
) -> None:
    """The inverse of a factorised matrix. `lower` and `scaled` are scratch space."""
    clear(lower, rank)
    for k in range(rank):
        for col in range(0, k, LANES):
            lanes = repeat(0.0)
            for j in range(col, k):
                lanes -= spread(unit, j, k) * load(lower, j, col)
            store(lower, k, col, lanes)
        lower[k, k] = 1.0
        copy_row(scaled, k, inverse_pivots[k], lower, k)
    clear(out, out.shape[0])
    for row in range(0, rank, LANES):
        for col in range(0, rank, LANES):
            add_tile(out, row, col, scaled, lower, rank)
