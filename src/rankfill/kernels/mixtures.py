"""Condition mixtures of Student distributions on the observed cells of each row.

All components see the same gaps, so eight of them are worked on at once, one in each lane.
Arrays of lanes have shape (n, LANES) and hold one block of eight components after another.
A row with m gaps among p columns costs O(p² + m³) for each block.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rankfill.kernels.dense import Floats, Indices
from rankfill.kernels.jit import inner, kernel
from rankfill.kernels.lanes import LANES, load, repeat, store, total

# A block that has less than this share of a row learns nothing from it.
_NEGLIGIBLE = 1e-3


class Bank(NamedTuple):
    """Several mixtures, their components side by side."""

    starts: Indices
    """Mixture g has the components from starts[g] up to starts[g + 1]."""
    centres: Floats
    """p lanes for each block."""
    precisions: Floats
    """p² lanes for each block."""
    log_heights: Floats
    """For each component, the log of its weight and half the log determinant of its precision."""
    freedom: Floats
    """For each component, the degrees of freedom of its tails; one mixture shares them."""


class Scratch(NamedTuple):
    order: Indices
    """The row's gaps, then its observed columns."""
    deviations: Floats
    """The filled row less each centre: p lanes for each block."""
    factors: Floats
    """The gaps' precision as L D Lᵀ, with 1 / D on the diagonal: p² lanes for each block."""
    square: Floats
    """p² lanes."""
    line: Floats
    """p + 1 lanes."""
    scores: Floats
    """Three numbers for each component, in the rows named below."""


_DISTANCE, _HEIGHT, _SHARE = range(3)


@kernel
def accumulate(
    rows: Floats, bank: Bank, scratch: Scratch, counts: Floats, sums: Floats, squares: Floats
) -> None:
    """Add the rows' expected moments about each centre, for one step of EM.

    `counts` gets each component's share of the rows and, below it, that share with outlying rows
    weighed down. `squares` gets lower triangles.
    """
    p, n_components = rows.shape[1], len(bank.log_heights)
    order, deviations, scores = scratch.order, scratch.deviations, scratch.scores
    for row in range(len(rows)):
        n_gaps = _condition(rows, row, bank, scratch)
        _share_out(bank, scores, p - n_gaps)
        for k in range(n_components):
            typical = (bank.freedom[k] + p - n_gaps) / (bank.freedom[k] + scores[_DISTANCE, k])
            scores[_HEIGHT, k] = scores[_SHARE, k] * typical
        for first in range(0, n_components, LANES):
            share, weight = load(scores, _SHARE, first), load(scores, _HEIGHT, first)
            if total(share) < _NEGLIGIBLE:
                continue
            at = first // LANES * p
            store(counts, 0, first, load(counts, 0, first) + share)
            store(counts, 1, first, load(counts, 1, first) + weight)
            for i in range(at, at + p):
                weighted = weight * load(deviations, i, 0)
                store(sums, i, 0, load(sums, i, 0) + weighted)
                for j in range(i - at + 1):
                    added = weighted * load(deviations, at + j, 0)
                    store(squares, i * p + j, 0, load(squares, i * p + j, 0) + added)
            _invert(scratch, at * p, n_gaps)
            for i in range(n_gaps):
                for j in range(i + 1):
                    to = (at + order[i]) * p + order[j]
                    added = share * load(scratch.square, j * n_gaps + i, 0)
                    store(squares, to, 0, load(squares, to, 0) + added)


