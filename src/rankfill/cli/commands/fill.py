"""`rankfill fill`: complete a table."""

from typing import Any

import click

from rankfill.cli.command import Command, Summary
from rankfill.cli.options import (
    DEFAULT_LEVEL,
    level_option,
    long_options,
    plot_option,
    run_options,
    table_options,
    table_rank_option,
    take_fields,
)
from rankfill.cli.paths import INPUT, OUTPUT
from rankfill.core.errors import RankfillError


@click.command(cls=Command)
@click.argument("path", metavar="TABLE", type=INPUT)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=OUTPUT,
    default="-",
    help="Where to write; it may be TABLE itself.  [default: standard output]",
)
@table_rank_option
@click.option(
    "--ordered/--no-ordered",
    default=None,
    help="Whether to draw on neighbouring rows, as in a log.  [default: where it helps]",
)
@click.option(
    "--intervals", metavar="FILE", type=OUTPUT, help="Write an interval for each filled cell."
)
@level_option
@click.option(
    "--mask",
    metavar="FILE",
    type=OUTPUT,
    help="Write 1 for each filled cell, and 0 for the others.",
)
@click.option("--errors", metavar="FILE", type=OUTPUT, help="Write each column's expected error.")
@plot_option("the table before and after")
@long_options
@table_options
@run_options
def fill(
    path: str,
    output: str,
    rank: int | None,
    ordered: bool | None,
    intervals: str | None,
    level: float | None,
    mask: str | None,
    errors: str | None,
    plot: str | None,
    long: bool | None,
    seed: int,
    threads: int | None,
    time_limit: float | None,
    **reading: Any,
) -> Summary:
    """Fill the gaps in a table of numbers.

    TABLE is a CSV or other delimited text file, an xlsx workbook, a Parquet or .npy file, or - for
    standard input. Only its gaps change: empty cells, and words such as NA. In long form, absent
    pairs are added. A summary goes to standard error.
    """
    from rankfill.cli.filling import Outputs, fill_and_write
    from rankfill.files.matrix import read_matrix
    from rankfill.files.table import TableOptions

    if level is not None and intervals is None:
        raise RankfillError("--level needs --intervals FILE")
    outputs = Outputs(output, intervals, mask, errors, plot)
    outputs.check(path)
    fields = take_fields(reading)
    table = read_matrix(path, TableOptions(**reading), fields, long)
    settings = {
        "rank": rank,
        "ordered": ordered,
        "level": None if intervals is None else level or DEFAULT_LEVEL,
        "rng": seed,
        "threads": threads,
        "time_limit": time_limit,
    }
    return fill_and_write(table, outputs, settings)
