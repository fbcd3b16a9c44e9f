"""`rankfill fill`: complete a delimited table."""

from typing import Any

import click

from rankfill.cli.options import run_options, table_options
from rankfill.core.errors import RankfillError


@click.command()
@click.argument("path", metavar="TABLE")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    default="-",
    help="Where to write; it may be TABLE itself.  [default: standard output]",
)
@click.option(
    "--rank",
    metavar="R",
    type=click.IntRange(min=1),
    help="How many patterns make up the table.  [default: learned]",
)
@table_options
@run_options
def fill(
    path: str,
    output: str,
    rank: int | None,
    seed: int,
    threads: int | None,
    time_limit: float | None,
    **reading: Any,
) -> None:
    """Fill the gaps in a table of numbers.

    TABLE is a CSV or other delimited text file, or - for standard input. Only its gaps change:
    empty cells, and words such as NA. A summary goes to standard error.
    """
    import numpy as np

    from rankfill.cli.progress import progress_bar
    from rankfill.cli.summary import counted, describe_fit, describe_reading
    from rankfill.files.output import check_writable, write_output
    from rankfill.files.sheet import NO_EDITS
    from rankfill.files.table import TableOptions, read_table

    check_writable(output)
    table = read_table(path, TableOptions(**reading))
    n_gaps = int(np.isnan(table.values).sum())
    size = f"{counted(len(table.records), 'row')} and {counted(len(table.columns), 'column')}"

    if n_gaps == 0:
        write_output(output, table.sheet.rewritten(NO_EDITS))
        summary = [f"No gaps to fill in {size} of numbers."]
    elif len(table.columns) == 1:
        raise RankfillError(
            f"{table.sheet.name} has one column of numbers ({table.columns[0]}), and gaps are "
            f"filled from other columns. {' '.join(describe_reading(table))}".rstrip()
        )
    else:
        # Numba is slow to load, and a refused file need not wait for it.
        from rankfill.tasks.table import fill_table

        try:
            with progress_bar() as progress:
                result = fill_table(
                    table.values,
                    rank=rank,
                    rng=seed,
                    threads=threads,
                    time_limit=time_limit,
                    progress=progress,
                )
        except RankfillError as error:
            raise RankfillError(f"{table.sheet.name}: {error}") from None
        report = result.report
        # With no cell spare to estimate it, the error is at least that on the observed cells.
        accuracy = float(np.fmax(report.estimated_error, report.training_error))
        write_output(output, table.filled(result.values, accuracy))
        summary = [
            f"Filled {counted(n_gaps, 'cell')} in {size} of numbers, at rank {report.rank}.",
            *describe_fit(table, report),
        ]
    click.echo("\n".join([*summary, *describe_reading(table)]), err=True)
