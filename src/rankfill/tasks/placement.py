"""Where a fit runs, and whether its input is at hand."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rankfill.backends.blocks import Blocks
from rankfill.backends.pool import open_pool
from rankfill.core.errors import RankfillError

INSTALL_DASK = 'install the extra "dask", as with pip install ".[dask]"'


@dataclass(frozen=True)
class Partitions:
    """Ratings that a cluster's workers read for themselves."""

    loaders: Sequence[Callable[[], tuple[Any, Any, Any, Any]]]
    """Each returns users, items, ratings, and weights or None."""


def check_backend(backend: Any) -> None:
    # Whoever holds a client has imported its library.
    library = sys.modules.get("distributed")
    if backend is None or (library and isinstance(backend, library.Client)):
        return
    shown = repr(backend) if isinstance(backend, str) else f"a {type(backend).__name__}"
    raise RankfillError(
        f"backend is {shown}; expected None, for this machine's threads, or a "
        f"dask.distributed.Client, for which you must {INSTALL_DASK}"
    )


@contextmanager
def open_home(backend: Any, threads: int | None) -> Iterator[Blocks]:
    with open_pool(threads) as pool:
        if backend is None:
            yield Blocks(pool)
        else:
            from rankfill.backends.cluster import Cluster

            yield Cluster(backend, pool, threads)


def is_afar(data: Any, home: Blocks) -> bool:
    """Whether workers are to read the input: a Dask frame, a path to Parquet, or `Partitions`."""
    is_frame = hasattr(data, "__dask_graph__") and hasattr(data, "columns")
    afar = is_frame or isinstance(data, str | os.PathLike | Partitions)
    if afar and not home.is_remote:
        kind, remedy = ("a Dask frame", "compute it") if is_frame else ("a path", "read the file")
        raise RankfillError(
            f"{kind} needs a Dask client as the backend; pass one, or {remedy} first"
        )
    return afar
