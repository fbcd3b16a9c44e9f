"""Kernels that move points to match their measured ranges.

Point i's ranges are the entries from ``starts[i]`` up to ``starts[i + 1]`` of `others`, `values`
and `weights`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rankfill.kernels.dense import Floats, Indices
from rankfill.kernels.jit import inner, kernel

Flags = NDArray[np.bool_]

TINY = 1e-30
# A candidate this far above the best cost cannot be polished into a rival.
_HOPELESS = 100.0
_POLISHING_STEPS = 12


@inner
def squared_distance(left: Floats, left_row: int, right: Floats, right_row: int) -> float:
    # Written out, the usual dimensions are several times faster than a short loop.
    dim = left.shape[1]
    total = (left[left_row, 0] - right[right_row, 0]) ** 2
    if dim > 1:
        total += (left[left_row, 1] - right[right_row, 1]) ** 2
    if dim > 2:
        total += (left[left_row, 2] - right[right_row, 2]) ** 2
    for axis in range(3, dim):
        total += (left[left_row, axis] - right[right_row, axis]) ** 2
    return total


@kernel
def measure(points: Floats, first: Indices, second: Indices, lengths: Floats) -> None:
    """``lengths[:] = np.linalg.norm(points[first] - points[second], axis=1)``"""
    for k in range(len(lengths)):
        lengths[k] = math.sqrt(squared_distance(points, first[k], points, second[k]))


@inner
def eliminate(work: Floats) -> None:
    """Solve a positive definite system in place. Its right-hand side is the last column."""
    dim = len(work)
    for pivot in range(dim):
        for row in range(dim):
            ratio = 0.0 if row == pivot else work[row, pivot] / work[pivot, pivot]
            for col in range(pivot, dim + 1):
                work[row, col] -= ratio * work[pivot, col]
    for row in range(dim):
        work[row, dim] /= work[row, row]


@kernel
def relax(
    points: Floats,
    nodes: Indices,
    starts: Indices,
    others: Indices,
    values: Floats,
    weights: Floats,
    softness: float,
    dim: int,
    squeezes: Floats,
) -> None:
    """Over-relaxed stress majorisation of `nodes` in turn, one sweep for each of `squeezes`.

    The loss is Cauchy's, ``log(1 + softness * weight * residual²)``. A sweep's squeeze is a
    penalty on the coordinates past the first `dim`.
    """
    pulls = np.empty(len(others))
    for squeeze in squeezes:
        for node in nodes:
            first, last = starts[node], starts[node + 1]
            total = TINY
            for entry in range(first, last):
                length = math.sqrt(squared_distance(points, node, points, others[entry]))
                residual = length - values[entry]
                weight = weights[entry] / (1.0 + softness * weights[entry] * residual * residual)
                total += weight
                pulls[entry - first] = weight * residual / (length + TINY)
            for axis in range(points.shape[1]):
                here, move = points[node, axis], 0.0
                for entry in range(first, last):
                    move += pulls[entry - first] * (points[others[entry], axis] - here)
                move /= total
                if axis >= dim:
                    move = (here + move) / (1.0 + squeeze) - here
                points[node, axis] = here + 1.7 * move


@inner
def orthogonalise(basis: Floats, rank: int) -> float:
    """Take the first `rank` orthonormal rows out of the next one, and return its length.

    The row is then scaled to length 1.
    """
    for row in range(rank):
        along = 0.0
        for axis in range(basis.shape[1]):
            along += basis[row, axis] * basis[rank, axis]
        for axis in range(basis.shape[1]):
            basis[rank, axis] -= along * basis[row, axis]
    length = 0.0
    for axis in range(basis.shape[1]):
        length += basis[rank, axis] ** 2
    length = math.sqrt(length)
    for axis in range(basis.shape[1]):
        basis[rank, axis] /= length + TINY
    return length


@inner
def _cost(
    spots: Floats, spot: int, near: Floats, readings: Floats, count: int, cap: float
) -> float:
    """The squared error at a spot, in which no range counts for more than `cap`."""
    total = 0.0
    for k in range(count):
        residual = math.sqrt(squared_distance(spots, spot, near, k)) - readings[0, k]
        square = readings[1, k] * residual * residual
        total += square / (1.0 + square / cap)
    return total


@kernel
def intersect(
    spots: Floats, near: Floats, readings: Floats, count: int, draws: Floats, basis: Floats
) -> None:
    """Fill pairs of `spots` with the two places where the spheres of random neighbours meet."""
    dim = near.shape[1]
    for pair in range(len(draws)):
        spot, rank = 2 * pair, 0
        origin = int(draws[pair, 0] * count)
        for axis in range(dim):
            spots[spot, axis] = near[origin, axis]
        for attempt in range(1, min(count, 2 * dim)):
            other = int(draws[pair, attempt] * count) if count > dim else (origin + attempt) % count
            for axis in range(dim):
                basis[rank, axis] = near[other, axis] - near[origin, axis]
            length = orthogonalise(basis, rank)
            if length > 1e-7 and rank < dim - 1:
                excess = squared_distance(spots, spot, near, other) - readings[0, other] ** 2
                excess -= squared_distance(spots, spot, near, origin) - readings[0, origin] ** 2
                for axis in range(dim):
                    spots[spot, axis] += excess / (2 * length) * basis[rank, axis]
                rank += 1
        for axis in range(dim):
            basis[rank, axis] = draws[pair, -1 - axis] - 0.5
        orthogonalise(basis, rank)
        # Spheres that miss each other still start off their plane, where the slope is zero.
        square = readings[0, origin] ** 2 - squared_distance(spots, spot, near, origin)
        height = math.sqrt(max(square, -0.01 * square))
        for axis in range(dim):
            spots[spot + 1, axis] = spots[spot, axis] - height * basis[rank, axis]
            spots[spot, axis] += height * basis[rank, axis]


@kernel
def polish(
    spots: Floats, spot: int, near: Floats, readings: Floats, count: int, cap: float, work: Floats
) -> float:
    """Damped Gauss-Newton steps on one spot. Returns its cost; the last spot is overwritten."""
    dim, trial = near.shape[1], len(spots) - 1
    cost, damping = _cost(spots, spot, near, readings, count, cap), 1e-6
    for _ in range(_POLISHING_STEPS):
        for row in range(dim):
            for col in range(dim + 1):
                work[row, col] = 0.0
        for k in range(count):
            length = math.sqrt(squared_distance(spots, spot, near, k)) + TINY
            residual = length - readings[0, k]
            weight = readings[1, k] / (1.0 + readings[1, k] * residual * residual / cap) ** 2
            for row in range(dim):
                slope = weight * (spots[spot, row] - near[k, row]) / length
                work[row, dim] -= slope * residual
                work[row, row] += damping * weight + TINY
                for col in range(dim):
                    work[row, col] += slope * (spots[spot, col] - near[k, col]) / length
        eliminate(work)
        for axis in range(dim):
            spots[trial, axis] = spots[spot, axis] + work[axis, dim]
        gain = cost - _cost(spots, trial, near, readings, count, cap)
        if gain > 0:
            cost -= gain
            for axis in range(dim):
                spots[spot, axis] = spots[trial, axis]
        if abs(gain) < 1e-2:
            break
        damping = damping / 5 if gain > 0 else max(10 * damping, 1e-2)
    return cost


@kernel
def find_spots(
    points: Floats,
    known: Flags,
    nodes: Indices,
    starts: Indices,
    others: Indices,
    values: Floats,
    weights: Floats,
    cap: float,
    draws: Floats,
    found: Floats,
    found_costs: Floats,
) -> None:
    """For each node, its two best separate minima given the `known` points, the better first.

    `draws` holds uniform numbers, of shape (any, trials, 3 * dim). `found` has shape
    (nodes, 2, dim). `found_costs` has shape (nodes, 3), with the present cost last, and is left
    alone where there is nothing to report.
    """
    dim, most = points.shape[1], np.int64(0)
    for node in nodes:
        most = max(most, np.int64(starts[node + 1] - starts[node]))
    near, readings = np.empty((most, dim)), np.empty((2, most))
    n_spots = 2 * draws.shape[1] + 1
    spots, costs = np.empty((n_spots + 1, dim)), np.empty(n_spots)
    basis, work = np.empty((dim + 1, dim)), np.empty((dim, dim + 1))
    for turn, node in enumerate(nodes):
        count = dim - dim  # A literal 0 would compile each callee twice.
        for entry in range(starts[node], starts[node + 1]):
            if known[others[entry]]:
                for axis in range(dim):
                    near[count, axis] = points[others[entry], axis]
                readings[0, count], readings[1, count] = values[entry], weights[entry]
                count += 1
        if count == 0:
            continue
        intersect(spots, near, readings, count, draws[turn % len(draws)], basis)
        for axis in range(dim):
            spots[n_spots - 1, axis] = points[node, axis] if known[node] else spots[0, axis]
        for spot in range(n_spots):
            costs[spot] = _cost(spots, spot, near, readings, count, cap)
        found_costs[turn, 2] = costs[-1]
        best = rival = -1
        best_cost = rival_cost = math.inf
        while rival < 0:
            spot = count - count
            for other in range(n_spots):
                spot = other if costs[other] < costs[spot] else spot
            cost, costs[spot] = costs[spot], math.inf
            if not cost < best_cost + _HOPELESS:
                break
            if best < 0:
                best, best_cost = spot, polish(spots, spot, near, readings, count, cap, work)
                continue
            # A separate minimum lies behind a ridge, both before and after polishing.
            for polished in range(2):
                for axis in range(dim):
                    spots[-1, axis] = (spots[spot, axis] + spots[best, axis]) / 2
                if _cost(spots, n_spots, near, readings, count, cap) < max(cost, best_cost) + 0.1:
                    break
                if polished:
                    rival, rival_cost = spot, cost
                else:
                    cost = polish(spots, spot, near, readings, count, cap, work)
            if cost < best_cost:
                if rival >= 0:
                    rival, rival_cost = best, best_cost
                best, best_cost = spot, cost
        found_costs[turn, 0], found_costs[turn, 1] = best_cost, rival_cost
        for axis in range(dim):
            found[turn, 0, axis], found[turn, 1, axis] = spots[best, axis], spots[rival, axis]


@kernel
def trilaterate(
    points: Floats, starts: Indices, others: Indices, thickness: float, known: Flags, queue: Indices
) -> None:
    """Repeatedly mark the points that lie in the affine hull of their marked neighbours.

    Their ranges allow them no other place. The hull ignores directions below `thickness`.
    `queue` comes in as a list of all points, the `known` ones first.
    """
    dim = points.shape[1]
    basis, head, n_known = np.empty((dim + 1, dim)), 0, known.sum()
    while head < n_known:
        origin = queue[head]
        head += 1
        for link in range(starts[origin], starts[origin + 1]):
            node, rank, inside = others[link], 0, False
            if known[node]:
                continue
            for entry in range(starts[node], starts[node + 1] + 1):
                last = entry == starts[node + 1]
                other = node if last else others[entry]
                if last or known[other]:
                    for axis in range(dim):
                        basis[rank, axis] = points[other, axis] - points[origin, axis]
                    new = orthogonalise(basis, rank) > thickness
                    rank += new
                    inside = not new if last else rank == dim
                    if inside:
                        break
            if inside:
                known[node] = True
                queue[n_known] = node
                n_known += 1
