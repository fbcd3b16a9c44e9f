"""One side's half of a sweep: accumulate, solve and cavity, node by node.

Each entry hands its node a vector v, and a variance s: the noise over the entry's weight, plus
the uncertainty of v along this entry. With a prior of precision Λ and mean μ, the node's
factor is the Gaussian with covariance C = (Λ + Σ vvᵀ/s)⁻¹ and mean C(Λμ + Σ yv/s).
Alternating least squares, fold-in and message passing differ only in where v and s come from.
"""

from typing import NamedTuple

import numpy as np

from rankfill.kernels.dense import (
    Floats,
    Indices,
    add_row,
    add_tile,
    clear,
    copy_row,
    dot,
    factorise,
    invert,
    substitute,
)
from rankfill.kernels.jit import inner, kernel
from rankfill.kernels.lanes import LANES, load, prefetch, repeat, store

# Indices are made unsigned throughout, which spares Numba a check for negative ones.

# Entries gathered at a time: few enough to stay in the first-level cache.
CHUNK = 48
_AHEAD = 24
# What is summed over a block's entries. With weight w, residual r, and leave-one-out residual e
# of predicted variance t, these are Σ wr², Σ we², Σ (log wt + e²/t), Σ e²/(wt²), Σ 1/(wt).
N_SUMS = 5
SQUARES, HELD_OUT_SQUARES, DEVIANCE, SURPRISE, CONFIDENCE = range(N_SUMS)
# Below this share of an entry's variance, rounding decides what the other entries leave.
_LEAST_SPARE = 1e-12
_WILDEST = 100.0


class Inbox(NamedTuple):
    """What the nodes hear. Node i has the entries from ``starts[i]`` to ``starts[i + 1]``."""

    starts: Indices
    values: Floats
    weights: Floats
    sources: Indices
    """Each entry's place in `vectors` and `variances`."""
    vectors: Floats
    variances: Floats
    """Empty if the vectors are taken as certain."""
    noise: float
    totals: Floats = np.empty((0, 0, 0))
    """Each node's sums from `accumulate_nodes`, where other blocks hold some of its entries."""
    blur: Floats = np.empty((0, 0))
    """The vectors' typical covariance, where they are uncertain but are not cavities."""
    blurredness: Floats = np.empty(0)
    """Each vector's covariance, as a multiple of that."""


class Outbox(NamedTuple):
    """What the nodes say. An empty array is not computed."""

    factors: Floats
    covariances: Floats
    """Shape (n_nodes, rank, width)."""
    vectors: Floats
    """For each entry, its node's factor without that entry."""
    variances: Floats
    """For each entry, the variance of that cavity along the entry."""
    damping: float
    """The share of the old vectors and variances that is kept."""
    measure: bool
    """Whether to sum the squared residuals, where no cavities are asked for."""


def scratch_rows(width: int) -> int:
    """The height of the scratch space that `sweep_nodes` needs."""
    return 2 * CHUNK + 4 * width + 2


@inner
def _precision(inbox: Inbox, entry: np.uint32) -> float:
    weight = inbox.weights[entry]
    if len(inbox.variances) == 0:
        return weight / inbox.noise
    return weight / (inbox.noise + weight * inbox.variances[np.uint32(inbox.sources[entry])])


@inner
def accumulate(
    inbox: Inbox, node: int, rank: int, gram: Floats, pull: Floats, gathered: Floats, scaled: Floats
) -> None:
    """Add Σ vvᵀ/s to the upper tiles of `gram`, and Σ yv/s to ``pull[0]``."""
    for first in range(inbox.starts[node], inbox.starts[node + 1], CHUNK):
        count = min(CHUNK, inbox.starts[node + 1] - first)
        for k in range(count):
            entry = np.uint32(first + k)
            source, precision = inbox.sources[entry], repeat(_precision(inbox, entry))
            later = inbox.sources[np.uint32(min(first + k + _AHEAD, len(inbox.sources) - 1))]
            for col in range(0, rank, LANES):
                prefetch(inbox.vectors, later, col)
                lanes = load(inbox.vectors, source, col)
                store(gathered, k, col, lanes)
                store(scaled, k, col, precision * lanes)
        for col in range(0, rank, LANES):
            lanes = load(pull, 0, col)
            for k in range(count):
                lanes += repeat(inbox.values[np.uint32(first + k)]) * load(scaled, k, col)
            store(pull, 0, col, lanes)
            for row in range(0, col + 1, LANES):
                add_tile(gram, row, col, scaled, gathered, count)


