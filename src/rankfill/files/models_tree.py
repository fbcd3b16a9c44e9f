"""Between a fitted object and a tree of JSON values with arrays beside it.

A class is stored under its bare name, so it may move between modules. Renaming one, or changing
its fields, needs a new format version and a migration.
"""

import datetime
import decimal
import uuid
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from rankfill.core.errors import RankfillError
from rankfill.files.models_frames import decode_frame, encode_frame
from rankfill.tasks.frames import library_of

SAVED_OBJECTS = {
    "Fit": "tasks.fit",
    "Recommender": "tasks.ratings.recommender",
}
# Only these classes are ever built from a file.
_HOMES = SAVED_OBJECTS | {
    "Beliefs": "tasks.fit_beliefs",
    "Calibration": "core.calibration",
    "Entries": "core.entries",
    "Factors": "core.factors",
    "Form": "tasks.inputs",
    "Habits": "tasks.ratings.habits",
    "NodeTable": "core.node_table",
    "Posterior": "solvers.posterior",
    "RatingScale": "tasks.ratings.model",
    "RatingsModel": "tasks.ratings.model",
    "RatingsReport": "tasks.ratings.report",
    "Report": "core.report",
    "Scaling": "tasks.scaling",
    "Settings": "tasks.settings",
    "Step": "core.report",
    "Store": "core.store",
    "Vocabulary": "tasks.vocabulary",
}
# Kinds of id that are stored as text. A datetime is also a date, so it comes first.
_SPELLED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
}
_PLAIN = (str, int, float, bool, type(None))


class Encoder:
    """Plain values and lists stay as they are; anything else becomes {kind: content}."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is list:
            return [item if type(item) in _PLAIN else self.encode(item) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind is dict:
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if kind is np.ndarray and value.dtype == object:
            return {"objects": self.encode(value.tolist())}
        if kind is np.ndarray:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if kind.__name__ in _HOMES and kind.__module__.startswith("rankfill."):
            return {
                kind.__name__: {name: self.encode(part) for name, part in _state(value).items()}
            }
        if library_of(value):
            return {"frame": self.encode(encode_frame(value))}
        for name, (spelled, write, _) in _SPELLED.items():
            if isinstance(value, spelled):
                return {name: write(value)}
        raise RankfillError(
            f"cannot save a value of type {kind.__name__}; use text or numbers as ids"
        )


class Decoder:
    def __init__(self, read_array: Callable[[int], np.ndarray]) -> None:
        self._read_array = read_array

    def decode(self, tree: Any) -> Any:
        if isinstance(tree, list):
            return [item if type(item) in _PLAIN else self.decode(item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        ((kind, content),) = tree.items()
        if kind == "array":
            return self._read_array(content)
        if kind in _SPELLED:
            return _SPELLED[kind][2](content)
        if kind in _HOMES:
            home = import_module(f"rankfill.{_HOMES[kind]}")
            state = {name: self.decode(part) for name, part in content.items()}
            return _rebuilt(getattr(home, kind), state)
        builders: dict[str, Callable[[Any], Any]] = {
            "tuple": tuple,
            "dict": dict,
            "objects": lambda items: np.array(items, dtype=object),
            "frame": decode_frame,
        }
        return builders[kind](self.decode(content))


def _state(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple):
        return dict(zip(type(value)._fields, value, strict=True))  # type: ignore[attr-defined]
    if is_dataclass(value) and "__getstate__" not in vars(type(value)):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    return dict(value.__getstate__())


def _rebuilt(kind: Any, state: dict[str, Any]) -> Any:
    if issubclass(kind, tuple) or is_dataclass(kind):
        value = kind(**state)
    else:
        value = kind.__new__(kind)
        getattr(value, "__setstate__", vars(value).update)(state)
    # Kernels do not check bounds, so what they will index by is checked here.
    getattr(value, "check_whole", lambda: None)()
    return value
