"""Fill a table whose columns have units of their own."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.report import Progress, Report
from rankfill.tasks.complete import complete

# A spread this small beside a column's size is rounding error.
_CONSTANT = 1e-12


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
    """Columns that hold only whole numbers. Their fills are not rounded here."""
    constant_columns: Indices
    empty_rows: Indices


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
    """Complete an array with NaN in its gaps and a number in every column."""
    units = column_units(values)
    fit = complete(
        values / units, rank, rng=rng, threads=threads, time_limit=time_limit, progress=progress
    )
    gaps = np.isnan(values)
    low = high = None
    filled = np.where(gaps, fit.to_dense() * units, values)
    errors = fit.report.estimated_error * units
    if level is not None:
        reach = gaps * NormalDist().inv_cdf((1 + level) / 2) * np.nan_to_num(errors)
        low, high = filled - reach, filled + reach
    return FilledTable(
        filled,
        fit.report,
        low,
        high,
        column_errors=errors,
        mean_errors=np.nanstd(values / units, axis=0) * units,
        ordered=False,
        exact=fit.report.status == "exact",
        whole_columns=np.flatnonzero((gaps | (values == np.round(values))).all(axis=0)),
        constant_columns=np.flatnonzero(np.nanmin(values, axis=0) == np.nanmax(values, axis=0)),
        empty_rows=np.flatnonzero(gaps.all(axis=1)),
    )


def column_units(values: Floats) -> Floats:
    """Each column's standard deviation or, for a constant column, its size.

    Columns are not centred: that would raise an exact table's rank, and the learned mean of
    the factors does the same job.
    """
    sizes = np.nanmax(np.abs(values), axis=0)
    sizes[sizes == 0] = 1.0
    spreads = np.nanstd(values / sizes, axis=0)
    return sizes * np.where(spreads > _CONSTANT, spreads, 1.0)
