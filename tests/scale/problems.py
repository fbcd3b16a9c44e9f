import numpy as np

import rankfill as rf


def low_rank(shape, rank, share, noise=0.0, seed=0):
    """A matrix, and some of its entries."""
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    rows, cols = np.nonzero(rng.random(shape) < share)
    values = truth[rows, cols] + noise * rng.standard_normal(len(rows))
    return truth, rf.Observations(rows, cols, values, shape)


class Cut(Exception):
    pass


def cut_after(steps):
    """A progress callback that ends the fit."""
    seen = []

    def progress(step):
        seen.append(step)
        if len(seen) == steps:
            raise Cut

    return progress
