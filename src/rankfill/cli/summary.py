"""Plain words on how a table was read and how far to trust its fit."""

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rankfill.core.arrays import Indices
from rankfill.core.wording import counted, inflected, listed
from rankfill.files.long_table import LongTable
from rankfill.files.records import Records
from rankfill.files.spelling import Kind, spelling_of
from rankfill.files.table import Table

if TYPE_CHECKING:
    from rankfill.tasks.table import FilledTable

_MOST_COLUMN_ERRORS = 100
# With this many columns, an overall error this many times the median column's needs explaining.
_MANY_COLUMNS, _UNEVEN = 5, 2.0


def describe_reading(table: Table, converted: bool = False) -> Iterator[str]:
    """Everything that the reader decided or left alone."""
    unit = table.sheet.unit
    if isinstance(table, LongTable):
        row, col = table.key_positions
        roles = {"rows": row, "columns": col, "values": table.value_position}
        yield f"Read as long form, with {describe_roles(table.source, roles)}"
        if alike := [pair for ids in table.keys for pair in _alike(ids.labels)]:
            yield f"Kept apart, though spelled almost alike: {listed(alike)}."
        if table.repeats:
            yield f"Averaged into an earlier one of its pair: {counted(table.repeats, 'value')}."
    elif table.header is None:
        yield "Read with no header."
    elif any(spelling_of(column.name).kind == Kind.NUMBER for column in table.columns):
        yield f"Read {table.sheet.place(table.header)} as the header."
    if passed := [column for column in table.other_columns if column.role != "empty"]:
        yield f"Passed through: {listed(passed, lambda column: f'{column} ({column.role})')}."
    if empty := [column for column in table.other_columns if column.role == "empty"]:
        yield f"Left empty, having no numbers: {listed(empty)}."
    if table.other_lines:
        fate = "Left out" if converted else "Left alone"
        yield f"{fate} as titles, notes, totals or empty rows: {places(unit, table.other_lines)}."
    if table.short_lines:
        yield f"Too few cells, so the rest were taken as gaps: {places(unit, table.short_lines)}."


def _alike(labels: list[str]) -> Iterator[str]:
    """Ids that differ only in case, accents or punctuation."""
    firsts: dict[str, str] = {}
    for label in labels:
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", label).casefold()))
        if not letters.isdecimal() and (first := firsts.setdefault(letters, label)) != label:
            yield f"{first!r} and {label!r}"


def describe_roles(records: Records, roles: Mapping[str, int | None]) -> str:
    """Which column was taken for what, and which were not needed."""
    taken = [f"{role} from {records.title(col)}" for role, col in roles.items() if col is not None]
    rest = [records.title(col) for col in records.used if col not in roles.values()]
    header = "" if records.header is not None else ", and no header"
    return f"{', '.join(taken)}{header}." + (f" Not used: {listed(rest)}." if rest else "")


def describe_fit(table: Table, result: "FilledTable") -> Iterator[str]:
    """The expected error, and every reason to doubt the filled values."""
    report = result.report
    if result.ordered:
        yield "The fills also draw on neighbouring rows."
    n_gaps = np.isnan(table.values).sum(axis=0)
    if math.isnan(report.estimated_error) or np.isnan(result.column_errors[n_gaps > 0]).all():
        yield "Expected error: unknown, as no cell is spare to check the fit."
    else:
        yield f"Expected error: {report.estimated_error:.2g} column standard deviations."
        yield from _uneven_errors(table, result, n_gaps)
        yield from _column_errors(table, result, n_gaps)
    if cells := result.wild_cells.tolist():
        wild = listed(cells, lambda cell: _describe_cell(table, *cell))
        yield f"Wild cells, kept but not learned from: {wild}. If they mark gaps, give --missing."
    if cols := [table.columns[col] for col in result.constant_columns]:
        yield f"Constant columns: {listed(cols)}."
    if rows := np.union1d(report.undetermined_rows, result.empty_rows).astype(int).tolist():
        yield f"Undetermined rows, whose fills are guesses: {listed(rows, table.row_name)}."
    if cols := [table.columns[col] for col in report.undetermined_cols]:
        yield f"Undetermined columns, whose fills are guesses: {listed(cols)}."
    if not report.converged:
        yield f"Warning: {report.message}"


def _describe_cell(table: Table, row: int, col: int) -> str:
    return f"{table.values[row, col]:g} in {table.columns[col]} at {table.row_name(row)}"


def _uneven_errors(table: Table, result: "FilledTable", n_gaps: Indices) -> Iterator[str]:
    """The overall error is a root mean square over gaps, which a few columns can decide."""
    cols = np.flatnonzero((n_gaps > 0) & (result.mean_errors > 0))
    if len(cols) < _MANY_COLUMNS or result.exact:
        return
    errors = result.column_errors[cols] / result.mean_errors[cols]
    if result.report.estimated_error > _UNEVEN * (typical := np.median(errors)):
        squares = n_gaps[cols] * errors**2
        order = np.argsort(-squares, stable=True)
        worst = cols[order[: np.searchsorted(squares[order].cumsum(), squares.sum() / 2) + 1]]
        yield (
            f"The median column's is {typical:.2g}. At least half of the squared error is in "
            f"{listed([table.columns[col] for col in worst])}."
        )


def _column_errors(table: Table, result: "FilledTable", n_gaps: Indices) -> Iterator[str]:
    """Each column with gaps, in its own units."""
    cols = np.flatnonzero(n_gaps).tolist()
    rows = [("Column", "Filled", "Expected error", "With its mean")] + [
        (
            str(table.columns[col])[:40],
            f"{n_gaps[col]:,}",
            _error_text(result.column_errors[col]),
            _error_text(result.mean_errors[col]),
        )
        for col in cols[:_MOST_COLUMN_ERRORS]
    ]
    width = max(len(row[0]) for row in rows)
    for name, filled, error, of_mean in rows:
        yield f"  {name:<{width}}  {filled:>9}  {error:>14}  {of_mean:>13}"
    if len(cols) > _MOST_COLUMN_ERRORS:
        yield f"  and {len(cols) - _MOST_COLUMN_ERRORS:,} more; --errors FILE writes them all."


def _error_text(error: float) -> str:
    return "unknown" if math.isnan(error) else f"{error:.3g}"


def places(unit: str, numbers: Sequence[int]) -> str:
    return f"{inflected(len(numbers), unit)} {listed(numbers)}"
