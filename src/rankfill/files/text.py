"""A file's bytes as lines of UTF-8, and the encoding that turns them back."""

import codecs

import chardet
import numpy as np
import pyarrow as pa

from rankfill.core.arrays import Indices
from rankfill.core.errors import RankfillError
from rankfill.files.sheet import TEXT, Texts, check_size

MAX_LINES = 50_000_000
"""In one sheet."""

# What spreadsheets write. With the byte order named, a byte-order mark survives as U+FEFF.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "iso8859-1"),
]


class Transcoder:
    """Takes a file's bytes in order. The first chunk that is not ASCII settles the encoding."""

    def __init__(self, name: str, encoding: str | None) -> None:
        self.name, self.encoding = name, encoding or ""
        self._given = encoding
        self._decoder: codecs.IncrementalDecoder | None = None

    def as_utf8(self, data: bytes, last: bool) -> bytes:
        try:
            if not self._decoder or (self.encoding == "ascii" and not data.isascii()):
                self.encoding = self._given or self._detect(data)
                # Refuses the codecs that are not for text, such as zlib.
                "".encode(self.encoding)
                self._decoder = codecs.getincrementaldecoder(self.encoding)()
            content = self._decoder.decode(data, last).encode()
        except (LookupError, UnicodeError) as error:
            raise RankfillError(f"{self.name}: {error}; check --encoding") from None
        if b"\0" in content:
            raise self._not_text()
        # The same object where it can be, so that a large file is held once.
        return data if content == data else content

    def _detect(self, data: bytes) -> str:
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise self._not_text()
        return found["encoding"]

    def _not_text(self) -> RankfillError:
        return RankfillError(
            f"{self.name} is not text, xlsx, Parquet or .npy. Unpack it, or save it as one of "
            "these; if it is text, name its encoding with --encoding, or remove its NUL characters"
        )


def lines_of(name: str, content: bytes) -> tuple[Texts, Indices]:
    """The lines, each with its line end, and their bounds in `content`, which they share."""
    characters = np.frombuffer(content, np.uint8)
    ends = characters == ord("\n")
    if b"\r" in content:
        ends[:-1] |= (characters[:-1] == ord("\r")) & ~ends[1:]
    ends[-1:] = True
    check_size(name, int(np.count_nonzero(ends)), MAX_LINES, "lines")
    first = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
    starts = np.r_[first, np.flatnonzero(ends) + 1].astype(np.int64)
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(content)]
    return pa.Array.from_buffers(TEXT, len(starts) - 1, buffers), starts
