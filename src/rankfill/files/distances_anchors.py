"""A file of anchors: the points whose coordinates are known."""

import re

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.files.options import TableOptions
from rankfill.files.records import find_records
from rankfill.files.source import read_sheet
from rankfill.files.table import MAX_CELLS
from rankfill.files.triplets import numbers_of, read_ids

_AXIS = re.compile(r"(?:pos|coord)?[\W_]*([xyz])(?:[\W_].*)?", re.IGNORECASE)
_ANGLE = re.compile(r"(lat|latitude|lon|lng|long|longitude)([\W_].*)?", re.IGNORECASE)


def read_anchors(path: str, options: TableOptions) -> dict[str, Floats]:
    """Each record is a name and coordinates. Under a header with x, other columns are ignored."""
    sheet = read_sheet(path, options, MAX_CELLS)
    records = find_records(sheet, options, lambda cell: bool(_AXIS.fullmatch(cell)), n_ids=1)
    if angles := [name for name in records.names if _ANGLE.fullmatch(name)]:
        raise RankfillError(
            f"{sheet.name}: {angles[0]} is an angle; give coordinates in the units of the distances"
        )
    axes = {m[1].lower(): c for c in records.used if (m := _AXIS.fullmatch(records.names[c]))}
    cols = [axes[axis] for axis in sorted(axes)] if "x" in axes else records.used[1:]
    others = [col for col in records.used if col not in cols]
    if not cols or not others:
        raise RankfillError(f"{sheet.name} needs a column of names, and then the coordinates")
    # A first column with no title is the index that pandas writes, if there is another.
    label = next((col for col in others if records.names[col]), others[0])
    names, points = (
        read_ids(records, label),
        numbers_of(records, cols, options).values(options.missing),
    )
    if np.isnan(points).any():
        record, at = np.argwhere(np.isnan(points))[0]
        raise sheet.refusal(
            records.rows[record], cols[at], "is not a coordinate", records.names[cols[at]]
        )
    anchors: dict[str, Floats] = {}
    for row, code, point in zip(records.rows, names.codes, points, strict=True):
        if (anchors.setdefault(names.labels[code], point) != point).any():
            raise sheet.refusal(row, label, "is given twice, in different places")
    return anchors
