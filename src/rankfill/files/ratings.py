"""A file of ratings or pairs of any size, read a block at a time into plain arrays."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.files.fields import Fields, Positions
from rankfill.files.id_codes import IdCoder
from rankfill.files.options import TableOptions
from rankfill.files.rating_blocks import Block, BlockReader
from rankfill.files.records import Records
from rankfill.files.source import Source, opened
from rankfill.files.triplets import Ids

if TYPE_CHECKING:
    from rankfill.files.rating_parts import ParquetRatings

MAX_CELLS = 200_000_000
"""In a workbook, .npy or MatrixMarket file, which is read whole."""

_PLACES_KEPT = 100
# Enough to go on reading while the ids of several blocks are coded at once.
_BLOCKS_AHEAD = 16

T = TypeVar("T")


@dataclass
class Places:
    """A count of lines, and the file and number of the first few."""

    count: int = 0
    first: list[tuple[str, int]] = field(default_factory=list)

    def add(self, name: str, lines: Indices | list[int]) -> None:
        self.count += len(lines)
        self.first += [(name, int(line)) for line in lines[: _PLACES_KEPT - len(self.first)]]


class RatingColumns(NamedTuple):
    """The records that have their rating, in order. Repeated pairs are kept."""

    users: Ids
    items: Ids
    values: Floats
    """NaN if only pairs were asked for."""
    weights: Floats | None
    unrated: Places
    others: Places
    """Titles, notes, totals and repeats of the header."""


class RatingsFile(NamedTuple):
    head: Records
    """The first records, which name the file and its columns."""
    positions: Positions
    columns: RatingColumns


def read_ratings_file(
    path: str, options: TableOptions, fields: Fields, with_values: bool = True
) -> RatingsFile:
    """Read a file, a folder of Parquet files or, for ``-``, standard input, in linear time."""
    if parquet := find_parquet_ratings(path, options, fields, with_values):
        return _read_parquet(parquet)
    with opened(path) as source:
        if source.format != "Parquet":
            return _read_sheets(source, options, fields, with_values)
        from rankfill.files.rating_parts import ParquetRatings

        # A pipe: Parquet is read from its end, so all of it has to arrive first.
        piped = ParquetRatings(source.name, options, fields, with_values, source.content())
        return _read_parquet(piped)


def find_parquet_ratings(
    path: str, options: TableOptions, fields: Fields, with_values: bool = True
) -> "ParquetRatings | None":
    """The files and columns of a Parquet file or folder. For anything else, None."""
    if path == "-":
        return None
    if not os.path.isdir(path):
        if not os.path.isfile(path):
            return None
        with opened(path) as source:
            if source.format != "Parquet":
                return None
    from rankfill.files.rating_parts import ParquetRatings

    return ParquetRatings(path, options, fields, with_values)


def gather(blocks: Iterator[Block], positions: Positions) -> RatingColumns:
    """Join blocks, holding little more than the result: 16 bytes a record, 24 with a weight."""
    users, items, unrated, others = IdCoder(), IdCoder(), Places(), Places()
    numbers = [bytearray() for _ in positions.numeric]
    for block in blocks:
        others.add(block.name, block.other_lines)
        if (gaps := np.isnan(block.numbers[:, :1]).any(axis=1)).any():
            unrated.add(block.name, block.lines[gaps])
            ids = {"users": block.users.filter(~gaps), "items": block.items.filter(~gaps)}
            block = block._replace(numbers=block.numbers[~gaps], **ids)
        users.add(block.users)
        items.add(block.items)
        for kept, column in zip(numbers, block.numbers.T, strict=True):
            kept.extend(np.ascontiguousarray(column).data)
    user_ids, item_ids = users.finish(), items.finish()
    columns = [np.frombuffer(kept) for kept in numbers]
    values = columns[0] if columns else np.broadcast_to(np.nan, len(user_ids.codes))
    weights = columns[1] if len(columns) > 1 else None
    return RatingColumns(user_ids, item_ids, values, weights, unrated, others)


def _read_parquet(parquet: "ParquetRatings") -> RatingsFile:
    head, positions = parquet.reader.head, parquet.reader.positions
    with closing(_ahead(parquet.blocks())) as blocks:
        return RatingsFile(head, positions, gather(blocks, positions))


def _read_sheets(
    source: Source, options: TableOptions, fields: Fields, with_values: bool
) -> RatingsFile:
    with closing(_ahead(source.blocks(options, MAX_CELLS))) as sheets:
        reader = BlockReader(first := next(sheets), options, fields, with_values)
        blocks = (reader.parse(reader.records(sheet)) for sheet in chain([first], sheets))
        return RatingsFile(reader.head, reader.positions, gather(blocks, reader.positions))


def _ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Make the next few items on a second thread while the earlier ones are in use."""
    # The first is made here, where Ctrl-C can end a wait for standard input.
    item, pool = next(items, None), ThreadPoolExecutor(1)
    try:
        following = deque(pool.submit(next, items, None) for _ in range(_BLOCKS_AHEAD))
        while item is not None:
            yield item
            item = following.popleft().result()
            following.append(pool.submit(next, items, None))
    finally:
        pool.shutdown(cancel_futures=True)
