"""Users' and items' own features, such as genres or ages, as a table of numbers."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.tasks.column_names import plain
from rankfill.tasks.vocabulary import UNKNOWN, Coded, Vocabulary, coded

MOST_FEATURES = 256


class Features(NamedTuple):
    ids: Coded
    table: Floats
    """One row for each id, centred, so that zeros stand for a node without features."""


def read_features(features: Any, name: str, rated: Coded) -> Features:
    """Read a mapping from id to numbers and text tags, or a data frame.

    A frame's ids are its first column or, if that names more `rated` ids, its pandas index.
    Only the commonest tags are kept if there are more than `MOST_FEATURES`.
    """
    known = Vocabulary(rated.labels)
    if features is None:
        features = {}
    elif hasattr(features, "index") and hasattr(features, "to_frame"):
        features = dict(features.items())
    elif hasattr(features, "columns"):
        features = _from_frame(features, name, known)
    if not isinstance(features, Mapping):
        raise RankfillError(f"{name} must map each id to its numbers or tags, or be a data frame")
    if features and not _count_known(features, known):
        raise RankfillError(
            f"{name} describes none of the rated ids; its first is {next(iter(features))!r}"
        )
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
    if isinstance(description, Mapping):
        description = _from_cells(sorted(description.items(), key=lambda cell: str(cell[0])))
    several = isinstance(description, Collection) and not isinstance(description, str)
    parts = list(description) if several else [description]
    numbers = [np.nan if part is None else part for part in parts if not isinstance(part, str)]
    if not all(isinstance(number, Real | Decimal | np.bool_) for number in numbers):
        raise RankfillError(f"{name}[{label!r}] is {description!r}; expected numbers or text tags")
    tags = {tag for part in parts if isinstance(part, str) for tag in part.split("|")}
    return [float(number) for number in numbers], sorted(tags)


def _count_known(ids: Iterable[Any], known: Vocabulary) -> int:
    return len({known.find(label) for label in ids if isinstance(label, Hashable)} - {UNKNOWN})


def _from_frame(frame: Any, name: str, known: Vocabulary) -> dict[Hashable, list[Any]]:
    columns = {label: frame[label].to_list() for label in frame.columns}
    first, index = next(iter(columns), None), list(getattr(frame, "index", []))
    ids = columns.get(first, [])
    by_column = _count_known(ids, known) if len(set(map(repr, ids))) == len(ids) else 0
    # Row numbers match integer ids by chance, so an unnamed index must do far better.
    unnamed = getattr(getattr(frame, "index", None), "name", None) is None
    if _count_known(index, known) > (2 if unnamed else 1) * by_column and not (
        unnamed and plain(str(first)).endswith("id")
    ):
        ids = index
    else:
        columns.pop(first, None)
    for label, cells in columns.items():
        numeric = all(isinstance(cell, Real | Decimal) or _is_gap(cell) for cell in cells)
        columns[label] = [
            (np.nan if numeric else ())
            if _is_gap(cell)
            else cell
            if numeric or isinstance(cell, Collection)
            else str(cell)
            for cell in cells
        ]
    rows = {
        label: _from_cells((column, cells[row]) for column, cells in columns.items())
        for row, label in enumerate(ids)
    }
    if len(rows) < len(ids):
        raise RankfillError(f"{name} has more than one row for an id")
    return rows


def _is_gap(cell: Any) -> bool:
    return cell is None or str(cell) in ("nan", "<NA>", "NaT")


def _from_cells(cells: Iterable[tuple[Any, Any]]) -> list[Any]:
    """Numbers as they are, and tags marked with the name of their column."""
    parts: list[Any] = []
    for column, cell in cells:
        tags = cell.split("|") if isinstance(cell, str) else cell
        parts += [f"{column}={tag}" for tag in tags] if isinstance(tags, Collection) else [cell]
    return parts
