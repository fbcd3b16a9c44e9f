"""What the commands on ratings share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rankfill.cli.options import take_fields
from rankfill.cli.summary import describe_roles, places
from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.core.wording import counted
from rankfill.files.options import TableOptions
from rankfill.files.triplets import Triplets, read_triplets
from rankfill.tasks.ratings.recommender import Recommender
from rankfill.tasks.vocabulary import Coded


class Ratings(NamedTuple):
    """A file's records, without the file: that can take more memory than the fit."""

    name: str
    users: Coded
    items: Coded
    values: Floats
    weights: Floats | None
    notes: list[str]
    """What the reader decided or left out."""


def read_ratings(path: str, reading: dict[str, Any], with_values: bool = True) -> Ratings:
    """Read with the options of `ratings_options`. Records that lack their rating are left out."""
    options = dict(reading)
    fields = take_fields(options)
    triplets = read_triplets(path, TableOptions(**options), fields, with_values=with_values)
    notes = list(_describe(triplets))
    kept = ~np.isnan(triplets.values) | (not with_values)
    if not kept.any():
        raise RankfillError(f"{triplets.name} has no ratings. {' '.join(notes)}")
    if not kept.all():
        where = places(triplets.records.sheet.unit, triplets.lines[~kept].tolist())
        notes.append(f"Left out {counted(int((~kept).sum()), 'record')} with no rating: {where}.")
    users, items = (Coded(ids.labels, ids.codes[kept]) for ids in (triplets.rows, triplets.cols))
    weights = None if triplets.weights is None else triplets.weights[kept]
    return Ratings(triplets.name, users, items, triplets.values[kept], weights, notes)


def load_recommender(path: str) -> Recommender:
    from rankfill.files.models import load

    model = load(path)
    if not isinstance(model, Recommender):
        raise RankfillError(
            f"{path} holds a {type(model).__name__}, not a model of ratings from rankfill fit"
        )
    return model


def describe_size(model: Recommender) -> str:
    return f"{counted(len(model.users), 'user')} and {counted(len(model.items), 'item')}"


def _describe(triplets: Triplets) -> Iterator[str]:
    records, at = triplets.records, triplets.positions
    roles = {"users": at.row, "items": at.col, "ratings": at.value, "weights": at.weight}
    yield f"Read {describe_roles(records, roles)}"
    if records.other_lines:
        where = places(records.sheet.unit, records.other_lines)
        yield f"Left out as titles, notes or totals: {where}."
