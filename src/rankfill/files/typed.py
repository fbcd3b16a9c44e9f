"""Formats whose cells have types: .npy, MatrixMarket, and what Parquet shares with them."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rankfill.core.errors import RankfillError
from rankfill.files.sheet import TEXT, Edits, Sheet, Texts, check_size, refusing_damage


def check_floats_hold(name: str, integers: NDArray[Any], col: int) -> None:
    if np.abs(integers.astype(float)).max(initial=0) >= 2**53:
        raise RankfillError(
            f"{name}: the fills need floats, which cannot hold the large integers in column "
            f"{col + 1}; write to a .csv file instead"
        )


@dataclass(frozen=True, kw_only=True)
class ArraySheet(Sheet):
    format = ".npy"

    array: NDArray[Any]

    def rewritten(self, edits: Edits) -> bytes:
        def numbers(texts: Texts) -> NDArray[Any]:
            return pc.if_else(pc.equal(texts, ""), "nan", texts).cast(pa.float64()).to_numpy()

        new = numbers(edits.texts)
        added = np.array([numbers(texts) for texts in edits.added]).T
        every = np.r_[new, added.ravel()]
        with np.errstate(invalid="ignore", over="ignore"):
            fits = self.array.dtype.kind == "f" or (every.astype(self.array.dtype) == every).all()
        for col in range(0 if fits else self.array.shape[1]):
            check_floats_hold(self.name, self.array[:, col], col)
        array = self.array.astype(self.array.dtype if fits else np.float64)
        array[edits.rows, edits.cols] = new
        file = BytesIO()
        np.save(file, np.vstack([array, added.astype(array.dtype)]) if edits.added else array)
        return file.getvalue()


@dataclass(frozen=True, kw_only=True)
class MatrixMarketSheet(Sheet):
    format = "MatrixMarket"

    matrix: Any

    def rewritten(self, edits: Edits) -> bytes:
        from scipy.io import mmwrite
        from scipy.sparse import coo_array

        new, file = edits.texts.cast(pa.float64()).to_numpy(), BytesIO()
        if isinstance(self.matrix, np.ndarray):
            matrix: Any = self.matrix.astype(np.float64)
            matrix[edits.rows, edits.cols] = new
        else:
            entries = np.array([self.matrix.row + 1, self.matrix.col + 1, self.matrix.data], float)
            entries[2, edits.rows - 1] = new
            added = np.array([texts.cast(pa.float64()) for texts in edits.added]).reshape(3, -1)
            entries = np.hstack([entries, added])
            matrix = coo_array((entries[2], entries[:2].astype(int) - 1), self.matrix.shape)
        mmwrite(file, matrix, symmetry="general")
        return file.getvalue()


def read_npy(name: str, data: bytes, max_cells: int) -> Sheet:
    with refusing_damage(name, ".npy"):
        array = np.load(BytesIO(data), allow_pickle=False)
    check_size(name, array.size, max_cells)
    return ArraySheet(name=name, unit="row", array=array, **_by_row(name, array))


def read_matrix_market(name: str, data: bytes, max_cells: int) -> Sheet:
    """Rows and columns keep the file's numbers, from 1. A symmetric file gives both halves."""
    from scipy.io import mminfo, mmread

    with refusing_damage(name, "MatrixMarket"):
        _, _, n_entries, layout, field, _ = mminfo(BytesIO(data))
        check_size(name, n_entries * (3 if layout == "coordinate" else 1), max_cells)
        if field == "complex":
            raise RankfillError(f"{name} holds complex numbers")
        matrix: Any = mmread(BytesIO(data), spmatrix=False)
    if layout != "coordinate":
        return MatrixMarketSheet(name=name, matrix=matrix, unit="row", **_by_row(name, matrix))
    table = pa.table({"row": matrix.row + 1, "column": matrix.col + 1, "value": matrix.data})
    table = table.drop_columns("value") if field == "pattern" else table
    return MatrixMarketSheet(name=name, matrix=matrix, unit="entry", **by_column(name, table))


def by_column(name: str, table: Any, n_before: int = 0) -> dict[str, Any]:
    """The fields of a sheet for an Arrow table, which follows `n_before` rows of its file."""
    if not table.num_rows or not table.num_columns:
        raise RankfillError(f"{name} is empty")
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


def _by_row(name: str, array: NDArray[Any]) -> dict[str, Any]:
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not array.size:
        raise RankfillError(
            f"{name} holds {array.dtype} of shape {array.shape}; "
            "give real numbers in rows and columns"
        )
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
