"""Delimited text as a sheet that remembers exactly how it was written.

Arrow's CSV reader neither takes rows of uneven length nor tells which lines a row came from.
So Arrow's string functions split the lines, and `csv` reads those whose quoting needs it.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.core.arrays import Flags, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.options import TableOptions
from rankfill.files.separators import SAMPLE_LINES, find_separator
from rankfill.files.sheet import (
    MAX_ROWS,
    TEXT,
    Edits,
    Sheet,
    Texts,
    check_shape,
    check_size,
    flags,
    is_blank,
)
from rankfill.files.text import Transcoder, lines_of
from rankfill.files.writing import delimited_lines

MAX_LINE_BYTES = 16_000_000

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_BLOCK_LINES = 50_000
# The end of a chunk waits for the next. A quoted cell can run on into it, and the notes below
# the records come whole in the last sheet.
_HELD_BACK_BYTES = 500_000


@dataclass(frozen=True, kw_only=True)
class DelimitedSheet(Sheet):
    format = "text"

    encoding: str
    content: bytes
    """The file in UTF-8."""
    line_starts: Indices
    """In a whole file, line k, from 1, is ``content[line_starts[k - 1]:line_starts[k]]``."""
    last_lines: Indices
    """Like `lines`, for the end of each row: a quoted cell may hold line ends."""

    def follows_blank_line(self) -> Flags:
        return np.r_[False, self.lines[1:] > self.last_lines[:-1] + 1]

    def rewritten(self, edits: Edits) -> bytes:
        rows, firsts = np.unique(edits.rows, return_index=True)
        bounds = pairwise([*firsts.tolist(), len(edits.rows)])
        starts = self.line_starts[self.lines[rows] - 1].tolist()
        stops = self.line_starts[self.last_lines[rows]].tolist()
        parts, done = [], 0
        for start, stop, (first, last) in zip(starts, stops, bounds, strict=True):
            record = self.content[start:stop].rstrip(b"\r\n")
            cols, texts = edits.cols[first:last].tolist(), edits.texts[first:last].to_pylist()
            parts += [self.content[done:start], self._edited(record.decode(), cols, texts).encode()]
            done = start + len(record)
        if edits.added:
            end = len(
                self.content[: self.line_starts[self.last_lines[edits.after]]].rstrip(b"\r\n")
            )
            line_end = re.search(rb"\r\n?|\n|$", self.content)[0] or b"\n"  # type: ignore[index]
            added = delimited_lines(edits.added, self.separator, line_end.decode())
            parts += [self.content[done:end], line_end, added.removesuffix(line_end)]
            done = end
        return b"".join([*parts, self.content[done:]]).decode().encode(self.encoding)

    def _edited(self, record: str, cols: list[int], texts: list[str]) -> str:
        fields = _fields(record, self.separator)
        fields += [""] * (max(cols) + 1 - len(fields))
        for col, text in zip(cols, texts, strict=True):
            if '"' in fields[col] or self.separator in text:
                text = f'"{text}"'
            fields[col] = text.rjust(len(fields[col])) if fields[col].startswith(" ") else text
        return self.separator.join(fields)


def _fields(record: str, separator: str) -> list[str]:
    """Split a record into its cells as written, quotes and padding included."""
    if separator == " ":
        return re.findall(r'(?:^|\s)(\s*(?:"(?:[^"]|"")*")?\S*)', record)
    if '"' not in record or len(separator) > 1:
        return record.split(separator)
    mark = re.escape(separator)
    return re.findall(rf'{mark}((?: *"(?:[^"]|"")*")?[^{mark}]*)', separator + record)


def split_rows(name: str, data: bytes, options: TableOptions, max_cells: int) -> DelimitedSheet:
    """Decode a text file and split it into cells."""
    return next(split_blocks(name, [(data, True)], options, max_cells))


def split_blocks(
    name: str, chunks: Iterable[tuple[bytes, bool]], options: TableOptions, max_cells: int
) -> Iterator[DelimitedSheet]:
    """About one sheet for each chunk of a file. The flag marks the last chunk."""
    transcoder = Transcoder(name, options.encoding)
    separator, skip = options.separator, options.skip
    content, n_before, is_empty = b"", 0, True
    for chunk, last in chunks:
        content += transcoder.as_utf8(chunk, last)
        lines, line_starts = lines_of(name, content)
        n_own = len(lines)
        if not last:
            lines = lines[:-1]
            n_own = int(np.searchsorted(line_starts[1:], len(content) - _HELD_BACK_BYTES))
        if n_own and not n_before and (hint := _EXCEL_HINT.fullmatch(lines[0].as_py())):
            separator, skip = separator or hint[1], max(skip, 1)
        if (first := max(skip - n_before, 0)) < n_own:
            separator = separator or find_separator(lines[first:][:SAMPLE_LINES])
            if separator != " " and len(content) > max_cells:
                check_size(name, content.count(separator.encode()), max_cells)
            rows = _rows(name, lines[first:], n_own - first, separator, n_before + first)
            if len(rows["widths"]):
                check_shape(name, len(rows["widths"]), int(rows["widths"].max()), max_cells)
                n_own, is_empty = max(n_own, int(rows["last_lines"][-1]) - n_before), False
                yield DelimitedSheet(
                    name=name,
                    separator=separator,
                    encoding=transcoder.encoding,
                    content=content,
                    line_starts=line_starts,
                    is_last=last,
                    **rows,
                )
        content, n_before = content[line_starts[n_own] :], n_before + n_own
        check_size(name, n_before, MAX_ROWS, "lines")
        check_size(name, len(content) - _HELD_BACK_BYTES, MAX_LINE_BYTES, "bytes in a line")
    if is_empty:
        raise RankfillError(f"{name} is empty")


def _rows(name: str, lines: Texts, n_own: int, separator: str, skip: int) -> dict[str, Any]:
    """The fields of a sheet, for the rows that start in the first `n_own` lines."""
    own = lines[:n_own]
    blocks = (own[start : start + _BLOCK_LINES] for start in range(0, n_own, _BLOCK_LINES))
    chunks, *parts = map(list, zip(*(_split(block, separator) for block in blocks), strict=True))
    widths, is_row, tangled = map(np.concatenate, parts)
    starts = widths.cumsum() - widths
    numbers = np.arange(skip + 1, skip + 1 + n_own, dtype=np.int32)
    last_lines = numbers.copy()
    n_texts = int(widths.sum())
    records = _quoted_records(name, lines, np.flatnonzero(tangled), separator, skip)
    while batch := list(islice(records, _BLOCK_LINES)):
        for first, stop, cells in batch:
            starts[first], widths[first], last_lines[first] = n_texts, len(cells), skip + stop
            is_row[first + 1 : stop] = False
            n_texts += len(cells)
        chunks.append(pa.array([cell.strip() for *_, cells in batch for cell in cells], TEXT))

    return {
        "texts": pa.concat_arrays(chunks),
        "starts": starts[is_row],
        "widths": widths[is_row],
        "lines": numbers[is_row],
        "last_lines": last_lines[is_row],
    }


def _split(lines: Texts, separator: str) -> tuple[Texts, Indices, Flags, Flags]:
    """Cells; and for each line their count, whether it has any, and whether it needs `csv`."""
    if separator == " ":
        pieces = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        pieces = pc.split_pattern(lines, separator)
    offsets, texts = pieces.offsets.to_numpy(), pc.utf8_trim_whitespace(pieces.values)
    widths, tangled = np.diff(offsets), np.zeros(len(lines), bool)
    has_cells = (widths > 1) | ~is_blank(texts)[offsets[:-1]]
    opens = pc.starts_with(texts, '"')
    # MovieLens's "::" files have no quoting.
    if len(separator) == 1 and opens.true_count:
        quoted = texts.filter(opens)
        plain = flags(pc.match_substring_regex(quoted, '^"[^"]*"$'))
        tangled[np.searchsorted(offsets, np.flatnonzero(flags(opens))[~plain], "right") - 1] = True
        texts = pc.replace_with_mask(
            texts, opens, pc.utf8_trim_whitespace(pc.ascii_trim(quoted, '"'))
        )
    return texts, widths, has_cells, tangled


def _quoted_records(
    name: str, lines: Texts, firsts: Indices, separator: str, skip: int
) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the range of lines and the cells of each record that starts at one of `firsts`."""
    source: list[str] = []

    def feed() -> Iterator[str]:
        while (at := first + len(source)) < len(lines):
            source.append(lines[at].as_py())
            yield source[-1]

    if not len(firsts):
        return
    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    stop = 0
    for first in firsts.tolist():
        if first < stop:
            continue
        source.clear()
        try:
            cells = next(reader)
            stop = first + len(source)
            if len(source) > 1 or (stop == len(lines) and source[0].count('"') % 2):
                # The lenient reader lets a stray quote swallow the rows below it.
                closed = [*source[:-1], source[-1].rstrip()]
                next(csv.reader(closed, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise RankfillError(
                f"{name}, line {skip + first + 1}: a quote is left open, "
                f"or a cell is too long ({error})"
            ) from None
        yield first, stop, cells
