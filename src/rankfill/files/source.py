"""The bytes of a file, or of standard input, and the sheet of cells that they hold."""

import sys
from pathlib import Path

from rankfill.core.errors import RankfillError
from rankfill.files.delimited import split_rows
from rankfill.files.options import TableOptions
from rankfill.files.sheet import Sheet
from rankfill.files.typed import read_matrix_market, read_npy, read_parquet

MAX_BYTES = 1_000_000_000


def read_sheet(path: str, options: TableOptions, max_cells: int) -> Sheet:
    """Read a file, or standard input if `path` is ``-``. Its first bytes give its format."""
    name = "standard input" if path == "-" else path
    data = _read_bytes(path, name)
    if data.startswith(b"PK\x03\x04"):
        from rankfill.files.workbook import read_workbook

        return read_workbook(name, data, options, max_cells)
    if options.sheet is not None:
        raise RankfillError(f"{name} is not a workbook, so --sheet does not apply")
    if data.startswith(b"PAR1\x15"):
        return read_parquet(name, data, max_cells)
    if data.startswith(b"\x93NUMPY"):
        return read_npy(name, data, max_cells)
    if data.startswith(b"%%MatrixMarket"):
        return read_matrix_market(name, data, max_cells)
    return split_rows(name, data, options, max_cells)


def _read_bytes(path: str, name: str) -> bytes:
    too_large = RankfillError(f"{name} is past the limit of {MAX_BYTES:,} bytes")
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        elif Path(path).stat().st_size > MAX_BYTES:
            raise too_large
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RankfillError(f"cannot read {name}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise too_large
    return data
