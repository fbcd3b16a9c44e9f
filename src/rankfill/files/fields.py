"""Which columns of a long-form file hold the two ids, the value and the weight."""

import re
from dataclasses import astuple, dataclass

import numpy as np

from rankfill.core.errors import RankfillError
from rankfill.files.columns import column_position
from rankfill.files.grid import mostly_numbers, mostly_quantities, spell
from rankfill.files.records import Records
from rankfill.files.sheet import coded
from rankfill.files.spelling import Kind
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

_UNIX_TIME = re.compile(r"\d{9,10}(\d{3})?(\.0)?")


@dataclass(frozen=True)
class Fields:
    """Columns that the user names, by name or by number from 1. None is found from the file."""

    row: str | None = None
    col: str | None = None
    value: str | None = None
    weight: str | None = None

    def is_name(self, cell: str) -> bool:
        return cell in astuple(self) or names_an_id(cell) or _matches(cell, VALUE_NAMES)


@dataclass(frozen=True)
class Positions:
    row: int
    col: int
    value: int | None
    weight: int | None

    @property
    def numeric(self) -> list[int]:
        return [col for col in (self.value, self.weight) if col is not None]


def find_fields(records: Records, fields: Fields, with_values: bool) -> Positions:
    """Take the columns that the user names, then those with telling names, then go by order."""
    finder = _Finder(records)
    row, col, value, weight = map(finder.given, astuple(fields))
    row = finder.named(ROW_NAMES) if row is None else row
    col = finder.named(COL_NAMES) if col is None else col
    value = finder.named(VALUE_NAMES) if value is None else value
    needed = [row, col, value] if with_values else [row, col]
    if len(finder.free) < needed.count(None):
        wanted = "two ids and a value" if with_values else "two ids"
        raise RankfillError(
            f"{records.sheet.name} has {len(records.used)} of the {len(needed)} columns needed: "
            f"{wanted}. If its cells are split wrongly, give --separator"
        )
    finder.drop_empty(spare=len(finder.free) - needed.count(None))
    finder.drop_index(spare=len(finder.free) - needed.count(None))
    if row is None:
        row = finder.next_id(col, spare=len(finder.free) - needed.count(None))
    if col is None:
        col = finder.next_id(row, spare=len(finder.free) - 1 - (with_values and value is None))
    if not with_values:
        return Positions(row, col, None, None)
    value = finder.next_value() if value is None else value
    return Positions(row, col, value, finder.weight() if weight is None else weight)


def names_an_id(name: str) -> bool:
    return _matches(name, [*ROW_NAMES, *COL_NAMES])


def is_time(records: Records, col: int) -> bool:
    """Whether a column is named as a time or, with no name, holds Unix times."""
    if name := plain(records.names[col]):
        return bool(TIME_NAME.fullmatch(name))
    cells, _ = coded(records.sheet.column(col, records.sample))
    return all(map(_UNIX_TIME.fullmatch, cells))


def _matches(name: str, patterns: list[str]) -> bool:
    return any(re.fullmatch(pattern, plain(name)) for pattern in patterns)


class _Finder:
    """Hands out each column once."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.names = [plain(name) for name in records.names]
        self.free = list(records.used)
        self.sample = records.sample

    def given(self, wanted: str | None) -> int | None:
        if wanted is None:
            return None
        col = column_position(self.records.sheet, self.records.names, wanted)
        if col not in self.free:
            raise RankfillError(
                f"{self.records.sheet.name}: column {wanted!r} is empty, or is named twice"
            )
        return self._take(col)

    def named(self, patterns: list[str]) -> int | None:
        col = named(self.names, self.free, patterns)
        return None if col is None else self._take(col)

    def drop_empty(self, spare: int) -> None:
        if spare:
            empty = (self.records.kinds(self.free) == Kind.BLANK).all(axis=0)
            for col in np.array(self.free)[empty][:spare].tolist():
                self._take(col)

    def drop_index(self, spare: int) -> None:
        """A first column that only numbers the records."""
        if spare and self.records.header is not None and INDEX_NAME.fullmatch(self.names[0]):
            distinct = self._count_distinct(0) == len(self.sample)
            if distinct and 0 in self.free:
                self._take(0)

    def next_id(self, other: int | None, spare: int) -> int:
        """The first free column that is not the other id again, as a country's code is."""
        if other is None:
            return self._take(self.free[0])
        for col in self.free[:spare]:
            if not self._repeats(col, other):
                return self._take(col)
        return self._take(self.free[spare])

    def next_value(self) -> int:
        sheet = self.records.sheet
        untimed = [col for col in self.free if not is_time(self.records, col)]
        if not untimed and TIME_NAME.fullmatch(self.names[self.free[0]]):
            raise RankfillError(
                f"{sheet.name} has ids and times but no values. If "
                f"{self.records.title(self.free[0])} holds the values, name it with --value-column"
            )
        candidates = untimed or self.free
        numeric = mostly_numbers(self.records.kinds(candidates))
        if not numeric.any():
            numeric = mostly_quantities(spell(sheet, self.sample, np.array(candidates)))
        choices = np.array(candidates)[numeric].tolist() or candidates[:1]
        choices = [c for c in choices if not WEIGHT_NAME.fullmatch(self.names[c])] or choices
        if len(choices) > 1 and self.names[choices[0]] and not self.names[choices[0]].isdecimal():
            titles = " or ".join(map(self.records.title, choices[:4]))
            raise RankfillError(
                f"{sheet.name}: the values could be {titles}; say which with --value-column"
            )
        return self._take(choices[0])

    def weight(self) -> int | None:
        """Among other details, a weight is more likely that of a person or a parcel."""
        rest = [col for col in self.free if not is_time(self.records, col)]
        return rest[0] if len(rest) == 1 and WEIGHT_NAME.fullmatch(self.names[rest[0]]) else None

    def _repeats(self, col: int, other: int) -> bool:
        """Whether two named columns go together one to one, but for a few slips of spelling."""
        fewer = min(self._count_distinct(col), self._count_distinct(other))
        n_pairs = self._count_distinct(col, other)
        slips = 2 + fewer // 20 if 2 * n_pairs < len(self.sample) else 0
        return bool(self.names[col]) and n_pairs <= fewer + slips and n_pairs < len(self.sample)

    def _count_distinct(self, *cols: int) -> int:
        cells = (self.records.sheet.column(col, self.sample).to_pylist() for col in cols)
        return len(set(zip(*cells, strict=True)))

    def _take(self, col: int) -> int:
        self.free.remove(col)
        return col
