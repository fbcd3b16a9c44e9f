"""Formats whose cells have types (Parquet, .npy and MatrixMarket): what their sheets share."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rankfill.core.errors import RankfillError
from rankfill.files.sheet import MAX_COLUMNS, TEXT, Texts, check_size


def check_floats_hold(name: str, integers: NDArray[Any], col: int) -> None:
    if np.abs(integers.astype(float)).max(initial=0) >= 2**53:
        raise RankfillError(
            f"{name}: the fills need floats, which cannot hold the large integers in column "
            f"{col + 1}; write to a .csv file instead"
        )


def by_column(name: str, table: Any, n_before: int = 0) -> dict[str, Any]:
    """The fields of a sheet for an Arrow table, which follows `n_before` rows of its file."""
    if not table.num_rows or not table.num_columns:
        raise RankfillError(f"{name} is empty")
    check_size(name, table.num_columns, MAX_COLUMNS, "columns")
    chunks = []
    for title, column in zip(table.column_names, table.columns, strict=True):
        chunks += [pa.array([title], TEXT), *map(as_texts, column.chunks)]
    rows = np.arange(table.num_rows + 1)
    return {
        "texts": pa.concat_arrays(chunks),
        "starts": rows,
        "stride": len(rows),
        "widths": np.full(len(rows), table.num_columns, np.int32),
        "lines": rows + n_before,
        "decimal": ".",
        "header": True,
    }


def by_row(name: str, array: NDArray[Any]) -> dict[str, Any]:
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not array.size:
        raise RankfillError(
            f"{name} holds {array.dtype} of shape {array.shape}; "
            "give real numbers in rows and columns"
        )
    check_size(name, array.shape[1], MAX_COLUMNS, "columns")
    rows = np.arange(len(array))
    # Arrow takes the machine's byte order, and no long doubles.
    native = np.dtype(f"{array.dtype.kind}{min(array.dtype.itemsize, 8)}")
    return {
        "texts": as_texts(pa.array(array.astype(native, copy=False).ravel())),
        "starts": rows * array.shape[1],
        "widths": np.full(len(rows), array.shape[1]),
        "lines": rows + 1,
        "decimal": ".",
        "header": False,
    }


def as_texts(cells: Any) -> Texts:
    """Arrow writes each number with the fewest digits that read back as the same number."""
    if not pa.types.is_duration(cells.type):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cells.cast(TEXT).fill_null("")
    # Durations, lists, structures and bytes.
    return pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()], TEXT)
