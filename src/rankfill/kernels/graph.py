"""Kernels on the pattern of observed entries."""

import heapq

import numpy as np
from numpy.typing import NDArray

from rankfill.kernels.dense import Indices
from rankfill.kernels.jit import kernel


@kernel
def group(nodes: Indices, starts: Indices, order: Indices, places: Indices) -> None:
    """Counting sort: `order` lists the entries node by node, and `places` is its inverse.

    Node i's entries land in ``order[starts[i] : starts[i + 1]]``, in their original order.
    """
    free = starts.copy()
    for entry in range(len(nodes)):
        place = free[nodes[entry]]
        free[nodes[entry]] += 1
        order[place] = entry
        places[entry] = place


@kernel
def peel(
    starts: Indices, neighbours: Indices, degrees: Indices, least: int, rounds: Indices
) -> None:
    """Repeatedly remove the nodes that have fewer than `least` neighbours left.

    `rounds` comes in as zeros, and receives each removed node's place in the order, from 1.
    `degrees` is used up. Only the removed nodes' neighbours need be listed.
    """
    queue = np.empty(len(rounds), np.int64)
    n_removed = 0
    for node in range(len(rounds)):
        if degrees[node] < least:
            queue[n_removed] = node
            n_removed += 1
    head = 0
    while head < n_removed:
        node = queue[head]
        head += 1
        rounds[node] = head
        for entry in range(starts[node], starts[node + 1]):
            other = neighbours[entry]
            degrees[other] -= 1
            if degrees[other] == least - 1:
                queue[n_removed] = other
                n_removed += 1


@kernel
def grow(starts: Indices, neighbours: Indices, least: int, known: NDArray[np.bool_]) -> None:
    """Repeatedly mark the nodes that have at least `least` marked neighbours."""
    counts = np.zeros(len(known), np.int64)
    queue = np.empty(len(known), np.int64)
    n_known = 0
    for node in range(len(known)):
        if known[node]:
            queue[n_known] = node
            n_known += 1
    head = 0
    while head < n_known:
        node = queue[head]
        head += 1
        for entry in range(starts[node], starts[node + 1]):
            other = neighbours[entry]
            counts[other] += 1
            if counts[other] >= least and not known[other]:
                known[other] = True
                queue[n_known] = other
                n_known += 1


@kernel
def order_by_links(starts: Indices, neighbours: Indices, turns: Indices) -> None:
    """Number nodes from 1 on, always taking the one with most links to those taken.

    `turns` comes in as 0 for the nodes to begin from, and -1 for the rest, which stays so for
    nodes that cannot be reached.
    """
    links = np.zeros(len(turns), np.int64)
    heap, turn = [(-len(turns), 0, node) for node in range(len(turns)) if turns[node] == 0], 0
    while heap:
        node = heapq.heappop(heap)[2]
        if turns[node] <= 0:
            if turns[node] < 0:
                turn += 1
                turns[node] = turn
            for entry in range(starts[node], starts[node + 1]):
                other = neighbours[entry]
                if turns[other] < 0:
                    links[other] += 1
                    heapq.heappush(heap, (-links[other], turn, other + 0))  # As int64.
