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
from rankfill.kernels.lanes import LANES, load, prefetch, repeat, spread, store

# Indices are made unsigned throughout, which spares Numba a check for negative ones.

# Entries gathered at a time: few enough to stay in the first-level cache.
CHUNK = 48
# More than a chunk, so that the next one arrives while this one is multiplied.
_AHEAD = 64
# What is summed over a block's entries. With weight w, residual r, and leave-one-out residual e
# of predicted variance t, these are Σ wr², Σ we², Σ (log wt + e²/t), Σ e²/(wt²), Σ 1/(wt).
N_SUMS = 5
SQUARES, HELD_OUT_SQUARES, DEVIANCE, SURPRISE, CONFIDENCE = range(N_SUMS)
# Below this share of an entry's variance, rounding decides what the other entries leave.
_LEAST_SPARE = 1e-12
_WILDEST = 100.0
_EACH = 6
# The rows of `each`, which has a column for each entry of a chunk: 1/√s, y/√s, and scratch.
_ROOTS, _VALUES, _LEVERAGES, _FITS, _SHIFTS, _CONFIDENCES = range(_EACH)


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
def _gather(
    inbox: Inbox, first: int, count: int, rank: int, gathered: Floats, each: Floats
) -> None:
    """Put a chunk of entries' v/√s in `gathered`, and their roots and values in `each`."""
    plain = 1 / np.sqrt(inbox.noise)
    for k in range(count):
        entry = np.uint32(first + k)
        source, weight = np.uint32(inbox.sources[entry]), inbox.weights[entry]
        later = inbox.sources[np.uint32(min(first + k + _AHEAD, len(inbox.sources) - 1))]
        if len(inbox.variances):
            prefetch(inbox.variances, later, 0)
            root = np.sqrt(weight / (inbox.noise + weight * inbox.variances[source]))
        else:
            root = plain if weight == 1 else plain * np.sqrt(np.float64(weight))
        each[_ROOTS, k], each[_VALUES, k] = root, root * inbox.values[entry]
        for col in range(0, rank, LANES):
            prefetch(inbox.vectors, later, col)
            store(gathered, k, col, repeat(root) * load(inbox.vectors, source, col))


@inner
def accumulate(
    inbox: Inbox, node: int, rank: int, gram: Floats, pull: Floats, gathered: Floats, each: Floats
) -> None:
    """Add Σ vvᵀ/s to the upper tiles of `gram`, and Σ yv/s to ``pull[0]``."""
    for first in range(inbox.starts[node], inbox.starts[node + 1], CHUNK):
        count = min(CHUNK, inbox.starts[node + 1] - first)
        _gather(inbox, first, count, rank, gathered, each)
        for col in range(0, rank, LANES):
            lanes = load(pull, 0, col)
            for k in range(count):
                lanes += spread(each, _VALUES, k) * load(gathered, k, col)
            store(pull, 0, col, lanes)
            for row in range(0, col + 1, LANES):
                add_tile(gram, row, col, gathered, gathered, count)


@inner
def cavity(
    inbox: Inbox,
    outbox: Outbox,
    node: int,
    rank: int,
    covariance: Floats,
    gathered: Floats,
    gains: Floats,
    each: Floats,
    sums: Floats,
) -> None:
    """Take each entry out of its node again, by a rank-one downdate.

    `gathered` and `each` are as `accumulate` left them, which serves if the node has one chunk.
    """
    begin, end = inbox.starts[node], inbox.starts[node + 1]
    kept, fresh = outbox.damping, 1.0 - outbox.damping
    squares = held_out_squares = deviance = surprise = confidence = 0.0
    product = 1.0
    for first in range(begin, end, CHUNK):
        count = min(CHUNK, end - first)
        if end - begin > CHUNK or len(inbox.totals):
            _gather(inbox, first, count, rank, gathered, each)
        for row in range(0, count, LANES):
            for col in range(0, rank, LANES):
                for k in range(row, row + LANES):
                    store(gains, k, col, repeat(0.0))
                add_tile(gains, row, col, gathered.T, covariance, rank)
        for k in range(count):
            each[_LEVERAGES, k] = dot(gains, k, gathered, k)
            each[_FITS, k] = dot(outbox.factors, node, gathered, k)
        span = slice(first, first + count)
        weights, variances = inbox.weights[span], outbox.variances[span]
        roots, values, leverages, fits = each[_ROOTS], each[_VALUES], each[_LEVERAGES], each[_FITS]
        shifts, confidences = each[_SHIFTS], each[_CONFIDENCES]
        # Nothing here branches, so that the compiler takes several entries at a time.
        for k in range(count):
            precision, leverage = roots[k] ** 2, max(leverages[k], 0.0)
            spare = max(1.0 - leverage, _LEAST_SPARE)
            residual = values[k] - fits[k]
            held_out, share = residual / spare, precision / weights[k]
            squares += residual**2 / share
            held_out_squares += held_out**2 / share
            deviance += min(residual * held_out, _WILDEST)
            surprise += residual**2 * share
            confidence += spare * share
            variances[k] = kept * variances[k] + fresh * leverage / (spare * precision)
            shifts[k], confidences[k] = held_out, spare * share
        for k in range(count):
            product *= confidences[k]
            if not 1e-200 < product < 1e200:  # One logarithm serves many entries.
                deviance -= np.log(product)
                product = 1.0
        for col in range(0, rank if len(outbox.vectors) else 0, LANES):
            factor = load(outbox.factors, node, col)
            for k in range(count):
                lanes = factor - spread(each, _SHIFTS, k) * load(gains, k, col)
                if kept:
                    lanes = (
                        repeat(kept) * load(outbox.vectors, first + k, col) + repeat(fresh) * lanes
                    )
                store(outbox.vectors, first + k, col, lanes)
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
    gathered, each, width = scratch[:CHUNK], np.empty((_EACH, CHUNK)), totals.shape[2]
    for node in range(first, last):
        accumulate(inbox, node, rank, totals[node], totals[node, width:], gathered, each)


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
    gathered, gains, squares = scratch[:CHUNK], scratch[CHUNK:], scratch[2 * CHUNK :]
    gram, unit, covariance = squares[:width], squares[width:], squares[2 * width : 3 * width]
    lower, vector = squares[3 * width :], squares[4 * width :]
    inverse_pivots, each = np.empty(rank), np.empty((_EACH, CHUNK))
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
            accumulate(inbox, node, rank, gram, vector, gathered, each)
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
            cavity(inbox, outbox, node, rank, covariance, gathered, gains, each, sums)
