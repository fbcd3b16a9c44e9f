"""One round of fitting a shrunken offset to each row and each column."""

import numpy as np

from rankfill.kernels.dense import Floats, Indices
from rankfill.kernels.jit import kernel


@kernel
def fit_offsets(
    starts: Indices,
    others: Indices,
    values: Floats,
    weights: Floats,
    shrinkage: float,
    bounds: Floats,
    heard: Floats,
    sums: Floats,
) -> float:
    """Fit one side's nodes to the other's, and return the leave-one-out squared error.

    `heard` has each other node's offset, and its total weight with the shrinkage. `sums` gains
    its weighted residuals and its weights. Predictions are held within the `bounds`.
    """
    squares = 0.0
    for node in range(len(starts) - 1):
        span = range(np.uint64(starts[node]), np.uint64(starts[node + 1]))
        pull, total = 0.0, shrinkage
        for entry in span:
            pull += weights[entry] * (values[entry] - heard[np.uint32(others[entry]), 0])
            total += weights[entry]
        for entry in span:
            other, value, weight = np.uint32(others[entry]), values[entry], weights[entry]
            rest = value - pull / total
            sums[other, 0] += weight * rest
            sums[other, 1] += weight
            growth = 1 + weight / (total - weight) + weight / (heard[other, 1] - weight)
            guess = value - (rest - heard[other, 0]) * growth
            squares += weight * (value - min(max(guess, bounds[0]), bounds[1])) ** 2
    return squares
