"""A file, or standard input, as text that encodes back to the same bytes."""

import sys
from dataclasses import dataclass
from pathlib import Path

import chardet

from rankfill.core.errors import RankfillError

MAX_BYTES = 500_000_000

# What spreadsheets write. With the byte order named, a byte-order mark survives as U+FEFF.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "iso8859-1"),
]


@dataclass(frozen=True)
class Text:
    """Decoded content, with the name that messages give its source."""

    name: str
    content: str
    encoding: str


def read_text(path: str, encoding: str | None = None) -> Text:
    """Read a whole file, or standard input if `path` is ``-``."""
    name = "standard input" if path == "-" else path
    try:
        data = _read_bytes(path, name)
        if encoding is None:
            found = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS)
            encoding = found["encoding"]
        content = data.decode(encoding) if encoding else ""
    except OSError as error:
        raise RankfillError(f"cannot read {name}: {error.strerror}") from None
    except (LookupError, UnicodeError) as error:
        raise RankfillError(f"{name}: {error}; check --encoding") from None
    if encoding is None or "\0" in content:
        raise RankfillError(
            f"{name} does not look like text. Save a workbook as CSV first; "
            "if it is text, name its encoding with --encoding"
        )
    return Text(name, content, encoding)


def _read_bytes(path: str, name: str) -> bytes:
    if path == "-":
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
    else:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise RankfillError(f"{name} is past the limit of {MAX_BYTES:,} bytes")
    return data
