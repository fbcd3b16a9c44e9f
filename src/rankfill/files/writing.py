"""Records as a file, in the format that its name asks for."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.core.errors import RankfillError
from rankfill.files.output import write_pieces
from rankfill.files.sheet import TEXT, Texts

MAX_WORKSHEET_ROWS = 1_048_576

Batch = Sequence[Any]
"""Some records, as one Arrow array for each column. Text stays text, whatever it looks like."""

_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], "text"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    ".npy": ".npy",
    ".mtx": "MatrixMarket",
}
_UNWRITTEN = (".xls", ".ods", ".json", ".npz", ".feather", ".gz", ".zip", ".bz2", ".xz")
_MAX_WORKSHEET_COLUMNS, _MAX_CELL_CHARACTERS = 16_384, 32_767


def format_of(path: str) -> str | None:
    """The format that a name asks for, if any. Standard output takes text."""
    suffix = Path(path).suffix.lower()
    if suffix in _UNWRITTEN:
        raise RankfillError(f"cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet")
    return "text" if path in ("-", "/dev/stdout") else _FORMATS.get(suffix)


def write_records(path: str, names: Sequence[str] | None, batches: Iterable[Batch]) -> None:
    """Write at least one batch below `names`. Text and Parquet hold one at a time in memory."""
    writers = {"xlsx": _workbook, "Parquet": _parquet, ".npy": _npy, "MatrixMarket": _no_matrix}
    write_pieces(path, writers.get(format_of(path) or "", _text)(path, names, batches))


def _text(path: str, names: Sequence[str] | None, batches: Iterable[Batch]) -> Iterator[bytes]:
    separator = "\t" if Path(path).suffix.lower() in (".tsv", ".tab") else ","
    if names is not None:
        yield delimited_lines([pa.array([name], TEXT) for name in names], separator)
    for batch in batches:
        yield delimited_lines([column.cast(TEXT).fill_null("") for column in batch], separator)


def _parquet(path: str, names: Sequence[str] | None, batches: Iterable[Batch]) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    file, writer = BytesIO(), None
    for batch in batches:
        titles = [name or f"column {k}" for k, name in enumerate(names or [""] * len(batch), 1)]
        if len(set(titles)) < len(titles):
            raise RankfillError(f"cannot write {path}: Parquet needs distinct column names")
        table = pa.table(list(batch), names=titles)
        writer = writer or pq.ParquetWriter(file, table.schema)
        writer.write_table(table)
        yield file.getvalue()
        file.seek(0)
        file.truncate()
    assert writer is not None
    writer.close()
    yield file.getvalue()


def _workbook(path: str, names: Sequence[str] | None, batches: Iterable[Batch]) -> Iterator[bytes]:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def cell(value: object) -> object:
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        if len(value) > _MAX_CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(value):
            raise RankfillError(f"cannot write {path}: a worksheet cannot hold {value[:40]!r}")
        text = WriteOnlyCell(worksheet, value)
        # openpyxl takes "=1+1" for a formula and "#N/A" for an error.
        text.data_type = "s"
        return text

    # Gathered first, so that too many are refused before the slow part.
    gathered, n_rows = [], int(names is not None)
    for batch in batches:
        gathered.append(batch)
        n_rows += len(batch[0])
        if n_rows > MAX_WORKSHEET_ROWS or len(batch) > _MAX_WORKSHEET_COLUMNS:
            raise RankfillError(
                f"cannot write {path}: a worksheet holds {MAX_WORKSHEET_ROWS:,} rows and "
                f"{_MAX_WORKSHEET_COLUMNS:,} columns; write CSV or Parquet"
            )
    book, file = openpyxl.Workbook(write_only=True), BytesIO()
    worksheet = book.create_sheet()
    try:
        if names is not None:
            worksheet.append([cell(name) for name in names])
        for batch in gathered:
            for row in zip(*(column.to_pylist() for column in batch), strict=True):
                worksheet.append([cell(value) for value in row])
    finally:
        # Saving is also what removes openpyxl's temporary file.
        book.save(file)
    yield file.getvalue()


def _npy(path: str, names: Sequence[str] | None, batches: Iterable[Batch]) -> Iterator[bytes]:
    blocks, file = [], BytesIO()
    for batch in batches:
        if any(column.type == TEXT for column in batch):
            raise RankfillError(f"cannot write {path}: .npy holds no text; write CSV or Parquet")
        blocks.append(np.column_stack([c.to_numpy(zero_copy_only=False) for c in batch]))
    np.save(file, np.vstack(blocks))
    yield file.getvalue()


def _no_matrix(path: str, names: Sequence[str] | None, batches: Iterable[Batch]) -> Iterator[bytes]:
    raise RankfillError(f"cannot write {path}: only a MatrixMarket file is written back as one")


def delimited_lines(columns: Sequence[Texts], separator: str, line_end: str = "\n") -> bytes:
    """Unlike Arrow's CSV writer, this quotes only the cells that need it."""
    quote, nothing = pa.scalar('"', TEXT), pa.scalar("", TEXT)

    def quoted(texts: Texts) -> Texts:
        needed = pc.match_substring_regex(texts, rf'["\r\n]|\Q{separator}\E')
        if len(separator) > 1 or not needed.true_count:
            return texts
        doubled = pc.replace_substring(texts, '"', '""')
        return pc.if_else(
            needed, pc.binary_join_element_wise(quote, doubled, quote, nothing), texts
        )

    lines = pc.binary_join_element_wise(*map(quoted, columns), pa.scalar(separator, TEXT))
    ended = pc.binary_join_element_wise(lines, nothing, pa.scalar(line_end, TEXT))
    whole = pa.LargeListArray.from_arrays([0, len(ended)], ended)
    return pc.binary_join(whole, nothing)[0].as_buffer().to_pybytes()
