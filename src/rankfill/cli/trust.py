"""How far to trust a table's fills, in plain words and as facts."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from rankfill.cli.command import fields_of
from rankfill.core.arrays import Indices
from rankfill.core.wording import listed
from rankfill.files.table import Table

if TYPE_CHECKING:
    from rankfill.tasks.table import FilledTable

_MOST_COLUMN_ERRORS = 100
# With this many columns, an overall error this many times the median column's needs explaining.
_MANY_COLUMNS, _UNEVEN = 5, 2.0


def fit_facts(table: Table, result: "FilledTable | None") -> dict[str, Any]:
    """A table without gaps has no `result`, and the same keys."""
    names = [str(column) for column in table.columns]
    if result is None:
        return {
            "status": "no_gaps",
            "converged": True,
            **dict.fromkeys(["rank", "estimated_error", "ordered"]),
            **{key: [] for key in ("undetermined_rows", "undetermined_columns", "wild_cells")},
        }
    return {
        **fields_of(result.report, "status", "converged", "rank", "estimated_error"),
        "ordered": result.ordered,
        "undetermined_rows": [table.row_name(row) for row in _undetermined_rows(result)],
        "undetermined_columns": [names[col] for col in result.report.undetermined_cols],
        "wild_cells": [
            {"row": table.row_name(row), "column": names[col], "value": table.values[row, col]}
            for row, col in result.wild_cells.tolist()
        ],
    }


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
    if rows := _undetermined_rows(result):
        yield f"Undetermined rows, whose fills are guesses: {listed(rows, table.row_name)}."
    if cols := [table.columns[col] for col in report.undetermined_cols]:
        yield f"Undetermined columns, whose fills are guesses: {listed(cols)}."
    if not report.converged:
        yield f"Warning: {report.message}"


def _undetermined_rows(result: "FilledTable") -> list[int]:
    return np.union1d(result.report.undetermined_rows, result.empty_rows).astype(int).tolist()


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
