"""Products with the sparse pattern of observed entries, for a block of nodes at a time.

Dense arguments are padded to whole lanes. Node i has the entries from ``starts[i]`` up to
``starts[i + 1]``, and `others` holds their nodes on the other side.
"""

import numpy as np

from rankfill.kernels.dense import Floats, Indices, dot
from rankfill.kernels.jit import kernel
from rankfill.kernels.lanes import LANES, load, repeat, spread, store, total


@kernel
def sample(
    first: int, last: int, rows: Indices, cols: Indices, left: Floats, right: Floats, out: Floats
) -> None:
    """``out[e] = left[rows[e]] @ right[cols[e]]`` for the entries from `first` up to `last`."""
    for entry in range(np.uint64(first), np.uint64(last)):
        out[entry] = dot(left, rows[entry], right, cols[entry])


@kernel
def multiply(
    first: int,
    last: int,
    starts: Indices,
    others: Indices,
    data: Floats,
    dense: Floats,
    out: Floats,
) -> None:
    """``out = sparse @ dense``, where the sparse matrix holds `data`, or ones if that is empty."""
    for node in range(first, last):
        for col in range(0, dense.shape[1], LANES):
            lanes = repeat(0.0)
            for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                lanes += repeat(data[entry] if len(data) else 1.0) * load(dense, others[entry], col)
            store(out, node, col, lanes)


@kernel
def transform(matrices: Floats, vectors: Floats, out: Floats) -> None:
    """``out[i] = vectors[i] @ matrices[i]`` for every node."""
    for node in range(len(vectors)):
        matrix = matrices[node]
        for col in range(0, vectors.shape[1], LANES):
            lanes = repeat(0.0)
            for k in range(len(matrix)):
                lanes += spread(vectors, node, k) * load(matrix, k, col)
            store(out, node, col, lanes)


@kernel
def pull_back(
    first: int,
    last: int,
    starts: Indices,
    others: Indices,
    weights: Floats,
    own: Floats,
    own_move: Floats,
    other: Floats,
    other_move: Floats,
    out: Floats,
) -> None:
    """One side's rows of JᵀWJ times a move of both factors, J being the model's Jacobian.

    That is ``out[i] += Σ w (own[i] @ other_move[j] + own_move[i] @ other[j]) other[j]``.
    """
    width = own.shape[1]
    for node in range(first, last):
        # The first lanes, which for a small rank are all, stay in registers.
        factor, move, pulled = load(own, node, 0), load(own_move, node, 0), load(out, node, 0)
        for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            partner = others[entry]
            vector = load(other, partner, 0)
            lanes = factor * load(other_move, partner, 0) + move * vector
            if width == LANES:
                pulled += repeat(weights[entry] * total(lanes)) * vector
                continue
            for col in range(LANES, width, LANES):
                lanes += load(own, node, col) * load(other_move, partner, col)
                lanes += load(own_move, node, col) * load(other, partner, col)
            change = repeat(weights[entry] * total(lanes))
            pulled += change * vector
            for col in range(LANES, width, LANES):
                store(out, node, col, load(out, node, col) + change * load(other, partner, col))
        store(out, node, 0, pulled)
