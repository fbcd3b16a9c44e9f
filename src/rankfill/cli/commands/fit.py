"""`rankfill fit`: learn a model of ratings."""

import math
import os
from pathlib import Path
from typing import Any

import click

from rankfill.cli.command import Command, Summary, blaming, fields_of
from rankfill.cli.options import ratings_options, run_options
from rankfill.cli.paths import INPUT, OUTPUT
from rankfill.core.errors import RankfillError

_FEATURES = "an id, then numbers or tags such as a|b|c."


@click.command(cls=Command)
@click.argument("path", metavar="RATINGS", type=INPUT)
@click.option(
    "-o", "--output", metavar="MODEL", type=OUTPUT, required=True, help="Where to save the model."
)
@click.option(
    "--rank",
    metavar="R",
    type=click.IntRange(min=1),
    help="How many directions of taste to learn.  [default: grows with the data]",
)
@click.option("--user-features", metavar="FILE", type=INPUT, help=f"For each user {_FEATURES}")
@click.option("--item-features", metavar="FILE", type=INPUT, help=f"For each item {_FEATURES}")
@click.option("--scheduler", metavar="ADDRESS", help="Fit on the Dask cluster at this address.")
@click.option(
    "--checkpoint",
    metavar="FILE",
    type=OUTPUT,
    help="Where a long fit keeps its progress; the same command resumes from it.  "
    "[default: MODEL.checkpoint]",
)
@click.option(
    "--checkpoint-every",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    default=10.0,
    show_default=True,
    help="The least time between two writes of that file.",
)
@ratings_options
@run_options
def fit(
    path: str,
    output: str,
    rank: int | None,
    user_features: str | None,
    item_features: str | None,
    scheduler: str | None,
    checkpoint: str | None,
    checkpoint_every: float,
    seed: int,
    threads: int | None,
    time_limit: float | None,
    **reading: Any,
) -> Summary:
    """Learn a model from ratings.

    RATINGS has a user, an item and a rating in each record. It is a CSV or other delimited text
    file, an xlsx workbook, a Parquet or MatrixMarket file, a folder of Parquet files, or - for
    standard input.
    """
    from rankfill.cli.cluster import connected, read_for
    from rankfill.cli.progress import progress_bar
    from rankfill.cli.ratings import describe_size
    from rankfill.core.wording import counted
    from rankfill.files.checkpoints import Checkpoint
    from rankfill.files.models import save
    from rankfill.files.output import check_distinct, locked, names_a_file
    from rankfill.tasks.ratings.recommender import Recommender

    checkpoint = checkpoint or (f"{output}.checkpoint" if names_a_file(output) else None)
    check_distinct([output, checkpoint], [path, user_features, item_features])
    # It goes only once the model is safe.
    keeper = Checkpoint(checkpoint, checkpoint_every, keep=True) if checkpoint else None
    with connected(scheduler) as client:
        model = Recommender(rank, backend=client, threads=threads, rng=seed, time_limit=time_limit)
        name, given, (users, items), notes = read_for(client, path, reading)
        features = {
            "user_features": _features(user_features, "user", users, notes),
            "item_features": _features(item_features, "item", items, notes),
        }
        found, started = checkpoint and os.path.exists(checkpoint), []

        def progress(step: Any) -> None:
            started.append(step)
            if show is not None:
                show(step)

        with blaming(name), progress_bar() as show:
            model.fit(*given, progress=progress, checkpoint=keeper, **features)
        if resumed := len(model.report.history) - len(started):
            notes.append(f"Resumed from {checkpoint}, after {counted(resumed, 'iteration')}.")
        elif found:
            notes.append(f"Started afresh: {checkpoint} was for other data, options or workers.")
        with locked(output):
            save(model, output)
    if checkpoint:
        Path(checkpoint).unlink(missing_ok=True)

    report = model.report
    n_ratings = report.n_ratings + report.repeats
    size = f"{counted(n_ratings, 'rating')}, {describe_size(model)}"
    summary = [f"Fitted {size}, at rank {report.rank}."]
    if math.isnan(report.estimated_error):
        summary.append("Expected error: unknown, as no rating is spare to check the fit.")
    else:
        summary.append(
            f"Expected error: {report.estimated_error:.4g}, against "
            f"{report.baseline_error:.4g} for the baseline of a mean and offsets."
        )
    if report.repeats:
        summary.append(
            f"Averaged into an earlier one: {counted(report.repeats, 'repeated rating')}."
        )
    if not report.converged:
        summary.append(f"Warning: {report.message}")
    facts = {
        "ratings": n_ratings,
        "users": len(model.users),
        "items": len(model.items),
        **fields_of(report, "status", "converged", "rank", "repeats"),
        **fields_of(report, "estimated_error", "baseline_error"),
    }
    return Summary([*summary, *notes], facts)


def _features(path: str | None, side: str, rated: list[str], notes: list[str]) -> Any:
    """Read a file of features, if one is named, and add to `notes` what it held.

    `rated` is empty if only a cluster's workers read the ratings.
    """
    from rankfill.core.wording import counted, listed
    from rankfill.files.features import read_features
    from rankfill.files.options import TableOptions

    if path is None:
        return None
    features = read_features(path, TableOptions())
    n_described = sum(label in features.by_id for label in rated)
    if rated and not n_described:
        raise RankfillError(
            f"{features.name} describes no {side} of the ratings: its first id is "
            f"{next(iter(features.by_id))!r}, and theirs is {rated[0]!r}"
        )
    whose = f"{n_described:,} of the {counted(len(rated), side)} with ratings"
    notes.append(
        f"Features of {whose if rated else counted(len(features.by_id), side)}: "
        f"{listed(features.used)}."
        + (f" Not used: {listed(features.ignored)}." if features.ignored else "")
    )
    return features.by_id
