"""`rankfill reproduce`: redraw the paper's figures."""

from pathlib import Path

import click

from rankfill.cli.command import Command, Summary
from rankfill.cli.options import seed_option, threads_option

_NAMES = ("recovery", "theorem", "landscape", "convergence")
_NUMBERS = {key: k for k, name in enumerate(_NAMES, start=1) for key in (str(k), name)}


@click.command(cls=Command)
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
@seed_option
@threads_option
def reproduce(
    figure: str | None, output: Path, quick: bool, seed: int, threads: int | None
) -> Summary:
    """Redraw the paper's figures.

    Each is a PNG, with its numbers as CSV. FIGURE is a number or a name. Without it, all four are
    drawn.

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
    if cores > 1:
        _compile_before_workers_start()
    lines = draw(numbers, output, quick=quick, seed=seed, processes=cores)
    figures = [{"number": number, "name": FIGURES[number].name} for number in numbers]
    return Summary(lines, {"folder": str(output), "figures": figures})


def _compile_before_workers_start() -> None:
    """On a first run, each of them would otherwise compile the same kernels, and in silence."""
    from rankfill.paper.figures.trials import Trial

    Trial(seed=0, size=12, rank=1, percent=80, number=0).error("rank-one start")
