"""Masks of many kinds, and what their explicit Jacobian says about them."""

from itertools import combinations

import numpy as np


def bernoulli(rng, rank):
    m, n = rng.integers(rank + 3, 22, 2)
    return rng.random((m, n)) < rng.uniform(0.8, 1.4) * rank * (m + n - rank) / (m * n)


def blocks(rng, rank):
    """Two well-observed blocks, joined by about the rank² entries that it takes."""
    a, b, c, d = rng.integers(rank + 2, 11, 4)
    mask = np.zeros((a + b, c + d), bool)
    mask[:a, :c], mask[a:, c:] = rng.random((a, c)) < 0.9, rng.random((b, d)) < 0.9
    for _ in range(rng.integers(rank**2 + 3)):
        if rng.random() < 0.5:
            mask[rng.integers(a), c + rng.integers(d)] = True
        else:
            mask[a + rng.integers(b), rng.integers(c)] = True
    return mask


def band(rng, rank):
    n = rng.integers(10, 24)
    offsets = np.subtract.outer(np.arange(n), np.arange(n))
    mask = (offsets >= -rank) & (offsets < rank + rng.integers(-1, 3))
    return mask & (rng.random((n, n)) < rng.choice([0.93, 1.0]))


def thin(rng, rank):
    """Well observed, but for some empty and some thin rows and columns."""
    mask = rng.random(rng.integers(10, 20, 2)) < 0.7
    for view in (mask, mask.T):
        for node in rng.choice(len(view), 3, replace=False):
            view[node] = rng.permutation(view.shape[1]) < rng.integers(rank + 2)
    return mask


KINDS = [bernoulli, blocks, band, thin]


def generic_factors(rng, shape, rank):
    return [rng.standard_normal((size, rank)) for size in shape]


def degenerate_factors(rng, shape, rank):
    """Few distinct rows, some of them zero."""
    return [
        rng.permutation(
            np.vstack([few[:rank], few[rng.integers(len(few), size=size - rank)]]),
        )
        for size in shape
        for few in [np.vstack([rng.standard_normal((rank + 1, rank)), np.zeros((1, rank))])]
    ]


def by_jacobian(mask, left, right):
    """The number of freedoms, and the cells that none of them changes."""
    (m, n), rank = mask.shape, left.shape[1]
    every = np.hstack(
        [
            np.einsum("ia,jk->ijak", np.eye(m), right).reshape(m * n, -1),
            np.einsum("jb,ik->ijbk", np.eye(n), left).reshape(m * n, -1),
        ]
    )
    _, values, directions = np.linalg.svd(every[mask.ravel()])
    unnoticed = directions[np.count_nonzero(values > 1e-11) :]
    changes = np.linalg.norm(every @ unnoticed.T, axis=1).reshape(m, n)
    return len(unnoticed) - rank**2, changes < 1e-8


def largest_block(fixed, left, right):
    """The most cells in a block of fixed cells in which the matrix has its full rank."""
    rank, patterns, best = left.shape[1], np.unique(fixed, axis=0), 0
    for size in range(1, rank + 1):
        for chosen in combinations(patterns, size):
            cols = np.all(chosen, axis=0)
            rows = fixed[:, cols].all(axis=1)
            cells = rows.sum() * cols.sum()
            if cells > best and np.linalg.matrix_rank(left[rows] @ right[cols].T) == rank:
                best = cells
    return best
