"""A file of distances between named points, as a table or as a list of pairs."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.columns import column_position
from rankfill.files.distances_table import NamedTable, distance_table
from rankfill.files.distances_units import length_unit
from rankfill.files.fields import Fields, find_fields
from rankfill.files.options import TableOptions
from rankfill.files.records import find_records
from rankfill.files.source import read_sheet
from rankfill.files.table import MAX_CELLS
from rankfill.files.triplets import Ids, Triplets, read_ids, triplets_of
from rankfill.tasks.column_names import TIME_NAME, plain

Form = Literal["table", "pairs"]

_NEGATIVE = "is negative, which no distance is. If it marks a gap, name it with --missing"
_OWN = "is a point's distance from itself, which must be 0 or empty"
_OWN_IN_A_TABLE = f"{_OWN}. If the rows are tags, name them unlike the anchors"
_TABLE = (
    "a bare square with 0 or nothing on its diagonal, or has names in its first column and, "
    "spelled alike, those names or the anchors' in its header"
)
_STEPS = ("t", "step", "frame", "epoch")
_FRACTION = re.compile(r"\d*[.,]\d*[1-9]\d*")


@dataclass(frozen=True)
class Distances:
    """Readings between named points. A NaN value is a gap."""

    source: str
    names: list[str]
    first: Indices
    second: Indices
    values: Floats
    weights: Floats
    form: str
    """How the file was read, in words."""
    other_lines: list[int]
    """Titles, notes, totals and empty rows."""
    unit: str
    """Empty if the file states none."""


def read_distances(
    path: str,
    options: TableOptions,
    anchors: Collection[str] = (),
    form: Form | None = None,
    fields: Fields | None = None,
    time_column: str | None = None,
) -> Distances:
    """Read a table or a list, whichever the file is. Columns named after `anchors` make a table."""
    sheet, fields = read_sheet(path, options, MAX_CELLS), fields or Fields()
    if form == "table" or (form is None and fields == Fields() and time_column is None):
        table = distance_table(sheet, options, anchors, certain=form is not None)
        if table is not None:
            return _from_table(table)
    records, time = find_records(sheet, options, fields.is_name, n_ids=2, with_units=True), None
    if time_column is not None:
        time = column_position(sheet, records.names, time_column)
        records = replace(records, used=[col for col in records.used if col != time])
    guessed = form is None and fields == Fields()
    if guessed and sum(name in anchors for name in records.names) > 1:
        raise RankfillError(f"{sheet.name} has a column for each anchor; put the tags' names first")
    try:
        positions = find_fields(records, fields, with_values=True)
    except RankfillError as error:
        hint = f". If it is no list: a table of distances is {_TABLE}" * guessed
        raise RankfillError(f"{error}{hint}") from None
    triplets = triplets_of(records, positions, options, with_unit=True)
    return _from_list(triplets, fields, time, anchors)


def _from_table(named: NamedTable) -> Distances:
    table, names, rows, cols, form = named
    values = table.values
    own = (rows[:, None] == cols) & (values > 1e-6 * np.nanmax(values))
    for bad, problem in ((values < 0, _NEGATIVE), (own, _OWN_IN_A_TABLE)):
        if bad.any():
            record, at = np.argwhere(bad)[0]
            column = table.columns[at]
            raise table.sheet.refusal(table.records[record], column.position, problem, column.name)
    known = np.nonzero(~np.isnan(values))
    readings = rows[known[0]], cols[known[1]], values[known], np.ones(len(known[0]))
    row, column = table.records[known[0][0]], table.columns[known[1][0]]
    unit = length_unit(table.sheet.cell(row, column.position))
    return Distances(table.sheet.name, names, *readings, form, table.other_lines, unit)


def _from_list(
    triplets: Triplets, fields: Fields, time: int | None, anchors: Collection[str]
) -> Distances:
    records, at, values = triplets.records, triplets.positions, triplets.values
    assert at.value is not None
    unused = [col for col in records.used if col not in (at.row, at.col, at.value, at.weight)]
    _refuse_guesses(triplets, fields, unused)
    ends = [triplets.rows, triplets.cols]
    if time is not None:
        ends = [_at_times(ids, read_ids(records, time), anchors) for ids in ends]
    places = {name: k for k, name in enumerate(dict.fromkeys(ends[0].labels + ends[1].labels))}
    first, second = (np.array([places[name] for name in ids.labels])[ids.codes] for ids in ends)
    if time is None and fields.row is None:
        _refuse_moving(triplets, unused)
    for bad, problem in ((values < 0, _NEGATIVE), ((first == second) & (values > 0), _OWN)):
        if bad.any():
            raise triplets.refusal(int(bad.argmax()), at.value, problem)
    used = (col for col in (at.row, at.col, at.value, at.weight, time) if col is not None)
    form = f"a list of pairs, with the columns {', '.join(map(records.title, used))}"
    if unused:
        form += f". Not used: {', '.join(map(records.title, unused))}"
    weights = np.ones(len(values)) if triplets.weights is None else triplets.weights
    readings = first, second, values, weights
    example = records.sheet.cell(records.rows[np.isnan(values).argmin()], at.value)
    unit = length_unit(example, records.names[at.value])
    return Distances(triplets.name, list(places), *readings, form, records.other_lines, unit)


def _refuse_guesses(triplets: Triplets, fields: Fields, unused: list[int]) -> None:
    """With columns to spare, their order alone does not say which are the points."""
    records, at = triplets.records, triplets.positions
    assert at.value is not None
    labels = triplets.rows.labels[:100], triplets.cols.labels[:100]
    if fields == Fields() and all(any(map(_FRACTION.fullmatch, names)) for names in labels):
        raise RankfillError(
            f"{triplets.name} has numbers where a list has names, and a table of distances is "
            f"{_TABLE}. If it is a list, give --from-column and --to-column"
        )
    if unused and records.header is None and fields == Fields():
        raise RankfillError(
            f"{triplets.name} has {len(records.used)} columns and no header. For a list of pairs, "
            f"give --weight-column or --value-column; a table of distances is {_TABLE}"
        )
    between = [col for col in unused if min(at.row, at.col) < col < at.value]
    recognised = all(fields.is_name(records.names[col]) for col in (at.row, at.col))
    if between and not (recognised or (fields.row and fields.col)):
        titles = ", ".join(records.title(col) for col in sorted([at.row, at.col, *between]))
        raise RankfillError(
            f"{triplets.name}: which of {titles} name the two points? Give --from-column and "
            "--to-column, and --time-column if the points move"
        )


def _refuse_moving(triplets: Triplets, unused: list[int]) -> None:
    """Readings of one pair at several times may be repeats, or the track of a moving point."""
    records = triplets.records
    for col in unused:
        if TIME_NAME.fullmatch(plain(records.names[col])) or plain(records.names[col]) in _STEPS:
            pairs = triplets.rows.codes.astype(np.int64) * len(triplets.cols.labels)
            if len(np.unique(pairs + triplets.cols.codes)) < len(pairs):
                raise RankfillError(
                    f"{triplets.name} has several readings of a pair, and a column "
                    f"{records.title(col)}. Give --time-column if the points move, or "
                    "--from-column and --to-column if they stay put"
                )


def _at_times(points: Ids, times: Ids, anchors: Collection[str]) -> Ids:
    """Every point but an anchor is a new one at each time."""
    fixed = np.array([name in anchors for name in points.labels])[points.codes]
    keys = np.where(fixed, 0, times.codes.astype(np.int64) + 1) * len(points.labels) + points.codes
    distinct, codes = np.unique(keys, return_inverse=True)
    suffixes = ["", *(f"@{time}" for time in times.labels)]
    parts = (divmod(key, len(points.labels)) for key in distinct.tolist())
    return Ids([points.labels[point] + suffixes[time] for time, point in parts], codes)
