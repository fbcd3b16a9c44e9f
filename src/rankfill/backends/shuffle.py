"""From entries that workers have read in any order, to blocks. They never meet in one process."""

from typing import Any

import numpy as np
from distributed import Future

from rankfill.backends.arguments import PerBlock
from rankfill.backends.blocks import Layout
from rankfill.backends.cluster import Cluster
from rankfill.backends.spread import Spread, cut, lay_out
from rankfill.core.arrays import Indices
from rankfill.core.entries import Entries
from rankfill.core.errors import RankfillError


def shuffled(cluster: Cluster, parts: list[Future], shape: tuple[int, int]) -> tuple[Spread, int]:
    """The entries of `parts`, and how many were merged into an earlier one.

    Each part is an `Entries` of positive weights, which may be out of order and repeat.
    """
    counts = [cluster.submit(None, _degrees, part, shape) for part in parts]
    degrees = cluster.fetch(cluster.reduce(_added, counts))
    if not degrees[0].any():
        raise RankfillError("there are no observed entries, so there is nothing to fit")
    layout = lay_out(degrees, cluster.n_places)
    pieces = [cluster.submit(None, _cut, part, shape, layout) for part in parts]
    blocks = [
        cluster.submit(place, _joined, *(cluster.submit(None, _some, own, span) for own in pieces))
        for place, span in enumerate(cluster.spans(layout.n_blocks))
    ]
    spread = Spread(cluster, PerBlock(blocks), layout, shape)
    return spread, int(degrees[0].sum()) - len(spread)


def _degrees(part: Entries, shape: tuple[int, int]) -> tuple[Indices, ...]:
    return tuple(np.bincount(part.nodes(side), minlength=size) for side, size in enumerate(shape))


def _added(*counts: tuple[Indices, ...]) -> tuple[Indices, ...]:
    return tuple(sum(side[1:], side[0]) for side in zip(*counts, strict=True))


def _cut(part: Entries, shape: tuple[int, int], layout: Layout) -> list[Entries]:
    return cut(Entries(*part.arrays, shape), layout, in_order=False)


def _some(pieces: list[Entries], span: slice) -> list[Entries]:
    return pieces[span]


def _joined(*pieces: Any) -> PerBlock:
    return PerBlock([Entries.joined(block).in_order() for block in zip(*pieces, strict=True)])
