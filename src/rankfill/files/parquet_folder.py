"""The files of a Parquet table: one, or a folder of them as Dask and Spark write it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from rankfill.core.errors import RankfillError
from rankfill.files.parquet_batches import read_outline

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    name: str
    """The file's path, unless it came through a pipe."""
    source: str | bytes
    """The file's absolute path, or its content."""
    columns: list[str]
    nested: list[str]
    """The columns of lists, maps and structures."""
    n_rows: int
    keys: dict[str, str]
    """The columns that folders named like ``year=2024`` stand for."""


def find_parts(path: str, content: bytes | None) -> Iterator[Part]:
    if content is not None or not os.path.isdir(path):
        source = content or os.path.abspath(path)
        yield Part(path, source, *read_outline(path, source)[:3], {})
        return
    files = sorted(_files_in(path), key=_natural_order)
    if not files:
        raise RankfillError(f"{path} is a folder with no Parquet files")
    for file in files:
        source = os.path.abspath(file)
        columns, nested, n_rows, _ = read_outline(file, source)
        folders = (name.partition("=") for name in Path(file).relative_to(path).parts[:-1])
        keys = {
            unquote(key): "" if value == _NULL_KEY else unquote(value)
            for key, equals, value in folders
            if equals and unquote(key) not in columns
        }
        yield Part(file, source, columns, nested, n_rows, keys)


def _files_in(folder: str) -> Iterator[str]:
    """All but the likes of ``_SUCCESS`` and ``.part-0.crc``."""
    try:
        for entry in list(os.scandir(folder)):
            if entry.name.startswith(("_", ".")) or entry.name.endswith(".crc"):
                continue
            if entry.is_dir():
                yield from _files_in(entry.path)
            else:
                yield entry.path
    except OSError as error:
        raise RankfillError(f"cannot read {error.filename}: {error.strerror}") from None


def _natural_order(path: str) -> tuple[list[str | int], str]:
    """part.2 comes before part.10."""
    pieces = re.split(r"([0-9]+)", path)
    return [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)], path
