"""`--scheduler`: fit on a Dask cluster, whose workers read Parquet files for themselves."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from rankfill.cli.options import take_fields
from rankfill.cli.ratings import describe_columns, read_ratings
from rankfill.core.errors import RankfillError
from rankfill.core.wording import counted
from rankfill.files.options import TableOptions
from rankfill.files.ratings import find_parquet_ratings, gather
from rankfill.tasks.placement import INSTALL_DASK, Partitions
from rankfill.tasks.vocabulary import Coded

if TYPE_CHECKING:
    from rankfill.files.rating_parts import ParquetRatings

_SECONDS_TO_CONNECT = 10


class Input(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    """For `Recommender.fit`."""
    labels: tuple[list[str], list[str]]
    """Of the users and the items, if this process has read them."""
    notes: list[str]


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`; None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise RankfillError(f"--scheduler needs Dask: {INSTALL_DASK}") from None
    # Dask would log a traceback for each failure that the command then explains.
    for name in ("distributed", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        get_address_host_port(address)  # A client that fails on this is slow to clean up.
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RankfillError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        yield client


def read_for(client: Any, path: str, reading: dict[str, Any]) -> Input:
    """Read ratings here, unless they are in Parquet files and there are workers to do it."""
    options = dict(reading)
    fields = take_fields(options)
    if client is None or not (
        parquet := find_parquet_ratings(path, TableOptions(**options), fields)
    ):
        name, users, items, values, weights, notes = read_ratings(path, reading)
        return Input(name, (users, items, values, weights), (users.labels, items.labels), notes)
    parts = Partitions([partial(_read_part, parquet, k) for k in range(len(parquet.parts))])
    notes = [
        describe_columns(parquet.reader.head, parquet.reader.positions),
        f"The workers read {counted(parquet.n_rows, 'record')}, and left out any with no rating.",
    ]
    return Input(path, (parts,), ([], []), notes)


def _read_part(parquet: "ParquetRatings", number: int) -> tuple[Any, Any, Any, Any]:
    read = gather(parquet.blocks(parquet.parts[number : number + 1]), parquet.reader.positions)
    return Coded(*read.users), Coded(*read.items), read.values, read.weights
