"""Users' and items' own features, such as genres or ages, as a table of numbers."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.tasks.vocabulary import Coded, coded

MOST_FEATURES = 256


class Features(NamedTuple):
    ids: Coded
    table: Floats
    """One row for each id, centred, so that zeros stand for a node without features."""


def read_features(features: Any, name: str) -> Features:
    """Read a mapping from id to numbers and text tags, or a data frame.

    A frame's ids are its first column or, in pandas, an index that is not the default one.
    Only the commonest tags are kept if there are more than `MOST_FEATURES`.
    """
    if features is None:
        features = {}
    elif hasattr(features, "columns"):
        features = _from_frame(features, name)
    if not isinstance(features, Mapping):
        raise RankfillError(f"{name} must map each id to its numbers or tags, or be a data frame")
    parts = [_split(label, description, name) for label, description in features.items()]
    numbers = np.full((len(parts), max((len(own) for own, _ in parts), default=0)), np.nan)
    if numbers.shape[1] > MOST_FEATURES:
        raise RankfillError(
            f"{name} has {numbers.shape[1]} numbers each; the limit is {MOST_FEATURES}"
        )
    counts = Counter(tag for _, tags in parts for tag in tags)
    common = [tag for tag, count in counts.most_common(MOST_FEATURES) if count > 1]
    columns, flags = {tag: k for k, tag in enumerate(common)}, np.zeros((len(parts), len(common)))
    for row, (label, (own, tags)) in enumerate(zip(features, parts, strict=True)):
        if len(own) not in (0, numbers.shape[1]) or np.isinf(own).any():
            raise RankfillError(
                f"{name}[{label!r}] is {own}; expected {numbers.shape[1]} finite numbers"
            )
        numbers[row, : len(own)] = own
        flags[row, [columns[tag] for tag in tags if tag in columns]] = 1.0
    table = np.ma.masked_invalid(np.hstack([numbers, flags]))
    return Features(coded(list(features), name), np.ma.filled(table - table.mean(axis=0), 0.0))


def _split(label: Hashable, description: Any, name: str) -> tuple[list[float], list[str]]:
    several = isinstance(description, Collection) and not isinstance(description, str)
    parts = list(description) if several else [description]
    numbers = [np.nan if part is None else part for part in parts if not isinstance(part, str)]
    if not all(isinstance(number, Real | np.bool_) for number in numbers):
        raise RankfillError(f"{name}[{label!r}] is {description!r}; expected numbers or text tags")
    tags = {tag for part in parts if isinstance(part, str) for tag in part.split("|")}
    return [float(number) for number in numbers], sorted(tags)


def _from_frame(frame: Any, name: str) -> dict[Hashable, list[Any]]:
    index = getattr(frame, "index", None)
    if index is not None and (index.name is not None or type(index).__name__ != "RangeIndex"):
        frame = frame.reset_index()
    ids, *columns = (frame[column] for column in frame.columns)
    rows: dict[Hashable, list[Any]] = {label: [] for label in ids.to_list()}
    if len(rows) < len(ids):
        raise RankfillError(f"{name} has more than one row for an id in column {ids.name!r}")
    for column in columns:
        array = column.to_numpy()
        for row, cell in zip(rows.values(), array.tolist(), strict=True):
            if array.dtype.kind in "biuf":
                row.append(cell)
            else:
                tags = cell.split("|") if isinstance(cell, str) else cell
                row.extend(
                    f"{column.name}={tag}" for tag in (tags if isinstance(tags, Collection) else ())
                )
    return rows
