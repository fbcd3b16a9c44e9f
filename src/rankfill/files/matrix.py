"""A file as a matrix, whether it is laid out as a table or in long form."""

from contextlib import suppress

import numpy as np

from rankfill.core.errors import RankfillError
from rankfill.files.columns import ID_NAME
from rankfill.files.fields import Fields, Positions, find_fields, is_time, names_an_id
from rankfill.files.grid import mostly_numbers
from rankfill.files.long_table import long_table
from rankfill.files.options import TableOptions
from rankfill.files.periods import is_period
from rankfill.files.records import Records, find_records
from rankfill.files.sheet import coded
from rankfill.files.source import read_sheet
from rankfill.files.spelling import Kind, spelling_of
from rankfill.files.table import MAX_CELLS, Table, table_of
from rankfill.files.triplets import Ids, triplets_of

_MOST_LONG_COLUMNS = 30
# Pairs that should have met this often by chance, and never did, are keys: odds of 150 to 1.
_TELLING_COLLISIONS = 5


def read_matrix(
    path: str, options: TableOptions, fields: Fields | None = None, long: bool | None = None
) -> Table:
    """Like `read_table`. Long form is recognised, unless `long` or `fields` settle it."""
    fields = fields or Fields()
    sheet = read_sheet(path, options, MAX_CELLS)
    if fields != Fields() and long is False:
        raise RankfillError("--wide does not go with the options that name columns of long form")

    def layout() -> tuple[Records, Positions]:
        records = find_records(sheet, options, fields.is_name, n_ids=2)
        return records, find_fields(records, fields, with_values=True)

    found = layout() if long or fields != Fields() else None
    asks_for_table = long is False or options.keep or options.numeric
    if not found and not asks_for_table and sheet.widths.max() <= _MOST_LONG_COLUMNS:
        with suppress(RankfillError):
            candidate = layout()
            found = candidate if _looks_long(*candidate) else None
    if not found:
        return table_of(sheet, options)
    triplets = triplets_of(*found, options, with_unit=fields.value is not None)
    return long_table(triplets, fields.row is None and fields.col is None)


def _looks_long(records: Records, at: Positions) -> bool:
    """Whether two columns of repeating keys stand beside the only column of measurements."""
    numeric = np.array(records.used)[mostly_numbers(records.kinds(records.used))].tolist()
    for col in set(numeric) - {at.row, at.col, at.value, at.weight}:
        name = records.names[col]
        is_index = col == 0 and records.header is not None and not name
        if not (is_index or ID_NAME.fullmatch(name) or is_time(records, col)):
            return False

    keys = {col: Ids(*coded(records.sheet.column(col, records.rows))) for col in (at.row, at.col)}
    n_records = len(records.rows)
    if at.value not in numeric or not all(1 < len(ids.labels) < n_records for ids in keys.values()):
        return False
    doubtful = [
        ids for col, ids in keys.items() if col in numeric and not _is_key(records, col, ids)
    ]
    if not all(_is_whole(label) for ids in doubtful for label in ids.labels):
        return False
    rows, cols = (ids.codes.astype(np.int64) for ids in keys.values())
    n_repeats = n_records - len(np.unique(rows * n_records + cols))
    if not doubtful:
        return 10 * n_repeats < n_records or all(names_an_id(records.names[col]) for col in keys)
    # Whole numbers under other names may as well be measurements.
    n_pairs = n_records * (n_records - 1) / 2
    alike = [(counts * (counts - 1.0)).sum() / 2 for counts in map(np.bincount, (rows, cols))]
    return not n_repeats and bool(alike[0] * alike[1] / n_pairs > _TELLING_COLLISIONS)


def _is_key(records: Records, col: int, ids: Ids) -> bool:
    name = records.names[col]
    named = names_an_id(name) or ID_NAME.fullmatch(name) or is_period(name, ids.labels)
    return bool(named) and all(map(_is_whole, ids.labels))


def _is_whole(label: str) -> bool:
    spelling = spelling_of(label.removesuffix(".0"))
    return spelling.kind == Kind.WORD or spelling.point_decimals == 0
