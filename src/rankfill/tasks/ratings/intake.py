"""All that a full fit starts from: the ratings as entries, their ids and their features."""

from typing import Any, NamedTuple

import numpy as np

from rankfill.backends.blocks import Blocks
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.errors import RankfillError
from rankfill.tasks.placement import is_afar
from rankfill.tasks.ratings.features import read_features
from rankfill.tasks.ratings.records import read_records
from rankfill.tasks.vocabulary import Vocabulary


class Intake(NamedTuple):
    ratings: Entries
    """In the user's units."""
    vocabularies: list[Vocabulary]
    extras: list[Floats]
    """The nodes' own features."""
    repeats: int


def take_in(columns: tuple[Any, Any, Any, Any], features: tuple[Any, Any], home: Blocks) -> Intake:
    """From the users, items, ratings and weights, and both sides' features, as `fit` got them."""
    records = _records(columns, home)
    vocabularies, extras = [], []
    names = "user_features", "item_features"
    for ids, given, name in zip((records.users, records.items), features, names, strict=True):
        read = read_features(given, name, ids)
        described, unrated = Vocabulary(ids.labels).with_newcomers(read.ids)
        vocabularies.append(Vocabulary([*ids.labels, *unrated]))
        extras.append(np.zeros((len(vocabularies[-1]), read.table.shape[1])))
        extras[-1][described] = read.table
    ratings, repeats = records.entries((len(vocabularies[ROWS]), len(vocabularies[COLS])))
    return Intake(ratings, vocabularies, extras, repeats)


def _records(columns: tuple[Any, Any, Any, Any], home: Any) -> Any:
    table, *others = columns
    if others[0] is not None or not is_afar(table, home):
        return read_records(*columns)
    if any(other is not None for other in others):
        raise RankfillError("ratings and weights must be columns of the frame or the Parquet files")
    from rankfill.tasks.dask_input import FarRecords

    return FarRecords(table, home)
