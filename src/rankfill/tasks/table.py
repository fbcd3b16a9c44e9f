"""Fill a table whose columns have units of their own."""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.report import Progress, Report
from rankfill.tasks.complete import complete

# A spread this small beside a column's size is rounding error.
_CONSTANT = 1e-12


class FilledTable(NamedTuple):
    values: Floats
    report: Report
    """Its errors are in column standard deviations."""


def fill_table(
    values: Floats,
    *,
    rank: int | None = None,
    rng: int = 0,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> FilledTable:
    """Complete an array with NaN in its gaps and a number in every column."""
    units = column_units(values)
    fit = complete(
        values / units, rank, rng=rng, threads=threads, time_limit=time_limit, progress=progress
    )
    return FilledTable(np.where(np.isnan(values), fit.to_dense() * units, values), fit.report)


def column_units(values: Floats) -> Floats:
    """Each column's standard deviation or, for a constant column, its size.

    Columns are not centred: that would raise an exact table's rank, and the learned mean of
    the factors does the same job.
    """
    sizes = np.nanmax(np.abs(values), axis=0)
    sizes[sizes == 0] = 1.0
    spreads = np.nanstd(values / sizes, axis=0)
    return sizes * np.where(spreads > _CONSTANT, spreads, 1.0)
