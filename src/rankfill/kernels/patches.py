"""Kernels that cut a graph of ranges into small overlapping patches."""

import math

import numpy as np

from rankfill.kernels.dense import Floats, Indices
from rankfill.kernels.jit import kernel
from rankfill.kernels.ranges import Flags

_MOST_TRIANGLES = 12
_SLACK = 1.15


@kernel
def vouch(starts: Indices, others: Indices, values: Floats, vouched: Flags) -> None:
    """Mark each entry that lies in triangles, if few of them break the triangle inequality."""
    beside, reaches = np.zeros(len(starts), np.int64), np.empty(len(starts))
    for node in range(len(starts) - 1):
        for entry in range(starts[node], starts[node + 1]):
            beside[others[entry]], reaches[others[entry]] = node + 1, values[entry]
        for entry in range(starts[node], starts[node + 1]):
            n_triangles = n_broken = 0
            for onward in range(starts[others[entry]], starts[others[entry] + 1]):
                if beside[others[onward]] == node + 1:
                    a, b, c = values[entry], values[onward], reaches[others[onward]]
                    longest = max(a, max(b, c))
                    n_broken += longest > _SLACK * (a + b + c - longest)
                    n_triangles += 1
                    if n_triangles == _MOST_TRIANGLES:
                        break
            vouched[entry] = n_triangles > 0 and 4 * n_broken <= n_triangles + 2


@kernel
def cover(
    seeds: Indices, starts: Indices, others: Indices, values: Floats, heart: int, members: Indices
) -> int:
    """Fill rows of `members` with a seed's nearest points by path length, nearest first.

    A seed among the first `heart` of an earlier row is passed over. Returns the number of rows.
    """
    n_points = len(starts) - 1
    covered, met = np.zeros(n_points, np.int64), np.zeros(n_points, np.int64)
    frontier, lengths = np.empty(n_points, np.int64), np.empty(n_points)
    n_patches = 0
    for seed in seeds:
        if covered[seed] or n_patches == len(members):
            continue
        n_patches += 1
        frontier[0], lengths[seed], met[seed], n_open = seed, 0.0, n_patches, 1
        for place in range(members.shape[1]):
            nearest, length = 0, math.inf
            for at in range(n_open):
                if lengths[frontier[at]] < length:
                    nearest, length = at, lengths[frontier[at]]
            node = members[n_patches - 1, place] = frontier[nearest]
            n_open -= 1
            frontier[nearest] = frontier[n_open]
            covered[node] += place < heart
            for entry in range(starts[node], starts[node + 1]):
                other = others[entry]
                if met[other] != n_patches:
                    frontier[n_open], lengths[other], met[other] = other, math.inf, n_patches
                    n_open += 1
                lengths[other] = min(lengths[other], length + values[entry])
    return n_patches


@kernel
def fill_tables(
    members: Indices,
    starts: Indices,
    others: Indices,
    values: Floats,
    entries: Indices,
    paths: Floats,
) -> None:
    """For each pair in each patch, the entry of its shortest reading, and its shortest path.

    `entries` comes in full of -1, and `paths` full of infinity.
    """
    size = members.shape[1]
    places = np.zeros(len(starts), np.int64)
    onward = np.empty(size)
    for patch in range(len(members)):
        for row in range(size):
            places[members[patch, row]] = row
        for row in range(size):
            node = members[patch, row]
            paths[patch, row, row] = 0.0
            for entry in range(starts[node], starts[node + 1]):
                col = places[others[entry]]
                if members[patch, col] == others[entry] and values[entry] < paths[patch, row, col]:
                    entries[patch, row, col], paths[patch, row, col] = entry, values[entry]
        for via in range(size):
            for col in range(size):
                onward[col] = paths[patch, via, col]
            for row in range(size):
                so_far = paths[patch, row, via]
                for col in range(size):
                    paths[patch, row, col] = min(paths[patch, row, col], so_far + onward[col])
