"""Refuse work that cannot fit in memory, before it starts."""

import math
from contextlib import suppress
from pathlib import Path

from rankfill.core.errors import RankfillError

# Less than this is not worth asking the system about.
_TRIFLE = 2**27
_CONTAINER = Path("/sys/fs/cgroup/memory.max")


def require_memory(needed: float, work: str, remedy: str, free: float | None = None) -> None:
    """`needed` bytes must be `free`, by default in this process."""
    if free is None:
        free = free_memory() if needed > _TRIFLE else math.inf
    if needed > free:
        raise RankfillError(
            f"{work} needs about {_spelled(needed)} of memory, and {_spelled(free)} is free. "
            f"{remedy}"
        )


def free_memory() -> float:
    """What the machine has to spare, within any limit on this container or this process."""
    import psutil

    process = psutil.Process()
    held, free = process.memory_info(), float(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):
        free = min(free, int(_CONTAINER.read_text()) - held.rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        free = min(free, limit - held.vms)
    return max(free, 0.0)


def _spelled(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"
