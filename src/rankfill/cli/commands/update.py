"""`rankfill update`: change a saved model of ratings."""

import os
from typing import Any

import click

from rankfill.cli.command import Command, Summary
from rankfill.cli.options import ratings_options
from rankfill.cli.paths import INPUT
from rankfill.core.errors import RankfillError


@click.command(cls=Command)
@click.argument("model_path", metavar="MODEL", type=INPUT)
@click.argument("path", metavar="[RATINGS]", required=False, type=INPUT)
@click.option(
    "--remove", metavar="PAIRS", type=INPUT, help="Forget the ratings of the pairs in this file."
)
@click.option(
    "--remove-user",
    "leavers",
    metavar="ID",
    multiple=True,
    help="Forget this user and all their ratings. Repeatable.",
)
@click.option(
    "--forgetting",
    metavar="SHARE",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    show_default=True,
    help="The share of their weight that all earlier ratings lose to RATINGS.",
)
@ratings_options
def update(
    model_path: str,
    path: str | None,
    remove: str | None,
    leavers: tuple[str, ...],
    forgetting: float,
    **reading: Any,
) -> Summary:
    """Add ratings to a model from `rankfill fit`, or remove some.

    RATINGS holds only what is new: ratings, corrections, users and items. Removals come first.
    MODEL changes in one step or not at all, and runs on the same file wait for each other.
    """
    from rankfill.cli.ratings import describe_size, load_recommender, read_ratings
    from rankfill.core.wording import counted
    from rankfill.files.models import save
    from rankfill.files.output import check_writable, locked

    if path is None and (forgetting or (remove is None and not leavers)):
        raise RankfillError("give RATINGS" + ("" if forgetting else ", --remove or --remove-user"))
    if not os.path.isfile(model_path):
        raise RankfillError(f"cannot read {model_path}: there is no such file")
    check_writable(model_path)
    ratings = None if path is None else read_ratings(path, reading)
    pair_reading = reading | {"value_column": None, "weight_column": None}
    pairs = None if remove is None else read_ratings(remove, pair_reading, with_values=False)

    summary = []
    with locked(model_path):
        model = load_recommender(model_path)
        if pairs is not None:
            model.remove(pairs.users, pairs.items)
            summary += [f"Removed {counted(len(pairs.values), 'rating')}.", *pairs.notes]
        if leavers:
            model.remove_users(list(leavers))
            summary.append(f"Removed {counted(len(set(leavers)), 'user')}.")
        if ratings is not None:
            given = ratings.users, ratings.items, ratings.values, ratings.weights
            model.update(*given, forgetting=forgetting)
            summary += [f"Took in {counted(len(ratings.values), 'rating')}.", *ratings.notes]
        save(model, model_path)
    facts = {
        "new_ratings": 0 if ratings is None else len(ratings.values),
        "removed_ratings": 0 if pairs is None else len(pairs.values),
        "removed_users": len(set(leavers)),
        "users": len(model.users),
        "items": len(model.items),
    }
    return Summary([*summary, f"The model now has {describe_size(model)}."], facts)
