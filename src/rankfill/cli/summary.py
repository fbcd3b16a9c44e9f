"""Plain words on how a table was read and how far to trust its fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from rankfill.core.report import Report
from rankfill.files.spelling import Kind, spelling_of
from rankfill.files.table import Table

_MOST_LISTED = 8

Item = TypeVar("Item")


def describe_reading(table: Table) -> Iterator[str]:
    """Everything that the reader decided or left alone."""
    if table.header is None:
        yield "Read with no header."
    elif any(spelling_of(column.name).kind == Kind.NUMBER for column in table.columns):
        yield f"Read line {table.sheet.line_number(table.header)} as the header."
    if passed := [column for column in table.other_columns if column.role != "empty"]:
        yield f"Passed through: {_listed(passed, lambda column: f'{column} ({column.role})')}."
    if empty := [column for column in table.other_columns if column.role == "empty"]:
        yield f"Left empty, having no numbers: {_listed(empty)}."
    if table.other_lines:
        yield f"Left alone as titles, notes, totals or empty rows: {_lines(table.other_lines)}."
    if table.short_lines:
        yield f"Too few cells, so the rest were taken as gaps: {_lines(table.short_lines)}."


def describe_fit(table: Table, report: Report) -> Iterator[str]:
    """The expected error, and every reason to doubt the filled values."""
    if math.isnan(report.estimated_error):
        yield "Expected error: unknown, as no cell is spare to check the fit."
    else:
        yield f"Expected error: {report.estimated_error:.2g} column standard deviations."
    if rows := report.undetermined_rows.tolist():
        yield f"Undetermined rows, whose fills are guesses: {_listed(rows, table.row_name)}."
    if cols := [table.columns[col] for col in report.undetermined_cols]:
        yield f"Undetermined columns, whose fills are guesses: {_listed(cols)}."
    if not report.converged:
        yield f"Warning: {report.message}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _lines(numbers: Sequence[int]) -> str:
    return f"line{'' if len(numbers) == 1 else 's'} {_listed(numbers)}"


def _listed(items: Sequence[Item], name: Callable[[Item], str] = str) -> str:
    listed = ", ".join(map(name, items[:_MOST_LISTED]))
    rest = len(items) - _MOST_LISTED
    return f"{listed} and {rest:,} more" if rest > 0 else listed
