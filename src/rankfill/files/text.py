"""A file's bytes as UTF-8, and the encoding that turns them back."""

import chardet

from rankfill.core.errors import RankfillError

# What spreadsheets write. With the byte order named, a byte-order mark survives as U+FEFF.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "iso8859-1"),
]


def as_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    try:
        if encoding is None:
            found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
            encoding = found["encoding"]
        content = data.decode(encoding).encode() if encoding else b""
    except (LookupError, UnicodeError) as error:
        raise RankfillError(f"{name}: {error}; check --encoding") from None
    if encoding is None or b"\0" in content:
        raise RankfillError(
            f"{name} is not text, xlsx, Parquet or .npy. Unpack it, or save it as one of these; "
            "if it is text, name its encoding with --encoding, or remove its NUL characters"
        )
    # The same object where it can be, so that a large file is held once.
    return data if content == data else content, encoding
