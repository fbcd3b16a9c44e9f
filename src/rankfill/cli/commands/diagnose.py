"""`rankfill diagnose`: say whether a table's gaps can be filled, and what to measure next."""

from typing import Any

import click

from rankfill.cli.command import Command, Summary, blaming, fields_of
from rankfill.cli.options import (
    long_options,
    plot_option,
    run_options,
    table_options,
    table_rank_option,
    take_fields,
)
from rankfill.cli.paths import INPUT


@click.command(cls=Command)
@click.argument("path", metavar="FILE", type=INPUT)
@table_rank_option
@plot_option("the gaps, and the error at each rank")
@click.option(
    "--suggest",
    metavar="N",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    help="The most cells to suggest measuring.",
)
@table_options
@long_options
@run_options
def diagnose(
    path: str,
    rank: int | None,
    plot: str | None,
    suggest: int,
    long: bool | None,
    seed: int,
    threads: int | None,
    time_limit: float | None,
    **reading: Any,
) -> Summary:
    """Say whether a table's numbers settle its gaps.

    FILE is read as `rankfill fill` reads it, or - for standard input. The findings go to
    standard output, with the cells most worth measuring next.
    """
    from rankfill.cli.pictures import check_picture, write_picture
    from rankfill.cli.progress import progress_bar
    from rankfill.cli.summary import describe_reading
    from rankfill.files.matrix import read_matrix
    from rankfill.files.output import check_distinct
    from rankfill.files.table import TableOptions

    check_picture(plot)
    check_distinct([plot], [path])
    fields = take_fields(reading)
    table = read_matrix(path, TableOptions(**reading), fields, long)

    # Numba is slow to load, and a refused file need not wait for it.
    from rankfill.tasks.diagnosis.diagnose import diagnose as diagnose_matrix
    from rankfill.tasks.table import column_units

    limits: dict[str, Any] = {"rng": seed, "threads": threads, "time_limit": time_limit}
    values = table.values / column_units(table.values)
    with blaming(table.sheet.name), progress_bar() as progress:
        found = diagnose_matrix(values, rank, suggestions=suggest, progress=progress, **limits)

    def col_name(col: int) -> str:
        return str(table.columns[col])

    if plot is not None:
        from rankfill.plots.diagnosis import plot_diagnosis

        figure = plot_diagnosis(
            found,
            found.held_out_errors(**limits),
            row_name=table.row_name,
            col_name=col_name,
            units="column standard deviations",
        )
        write_picture(plot, figure)
    facts = {
        "rows": found.shape[0],
        "columns": found.shape[1],
        "gaps": found.n_missing,
        "determined_gaps": found.n_determined,
        **fields_of(found, "rank", "rank_learned", "highest_rank", "exact_rank", "oversampling"),
        **fields_of(found, "locally_unique", "globally_unique"),
        "thin_rows": [table.row_name(row) for row in found.thin_rows.tolist()],
        "thin_columns": [col_name(col) for col in found.thin_cols.tolist()],
        "suggestions": [
            {"row": table.row_name(row), "column": col_name(col), "reason": reason}
            for row, col, reason in found.suggestions
        ],
    }
    return Summary([*describe_reading(table)], facts, found.describe(table.row_name, col_name))
