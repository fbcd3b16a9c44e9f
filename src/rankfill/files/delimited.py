"""Delimited text as rows of cells that remember exactly how they were written."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rankfill.core.arrays import Indices
from rankfill.core.errors import RankfillError
from rankfill.files.spelling import Kind, spelling_of
from rankfill.files.text import Text

MAX_CELLS = 25_000_000
MAX_LINES = 5_000_000
CELL_BREAK = "\0"
"""Joins the cells of a row: a string for each cell would take several times the memory."""

_BYTE_ORDER_MARK = "\ufeff"
_SEPARATORS = "\t;,| "
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2000


@dataclass(frozen=True)
class Sheet:
    """Every row of a file, blank lines aside, beside the lines that it came from."""

    name: str
    encoding: str
    byte_order_mark: str
    separator: str
    lines: list[str]
    rows: list[str]
    """Unquoted cells, joined by `CELL_BREAK`."""
    widths: Indices
    spans: Indices
    """Row i was read from ``lines[spans[i, 0]:spans[i, 1]]``."""

    def cells(self, row: int) -> list[str]:
        return [cell.strip() for cell in self.rows[row].split(CELL_BREAK)]

    def cell(self, row: int, col: int) -> str:
        """One cell's text; empty beyond the end of a short row."""
        if col >= self.widths[row]:
            return ""
        return self.rows[row].split(CELL_BREAK, col + 1)[col].strip()

    def line_number(self, row: int) -> int:
        return int(self.spans[row, 0]) + 1

    def refusal(self, row: int, col: int, problem: str, name: str = "") -> RankfillError:
        """An error that gives the file, line, column and text of a cell, then `problem`."""
        column = f"column {col + 1}" + (f" ({name})" if name else "")
        cell = self.cell(row, col)
        shown = cell if len(cell) <= 40 else cell[:40] + "..."
        return RankfillError(
            f"{self.name}, line {self.line_number(row)}, {column}: {shown!r} {problem}"
        )

    def rewritten(self, changes: Iterable[tuple[int, Mapping[int, str]]]) -> bytes:
        """The file's bytes, with new text for the cells given as (row, {column: text})."""
        lines = self.lines.copy()
        for row, texts in changes:
            start, stop = self.spans[row].tolist()
            source = "".join(lines[start:stop])
            record = source.rstrip("\r\n")
            fields = self._fields(record, row)
            fields += [""] * (max(texts) + 1 - len(fields))
            for col, text in texts.items():
                fields[col] = self._in_place_of(fields[col], text)
            lines[start] = self.separator.join(fields) + source[len(record) :]
            lines[start + 1 : stop] = [""] * (stop - start - 1)
        return "".join([self.byte_order_mark, *lines]).encode(self.encoding)

    def _fields(self, record: str, row: int) -> list[str]:
        """Split a record into its cells as written, quotes and padding included."""
        pieces = self._pieces(record)
        if len(pieces) == self.widths[row]:
            return pieces
        # A quoted cell holds separators: it takes one more piece for each.
        fields, at = [], 0
        for cell in self.rows[row].split(CELL_BREAK):
            count = len(self._pieces(f'"{cell}"'))
            fields.append(self.separator.join(pieces[at : at + count]))
            at += count
        return fields

    def _pieces(self, text: str) -> list[str]:
        if self.separator == " ":
            return re.split(r"(?<=[^ ]) ", text)
        return text.split(self.separator)

    def _in_place_of(self, field: str, text: str) -> str:
        if '"' in field or self.separator in text:
            text = f'"{text}"'
        return text.rjust(len(field)) if field.startswith(" ") else text


def split_rows(text: Text, separator: str | None = None, skip: int = 0) -> Sheet:
    """Split text at `separator`, found if not given, leaving the first `skip` lines unread."""
    if max(text.content.count("\n"), text.content.count("\r")) > MAX_LINES:
        raise RankfillError(f"{text.name} is past the limit of {MAX_LINES:,} lines")
    mark = _BYTE_ORDER_MARK if text.content.startswith(_BYTE_ORDER_MARK) else ""
    lines: list[str] = _LINE.findall(text.content, len(mark))
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        separator, skip = separator or hint[1], max(skip, 1)
    separator = separator or _find_separator(lines[skip : skip + _SAMPLE_LINES])

    rows: list[str] = []
    widths, spans, widest = [], [], 0
    for cells, start, stop in _records(text.name, lines, separator, skip):
        rows.append(CELL_BREAK.join(cells))
        widths.append(len(cells))
        spans += [start, stop]
        widest = max(widest, len(cells))
        if len(rows) * widest > MAX_CELLS:
            raise RankfillError(
                f"{text.name}, line {stop}: {len(rows):,} rows of {widest:,} columns "
                f"are past the limit of {MAX_CELLS:,} cells"
            )
    if not rows:
        raise RankfillError(f"{text.name} is empty")
    return Sheet(
        name=text.name,
        encoding=text.encoding,
        byte_order_mark=mark,
        separator=separator,
        lines=lines,
        rows=rows,
        widths=np.array(widths),
        spans=np.array(spans).reshape(-1, 2),
    )


def _records(
    name: str, lines: list[str], separator: str, start: int
) -> Iterator[tuple[list[str], int, int]]:
    """Yield each record's cells and its range of lines."""
    skip = start
    reader = csv.reader(lines[skip:], delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            stop = skip + reader.line_num
            if stop > start + 1 or (stop == len(lines) and lines[start].count('"') % 2):
                # The lenient reader lets a stray quote swallow the rows below it.
                source = [*lines[start : stop - 1], lines[stop - 1].rstrip()]
                next(csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True))
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield cells, start, stop
            start = stop
    except csv.Error as error:
        raise RankfillError(
            f"{name}, line {start + 1}: a quote is left open, or a cell is too long ({error})"
        ) from None


def _find_separator(lines: list[str]) -> str:
    """Choose the separator that leaves the most text in numbers.

    Counting separators cannot tell the semicolons of ``1,5;2,5`` from its commas.
    """
    sample = [line[:_SAMPLE_CHARACTERS] for line in lines]

    def score(separator: str) -> float:
        by_width: Counter[int] = Counter()
        with suppress(csv.Error):
            for cells in csv.reader(sample, delimiter=separator, skipinitialspace=True):
                if len(cells) > 1:
                    numbers = (c for c in cells if spelling_of(c).kind == Kind.NUMBER)
                    by_width[len(cells)] += sum(len(number.strip()) for number in numbers)
        # Spaces also stand between the words and numbers of a sentence, in uneven counts.
        return max(by_width.values(), default=0) / 2 if separator == " " else by_width.total()

    return max(_SEPARATORS, key=score)
