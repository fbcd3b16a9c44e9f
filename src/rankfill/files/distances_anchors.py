"""A file of anchors: the points whose coordinates are known."""

import re
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.files.distances_cells import in_one_unit
from rankfill.files.distances_units import length_unit
from rankfill.files.options import TableOptions
from rankfill.files.records import Records, find_records
from rankfill.files.source import read_sheet
from rankfill.files.table import MAX_CELLS
from rankfill.files.triplets import numbers_of, read_ids

_AXIS = re.compile(r"(?:pos|coord)?[\W_]*([xyz])(?:[\W_].*)?", re.IGNORECASE)
_ANGLE = re.compile(r"(lat|latitude|lon|lng|long|longitude)([\W_].*)?", re.IGNORECASE)


class Anchors(NamedTuple):
    points: dict[str, Floats]
    unit: str
    """Empty if the file states none."""


def read_anchors(path: str, options: TableOptions) -> Anchors:
    """Each record is a name and coordinates. Under a header with x, other columns are ignored."""
    sheet = read_sheet(path, options, MAX_CELLS)
    records = find_records(
        sheet, options, lambda cell: bool(_AXIS.fullmatch(cell)), n_ids=1, with_units=True
    )
    if angles := [name for name in records.names if _ANGLE.fullmatch(name)]:
        raise RankfillError(
            f"{sheet.name}: {angles[0]} is an angle; give coordinates in the units of the distances"
        )
    cols = _axis_columns(records) or records.used[1:]
    others = [col for col in records.used if col not in cols]
    if not cols or not others:
        raise RankfillError(f"{sheet.name} needs a column of names, and then the coordinates")
    # A first column with no title is the index that pandas writes, if there is another.
    label = next((col for col in others if records.names[col]), others[0])
    names, points = (
        read_ids(records, label),
        in_one_unit(numbers_of(records, cols, options, with_units=cols), options),
    )
    # An earlier result has no coordinates for a point that it could not place.
    unplaced = np.logical_and(np.isnan(points).all(axis=1), "status" in records.names)
    if (gaps := np.isnan(points) & ~unplaced[:, None]).any():
        record, at = np.argwhere(gaps)[0]
        raise sheet.refusal(
            records.rows[record], cols[at], "is not a coordinate", records.names[cols[at]]
        )
    anchors: dict[str, Floats] = {}
    placed = (column[~unplaced] for column in (records.rows, names.codes, points))
    for row, code, point in zip(*placed, strict=True):
        if (anchors.setdefault(names.labels[code], point) != point).any():
            raise sheet.refusal(row, label, "is given twice, in different places")
    row = records.rows[unplaced.argmin()]
    units = {length_unit(sheet.cell(row, col), records.names[col]) for col in cols} - {""}
    if len(units) > 1:
        spelled = " and ".join(sorted(units))
        raise RankfillError(f"{sheet.name} has lengths in several units: {spelled}")
    return Anchors(anchors, "".join(units))


def _axis_columns(records: Records) -> list[int]:
    """The columns of x, y and z, if there is an x. Beside a plain x, an x_error is no rival."""
    matches = {col: m for col in records.used if (m := _AXIS.fullmatch(records.names[col]))}
    axes = [[col for col, m in matches.items() if m[1].lower() == axis] for axis in "xyz"]
    axes = [[col for col in cols if len(records.names[col]) == 1] or cols for cols in axes]
    for cols in axes:
        if len(cols) > 1:
            titles = " or ".join(map(records.title, cols))
            raise RankfillError(f"{records.sheet.name}: the coordinate could be {titles}; keep one")
    return [cols[0] for cols in axes if cols] if axes[0] else []
