"""Kernels on ranges held as symmetric square tables, in which a gap has weight 0."""

import math

import numpy as np

from rankfill.kernels.dense import Floats, Indices
from rankfill.kernels.jit import kernel
from rankfill.kernels.ranges import TINY, eliminate

# Times a range's weight. It keeps a step finite where the points lack a dimension.
_DAMPING = 1e-6


@kernel
def tabulate(
    first: Indices, second: Indices, values: Floats, weights: Floats, means: Floats, totals: Floats
) -> None:
    """Each pair's weighted mean and total weight. Both tables come in as zeros."""
    for k in range(len(values)):
        if weights[k] > 0:
            row, col = first[k], second[k]
            total = totals[row, col] + weights[k]
            mean = means[row, col] + (values[k] - means[row, col]) * (weights[k] / total)
            means[row, col] = means[col, row] = mean
            totals[row, col] = totals[col, row] = total


@kernel
def sweep_table(
    axes: Floats, values: Floats, weights: Floats, softness: float, blocks: Floats
) -> tuple[float, float]:
    """A Newton step for each point in turn. Returns the squared error met, and the gain expected.

    `axes` has shape (dim, n_points), so that the loops over a row run in vector registers. The
    loss is Cauchy's, as for `relax`. `blocks` receives each point's stiffness along its ranges.
    """
    dim, size = axes.shape
    offsets, work, slopes = np.empty((dim, size)), np.empty((dim, dim + 1)), np.empty(dim)
    squares, pulls, alongs = np.empty(size), np.empty(size), np.empty(size)
    cost = gain = 0.0
    for node in range(size):
        for other in range(size):
            squares[other] = TINY
        for axis in range(dim):
            here = axes[axis, node]
            for other in range(size):
                offsets[axis, other] = offset = axes[axis, other] - here
                squares[other] += offset * offset
        across = TINY
        for other in range(size):
            inverse = 1.0 / math.sqrt(squares[other])
            residual = squares[other] * inverse - values[node, other]
            error = weights[node, other] * residual * residual
            discount = 1.0 / (1.0 + softness * error)
            weight = weights[node, other] * discount
            cost += error * discount
            pulls[other] = pull = weight * residual * inverse
            # A taut range also resists sideways moves.
            across += max(pull, _DAMPING * weight)
            alongs[other] = weight * inverse * inverse
        for row in range(dim):
            slope = 0.0
            for other in range(size):
                slope += pulls[other] * offsets[row, other]
            work[row, dim] = slopes[row] = slope
            for col in range(row + 1):
                total = 0.0
                for other in range(size):
                    total += alongs[other] * offsets[row, other] * offsets[col, other]
                blocks[node, row, col] = blocks[node, col, row] = total
                work[row, col] = work[col, row] = total
            work[row, row] += across / 2
        eliminate(work)
        for axis in range(dim):
            axes[axis, node] += work[axis, dim]
            gain += work[axis, dim] * slopes[axis]
    return cost / 2, gain
