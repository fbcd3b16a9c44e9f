"""The work of `rankfill fill`, once its table is read."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.cli.command import Summary, blaming
from rankfill.cli.pictures import check_picture, write_picture
from rankfill.cli.progress import progress_bar
from rankfill.cli.summary import describe_reading
from rankfill.cli.trust import describe_fit, fit_facts
from rankfill.core.arrays import Flags, Floats
from rankfill.core.errors import RankfillError
from rankfill.core.wording import counted
from rankfill.files.filled import keeps_format, write_filled, write_intervals, write_mask
from rankfill.files.long_table import LongTable
from rankfill.files.output import check_distinct
from rankfill.files.sheet import TEXT, Texts
from rankfill.files.table import Table
from rankfill.files.writing import format_of, write_records

if TYPE_CHECKING:
    from rankfill.tasks.table import FilledTable

_ERROR_FIELDS = ["column", "filled", "error", "error_of_mean"]


class Outputs(NamedTuple):
    table: str
    intervals: str | None
    mask: str | None
    errors: str | None
    plot: str | None

    def check(self, source: str) -> None:
        check_distinct(self)
        check_distinct(self[1:], [source])
        check_picture(self.plot)
        for path in filter(None, self[:-1]):
            format_of(path)


def fill_and_write(table: Table, outputs: Outputs, settings: dict[str, Any]) -> Summary:
    """Fit with the `settings` of `fill_table`, write each output, and return the summary."""
    column_gaps = np.isnan(table.values).sum(axis=0)
    n_gaps = int(column_gaps.sum())
    size = f"{counted(len(table.values), 'row')} and {counted(len(table.columns), 'column')}"
    filled, errors = table.values, np.full((2, len(table.columns)), np.nan)
    texts = [pa.array([], TEXT)] * 3
    summary = [f"No gaps to fill in {size} of numbers."]
    result = _fit(table, settings) if n_gaps else None
    if result is not None:
        filled, errors = result.values, np.array([result.column_errors, result.mean_errors])
        texts = _spelled(table, result)
        summary = [
            f"Filled {counted(n_gaps, 'cell')} in {size} of numbers, at rank {result.report.rank}.",
            *describe_fit(table, result),
        ]

    # The table comes last: once it has replaced its source, the gaps cannot be found again.
    edits, names = table.edits(texts[0]), [str(column) for column in table.columns]
    if outputs.intervals is not None:
        write_intervals(table, outputs.intervals, *texts)
    if outputs.mask is not None:
        write_mask(table, edits, outputs.mask)
    if outputs.errors is not None:
        batch = [pa.array(names, TEXT), pa.array(column_gaps)]
        batch += [pa.array(e, mask=np.isnan(e)) for e in errors]
        write_records(outputs.errors, _ERROR_FIELDS, [batch])
    if outputs.plot is not None:
        from rankfill.plots.filling import plot_filling

        write_picture(outputs.plot, plot_filling(table.values, filled, table.row_name, names))
    write_filled(table, edits, outputs.table)

    summary += describe_reading(table, not keeps_format(table, outputs.table))
    records = zip(names, column_gaps, *errors, strict=True)
    facts = {
        "rows": len(table.values),
        "columns": len(names),
        "filled": n_gaps,
        **fit_facts(table, result),
        "column_errors": [dict(zip(_ERROR_FIELDS, record, strict=True)) for record in records],
    }
    return Summary(summary, facts)


def _fit(table: Table, settings: dict[str, Any]) -> "FilledTable":
    # Numba is slow to load, and a refused file need not wait for it.
    from rankfill.tasks.table import fill_table

    with blaming(table.sheet.name), progress_bar() as progress:
        result = fill_table(table.values, progress=progress, **settings)
    if len(table.columns) == 1 and not result.ordered:
        raise RankfillError(
            f"{table.sheet.name} has one column of numbers ({table.columns[0]}), and gaps are "
            "filled from other columns. If the rows are in order, as in a log, give --ordered. "
            "If each record is two ids and a value, give --long. "
            f"{' '.join(describe_reading(table))}".rstrip()
        )
    return result


def _spelled(table: Table, result: "FilledTable") -> list[Texts]:
    """The text of the fills and, if there are intervals, of their ends: null if unbounded."""
    errors, whole = _relative_errors(result), _whole(table, result)
    fills = result.values
    if result.low is None or result.high is None:
        return [table.spelled(fills, errors, whole)]
    # Rounded inwards, an interval holds the same whole numbers as before.
    low = np.where(whole, np.minimum(np.ceil(result.low), fills), result.low)
    high = np.where(whole, np.maximum(np.floor(result.high), fills), result.high)
    texts = [table.spelled(fills, errors, whole)]
    for end in (low, high):
        bounded = np.isfinite(end)
        spelled = table.spelled(np.where(bounded, end, fills), errors, whole)
        texts.append(pc.if_else(bounded[np.isnan(table.values)], spelled, None))
    return texts


def _relative_errors(result: "FilledTable") -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = result.column_errors / result.mean_errors
    # With no cell spare to estimate it, the error is at least that on the observed cells.
    overall = np.fmax(result.report.estimated_error, result.report.training_error)
    errors = np.where(np.isfinite(errors), errors, np.nan_to_num(overall))
    errors[result.constant_columns] = 0.0
    return errors


def _whole(table: Table, result: "FilledTable") -> Flags:
    """The columns to round. An exact fill is right as it is, whole or not."""
    whole = np.isin(np.arange(len(table.columns)), result.whole_columns) & (not result.exact)
    # Long form has one column of values, however many ids share it.
    return whole & whole.all() if isinstance(table, LongTable) else whole
