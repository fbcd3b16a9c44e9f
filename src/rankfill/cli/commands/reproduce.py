"""`rankfill reproduce`: redraw the paper's figures."""

from pathlib import Path

import click

_NAMES = ("recovery", "theorem", "landscape", "convergence")
_NUMBERS = {key: k for k, name in enumerate(_NAMES, start=1) for key in (str(k), name)}


@click.command()
@click.argument("figure", metavar="[FIGURE]", required=False, type=click.Choice(list(_NUMBERS)))
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="figures",
    show_default=True,
    help="The folder to write to.",
)
@click.option("--quick", is_flag=True, help="Coarser grids and fewer trials: under a minute.")
@click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The same seed gives the same numbers, timings apart, on any number of cores.",
)
@click.option(
    "--threads", metavar="N", type=click.IntRange(min=1), help="Cores to use.  [default: all]"
)
def reproduce(
    figure: str | None, output: Path, quick: bool, seed: int, threads: int | None
) -> None:
    """Redraw the paper's figures, each as a PNG with its numbers as CSV.

    FIGURE is a number or a name. Without it, all four are drawn.

    \b
    1  recovery     which ranks each method recovers, by share of entries observed
    2  theorem      where Theorem 1 holds, and where the start really is close
    3  landscape    how random norms move local minima
    4  convergence  the error by iteration and by time, near the counting limit
    """
    from rankfill.backends.pool import usable_cores
    from rankfill.paper.reproduce import FIGURES
    from rankfill.paper.reproduce import reproduce as draw

    numbers = list(FIGURES) if figure is None else [_NUMBERS[figure]]
    cores = threads or usable_cores()
    for summary in draw(numbers, output, quick=quick, seed=seed, processes=cores):
        click.echo(summary, err=True)
