"""Carry a move of the factors over to the nodes that were peeled off."""

import numpy as np

from rankfill.kernels.dense import Indices
from rankfill.kernels.jit import kernel

# Moves can grow by a factor at each link of a long chain. Past this only their size is news.
_HUGE = 1e100


@kernel
def carry(
    starts: Indices,
    neighbours: Indices,
    turns: Indices,
    order: Indices,
    factors: np.ndarray,
    moves: np.ndarray,
    basis: np.ndarray,
) -> float:
    """Change each node's move in `order` just enough to keep its entries with earlier nodes.

    `basis` is scratch of shape (rank, rank + 1): the entries' equations, made orthonormal.
    Returns the smallest squared pivot, which is about 0 if some node's equations are dependent.
    """
    rank, smallest = factors.shape[1], 1.0
    for node in order:
        count = 0
        for entry in range(starts[node], starts[node + 1]):
            other = neighbours[entry]
            if turns[other] >= turns[node]:
                continue
            basis[count, rank] = 0.0
            for k in range(rank):
                basis[count, k] = factors[other, k]
                basis[count, rank] += factors[node, k] * moves[other, k]
            for earlier in range(count):
                overlap = 0.0
                for k in range(rank):
                    overlap += basis[earlier, k] * basis[count, k]
                for k in range(rank + 1):
                    basis[count, k] -= overlap * basis[earlier, k]
            size = 0.0
            for k in range(rank):
                size += basis[count, k] ** 2
            if size < smallest:
                smallest = size
            if size == 0:
                return 0.0
            for k in range(rank + 1):
                basis[count, k] /= size**0.5
            count += 1
        for k in range(rank if count == rank else 0):
            moves[node, k] = 0.0  # So that a node held by still nodes is exactly still.
        for equation in range(count):
            excess = basis[equation, rank]
            for k in range(rank):
                excess += basis[equation, k] * moves[node, k]
            if abs(excess) < _HUGE:
                for k in range(rank):
                    moves[node, k] -= excess * basis[equation, k]
            else:
                moves[node, equation] = _HUGE
    return smallest
