"""What the commands on ratings share."""

import os
from typing import Any, NamedTuple

import pyarrow as pa

from rankfill.cli.options import take_fields
from rankfill.cli.summary import describe_roles
from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.core.wording import counted, inflected, listed
from rankfill.files.fields import Positions
from rankfill.files.options import TableOptions
from rankfill.files.ratings import Places, read_ratings_file
from rankfill.files.records import Records
from rankfill.files.sheet import Sheet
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
    head, positions, columns = read_ratings_file(path, TableOptions(**options), fields, with_values)
    # Arrow would keep its idle pages, and the fit has better use for them.
    pa.default_memory_pool().release_unused()
    name, unrated, others = head.sheet.name, columns.unrated, columns.others
    notes = [describe_columns(head, positions)]
    if others.count:
        notes.append(f"Left out as titles, notes or totals: {_where(head.sheet, others)}.")
    if not len(columns.values):
        raise RankfillError(f"{name} has no ratings. {' '.join(notes)}")
    if unrated.count:
        records = counted(unrated.count, "record")
        notes.append(f"Left out {records} with no rating: {_where(head.sheet, unrated)}.")
    users, items = Coded(*columns.users), Coded(*columns.items)
    return Ratings(name, users, items, columns.values, columns.weights, notes)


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


def describe_columns(head: Records, at: Positions) -> str:
    roles = {"users": at.row, "items": at.col, "ratings": at.value, "weights": at.weight}
    return f"Read {describe_roles(head, roles)}"


def _where(sheet: Sheet, places: Places) -> str:
    """In a folder, each row comes with its file."""
    shown = [
        str(line) if name == sheet.name else f"{line} of {os.path.relpath(name, sheet.name)}"
        for name, line in places.first
    ]
    lines = listed(range(places.count), shown.__getitem__)
    return f"{inflected(places.count, sheet.unit)} {lines}"
