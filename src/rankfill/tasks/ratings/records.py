"""Ratings and pairs of ids, from three sequences, a data frame or a sparse matrix."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.entries import Entries
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations, as_floats, check_entry_count
from rankfill.tasks.column_names import (
    COL_NAMES,
    INDEX_NAME,
    ROW_NAMES,
    TIME_NAME,
    VALUE_NAMES,
    WEIGHT_NAME,
    named,
    plain,
)
from rankfill.tasks.inputs import as_observations
from rankfill.tasks.vocabulary import Coded, coded


class Records(NamedTuple):
    """Checked ratings, without those of weight 0."""

    users: Coded
    items: Coded
    values: Floats
    weights: Floats

    def entries(self, shape: tuple[int, int]) -> tuple[Entries, int]:
        """At their ids' codes; and how many were merged into an earlier one."""
        check_entry_count(len(self.values))
        if not len(self.values):
            raise RankfillError(
                "there are no ratings of a weight above 0, so there is nothing to fit"
            )
        listed = Entries(self.users.codes, self.items.codes, self.values, self.weights, shape)
        entries = listed.in_order()
        if entries is listed:  # The arrays may be the caller's.
            entries = listed.take(np.arange(len(listed)))
        return entries, len(listed) - len(entries)


def read_records(users: Any, items: Any, ratings: Any, weights: Any) -> Records:
    if (
        items is None
        and ratings is None
        and (isinstance(users, Observations) or hasattr(users, "tocoo"))
    ):
        seen = as_observations(users)
        users, items, ratings = seen.rows, seen.cols, seen.values
        weights = seen.weights if weights is None else weights
    elif items is None and ratings is None:
        users, items, ratings, column = frame_columns(users, 3)
        weights = column if weights is None else weights
    elif isinstance(ratings, Real):
        users, items, ratings = [users], [items], [ratings]
    ids = coded(users, "users"), coded(items, "items")
    values = as_floats(ratings, "ratings", copy=None)
    weights = (
        np.broadcast_to(1.0, values.shape) if weights is None else as_floats(weights, "weights")
    )
    shapes = ids[0].codes.shape, ids[1].codes.shape, values.shape, weights.shape
    if len(set(shapes)) > 1:
        names = "users", "items", "ratings", "weights"
        found = ", ".join(f"{name} {shape}" for name, shape in zip(names, shapes, strict=True))
        raise RankfillError(f"expected flat sequences of the same length, got shapes: {found}")
    for name, array, usable, rule in (
        ("ratings", values, np.isfinite(values), "finite"),
        ("weights", weights, np.isfinite(weights) & (weights >= 0), "finite and not negative"),
    ):
        if not usable.all():
            at = int(usable.argmin())
            user, item = (side.labels[side.codes[at]] for side in ids)
            raise RankfillError(
                f"{name}[{at}], for user {user!r} and item {item!r}, is {array[at]}; "
                f"{name} must be {rule}"
            )
    if (kept := weights > 0).all():
        return Records(*ids, values, weights)
    kept_users, kept_items = (coded(Coded(side.labels, side.codes[kept]), "ids") for side in ids)
    return Records(kept_users, kept_items, values[kept], weights[kept])


def read_pairs(users: Any, items: Any) -> tuple[Coded, Coded]:
    """Two sequences of one length, or a frame. A single id goes with every id on the other side."""
    if items is None:
        users, items, _ = frame_columns(users, 2)
    left, right = some_ids(users, "users"), some_ids(items, "items")
    if is_single(users):
        left = left._replace(codes=np.zeros_like(right.codes))
    elif is_single(items):
        right = right._replace(codes=np.zeros_like(left.codes))
    if len(left.codes) != len(right.codes):
        raise RankfillError(
            f"there are {len(left.codes)} users and {len(right.codes)} items; lengths must match"
        )
    return left, right


def is_single(ids: Any) -> bool:
    return isinstance(ids, str | bytes) or not isinstance(ids, Iterable)


def some_ids(ids: Any, name: str) -> Coded:
    """A sequence of ids, or a single one."""
    return coded([ids] if is_single(ids) else ids, name)


def frame_columns(frame: Any, count: int) -> list[Any]:
    """Users, items and so on by their usual names, else in order; then any weights, or None."""
    roles = ["users", "items", "ratings"][:count]
    if not hasattr(frame, "columns") or len(frame.columns) < count:
        raise RankfillError(f"expected {', '.join(roles)} as sequences, or a data frame of them")
    labels = list(frame.columns)
    names, free = [plain(str(label)) for label in labels], list(range(len(labels)))
    found = []
    for patterns in (ROW_NAMES, COL_NAMES, VALUE_NAMES):
        found.append(named(names, free, patterns))
        free = [col for col in free if col != found[-1]]
    found, needed = found[:count], found[:count].count(None)
    asides = [
        col for col in free if INDEX_NAME.fullmatch(names[col]) or TIME_NAME.fullmatch(names[col])
    ]
    free = [col for col in free if col not in asides[: max(len(free) - needed, 0)]]
    weights = None
    if len(free) == needed + 1 and WEIGHT_NAME.fullmatch(names[free[-1]]):
        weights = frame[labels[free.pop()]]
    numbered = all(not isinstance(label, str) for label in labels)
    if needed and (len(free) < needed or (count == 3 and len(free) > needed and not numbered)):
        raise RankfillError(
            f"cannot tell which of the columns {labels} are the {', '.join(roles)}; "
            "pass them one by one"
        )
    return [*(frame[labels[free.pop(0) if col is None else col]] for col in found), weights]
