"""A Parquet file as a sheet."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankfill.core.errors import RankfillError
from rankfill.files.parquet_batches import read_batches, read_outline
from rankfill.files.sheet import TEXT, Edits, Sheet, Texts, check_size, refusing_damage
from rankfill.files.typed import by_column, check_floats_hold


@dataclass(frozen=True, kw_only=True)
class ParquetSheet(Sheet):
    """Row 0 holds the names."""

    format = "Parquet"

    table: Any

    def rewritten(self, edits: Edits) -> bytes:
        columns = [column.combine_chunks() for column in self.table.columns]
        for col in np.unique(edits.cols).tolist():
            here = edits.cols == col
            changed = np.zeros(self.table.num_rows, bool)
            changed[edits.rows[here] - 1] = True
            old, new = self._in_one_type(col, columns[col], edits.texts.filter(here))
            columns[col] = pc.replace_with_mask(old, changed, new)
        for col, added in enumerate(edits.added):
            texts = pc.if_else(pc.equal(added, ""), None, added)
            columns[col] = pa.concat_arrays(self._in_one_type(col, columns[col], texts))
        fields = [f.with_type(c.type) for f, c in zip(self.table.schema, columns, strict=True)]
        # pandas notes its types and the length of its index, and either may no longer hold.
        same = not edits.added and fields == list(self.table.schema)
        schema = pa.schema(fields, self.table.schema.metadata if same else None)
        file = BytesIO()
        pq.write_table(pa.table(columns, schema=schema), file)
        return file.getvalue()

    def _in_one_type(self, col: int, old: Any, texts: Texts) -> tuple[Any, Any]:
        """A column and its new cells, in the column's type if that can hold them."""
        if pa.types.is_dictionary(old.type):
            old = old.dictionary_decode()
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return old, texts.cast(old.type)
        new = texts.cast(pa.float64())
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            # Integers spelled with an exponent, or decimals with more places than their type.
            return old, new.cast(old.type)
        # By way of text, since a decimal's own cast misses the nearest float.
        widened = old.cast(TEXT).cast(pa.float64())
        if pa.types.is_integer(old.type):
            check_floats_hold(self.name, old.drop_null().to_numpy(), col)
        return widened, new


def read_parquet(name: str, data: bytes, max_cells: int) -> Sheet:
    with refusing_damage(name, "Parquet"):
        check_size(name, read_outline(name, data).n_cells, max_cells)
        tables = list(read_batches(name, data, max_cells, bytes_per_row=0))
        if not tables:
            raise RankfillError(f"{name} is empty")
        return parquet_sheet(name, pa.concat_tables(tables))


def parquet_sheet(name: str, table: Any, n_before: int = 0) -> Sheet:
    with refusing_damage(name, "Parquet"):
        return ParquetSheet(name=name, unit="row", table=table, **by_column(name, table, n_before))
