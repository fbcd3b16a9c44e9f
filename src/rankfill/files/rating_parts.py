"""Ratings in a Parquet file or folder, whose numbers are never turned into text."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.core.memory import require_memory
from rankfill.files.fields import Fields
from rankfill.files.numbers import sentinels
from rankfill.files.options import TableOptions
from rankfill.files.parquet import parquet_sheet
from rankfill.files.parquet_batches import read_batches
from rankfill.files.parquet_folder import Part, find_parts
from rankfill.files.rating_blocks import Block, BlockReader
from rankfill.files.records import SAMPLE_RECORDS
from rankfill.files.sheet import MAX_ROWS, TEXT, check_size, is_blank, refusing_damage
from rankfill.files.source import refuse_sheet_option
from rankfill.files.triplets import lacks_weight
from rankfill.files.typed import as_texts

_BATCH_ROWS = 500_000


class ParquetRatings:
    """The files and the roles of their columns, found from footers and the first rows alone.

    It pickles, so another process can read some of the `parts` by the same rules.
    """

    def __init__(
        self,
        path: str,
        options: TableOptions,
        fields: Fields,
        with_values: bool = True,
        content: bytes | None = None,
    ) -> None:
        refuse_sheet_option(path, options)
        self.name = path
        self.parts = [part for part in find_parts(path, content) if part.n_rows > 0]
        if not self.parts:
            raise RankfillError(f"{path} is empty")
        first = self.parts[0]
        self._names = [*first.columns, *first.keys]
        for part in self.parts:
            if sorted(names := [*part.columns, *part.keys]) != sorted(self._names):
                raise RankfillError(
                    f"{part.name} has the columns {', '.join(names)}, but {first.name} has "
                    f"{', '.join(self._names)}; a folder must hold the parts of one table"
                )
        self.reader = BlockReader(parquet_sheet(path, self._head()), options, fields, with_values)

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @property
    def columns(self) -> list[str]:
        """The names of the users' and items' columns, then the ratings' and any weights'."""
        return [self._names[col] for col in self._needed]

    @property
    def _needed(self) -> list[int]:
        at = self.reader.positions
        return [at.row, at.col, *at.numeric]

    def blocks(self, parts: Sequence[Part] | None = None) -> Iterator[Block]:
        """The records of `parts`, or of all, in order. Only the `columns` are read."""
        parts = self.parts if parts is None else parts
        n_rows = sum(part.n_rows for part in parts)
        check_size(self.name, n_rows, MAX_ROWS, "rows")
        require_memory(
            8 * n_rows * (len(self._needed) - 1),
            f"reading the {n_rows:,} rows of {self.name}",
            "Use a larger machine, or several with --scheduler",
        )
        for part in parts:
            n_before = 0
            for table in self._tables(part, _BATCH_ROWS, self.columns):
                with refusing_damage(part.name, "Parquet"):
                    block = self._as_stored(part.name, table, n_before)
                # Whatever needs a closer look, or a refusal, goes the way of any other file.
                yield block or self.reader.parse(
                    self.reader.records(parquet_sheet(part.name, table, n_before))
                )
                n_before += len(table)

    def _head(self) -> Any:
        """The first rows as text, so that it does not matter where the files divide them."""
        tables, n_rows = [], 0
        flat = [name for name in self._names if name not in self.parts[0].nested] or self._names
        for table in (t for p in self.parts for t in self._tables(p, 2 * SAMPLE_RECORDS, flat)):
            with refusing_damage(self.name, "Parquet"):
                texts = [as_texts(column.chunk(0)) for column in table.columns]
            tables.append(pa.table(texts, self._names))
            if (n_rows := n_rows + len(table)) >= SAMPLE_RECORDS:
                break
        if not tables:
            raise RankfillError(f"{self.name} is empty")
        return pa.concat_tables(tables)

    def _tables(self, part: Part, n_rows: int, wanted: list[str]) -> Iterator[Any]:
        """Batches with every column in its place, and nulls in those that are not `wanted`."""
        stored = list(dict.fromkeys(name for name in wanted if name not in part.keys))
        for table in read_batches(part.name, part.source, n_rows, stored):
            found: dict[str, list[Any]] = {}
            for name, column in zip(table.column_names, table.columns, strict=True):
                found.setdefault(name, []).append(column)
            for name in set(wanted) & set(part.keys):
                found[name] = [pa.repeat(pa.scalar(part.keys[name], TEXT), len(table))]
            nulls = pa.nulls(len(table))
            columns = [found[name].pop(0) if name in found else nulls for name in self._names]
            yield pa.table(columns, self._names)

    def _as_stored(self, name: str, table: Any, n_before: int) -> Block | None:
        """The batch without turning numbers into text, if nothing in it is amiss."""
        users, items, *numeric = (table.column(col).chunk(0) for col in self._needed)
        numbers = np.empty((len(table), len(numeric)), order="F")
        for column, cells in zip(numbers.T, numeric, strict=True):
            if not pa.types.is_integer(cells.type) and not pa.types.is_floating(cells.type):
                return None
            column[:] = _gaps_as_nan(cells, self.reader.options.missing)
        users, items = _as_ids(users), _as_ids(items)
        if users is None or items is None or np.isinf(numbers).any():
            return None
        if len(numeric) > 1 and lacks_weight(numbers).any():
            return None
        return Block(name, users, items, numbers, np.arange(len(table)) + n_before + 1, [])


def _as_ids(cells: Any) -> Any:
    """Integers or text, unless an id is missing."""
    if pa.types.is_integer(cells.type):
        return None if cells.null_count else cells
    is_text = cells.type in (pa.string(), TEXT) and not cells.null_count
    texts = cells if is_text else as_texts(cells)
    return None if is_blank(texts).any() else texts


def _gaps_as_nan(cells: Any, missing: Sequence[str]) -> Floats:
    values = cells.to_numpy(zero_copy_only=False)
    if marks := sentinels(missing, "."):
        # In the column's own precision, where -99.9 is another number.
        with np.errstate(over="ignore"):
            stored = np.array(marks, values.dtype if values.dtype.kind == "f" else float)
        return np.where(np.isin(values, stored), np.nan, values.astype(float))
    return values
