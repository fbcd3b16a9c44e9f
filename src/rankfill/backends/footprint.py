"""The memory that a fit needs beside its input, so that one too large is refused at once.

The constants are rounded up from measured peaks.
"""

from rankfill.backends.blocks import Blocks
from rankfill.core.counts import Counts
from rankfill.core.memory import require_memory
from rankfill.kernels.lanes import LANES

_REMEDY = "Lower the rank, free some memory, or fit on a Dask cluster"


def require_for_completion(entries: Counts, rank: int, home: Blocks) -> None:
    """For the index, the factors, and each node's covariance. Messages are checked when made."""
    width = _padded(rank)
    occupied = sum(min(size, len(entries)) for size in entries.shape)
    by_node = sum(entries.shape) * (64 + 32 * width) + occupied * 8 * width * (rank + 6)
    _require(entries, rank, home, 110, by_node)
    # Thin nodes are set aside, which takes a second copy of the rest.
    if any((degrees <= rank).any() for degrees in entries.degrees):
        _require(entries, rank, home, 180, by_node)


def require_for_ratings(entries: Counts, rank: int, n_features: int, home: Blocks) -> None:
    """Messages are checked when made."""
    _require(entries, rank, home, 48, sum(entries.shape) * 8 * (4 * n_features + 8 * _padded(rank)))


def require_for_messages(entries: Counts, rank: int, itemsize: int, home: Blocks) -> None:
    """A vector and a variance each way. A worker holds the old ones while it makes the new."""
    copies = 2 if home.is_remote else 1
    _require(entries, rank, home, 40 + copies * 2 * (itemsize * _padded(rank) + 8), 0)


def _require(entries: Counts, rank: int, home: Blocks, per_entry: int, by_node: int) -> None:
    work, by_entry = f"a fit of {len(entries):,} entries at rank {rank}", per_entry * len(entries)
    if home.is_remote:
        remedy = "Add workers, raise their --memory-limit, or lower the rank"
        require_memory(by_entry, f"on the workers, {work}", remedy, home.free_memory())
        require_memory(by_node, f"on the client, {work}", "Lower the rank, or free some memory")
    else:
        require_memory(by_entry + by_node, work, _REMEDY)


def _padded(rank: int) -> int:
    return -(-rank // LANES) * LANES
