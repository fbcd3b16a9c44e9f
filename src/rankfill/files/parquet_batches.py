"""The rows of a Parquet file, in batches of bounded size.

A few kilobytes of Parquet can repeat a long text, or a list's item, billions of times.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankfill.files.sheet import check_size, refusing_damage

MAX_UNPACKED_BYTES = 500_000_000
"""Beside an allowance for each row."""
MAX_NESTED_ITEMS = 25_000_000
"""In the lists of one row group."""

_STEP_BYTES = 100_000_000
# Each text is stored as a change to the one before, so no length is known in advance.
_DELTA_STEP_ROWS = 1000


class Outline(NamedTuple):
    columns: list[str]
    nested: list[str]
    """The columns of lists, maps and structures."""
    n_rows: int
    n_cells: int


def read_outline(name: str, source: str | bytes) -> Outline:
    """What the footer says. `source` is the file's path or its content."""
    with refusing_damage(name, "Parquet"), _opened(source) as raw:
        file = pq.ParquetFile(raw)
        schema = file.schema_arrow
        nested = [field.name for field in schema if pa.types.is_nested(field.type)]
        n_rows = sum(file.metadata.row_group(k).num_rows for k in range(file.num_row_groups))
        return Outline(schema.names, nested, n_rows, n_rows * file.metadata.num_columns)


def read_batches(
    name: str,
    source: str | bytes,
    n_rows: int,
    columns: Sequence[str] | None = None,
    bytes_per_row: int = 200,
) -> Iterator[Any]:
    """Arrow tables of about `n_rows` at most, with the named columns or all."""
    with refusing_damage(name, "Parquet"), _opened(source) as raw:
        file = pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
        wanted = set(file.schema_arrow.names if columns is None else columns)
        paths = enumerate(file.reader.column_paths)
        leaves = [leaf for leaf, path in paths if path[0] in wanted]
        budget, n_bytes, n_waiting, waiting = MAX_UNPACKED_BYTES, 0, 0, []
        for group in range(file.num_row_groups):
            step = min(n_rows, _safe_step(name, raw, file, group, leaves, bytes_per_row))
            # Arrow keeps what it has read for a request, so each row group gets its own.
            n_left = file.metadata.row_group(group).num_rows
            for batch in file.reader.iter_batches(step, [group], leaves, use_threads=False):
                # Arrow takes the file's word for it that text is UTF-8.
                batch.validate(full=True)
                budget += bytes_per_row * len(batch)
                check_size(name, n_bytes := n_bytes + _size(batch), budget, "bytes unpacked")
                waiting.append(batch)
                n_left, n_waiting = n_left - len(batch), n_waiting + len(batch)
                if n_left < 0:
                    break
                if 2 * n_waiting >= n_rows:
                    yield pa.Table.from_batches(waiting).combine_chunks()
                    n_waiting, waiting = 0, []
            if n_left:
                raise ValueError(f"row group {group + 1} has not the rows that its footer states")
        if n_waiting:
            yield pa.Table.from_batches(waiting).combine_chunks()


def _opened(source: str | bytes) -> Any:
    # Arrow would take a path such as s3://bucket/key for an address.
    return pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(source)


def _safe_step(
    name: str, raw: Any, file: Any, group: int, leaves: list[int], bytes_per_row: int
) -> int:
    """How many rows can be unpacked at once, if every cell is its column's longest."""
    # On a damaged footer, `column` aborts the process, where a read of no rows raises an error.
    next(file.reader.iter_batches(0, [group], leaves, use_threads=False), None)
    about = file.metadata.row_group(group)
    chunks = [about.column(leaf) for leaf in leaves]
    budget = MAX_UNPACKED_BYTES + bytes_per_row * about.num_rows
    check_size(name, sum(c.total_uncompressed_size for c in chunks), budget, "bytes unpacked")
    n_items = [max(chunk.num_values - about.num_rows, 0) for chunk in chunks]
    check_size(name, sum(n_items), MAX_NESTED_ITEMS, "items in lists")
    row_bytes, step = 1, about.num_rows
    for leaf, chunk, n_more in zip(leaves, chunks, n_items, strict=True):
        longest = max(8, file.schema.column(leaf).length or 0)
        if chunk.physical_type == "BYTE_ARRAY":
            longest = chunk.total_uncompressed_size
            if longest * chunk.num_values * len(chunks) > _STEP_BYTES:
                if "DELTA_BYTE_ARRAY" in chunk.encodings:
                    longest, step = 0, min(step, _DELTA_STEP_ROWS)
                else:
                    longest = _longest_repeated(raw, file, group, leaf)
        # One row may hold all the items.
        check_size(name, longest * n_more, budget, "bytes unpacked")
        row_bytes += longest
    return max(1, min(step, _STEP_BYTES // row_bytes))


def _longest_repeated(raw: Any, file: Any, group: int, leaf: int) -> int:
    """The length of the longest text in a column's dictionary, which comes with its first row."""
    chunk = file.metadata.row_group(group).column(leaf)
    if not any("DICTIONARY" in encoding for encoding in chunk.encodings):
        return 0
    coded = pq.ParquetFile(
        raw, metadata=file.metadata, read_dictionary=[leaf], buffer_size=1 << 20, pre_buffer=False
    )
    for batch in coded.reader.iter_batches(1, [group], [leaf], use_threads=False):
        cells = batch.column(0)
        while pa.types.is_nested(cells.type):
            cells = cells.field(0) if pa.types.is_struct(cells.type) else cells.values
        if pa.types.is_dictionary(cells.type):
            return _longest(cells.dictionary)
        break
    return 0


def _size(batch: Any) -> int:
    """In bytes, once categories are spelled out."""
    coded = (cells for cells in batch.columns if pa.types.is_dictionary(cells.type))
    lengths = (pc.binary_length(cells.dictionary).take(cells.indices) for cells in coded)
    plain = (cells for cells in batch.columns if not pa.types.is_dictionary(cells.type))
    return sum(cells.nbytes for cells in plain) + sum(pc.sum(n).as_py() or 0 for n in lengths)


def _longest(texts: Any) -> int:
    return pc.max(pc.binary_length(texts)).as_py() or 0
