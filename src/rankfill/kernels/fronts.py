"""Kernels that assemble the dense fronts of a sparse Cholesky factorisation."""

from rankfill.kernels.dense import Floats, Indices
from rankfill.kernels.jit import kernel


@kernel
def add_blocks(front: Floats, blocks: Floats, which: Indices, rows: Indices, cols: Indices) -> None:
    """Add ``blocks[which]`` at the block positions `rows` and `cols`."""
    dim = blocks.shape[1]
    for k in range(len(which)):
        for row in range(dim):
            for col in range(dim):
                front[rows[k] * dim + row, cols[k] * dim + col] += blocks[which[k], row, col]


@kernel
def add_upper(front: Floats, update: Floats, places: Indices) -> None:
    """``front[np.ix_(places, places)] += np.triu(update)``"""
    for row in range(len(places)):
        for col in range(row, len(places)):
            front[places[row], places[col]] += update[row, col]
