"""The memory that a fit needs beside its input, so that one too large is refused at once.

The constants are rounded up from measured peaks.
"""

from rankfill.backends.blocks import Blocks
from rankfill.core.counts import Counts
from rankfill.core.memory import require_memory
from rankfill.kernels.lanes import padded_width

_REMEDY = "Lower the rank, free some memory, or fit on a Dask cluster"


def require_for_completion(entries: Counts, rank: int, home: Blocks) -> None:
    """For the index, the factors, and the covariances of nodes that have entries to spare."""
    thick = sum(min(size, len(entries) // (rank + 1)) for size in entries.shape)
    by_node = sum(entries.shape) * (100 + 32 * rank) + thick * 8 * padded_width(rank) * (rank + 8)
    _require(entries, rank, home, per_entry=110, by_node=by_node)
    # Thin nodes are set aside, which takes a second copy of the rest.
    if any((degrees <= rank).any() for degrees in entries.degrees):
        _require(entries, rank, home, per_entry=180, by_node=by_node)


def require_for_ratings(entries: Counts, rank: int, n_features: int, home: Blocks) -> None:
    by_node = sum(entries.shape) * (20 * n_features + 40 * padded_width(rank))
    _require(entries, rank, home, per_entry=48, by_node=by_node)


def require_for_sweeps(entries: Counts, rank: int, itemsize: int, home: Blocks) -> None:
    """For stored messages of this `itemsize`, if not 0, and for the sums that blocks share."""
    # A worker holds the old messages while it makes the new.
    copies = 2 * (2 if home.is_remote else 1) * bool(itemsize)
    per_entry = 40 * home.is_remote + copies * (itemsize * padded_width(rank) + 16)
    # Its own sums, another worker's, and the two together.
    totals = 0 if entries.is_whole else 3 * 8 * min(entries.shape) * (padded_width(rank) + 1) ** 2
    _require(entries, rank, home, per_entry=per_entry, per_place=totals)


def _require(
    entries: Counts, rank: int, home: Blocks, per_entry: int, by_node: int = 0, per_place: int = 0
) -> None:
    work = f"a fit of {len(entries):,} entries at rank {rank}"
    by_place = per_place + per_entry * len(entries) // home.n_places
    if home.is_remote:
        first = "Add workers, raise their" if per_place < by_place / 2 else "Raise the workers'"
        remedy = f"{first} --memory-limit, or lower the rank"
        require_memory(by_place, f"on each worker, {work}", remedy, home.free_memory())
        require_memory(by_node, f"on the client, {work}", "Lower the rank, or free some memory")
    else:
        require_memory(by_place + by_node, work, _REMEDY)
