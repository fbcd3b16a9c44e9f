"""Some records of a ratings file, checked and parsed."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.files.fields import Fields, find_fields
from rankfill.files.options import TableOptions
from rankfill.files.records import Records, find_records, later_records
from rankfill.files.sheet import Sheet
from rankfill.files.triplets import id_cells, numbers_of, weighted_values


class Block(NamedTuple):
    name: str
    """The file."""
    users: Any
    """Like `items`, an Arrow array of text or integers."""
    items: Any
    numbers: Floats
    """A row for each record: nothing; or its rating, NaN for a gap, and any weight."""
    lines: Indices
    other_lines: list[int]
    """Titles, notes, totals and repeats of the header."""


class BlockReader:
    """Finds the header and the columns in a file's first sheet, and holds the rest to them."""

    def __init__(
        self, first: Sheet, options: TableOptions, fields: Fields, with_values: bool
    ) -> None:
        self.options = options
        self.head = find_records(first, options, fields.is_name, n_ids=2)
        self.positions = find_fields(self.head, fields, with_values)
        self._with_units = self.positions.numeric[: fields.value is not None]
        self._units: dict[int, str] = {}

    def records(self, sheet: Sheet) -> Records:
        return self.head if sheet is self.head.sheet else later_records(self.head, sheet, n_ids=2)

    def parse(self, records: Records) -> Block:
        """Blocks must come in order: the first number with a decimal mark settles the mark."""
        at, sheet = self.positions, records.sheet
        users, items = id_cells(records, at.row), id_cells(records, at.col)
        numbers = np.empty((len(records.rows), len(at.numeric)))
        if numbers.size:
            cells = numbers_of(records, at.numeric, self.options, self._with_units)
            numbers = weighted_values(cells, self.options, self._units)
            if cells.grid.decimals.max() > 0:
                self.options = replace(self.options, decimal=cells.grid.decimal)
        lines = sheet.lines[records.rows]
        return Block(sheet.name, users, items, numbers, lines, records.other_lines)
