"""Have a cluster's workers read and check the input. Only ids and counts reach the client."""

import os
from collections.abc import Callable, Hashable
from itertools import accumulate, chain
from typing import Any

import dask.dataframe
import numpy as np
from distributed import Future

from rankfill.backends.cluster import Cluster
from rankfill.backends.shuffle import CHANGED, shuffled
from rankfill.backends.spread import Spread
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.errors import RankfillError
from rankfill.core.observations import MAX_SIDE, Observations
from rankfill.tasks.column_names import COL_NAMES, ROW_NAMES, named, plain
from rankfill.tasks.inputs import Form, as_observations
from rankfill.tasks.placement import Partitions
from rankfill.tasks.ratings.records import Records, frame_columns, read_records
from rankfill.tasks.vocabulary import Coded

Places = dict[Hashable, int]


class FarRecords:
    """Stands in for `Records`. Ids are numbered as if the partitions were read in turn."""

    def __init__(self, data: Any, cluster: Cluster) -> None:
        self._cluster = cluster
        if isinstance(data, Partitions):
            self._parts = [cluster.submit(k, _loaded, load) for k, load in enumerate(data.loaders)]
        else:
            self._parts = _each_partition(_as_frame(data), cluster, _frame_records)
        ids = [cluster.submit(None, _places, part) for part in self._parts]
        labels = [list(places) for places in cluster.fetch(cluster.reduce(_all_places, ids))]
        self.users, self.items = (Coded(own, np.arange(len(own))) for own in labels)
        # From the client's copy: after a lost worker, the rows may come in another order.
        self._places = cluster.submit(None, _all_places, labels)

    def entries(self, shape: tuple[int, int]) -> tuple[Spread, int]:
        parts, self._parts = self._parts, []
        parts = [self._cluster.submit(None, _numbered, part, self._places) for part in parts]
        return shuffled(self._cluster, parts, shape)


def far_matrix(data: Any, cluster: Cluster) -> tuple[Spread, int, Form]:
    """A frame of positions and values, or a table with gaps; its repeats, and its form."""
    frame = _as_frame(data)
    if _holds_triplets(frame):
        parts, form = _each_partition(frame, cluster, _triplets), Form("triplets")
        shape = np.max(_shapes(parts, cluster), axis=0)
    else:
        parts, form = _each_partition(frame, cluster, _table), Form("float64")
        heights = [height for height, _ in _shapes(parts, cluster)]
        if sum(heights) > MAX_SIDE:
            raise RankfillError(f"{sum(heights):,} rows are past the limit of {MAX_SIDE:,}")
        firsts = accumulate(heights, initial=0)
        parts = [cluster.submit(None, _lowered, *each) for each in zip(parts, firsts, strict=False)]
        shape = sum(heights), len(frame.columns)
    return *shuffled(cluster, parts, (int(shape[ROWS]), int(shape[COLS]))), form


def _as_frame(data: Any) -> Any:
    if not isinstance(data, str | os.PathLike):
        return data
    try:
        return dask.dataframe.read_parquet(os.path.abspath(data))
    except (OSError, ValueError) as error:
        raise RankfillError(f"cannot read {os.fspath(data)} as Parquet: {error}") from None


def _holds_triplets(frame: Any) -> bool:
    names, free = [plain(str(label)) for label in frame.columns], list(range(len(frame.columns)))
    if all(named(names, free, patterns) is not None for patterns in (ROW_NAMES, COL_NAMES)):
        return True
    if len(names) in (3, 4) and all(dtype.kind in "iu" for dtype in frame.dtypes.iloc[:2]):
        raise RankfillError(
            f"cannot tell whether the columns {list(frame.columns)} are a table or triplets. "
            "Name triplets' columns row, col and value; or make a table's columns floats"
        )
    return False


def _each_partition(frame: Any, cluster: Cluster, read: Callable[[Any], Any]) -> list[Future]:
    partitions = cluster.client.compute(list(frame.to_delayed()))
    return [cluster.submit(None, _read, read, *each) for each in enumerate(partitions)]


def _read(read: Callable[[Any], Any], number: int, partition: Any) -> Any:
    try:
        return read(partition)
    except RankfillError as error:
        raise RankfillError(f"in partition {number}: {error}") from None


def _loaded(load: Callable[[], tuple[Any, Any, Any, Any]]) -> Records:
    return read_records(*load())


def _frame_records(partition: Any) -> Records:
    return read_records(partition, None, None, None)


def _places(records: Records) -> tuple[Places, ...]:
    return _all_places((records.users.labels, records.items.labels))


def _all_places(*parts: Any) -> tuple[Places, ...]:
    sides = (dict.fromkeys(chain(*labels)) for labels in zip(*parts, strict=True))
    return tuple(dict(zip(labels, range(len(labels)), strict=True)) for labels in sides)


def _numbered(records: Records, places: tuple[Places, Places]) -> Entries:
    try:
        rows, cols = (
            np.fromiter(map(own.__getitem__, ids.labels), np.int32, len(ids.labels))[ids.codes]
            for own, ids in zip(places, records[:2], strict=True)
        )
    except KeyError:
        raise RankfillError(CHANGED) from None
    return Entries(rows, cols, records.values, records.weights, (0, 0))


def _triplets(partition: Any) -> Entries:
    rows, cols, values, weights = frame_columns(partition, 3)
    return Entries.listed(Observations(rows, cols, values, weights=weights))


def _table(partition: Any) -> Entries:
    return Entries.listed(as_observations(partition))


def _shapes(parts: list[Future], cluster: Cluster) -> list[tuple[int, int]]:
    handles = [cluster.submit(None, getattr, part, "shape") for part in parts]
    return [cluster.fetch(handle) for handle in handles]


def _lowered(part: Entries, first: int) -> Entries:
    return Entries(part.rows + first, *part.arrays[1:], part.shape)
