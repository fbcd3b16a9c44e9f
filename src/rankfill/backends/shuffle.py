"""From entries that workers have read in any order, to blocks. They never meet in one process."""

import zlib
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

CHANGED = (
    "the input changed when it was read again for a lost worker. Write it to Parquet files that "
    "stay as they are, and fit from those"
)


def shuffled(cluster: Cluster, parts: list[Future], shape: tuple[int, int]) -> tuple[Spread, int]:
    """The entries of `parts`, and how many were merged into an earlier one.

    Each part is an `Entries` of positive weights, which may be out of order and repeat.
    """
    counts = [cluster.submit(None, _degrees, part, shape) for part in parts]
    degrees = cluster.fetch(cluster.merge(counts))
    if not degrees[0].any():
        raise RankfillError("there are no observed entries, so there is nothing to fit")
    layout = lay_out(degrees, cluster.n_places)
    pieces = [cluster.submit(None, _cut, part, shape, layout) for part in parts]
    blocks = [
        cluster.submit(place, _joined, *(cluster.submit(None, _some, own, span) for own in pieces))
        for place, span in enumerate(cluster.spans(layout.n_blocks))
    ]
    # A lost worker's blocks are read again, and must then be the same.
    checksums = [cluster.submit(None, _checksum, own) for own in blocks]
    blocks = [
        cluster.submit(place, _unchanged, own, cluster.fetch(checksum))
        for place, (own, checksum) in enumerate(zip(blocks, checksums, strict=True))
    ]
    spread = Spread(cluster, PerBlock(blocks), layout, shape)
    return spread, int(degrees[0].sum()) - len(spread)


def _degrees(part: Entries, shape: tuple[int, int]) -> tuple[Indices, ...]:
    _check_within(part, shape)
    return tuple(np.bincount(part.nodes(side), minlength=size) for side, size in enumerate(shape))


def _cut(part: Entries, shape: tuple[int, int], layout: Layout) -> list[Entries]:
    _check_within(part, shape)
    return cut(Entries(*part.arrays, shape), layout, in_order=False)


def _some(pieces: list[Entries], span: slice) -> list[Entries]:
    return pieces[span]


def _joined(*pieces: Any) -> PerBlock:
    return PerBlock([Entries.joined(block).in_order() for block in zip(*pieces, strict=True)])


def _check_within(part: Entries, shape: tuple[int, int]) -> None:
    if any(part.nodes(side).max(initial=-1) >= size for side, size in enumerate(shape)):
        raise RankfillError(CHANGED)


def _checksum(blocks: PerBlock) -> int:
    checksum = 0
    for block in blocks.items:
        # Rounded, since repeats that come in another order have a slightly different mean.
        numbers = ((array.view(np.uint64) + 2**23) >> 24 for array in block.arrays[2:])
        for array in (block.rows, block.cols, *numbers):
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


def _unchanged(blocks: PerBlock, checksum: int) -> PerBlock:
    if _checksum(blocks) != checksum:
        raise RankfillError(CHANGED)
    return blocks
