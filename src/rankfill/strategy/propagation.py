"""A start for banded masks: solve one well-linked patch, and spread from it node by node.

Other starts settle each stretch of a band in its own basis, and the stretches then disagree.
"""

from collections.abc import Callable

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Indices
from rankfill.core.entries import ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.kernels import graph
from rankfill.strategy.peeling import Peeling

_PATCH_NODES_PER_RANK = 8


def propagated_start(
    backend: Backend, rank: int, solve_patch: Callable[[Backend], Factors]
) -> Factors | None:
    """None if no patch has entries to spare. Exact for exact data, up to growing rounding."""
    entries, n_rows = backend.entries, backend.entries.shape[ROWS]
    degrees = np.diff(entries.graph[0])

    def turns_from(seeds: Flags) -> Indices:
        turns = np.where(seeds, 0, -1)
        graph.order_by_links(*entries.graph, turns)
        return turns

    turns = turns_from(np.arange(len(degrees)) == degrees.argmax())
    for size in (_PATCH_NODES_PER_RANK * rank * 2**doubling for doubling in range(5)):
        seeds = (turns >= 0) & (turns < size)
        patch = Peeling(backend.on(entries.submatrix(seeds[:n_rows], seeds[n_rows:])), rank)
        if patch.has_spare:
            seeds[seeds] = patch.kept
            factors = Factors.zeros(entries.shape, rank)
            for own, solved, flags in zip(
                factors, solve_patch(patch.core), np.split(seeds, [n_rows]), strict=True
            ):
                own[flags] = solved
            flat = Prior.ridge(rank, 0.0)
            return backend.solve_in_turn(factors, turns_from(seeds), (flat, flat))
    return None
