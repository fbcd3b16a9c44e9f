"""Between a fitted object and a tree of JSON values with arrays beside it.

A class is stored under its module and name. Moving or renaming one, or changing its fields,
needs a new format version and a migration; the saved files among the tests will say so.
"""

import datetime
import decimal
import uuid
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any, cast

import numpy as np

from rankfill.core.arrays import Pieces
from rankfill.core.entries import Entries, ones
from rankfill.core.errors import RankfillError
from rankfill.files.models_checks import check_parts
from rankfill.files.models_frames import decode_frame, encode_frame
from rankfill.tasks.frames import library_of

# From a file, only these are built: named tuples and dataclasses of these layers, and estimators.
_LAYERS = ("kernels.", "core.", "solvers.", "tasks.", "paper.")
_ESTIMATORS = ("tasks.imputer.Imputer", "tasks.ratings.recommender.Recommender")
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
        self.arrays: list[np.ndarray | Pieces] = []

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is list:
            return [item if type(item) in _PLAIN else self.encode(item) for item in value]
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind is dict:
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if kind is np.ndarray and value.dtype == object:
            return {"objects": self.encode(value.tolist())}
        if kind is np.ndarray or kind is Pieces:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return {"generator": self.encode(value.bit_generator.state)}
        if tag := tag_of(kind):
            return {tag: {name: self.encode(part) for name, part in _state(value).items()}}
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
        if kind.startswith(_LAYERS):
            module, _, name = kind.rpartition(".")
            built = getattr(import_module(f"rankfill.{module}"), name)
            if tag_of(built) != kind:
                raise ValueError(f"{kind} is no part of a model")
            value = _rebuilt(built, {field: self.decode(part) for field, part in content.items()})
            check_parts(kind, value)
            return value
        builders: dict[str, Callable[[Any], Any]] = {
            "tuple": tuple,
            "dict": dict,
            "range": lambda ends: range(*ends),
            "objects": lambda items: np.array(items, dtype=object),
            "frame": decode_frame,
            "generator": _generator,
        }
        parts = self.decode(content)
        # A range takes a few bytes to state, and any amount of memory to spell out.
        if not isinstance(parts, list | dict):
            raise ValueError(f"a {kind} cannot be made from a {type(parts).__name__}")
        return builders[kind](parts)


def tag_of(kind: type) -> str | None:
    """The name under which a class is stored, if it can be."""
    package, _, tag = f"{kind.__module__}.{kind.__name__}".partition(".")
    plain = is_dataclass(kind) or hasattr(kind, "_fields") or tag in _ESTIMATORS
    return tag if package == "rankfill" and tag.startswith(_LAYERS) and plain else None


def _generator(state: dict[str, Any]) -> np.random.Generator:
    bits = np.random.PCG64()
    bits.state = cast(Any, state)
    return np.random.Generator(bits)


def _state(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple):
        return dict(cast(Any, value)._asdict())
    if "__getstate__" in vars(type(value)):
        return dict(value.__getstate__())
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    return dict(vars(value))


def _set_attributes(bare: Any, state: dict[str, Any]) -> None:
    bare.__dict__.update(state)


def _rebuilt(kind: Any, state: dict[str, Any]) -> Any:
    if kind is Entries and (state["weights"] == 1).all():
        state["weights"] = ones(len(state["weights"]))
    if tag_of(kind) not in _ESTIMATORS:
        value = kind(**state)
    else:
        value = kind.__new__(kind)
        vars(kind).get("__setstate__", _set_attributes)(value, state)
    return value