@kernel
def predict(
    rows: Floats, bank: Bank, scratch: Scratch, leave_out: bool, means: Floats, variances: Floats
) -> None:
    """Write each mixture's mean and variance for every gap, in arrays (mixture, row, column).

    With `leave_out`, also predict each observed cell from the rest of its row.
    """
    p, n_components = rows.shape[1], len(bank.log_heights)
    order, scores = scratch.order, scratch.scores
    guesses, spreads = np.empty((p, n_components)), np.empty((p, n_components))
    without = np.empty((3, n_components))
    for row in range(len(rows)):
        n_gaps = _condition(rows, row, bank, scratch)
        n_wanted = p if leave_out else n_gaps
        for first in range(0, n_components, LANES):
            at = first // LANES * p
            for i in range(n_gaps, n_wanted):
                _leave_out(bank, scratch, at, n_gaps, order[i])
                store(guesses, i, first, load(scratch.line, p, 0))
                store(spreads, i, first, load(scratch.square, 0, 0))
            _invert(scratch, at * p, n_gaps)
            for i in range(n_gaps):
                col = at + order[i]
                fill = load(bank.centres, col, 0) + load(scratch.deviations, col, 0)
                store(guesses, i, first, fill)
                store(spreads, i, first, load(scratch.square, i * n_gaps + i, 0))
        for i in range(n_wanted):
            col = order[i]
            n_seen = p - n_gaps - (i >= n_gaps)
            if i == 0 or i >= n_gaps:
                for k in range(n_components):
                    distance, height = scores[_DISTANCE, k], scores[_HEIGHT, k]
                    if i >= n_gaps:
                        pull, variance = guesses[i, k], 1 / max(spreads[i, k], 1e-9)
                        guesses[i, k], spreads[i, k] = rows[row, col] - pull * variance, variance
                        distance = max(distance - pull * pull * variance, 0.0)
                        height += 0.5 * math.log(variance)
                    without[_DISTANCE, k], without[_HEIGHT, k] = distance, height
                _share_out(bank, without, n_seen)
            for g in range(len(bank.starts) - 1):
                mean = variance = 0.0
                for k in range(bank.starts[g], bank.starts[g + 1]):
                    mean += without[_SHARE, k] * guesses[i, k]
                for k in range(bank.starts[g], bank.starts[g + 1]):
                    own = spreads[i, k] * (bank.freedom[k] + without[_DISTANCE, k])
                    own /= bank.freedom[k] + n_seen - 2
                    variance += without[_SHARE, k] * (own + (guesses[i, k] - mean) ** 2)
                means[g, row, col], variances[g, row, col] = mean, variance


@kernel
def _condition(rows: Floats, row: int, bank: Bank, scratch: Scratch) -> int:
    """Fill a row under each component and score it. Returns the number of gaps."""
    p = rows.shape[1]
    order, deviations, line = scratch.order, scratch.deviations, scratch.line
    factors, precisions, scores = scratch.factors, bank.precisions, scratch.scores
    n_gaps, last = 0, p
    for col in range(p):
        if math.isnan(rows[row, col]):
            order[n_gaps] = col
            n_gaps += 1
        else:
            last -= 1
            order[last] = col
    for first in range(0, len(bank.log_heights), LANES):
        at = first // LANES * p
        base = at * p
        distance = repeat(0.0)
        for i in range(n_gaps, p):
            col = at + order[i]
            deviation = repeat(rows[row, order[i]]) - load(bank.centres, col, 0)
            store(deviations, col, 0, deviation)
            store(line, i, 0, deviation)
            pull = repeat(0.5) * load(precisions, col * p + order[i], 0) * deviation
            for j in range(n_gaps, i):
                pull += load(precisions, col * p + order[j], 0) * load(line, j, 0)
            distance += pull * deviation
        distance += distance
        for i in range(n_gaps):
            source = (at + order[i]) * p
            pull = repeat(0.0)
            for j in range(n_gaps, p):
                pull -= load(precisions, source + order[j], 0) * load(line, j, 0)
            store(line, i, 0, pull)
            for j in range(i + 1):
                store(factors, base + i * n_gaps + j, 0, load(precisions, source + order[j], 0))
        for lane in range(LANES):
            scores[_HEIGHT, first + lane] = bank.log_heights[first + lane]
        _factorise(scratch, base, n_gaps, first)
        distance -= _forward(scratch, base, n_gaps)
        store(scores, _DISTANCE, first, distance)
        for k in range(first, first + LANES):
            scores[_DISTANCE, k] = max(scores[_DISTANCE, k], 0.0)
        for i in range(n_gaps - 1, -1, -1):
            fill = load(line, i, 0) * load(factors, base + i * n_gaps + i, 0)
            for j in range(n_gaps - 1, i, -1):
                fill -= load(factors, base + j * n_gaps + i, 0) * load(line, j, 0)
            store(line, i, 0, fill)
            store(deviations, at + order[i], 0, fill)
    return n_gaps


