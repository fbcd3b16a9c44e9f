"""The error to beat: that of the mean plus a shrunken offset for each user and item."""

import math

import numpy as np

from rankfill.backends.arguments import PerNode
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import Entries
from rankfill.tasks.ratings.validation import clipped

_SHRINKAGE = 5.0
_ROUNDS = 2


def baseline_error(backend: Backend, bounds: Floats) -> float:
    """Leave-one-out. The longer side is fitted within each block, as it has whole nodes."""
    short = backend.entries.shorter_side
    pulls, totals = backend.total(_first_sums, short)
    totals = totals + _SHRINKAGE
    for _ in range(_ROUNDS):
        pulls = backend.total(_pulls, short, pulls / totals)
    squares = backend.total(_squares, short, pulls / totals, totals, bounds)
    return math.sqrt(squares / len(backend.entries))


def _first_sums(backend: Backend, short: int) -> tuple[PerNode, ...]:
    entries = backend.entries
    data = entries.weights * entries.values, entries.weights
    return tuple(PerNode(short, entries.sums(short, each)) for each in data)


def _longer_side(entries: Entries, short: int, offsets: Floats) -> tuple[Floats, Floats]:
    """Its offset at each entry, and each node's total weight."""
    rest = entries.values - entries.at_entries(short, offsets)
    totals = entries.sums(1 - short, entries.weights) + _SHRINKAGE
    own = entries.sums(1 - short, np.multiply(rest, entries.weights, out=rest)) / totals
    return entries.at_entries(1 - short, own), totals


def _pulls(backend: Backend, short: int, offsets: Floats) -> PerNode:
    entries = backend.entries
    rest = entries.values - _longer_side(entries, short, offsets)[0]
    return PerNode(short, entries.sums(short, np.multiply(rest, entries.weights, out=rest)))


def _squares(
    backend: Backend, short: int, offsets: Floats, totals: Floats, bounds: Floats
) -> float:
    entries = backend.entries
    long_offsets, long_totals = _longer_side(entries, short, offsets)
    residuals = entries.values - long_offsets - entries.at_entries(short, offsets)
    growth = 1 + sum(
        entries.weights / (entries.at_entries(side, own) - entries.weights)
        for side, own in ((short, totals), (1 - short, long_totals))
    )
    return backend.squares(clipped(entries, residuals * growth, bounds))
