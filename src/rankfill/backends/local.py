"""The sweep on a few nodes, for fold-in, updates and the variance of predictions."""

from typing import NamedTuple

import numpy as np

from rankfill.backends.threads import pack_prior
from rankfill.core.arrays import Floats, Indices
from rankfill.core.prior import Prior
from rankfill.kernels import sweep
from rankfill.kernels.lanes import padded, padded_zeros


class Heard(NamedTuple):
    factor: Floats
    cavities: Floats
    """For each entry, its node's factor without it."""
    variances: Floats
    """For each entry, the variance of that cavity along the entry's vector."""


def hear(
    starts: Indices, values: Floats, precisions: Floats, vectors: Floats, prior: Prior
) -> Heard:
    """Solve nodes whose entries each bring a vector of their own, on the calling thread."""
    (count, rank), n_nodes = vectors.shape, len(starts) - 1
    sources, nothing = np.arange(count, dtype=np.int32), np.empty(0)
    inbox = sweep.Inbox(starts, values, precisions, sources, padded(vectors), nothing, 1.0)
    factor, cavities, variances = (
        padded_zeros(n_nodes, rank),
        padded_zeros(count, rank),
        np.zeros(count),
    )
    outbox = sweep.Outbox(factor, np.empty((0, 0, 0)), cavities, variances, 0.0, False)
    scratch = padded_zeros(sweep.scratch_rows(factor.shape[1]), rank)
    sums = np.zeros(sweep.N_SUMS), padded_zeros(rank, rank)
    sweep.sweep_nodes(0, n_nodes, inbox, *pack_prior(prior), outbox, *sums, scratch)
    return Heard(factor[:, :rank], cavities[:, :rank], variances)
