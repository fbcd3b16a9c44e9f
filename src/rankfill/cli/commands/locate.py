"""`rankfill locate`: find coordinates from some of the distances between points."""

from typing import TYPE_CHECKING, Any, Literal

import click

from rankfill.cli.command import Command, Summary, blaming, fields_of
from rankfill.cli.options import (
    file_options,
    plot_option,
    records_output_option,
    seed_option,
    take_fields,
)
from rankfill.cli.paths import INPUT, OUTPUT
from rankfill.core.errors import RankfillError

if TYPE_CHECKING:
    from rankfill.tasks.positioning.result import Locations

_MOST_POINTS_IN_A_TABLE = 5000


@click.command(cls=Command)
@click.argument("path", metavar="DISTANCES", type=INPUT)
@click.option(
    "--dim", metavar="D", type=click.IntRange(min=1), help="[default: the anchors', or 2]"
)
@click.option(
    "--anchors",
    metavar="FILE",
    type=INPUT,
    help="Known points: a name and coordinates on each line.",
)
@records_output_option
@plot_option("the map")
@click.option(
    "--distances", metavar="OUT", type=OUTPUT, help="Write the completed table of all distances."
)
@click.option(
    "--wild", metavar="OUT", type=OUTPUT, help="Write every range that was left out as wild."
)
@click.option(
    "--robust/--plain", default=True, help="Leave out wild ranges, or fit all.  [default: robust]"
)
@click.option("--bias", is_flag=True, help="Estimate a constant by which all ranges are too long.")
@click.option("--form", type=click.Choice(["table", "pairs"]), help="[default: detected]")
@click.option("--from-column", "row_column", metavar="COLUMN", help="In a list: the first point.")
@click.option("--to-column", "col_column", metavar="COLUMN", help="The second point.")
@click.option("--value-column", metavar="COLUMN", help="The distance.")
@click.option("--weight-column", metavar="COLUMN", help="Its factor in the squared error.")
@click.option("--time-column", metavar="COLUMN", help="Locate all but anchors anew at each time.")
@file_options
@seed_option
def locate(
    path: str,
    dim: int | None,
    anchors: str | None,
    output: str,
    plot: str | None,
    distances: str | None,
    wild: str | None,
    robust: bool,
    bias: bool,
    form: Literal["table", "pairs"] | None,
    time_column: str | None,
    seed: int,
    **reading: Any,
) -> Summary:
    """Locate points from some of the distances between them.

    DISTANCES is a list of pairs (name, name, distance), a square table with gaps, or a table with
    a row for each tag and a column for each anchor; - is standard input. A report on what the
    distances leave open goes to standard error.
    """
    from rankfill.cli.pictures import check_picture, write_picture
    from rankfill.files.distances import read_distances
    from rankfill.files.distances_anchors import read_anchors
    from rankfill.files.options import TableOptions
    from rankfill.files.output import check_distinct
    from rankfill.files.writing import format_of

    check_picture(plot)
    check_distinct([output, distances, wild, plot], [path, anchors])
    for name in filter(None, (output, distances, wild)):
        format_of(name)
    fields = take_fields(reading)
    options = TableOptions(**reading)
    # The anchors' file may be laid out in another way, but it shares the user's habits.
    habits = TableOptions(decimal=options.decimal, encoding=options.encoding)
    known, unit = ({}, "") if anchors is None else read_anchors(anchors, habits)
    read = read_distances(path, options, known, form, fields, time_column)
    if unit and read.unit and unit != read.unit:
        raise RankfillError(
            f"the distances in {read.source} are in {read.unit}, but the anchors are in {unit}; "
            "convert one of the files"
        )
    if distances is not None and len(read.names) > _MOST_POINTS_IN_A_TABLE:
        raise RankfillError(f"--distances has a limit of {_MOST_POINTS_IN_A_TABLE:,} points")

    # Numba is slow to load, and a refused file need not wait for it.
    from rankfill.core.wording import listed
    from rankfill.files.locations import write_distances, write_points, write_wild
    from rankfill.tasks.positioning.inputs import Readings
    from rankfill.tasks.positioning.locate import locate as locate_points

    readings = Readings(
        read.first, read.second, read.values, read.weights, len(read.names), [*read.names]
    )
    with blaming(read.source):
        where = locate_points(readings, dim, known, robust, bias=bias, rng=seed)
    for target, write in ((output, write_points), (distances, write_distances), (wild, write_wild)):
        if target is not None:
            write(target, where)
    if plot is not None:
        from rankfill.plots.positions import plot_positions

        write_picture(plot, plot_positions(where))
    lines = [where.report.message, f"Read as {read.form}."]
    if read.other_lines:
        lines.append(f"Lines left out as titles or notes: {listed(read.other_lines)}.")
    return Summary(lines, _facts(where, [str(name) for name in read.names]))


def _facts(where: "Locations", names: list[str]) -> dict[str, Any]:
    report = where.report
    return {
        "points": len(names),
        "dim": where.points.shape[1],
        "ranges": len(where.ranges.measured),
        **fields_of(report, "converged", "unique", "frame", "misfit", "noise", "bias"),
        "undetermined": [names[point] for point in report.undetermined],
        "wild": [
            {**wild._asdict(), "first": str(wild.first), "second": str(wild.second)}
            for wild in report.wild
        ],
    }
