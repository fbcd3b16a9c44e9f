"""Small problems with known answers, for tests."""

import numpy as np

import rankfill as rf
from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.core.factors import Factors

nan = np.nan


def low_rank(shape, rank, share, seed, noise=0.0):
    """A matrix, and a noisy copy of it in which only about `share` of the cells are known."""
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    seen = truth + noise * rng.standard_normal(shape)
    return truth, np.where(rng.random(shape) < share, seen, nan)


def relative_error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


def triplets(data, weights=None):
    rows, cols = np.nonzero(~np.isnan(data))
    weights = None if weights is None else weights[rows, cols]
    return rf.Observations(rows, cols, data[rows, cols], data.shape, weights)


def weighted_problem(shape, rank, seed, share=0.6):
    """A back end, its dense values and weights (0 in the gaps), and random factors."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    weights = rng.uniform(0.5, 2, shape) * (rng.random(shape) < share)
    factors = Factors(*(rng.standard_normal((size, rank)) for size in shape))
    return Backend(Entries.merged(triplets(values, weights))), values, weights, factors
