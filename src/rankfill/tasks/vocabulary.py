"""Ids as the user spelled them, and the positions that the numerics use."""

from collections.abc import Hashable, Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rankfill.core.arrays import Indices
from rankfill.core.caching import cached_property
from rankfill.core.errors import RankfillError

UNKNOWN = -1
# Fewer ids than these are coded faster than Arrow is imported.
_FEW = 200_000


class Coded(NamedTuple):
    """Ids in bulk: the distinct ones, and for each record its id's place among them."""

    labels: Any
    codes: Indices


def coded(ids: Any, name: str) -> Coded:
    """Any sequence of ids, with plain Python labels in order of first appearance."""
    if isinstance(ids, Coded):
        labels, codes = _plain_list(ids.labels), np.asarray(ids.codes)
        used, codes = _by_first_appearance(codes)
        return Coded([labels[place] for place in used], codes)
    if isinstance(ids, str | bytes | Mapping) or not isinstance(ids, Iterable):
        raise RankfillError(f"{name} must be a sequence of ids, not a {type(ids).__name__}")
    if (bulk := _coded_text(ids)) is not None:
        return bulk
    if hasattr(ids, "__array__") and (array := np.asarray(ids)).dtype.kind in "iu":
        if array.ndim != 1:
            raise RankfillError(f"{name} must be a flat sequence of ids, got shape {array.shape}")
        return Coded(*_by_first_appearance(array))
    every = _plain_list(ids)
    try:
        places = {label: place for place, label in enumerate(dict.fromkeys(every))}
    except TypeError as error:
        raise RankfillError(f"{name} must hold ids such as text or numbers: {error}") from None
    codes = np.fromiter(map(places.__getitem__, every), np.int32, len(every))
    for label, place in places.items():
        # NaN is not equal to itself, and pandas' NA gives no plain answer.
        if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
            raise RankfillError(f"{name}[{int((codes == place).argmax())}] is missing: {label!r}")
    return Coded([_plain(label) for label in places], codes)


@dataclass
class Vocabulary:
    """Ids by position. None marks the place of one that was removed."""

    labels: list[Hashable]

    def __len__(self) -> int:
        return len(self.labels)

    def __getstate__(self) -> dict[str, object]:
        return {"labels": self.labels}

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {label: place for place, label in enumerate(self.labels) if label is not None}

    def find(self, label: Hashable) -> int:
        """An id's position, or UNKNOWN. The number 7 and the text "7" find each other."""
        place = self._places.get(label)
        return self._places.get(_other_spelling(label), UNKNOWN) if place is None else place

    def positions(self, ids: Coded) -> Indices:
        return np.fromiter(map(self.find, ids.labels), np.int32, len(ids.labels))[ids.codes]

    def with_newcomers(self, ids: Coded) -> tuple[Indices, list[Hashable]]:
        """Positions as they would be if the unknown ids, also returned, were appended."""
        places = np.fromiter(map(self.find, ids.labels), np.int32, len(ids.labels))
        new = np.flatnonzero(places == UNKNOWN)
        places[new] = len(self) + np.arange(len(new))
        return places[ids.codes], [ids.labels[place] for place in new]

    def rewrite(self, place: int, label: Hashable) -> None:
        """Set, append or, with None, remove the id at a position."""
        if place < len(self.labels):
            self._places.pop(self.labels[place], None)
        self.labels[place : place + 1] = [label]
        if label is not None:
            self._places[label] = place

    def truncate(self, size: int) -> None:
        for label in self.labels[size:]:
            self._places.pop(label, None)
        del self.labels[size:]


def _coded_text(ids: Any) -> Coded | None:
    """A long pandas, Polars or Arrow column of text, without a Python object for each cell."""
    if not (hasattr(ids, "__arrow_c_stream__") and isinstance(ids, Sized) and len(ids) > _FEW):
        return None
    import pyarrow as pa

    try:
        column = pa.chunked_array(ids)
        is_coded, text = pa.types.is_dictionary(column.type), pa.large_string()
        kind = column.type.value_type if is_coded else column.type
        if column.null_count or kind not in (pa.string(), text, pa.string_view()):
            return None
        column = column.cast(pa.dictionary(pa.int32(), text) if is_coded else text)
    except (pa.ArrowException, OverflowError, TypeError):  # Such as ids of mixed types.
        return None
    encoded = column.dictionary_encode().combine_chunks()
    return coded(Coded(encoded.dictionary, encoded.indices.to_numpy()), "ids")


def _by_first_appearance(numbers: Indices) -> tuple[list[int], Indices]:
    if len(numbers) and 0 <= numbers.min() <= numbers.max() <= 4 * len(numbers):
        distinct, codes = np.arange(int(numbers.max()) + 1), numbers
    else:
        distinct, codes = np.unique(numbers, return_inverse=True)
    firsts = np.full(len(distinct), len(numbers))
    for first in range(0, len(codes), _FEW):
        some = codes[first : first + _FEW]
        np.minimum.at(firsts, some, np.arange(first, first + len(some)))
    order = np.argsort(firsts)[: np.count_nonzero(firsts < len(numbers))]
    places = np.empty(len(distinct), np.int32)
    places[order] = np.arange(len(order))
    return distinct[order].tolist(), places[codes]


def _plain_list(ids: Any) -> list[Any]:
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(ids, method):
            return list(getattr(ids, method)())
    return list(ids)


def _plain(label: Any) -> Hashable:
    return label.item() if isinstance(label, np.generic) else label


def _other_spelling(label: Hashable) -> Hashable:
    if isinstance(label, str):
        digits = label.removeprefix("-")
        plain = digits.isdecimal() and len(digits) < 40 and str(int(label)) == label
        return int(label) if plain else None
    whole = isinstance(label, int | np.integer) or (isinstance(label, float) and label.is_integer())
    return str(int(label)) if whole else None  # type: ignore[call-overload]