@inner
def _factorise(scratch: Scratch, base: int, size: int, first: int) -> None:
    """Factorise in place, and take half the log determinant off the components' heights."""
    factors, scaled = scratch.factors, scratch.square
    determinant = repeat(1.0)
    for k in range(size):
        own = base + k * size
        for j in range(k):
            entry = load(factors, own + j, 0) * load(factors, base + j * size + j, 0)
            store(scaled, j, 0, entry)
        for other in range(own, base + size * size, size):
            entry = load(factors, other + k, 0)
            for j in range(k):
                entry -= load(factors, other + j, 0) * load(scaled, j, 0)
            store(factors, other + k, 0, entry)
        for j in range(k):
            store(factors, own + j, 0, load(scaled, j, 0))
        determinant = determinant * load(factors, own + k, 0)
        for lane in range(LANES):
            factors[own + k, lane] = 1.0 / factors[own + k, lane]
        if k % 16 == 15 or k == size - 1:  # Before the product can overflow.
            store(scaled, 0, 0, determinant)
            determinant = repeat(1.0)
            for lane in range(LANES):
                scratch.scores[_HEIGHT, first + lane] -= 0.5 * math.log(scaled[0, lane])


@inner
def _forward(scratch: Scratch, base: int, size: int) -> Any:
    """Replace the line v by L⁻¹v, and return vᵀ(L D Lᵀ)⁻¹v."""
    factors, line = scratch.factors, scratch.line
    form = repeat(0.0)
    for i in range(size):
        entry = load(line, i, 0)
        for j in range(i):
            entry -= load(factors, base + i * size + j, 0) * load(line, j, 0)
        store(line, i, 0, entry)
        form += entry * entry * load(factors, base + i * size + i, 0)
    return form


@inner
def _invert(scratch: Scratch, base: int, size: int) -> None:
    """Write the inverse of L D Lᵀ to the square, by Takahashi's recurrence."""
    factors, inverse, column = scratch.factors, scratch.square, scratch.line
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            store(column, k, 0, load(factors, base + k * size + j, 0))
        diagonal = load(factors, base + j * size + j, 0)
        for i in range(j + 1, size):
            entry = repeat(0.0)
            for k in range(j + 1, size):
                entry -= load(inverse, i * size + k, 0) * load(column, k, 0)
            store(inverse, i * size + j, 0, entry)
            store(inverse, j * size + i, 0, entry)
            diagonal -= entry * load(column, i, 0)
        store(inverse, j * size + j, 0, diagonal)


@inner
def _leave_out(bank: Bank, scratch: Scratch, at: int, n_gaps: int, col: int) -> None:
    """An observed cell's precision given the rest of its row, and its residual times that.

    They are left at the start of the square and at the end of the line.
    """
    p = len(scratch.order)
    source = (at + col) * p
    pull = repeat(0.0)
    for j in range(p):
        pull += load(bank.precisions, source + j, 0) * load(scratch.deviations, at + j, 0)
    store(scratch.line, p, 0, pull)
    for j in range(n_gaps):
        store(scratch.line, j, 0, load(bank.precisions, source + scratch.order[j], 0))
    unexplained = load(bank.precisions, source + col, 0) - _forward(scratch, at * p, n_gaps)
    store(scratch.square, 0, 0, unexplained)


@kernel
def _share_out(bank: Bank, scores: Floats, n_seen: int) -> None:
    """Each component's share of the row within its mixture."""
    for g in range(len(bank.starts) - 1):
        first, last = bank.starts[g], bank.starts[g + 1]
        if last == first + 1:
            scores[_SHARE, first] = 1.0
            continue
        highest, whole = -np.inf, 0.0
        for k in range(first, last):
            tail = math.log(bank.freedom[k] + scores[_DISTANCE, k])
            scores[_SHARE, k] = scores[_HEIGHT, k] - 0.5 * (bank.freedom[k] + n_seen) * tail
            highest = max(highest, scores[_SHARE, k])
        for k in range(first, last):
            scores[_SHARE, k] = math.exp(max(scores[_SHARE, k] - highest, -50.0))
            whole += scores[_SHARE, k]
        for k in range(first, last):
            scores[_SHARE, k] /= whole
