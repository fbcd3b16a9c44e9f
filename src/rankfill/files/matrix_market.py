"""A MatrixMarket file as a sheet."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.io import mminfo, mmread, mmwrite
from scipy.sparse import coo_array

from rankfill.core.errors import RankfillError
from rankfill.files.sheet import Edits, Sheet, check_size, flags, refusing_damage
from rankfill.files.text import lines_of
from rankfill.files.typed import by_column, by_row

_REAL = r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)"
_INTEGER = r"[-+]?[0-9]+(\.0*)?"


@dataclass(frozen=True, kw_only=True)
class MatrixMarketSheet(Sheet):
    format = "MatrixMarket"

    matrix: Any

    def rewritten(self, edits: Edits) -> bytes:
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


def read_matrix_market(name: str, data: bytes, max_cells: int) -> Sheet:
    """Rows and columns keep the file's numbers, from 1. A symmetric file gives both halves."""
    with refusing_damage(name, "MatrixMarket"):
        n_rows, n_cols, n_entries, layout, field, symmetry = mminfo(BytesIO(data))
        check_size(name, n_entries * (3 if layout == "coordinate" else 1), max_cells)
        if field == "complex":
            raise RankfillError(f"{name} holds complex numbers")
        if not n_entries:
            raise RankfillError(f"{name} is empty")
        # SciPy crashes on a last line that has anything but a line end after its number.
        data += b"\n"
        _check_entries(name, data, layout, field)
        if n_entries > len(data) or (symmetry != "general" and n_rows != n_cols):
            raise ValueError("its sizes do not fit its entries")
        matrix: Any = mmread(BytesIO(data), spmatrix=False)
    if layout != "coordinate":
        return MatrixMarketSheet(name=name, matrix=matrix, unit="row", **by_row(name, matrix))
    table = pa.table({"row": matrix.row + 1, "column": matrix.col + 1, "value": matrix.data})
    table = table.drop_columns("value") if field == "pattern" else table
    return MatrixMarketSheet(name=name, matrix=matrix, unit="entry", **by_column(name, table))


def _check_entries(name: str, data: bytes, layout: str, field: str) -> None:
    """SciPy ignores what follows a number, so it would read 1,5 as 1."""
    lines = lines_of(name, data)[0].view(pa.large_binary())
    value = [] if field == "pattern" else [_INTEGER if "integer" in field else _REAL]
    cells = ["[0-9]+"] * 2 * (layout == "coordinate") + value
    pattern = r"^\s*" + r"\s+".join(cells) + r"[ \t]*\r?\n$"
    written = ~flags(pc.match_substring_regex(lines, r"^\s*(%|$)"))
    amiss = written & ~flags(pc.match_substring_regex(lines, pattern, ignore_case=True))
    amiss[written.argmax()] = False  # The sizes.
    if amiss.any():
        shown = lines[amiss.argmax()].as_py()[:40].decode(errors="replace").strip()
        raise RankfillError(
            f"{name}, line {amiss.argmax() + 1}: {shown!r} is no entry of a MatrixMarket "
            f"{layout} file of {field} values"
        )
