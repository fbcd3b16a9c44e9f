"""Ratings and pairs of ids, from three sequences or a data frame."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.core.observations import as_floats
from rankfill.tasks.vocabulary import Coded, coded

COLUMN_NAMES = {
    "users": r"(user|customer|member|reviewer).?(id)?|uid",
    "items": r"(item|movie|film|product|book|song).?(id)?|iid",
    "ratings": r"ratings?|score|stars|value",
}


class Records(NamedTuple):
    """Checked ratings, without those of weight 0."""

    users: Coded
    items: Coded
    values: Floats
    weights: Floats


def read_records(users: Any, items: Any, ratings: Any, weights: Any) -> Records:
    if items is None and ratings is None:
        users, items, ratings = _frame_columns(users, 3)
    ids = coded(users, "users"), coded(items, "items")
    values = as_floats(ratings, "ratings")
    weights = np.ones(values.shape) if weights is None else as_floats(weights, "weights")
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
        users, items = _frame_columns(users, 2)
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


def _frame_columns(frame: Any, count: int) -> list[Any]:
    """Columns with the usual names; those not found by name are the first ones left."""
    wanted = list(COLUMN_NAMES)[:count]
    if not hasattr(frame, "columns") or len(frame.columns) < count:
        raise RankfillError(f"expected {', '.join(wanted)} as sequences, or a data frame of them")
    names, found = list(frame.columns), {}
    for role in wanted:
        matches = [name for name in names if re.fullmatch(COLUMN_NAMES[role], str(name).lower())]
        if len(matches) > 1:
            raise RankfillError(f"columns {matches} could each be the {role}; pass them one by one")
        if matches:
            found[role] = matches[0]
    rest = (name for name in names if name not in found.values())
    return [frame[found[role] if role in found else next(rest)] for role in wanted]