@inner
def cavity(
    inbox: Inbox,
    outbox: Outbox,
    node: int,
    rank: int,
    covariance: Floats,
    gathered: Floats,
    gains: Floats,
    sums: Floats,
) -> None:
    """Take each entry out of its node again, by a rank-one downdate.

    `gathered` is as `accumulate` left it, which serves if the node has one chunk of entries.
    """
    begin, end = inbox.starts[node], inbox.starts[node + 1]
    kept, fresh = outbox.damping, 1.0 - outbox.damping
    squares = held_out_squares = deviance = surprise = confidence = 0.0
    product = 1.0
    for first in range(begin, end, CHUNK):
        count = min(CHUNK, end - first)
        if end - begin > CHUNK or len(inbox.totals):
            for k in range(count):
                copy_row(gathered, k, 1.0, inbox.vectors, inbox.sources[first + k])
        for row in range(0, count, LANES):
            for col in range(0, rank, LANES):
                for k in range(row, row + LANES):
                    store(gains, k, col, repeat(0.0))
                add_tile(gains, row, col, gathered.T, covariance, rank)
        for k in range(count):
            entry = np.uint32(first + k)
            weight, precision = inbox.weights[entry], _precision(inbox, entry)
            variance = max(dot(gains, k, gathered, k), 0.0)
            spare = max(1.0 - precision * variance, _LEAST_SPARE)
            residual = inbox.values[entry] - dot(outbox.factors, node, gathered, k)
            held_out = residual / spare
            squares += weight * residual**2
            held_out_squares += weight * held_out**2
            deviance += min(precision * residual * held_out, _WILDEST)
            product *= precision * spare / weight
            if not 1e-200 < product < 1e200:  # One logarithm serves many entries.
                deviance -= np.log(product)
                product = 1.0
            surprise += (precision * residual) ** 2 / weight
            confidence += precision * spare / weight
            outbox.variances[entry] = kept * outbox.variances[entry] + fresh * variance / spare
            shift = repeat(precision * held_out)
            for col in range(0, rank if len(outbox.vectors) else 0, LANES):
                lanes = load(outbox.factors, node, col) - shift * load(gains, k, col)
                old = repeat(kept) * load(outbox.vectors, entry, col)
                store(outbox.vectors, entry, col, old + repeat(fresh) * lanes)
    sums[SQUARES] += squares
    sums[HELD_OUT_SQUARES] += held_out_squares
    sums[DEVIANCE] += deviance - np.log(product)
    sums[SURPRISE] += surprise
    sums[CONFIDENCE] += confidence


@inner
def _blur(inbox: Inbox, node: int, rank: int, gram: Floats) -> None:
    """Add Σ Cov(v)/s to `gram`, as variational Bayes does."""
    multiple = 0.0
    for entry in range(np.uint64(inbox.starts[node]), np.uint64(inbox.starts[node + 1])):
        multiple += inbox.weights[entry] * inbox.blurredness[np.uint32(inbox.sources[entry])]
    for row in range(rank):
        add_row(gram, row, multiple / inbox.noise, inbox.blur, row)


@inner
def _squares(inbox: Inbox, factors: Floats, node: int) -> float:
    squares = 0.0
    for entry in range(np.uint64(inbox.starts[node]), np.uint64(inbox.starts[node + 1])):
        residual = inbox.values[entry] - dot(factors, node, inbox.vectors, inbox.sources[entry])
        squares += inbox.weights[entry] * residual**2
    return squares


@kernel
def accumulate_nodes(
    first: int, last: int, inbox: Inbox, rank: int, totals: Floats, scratch: Floats
) -> None:
    """Add to each node's Σ vvᵀ/s, in `totals` of shape (n_nodes, width + 1, width), and to its
    Σ yv/s in the last row."""
    gathered, scaled, width = scratch[:CHUNK], scratch[CHUNK:], totals.shape[2]
    for node in range(first, last):
        accumulate(inbox, node, rank, totals[node], totals[node, width:], gathered, scaled)


@kernel
def sweep_nodes(
    first: int,
    last: int,
    inbox: Inbox,
    prior: Floats,
    pulls: Floats,
    outbox: Outbox,
    sums: Floats,
    covariance_sum: Floats,
    scratch: Floats,
) -> None:
    """Update the nodes from `first` up to `last`, in O(rank²) an entry and O(rank³) a node.

    `prior` is Λ. `pulls` is Λμ, as one row for all nodes or one for each. `sums` is added to,
    and so is `covariance_sum` if cavities are asked for.
    """
    rank, width = prior.shape
    gathered, scaled, squares = scratch[:CHUNK], scratch[CHUNK:], scratch[2 * CHUNK :]
    gram, unit, covariance = squares[:width], squares[width:], squares[2 * width : 3 * width]
    lower, vector = squares[3 * width :], squares[4 * width :]
    inverse_pivots = np.empty(rank)
    clear(unit, width)
    for node in range(first, last):
        clear(gram, width)
        for row in range(rank):
            copy_row(gram, row, 1.0, prior, row)
        copy_row(vector, 0, 1.0, pulls, min(node, len(pulls) - 1))
        if len(inbox.totals):
            for row in range(rank):
                add_row(gram, row, 1.0, inbox.totals[node], row)
            add_row(vector, 0, 1.0, inbox.totals[node], width)
        else:
            accumulate(inbox, node, rank, gram, vector, gathered, scaled)
        if len(inbox.blur):
            _blur(inbox, node, rank, gram)
        factorise(gram, rank, unit, inverse_pivots)
        substitute(unit, inverse_pivots, rank, vector)
        copy_row(outbox.factors, node, 1.0, vector, 0)
        if outbox.measure:
            sums[SQUARES] += _squares(inbox, outbox.factors, node)
        if len(outbox.covariances) or len(outbox.variances):
            invert(unit, inverse_pivots, rank, covariance, lower, gram)
        for row in range(rank if len(outbox.covariances) else 0):
            copy_row(outbox.covariances[node], row, 1.0, covariance, row)
        if len(outbox.variances):
            for row in range(rank):
                add_row(covariance_sum, row, 1.0, covariance, row)
            cavity(inbox, outbox, node, rank, covariance, gathered, scaled, sums)
