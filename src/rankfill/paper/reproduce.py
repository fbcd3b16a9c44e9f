"""Redraw the paper's figures, each as a picture and a table."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from rankfill.core.errors import RankfillError
from rankfill.files.output import check_writable, write_output
from rankfill.paper.figures import convergence, landscape, recovery, theorem
from rankfill.paper.figures.trials import Mapper, Row, workers
from rankfill.plots.paper import plot_convergence, plot_landscape, plot_recovery, plot_theorem


class Recipe(NamedTuple):
    name: str
    measure: Callable[[int, bool, Mapper], list[Row]]
    plot: Callable[[list[Row]], Figure]
    summary: Callable[[list[Row]], str]


FIGURES = {
    1: Recipe("recovery", recovery.measure, plot_recovery, recovery.summary),
    2: Recipe("theorem", theorem.measure, plot_theorem, theorem.summary),
    3: Recipe("landscape", landscape.measure, plot_landscape, landscape.summary),
    4: Recipe("convergence", convergence.measure, plot_convergence, convergence.summary),
}


def reproduce(
    numbers: Sequence[int], folder: Path, *, quick: bool, seed: int, processes: int
) -> Iterator[str]:
    """Write each figure's PNG and CSV into `folder`, and yield what it shows."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RankfillError(f"cannot make the folder {folder}: {error.strerror}") from None
    stems = {number: folder / f"figure{number}-{FIGURES[number].name}" for number in numbers}
    for stem in stems.values():
        check_writable(f"{stem}.csv")
        check_writable(f"{stem}.png")
    with workers(processes) as mapper:
        for number, stem in stems.items():
            recipe = FIGURES[number]
            rows = recipe.measure(seed, quick, mapper)
            write_output(f"{stem}.csv", _as_csv(rows))
            picture = io.BytesIO()
            recipe.plot(rows).savefig(picture, format="png")
            write_output(f"{stem}.png", picture.getvalue())
            yield f"Wrote {stem}.png and .csv\n{recipe.summary(rows)}"


def _as_csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row.values())
    return text.getvalue().encode()
