"""Which columns of a table are measurements, and which pass through."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rankfill.core.arrays import Flags, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.grid import Grid
from rankfill.files.header import header_names
from rankfill.files.layout import Layout
from rankfill.files.sheet import Sheet, position_among
from rankfill.files.spelling import Kind, spelling_of

Role = Literal["numbers", "text", "id", "date", "unit in each cell", "kept", "empty", "unused"]
"""Only ``numbers`` are filled. An ``unused`` column has neither a name nor a cell."""

ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|code|(tele)?phone|isbn|ean|sku)|id[\W_].*|zip(code)?|postcode|barcode"
    r"|(account|customer|employee|invoice|item|order|patient|phone|product|serial|student|user)"
    r"[\W_]*(id|no\.?|nr\.?|number|#)|unnamed: 0|__index_level_\d__)|.*[a-z]I[dD]"
)
_DATE_NAME = re.compile(r"(.*[\W_])?(date|datetime|timestamp)", re.IGNORECASE)
_COUNTER_NAME = re.compile(r"|#|index|row|no\.?|nr\.?|sample|subject|year", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}\b")
_WITH_UNIT = re.compile(r"[-−]?\d[\d.,]*(\s[^\d\s]{1,6}|°[CF]?|[kmµ]?[glm]|cm)")
_SAMPLE_ROWS = 1000
# No measurement has 16 digits throughout, and a float cannot hold them all.
_LONG_NUMBER = 1e15


@dataclass(frozen=True)
class Column:
    position: int
    name: str
    """Empty if the header gives none."""
    role: Role
    fillable: bool = False
    """Whether it passes through with gaps that naming it as numeric would fill."""

    def __str__(self) -> str:
        return self.name or f"column {self.position + 1}"


def find_columns(
    grid: Grid, layout: Layout, keep: Sequence[str] = (), numeric: Sequence[str] = ()
) -> list[Column]:
    """Name each column and give it a role. `keep` and `numeric` overrule what is found."""
    sheet, filled = grid.sheet, grid.kinds[layout.records] != Kind.BLANK
    names = header_names(sheet, layout.header, layout.records, filled)
    roles: dict[int, Role] = {}
    roles.update((column_position(sheet, names, wanted), "numbers") for wanted in numeric)
    roles.update((column_position(sheet, names, wanted), "kept") for wanted in keep)
    cells = _Cells(grid, layout)
    columns = []
    for col, name in enumerate(names):
        role = roles.get(col) or cells.role(col, name)
        columns.append(Column(col, name, role, role == "unit in each cell" and cells.fillable(col)))
    return columns


def column_position(sheet: Sheet, names: list[str], wanted: str) -> int:
    # As in `header_names`, a run of spaces or a line end counts as one space.
    if (position := position_among(names, " ".join(wanted.split()))) is not None:
        return position
    raise RankfillError(
        f"{sheet.name} has no column {wanted!r}; "
        f"give a name from its header or a number from 1 to {len(names)}"
    )


class _Cells:
    """The records' cells, counted by column."""

    def __init__(self, grid: Grid, layout: Layout) -> None:
        self.grid, self.layout = grid, layout
        self.kinds = grid.kinds[layout.records]
        self.counts = {kind: (self.kinds == kind).sum(axis=0) for kind in Kind}
        values = grid.values[layout.records]
        # By value: pandas writes whole numbers as 12.0 if their column has a gap.
        self.whole: Flags = ~np.any(values > np.floor(values), axis=0)
        self.n_zero_padded = grid.spellings.of("zero_padded", np.bool_)[layout.records].sum(axis=0)
        self.long: Flags = np.fmin.reduce(np.abs(values)) >= _LONG_NUMBER

    def role(self, col: int, name: str) -> Role:
        n_numbers = self.counts[Kind.NUMBER][col] + self.counts[Kind.INFINITE][col]
        n_words = self.counts[Kind.WORD][col]
        if not n_numbers and not n_words:
            return "empty" if name or self.counts[Kind.MISSING][col] else "unused"
        if _DATE_NAME.fullmatch(name):
            return "date"
        if self.whole[col] and (
            self.n_zero_padded[col]
            or ID_NAME.fullmatch(name)
            or self._numbers_the_rows(col, name)
            or self._holds_long_ids(col)
        ):
            return "id"
        if n_numbers >= n_words:
            return "numbers"
        # Many copies of a few words, such as "not detected", do not make a column text.
        words = self._rows(self.kinds[:, col] == Kind.WORD)
        numbers = self._rows(self.kinds[:, col] == Kind.NUMBER)
        if n_numbers and self._count_distinct(numbers, col) >= self._count_distinct(words, col):
            return "numbers"
        cells = self.grid.sheet.column(col, words[:_SAMPLE_ROWS]).to_pylist()
        # One unit must be known, since 1 Jan has the same form.
        unknown = [cell for cell in cells if not spelling_of(cell).quantity]
        if len(unknown) < len(cells) and all(map(_WITH_UNIT.fullmatch, unknown)):
            return "unit in each cell"
        return "date" if _DATE.match(cells[0]) else "text"

    def fillable(self, col: int) -> bool:
        """Whether a column has gaps, and one known unit in all its other cells."""
        distinct, index = self.grid.spellings.distinct, self.grid.spellings.index
        met = [distinct[at] for at in np.unique(index[self.layout.records, col])]
        units = {each.quantity and each.quantity.unit for each in met if each.kind > Kind.MISSING}
        return len(units) == 1 and None not in units and any(s.kind <= Kind.MISSING for s in met)

    def _numbers_the_rows(self, col: int, name: str) -> bool:
        """Whether this is an index: unnamed and first, or named like one and rising."""
        if self.layout.header is None or not _COUNTER_NAME.fullmatch(name):
            return False
        values = self.grid.values[self.layout.records, col]
        if not np.isfinite(values).all():
            return False
        return bool((np.diff(values) > 0).all()) if name else col == 0

    def _holds_long_ids(self, col: int) -> bool:
        if not self.long[col]:
            return False
        rows = self._rows(self.kinds[:, col] == Kind.NUMBER)[:_SAMPLE_ROWS]
        cells = self.grid.sheet.column(col, rows).to_pylist()
        return all(cell.strip().removeprefix("-").isdecimal() for cell in cells)

    def _rows(self, marks: Flags) -> Indices:
        return self.layout.records[marks]

    def _count_distinct(self, rows: Indices, col: int) -> int:
        return len(self.grid.sheet.column(col, rows[:_SAMPLE_ROWS]).unique())
