"""Fill a table whose columns have units of their own."""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.calibration import check_level
from rankfill.core.errors import RankfillError
from rankfill.core.report import Progress, Report
from rankfill.tasks.checks import check_count, check_size
from rankfill.tasks.tables.columns import column_units as column_units
from rankfill.tasks.tables.fitting import fit_table
from rankfill.tasks.tables.model import Fills, TableModel
from rankfill.tasks.tables.reporting import column_errors, table_report
from rankfill.tasks.tables.settings import Settings
from rankfill.tasks.tables.work import Work, open_work


class FilledTable(NamedTuple):
    """A table with its gaps filled, and how far to trust the fills."""

    values: Floats
    report: Report
    """Its errors are in column standard deviations."""
    low: Floats | None
    high: Floats | None
    """The ends of each cell's interval, if a level was given. An observed cell is its own."""
    column_errors: Floats
    """Each column's expected root mean square error, in its own units."""
    mean_errors: Floats
    """The same for filling the column with its mean."""
    ordered: bool
    """Whether the fills draw on neighbouring rows."""
    exact: bool
    """Whether the table is exactly of low rank."""
    whole_columns: Indices
    """Columns that hold only whole numbers, their fills included."""
    constant_columns: Indices
    empty_rows: Indices
    wild_cells: Indices
    """The row and column of each observed cell that is kept, but that the fit has ignored."""


def fill_table(
    values: Floats,
    *,
    rank: int | None = None,
    rng: int = 0,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ordered: bool | None = None,
    level: float | None = None,
) -> FilledTable:
    """Complete an array with NaN in its gaps and a number in every column.

    With ``ordered=None``, the fills draw on neighbouring rows if held-out runs show that it helps.
    """
    check_count("threads", threads, 1)
    check_size("time_limit", time_limit)
    if level is not None:
        check_level(level)
    values = np.ascontiguousarray(values, np.float64)
    check_finite(values)
    settings = Settings.checked(values.shape[1], rank=rank, ordered=ordered, rng=rng)
    with open_work(settings.generator(0), threads, time_limit, progress) as work:
        model = fit_table(values, settings, work)
        return described(model, model.fill(values, work), work, level)


def check_finite(values: Floats) -> None:
    for row, col in np.argwhere(np.isinf(values))[:1]:
        raise RankfillError(
            f"row {row}, column {col} (counted from 0) is infinite; mark a gap with NaN"
        )


def described(
    model: TableModel, fills: Fills, work: Work, level: float | None = None
) -> FilledTable:
    columns, values = model.columns, fills.values
    low, high = (None, None) if level is None else model.interval(fills, level)
    errors = column_errors(model, fills) * model.units
    return FilledTable(
        values,
        table_report(model, fills, work.run),
        low,
        high,
        column_errors=errors,
        mean_errors=np.where(np.isnan(errors), np.nan, columns.varying * model.units),
        ordered=model.ordered,
        exact=model.low_rank,
        whole_columns=np.flatnonzero(columns.whole & (values == np.rint(values)).all(axis=0)),
        constant_columns=np.flatnonzero(columns.constant & (values == columns.lowest).all(axis=0)),
        empty_rows=np.flatnonzero(fills.gaps.all(axis=1)),
        wild_cells=np.argwhere(model.fences.wild(values) & ~fills.gaps),
    )
