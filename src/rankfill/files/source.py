"""The bytes of a file, or of standard input, and the sheets of cells that they hold."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from rankfill.core.errors import RankfillError
from rankfill.files.array_sheet import read_array
from rankfill.files.delimited import split_blocks, split_rows
from rankfill.files.options import TableOptions
from rankfill.files.sheet import Sheet, check_size

MAX_BYTES = 1_000_000_000
"""In a file that is read whole."""

_CHUNK_BYTES = 4_000_000
_SIGNATURES = {
    b"PK\x03\x04": "xlsx",
    b"PAR1\x15": "Parquet",
    b"PAR1\x26": "Parquet",  # With no rows, and so no page.
    b"\x93NUMPY": ".npy",
    b"%%MatrixMarket": "MatrixMarket",
}


class Source:
    """An open file, to be read once. Its first bytes give its format."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        self.name, self._file = name, file
        self._head = self._read(max(map(len, _SIGNATURES)))
        formats = (each for start, each in _SIGNATURES.items() if self._head.startswith(start))
        self.format = next(formats, "text")

    def content(self) -> bytes:
        if os.path.isfile(self.name):
            check_size(self.name, os.path.getsize(self.name), MAX_BYTES, "bytes")
        # In pieces, since a read reserves all the memory that it might need.
        data, chunk = io.BytesIO(), self._head
        while chunk:
            data.write(chunk)
            check_size(self.name, data.tell(), MAX_BYTES, "bytes")
            chunk = self._read(_CHUNK_BYTES)
        return data.getvalue()

    def sheet(self, options: TableOptions, max_cells: int) -> Sheet:
        name, data = self.name, self.content()
        # Imported here, since each of these takes longer than reading a small file.
        if self.format == "xlsx":
            from rankfill.files.workbook import read_workbook

            return read_workbook(name, data, options, max_cells)
        refuse_sheet_option(name, options)
        if self.format == "Parquet":
            from rankfill.files.parquet import read_parquet

            return read_parquet(name, data, max_cells)
        if self.format == ".npy":
            return read_array(name, data, max_cells)
        if self.format == "MatrixMarket":
            from rankfill.files.matrix_market import read_matrix_market

            return read_matrix_market(name, data, max_cells)
        return split_rows(name, data, options, max_cells)

    def blocks(self, options: TableOptions, max_cells: int) -> Iterator[Sheet]:
        """Text a block of rows at a time, and any other format as one sheet."""
        if self.format != "text" or options.sheet is not None:
            return iter([self.sheet(options, max_cells)])
        return split_blocks(self.name, self._chunks(), options, max_cells)

    def _chunks(self) -> Iterator[tuple[bytes, bool]]:
        chunk = self._head + self._chunk()
        while following := self._chunk():
            yield chunk, False
            chunk = following
        yield chunk, True

    def _chunk(self) -> bytes:
        """To the end of a line, so that no character cut in two hides the encoding."""
        with _refusing(self.name):
            return self._file.read(_CHUNK_BYTES) + self._file.readline(_CHUNK_BYTES)

    def _read(self, size: int) -> bytes:
        with _refusing(self.name):
            return self._file.read(size)


@contextmanager
def opened(path: str) -> Iterator[Source]:
    """A file, or standard input if `path` is ``-``."""
    with ExitStack() as stack:
        with _refusing(path):
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        yield Source("standard input" if path == "-" else path, file)


def read_sheet(path: str, options: TableOptions, max_cells: int) -> Sheet:
    with opened(path) as source:
        return source.sheet(options, max_cells)


def refuse_sheet_option(name: str, options: TableOptions) -> None:
    if options.sheet is not None:
        raise RankfillError(f"{name} is not a workbook, so --sheet does not apply")


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RankfillError(f"cannot read {name}: {error.strerror}") from None
