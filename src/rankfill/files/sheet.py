"""The cells of a file as text, whatever its format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.core.arrays import Flags, Indices
from rankfill.core.errors import RankfillError

Texts = Any
"""An Arrow array of `TEXT`. A Python string for each cell would take ten times the memory."""
TEXT = pa.large_string()
MAX_COLUMNS = 1_000_000
MAX_ROWS = 500_000_000
"""In a file that is read a block at a time."""


class Edits(NamedTuple):
    """New numbers for some cells, sorted by row, and new rows to go below the row `after`."""

    rows: Indices
    cols: Indices
    texts: Texts
    decimal: str = "."
    added: Sequence[Texts] = ()
    """One array for each column of the sheet."""
    added_numbers: Sequence[int] = ()
    """The columns of `added` that hold numbers."""
    after: int = -1

    @property
    def n_added(self) -> int:
        return len(self.added[0]) if self.added else 0


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """Rows of cells, unquoted and trimmed. Each format adds how to write itself back."""

    format: ClassVar[str]

    name: str
    texts: Texts
    starts: Indices
    stride: int = 1
    """Cell (i, j) is ``texts[starts[i] + j * stride]``."""
    widths: Indices
    lines: Indices
    """The number of each row in the file. Blank lines have no row."""
    unit: str = "line"
    """What the format calls the things that `lines` counts."""
    separator: str = ""
    decimal: str | None = None
    header: bool | None = None
    """Like `decimal`, None unless the format settles it. Then all other rows are records."""
    is_last: bool = True
    """False for a block of a file that goes on."""

    def rewritten(self, edits: Edits) -> bytes:
        """The file in its own format, with nothing changed but `edits`."""
        raise NotImplementedError

    def follows_blank_line(self) -> Flags:
        return np.diff(self.lines, prepend=self.lines[0]) > 1

    def block(self, rows: Indices, cols: Indices) -> Texts:
        """The cells of `rows` by `cols`, row after row; empty beyond the end of a short row."""
        absent = (cols >= self.widths[rows, None]).ravel()
        positions = (self.starts[rows, None] + cols * self.stride).ravel()
        if not absent.any():
            return self.texts.take(positions)
        return self.texts.take(pa.array(positions, mask=absent)).fill_null("")

    def column(self, col: int, rows: Indices) -> Texts:
        return self.block(rows, np.array([col]))

    def cells(self, row: int) -> list[str]:
        return self.block(np.array([row]), np.arange(self.widths[row])).to_pylist()

    def cell(self, row: int, col: int) -> str:
        if col >= self.widths[row]:
            return ""
        return self.texts[int(self.starts[row] + col * self.stride)].as_py()

    def rows_like(self, cells: list[str], among: Indices) -> Indices:
        """The rows that start with these cells."""
        done = 0
        while len(among) and done < len(cells):
            # One cell rules out most rows, and ever wider blocks soon cover a long row.
            wanted = cells[done : 2 * done + 1]
            found = self.block(among, np.arange(done, done + len(wanted)))
            expected = pa.array(wanted, TEXT).take(np.tile(np.arange(len(wanted)), len(among)))
            among = among[flags(pc.equal(found, expected)).reshape(len(among), -1).all(axis=1)]
            done += len(wanted)
        return among

    def line_number(self, row: int) -> int:
        return int(self.lines[row])

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def refusal(self, row: int, col: int, problem: str, name: str = "") -> RankfillError:
        """An error that gives the file, line, column and text of a cell, then `problem`."""
        column = f"column {col + 1}" + (f" ({name})" if name else "")
        cell = self.cell(row, col)
        shown = cell if len(cell) <= 40 else cell[:40] + "..."
        return RankfillError(f"{self.name}, {self.place(row)}, {column}: {shown!r} {problem}")


def flags(booleans: Any) -> Flags:
    return booleans.to_numpy(zero_copy_only=False)


def is_blank(texts: Texts) -> Flags:
    return pc.binary_length(texts).to_numpy() == 0


def coded(texts: Texts) -> tuple[list[str], Indices]:
    """The distinct texts in order of appearance, and each cell's position among them."""
    encoded = pc.dictionary_encode(texts)
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def check_shape(name: str, n_rows: int, n_cols: int, max_cells: int) -> None:
    check_size(name, n_rows * n_cols, max_cells)
    check_size(name, n_cols, MAX_COLUMNS, "columns")


def position_among(names: list[str], wanted: str) -> int | None:
    """What the user means by a name, or by a number from 1."""
    numbers = map(str, range(1, len(names) + 1))
    places = (k for texts in (names, numbers) for k, text in enumerate(texts) if text == wanted)
    return next(places, None)


def check_size(name: str, size: int, limit: int, unit: str = "cells") -> None:
    if size > limit:
        raise RankfillError(f"{name} is past the limit of {limit:,} {unit}")


@contextmanager
def refusing_damage(name: str, format: str) -> Iterator[None]:
    """Parsers raise errors of every kind on a damaged file."""
    try:
        yield
    except (RankfillError, MemoryError):
        raise
    except Exception as error:
        raise RankfillError(f"{name} cannot be read as {format}: {error}") from None
