"""Writing a filled table, the mask of its fills and their intervals."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.core.arrays import Flags
from rankfill.files.grid import parse_numbers
from rankfill.files.output import write_output
from rankfill.files.sheet import TEXT, Edits, Texts, flags, is_blank
from rankfill.files.spelling import spelling_of
from rankfill.files.table import Table
from rankfill.files.writing import format_of, write_records


def keeps_format(table: Table, path: str) -> bool:
    """If not, only the header and the records are written."""
    return format_of(path) in (None, table.sheet.format)


def write_filled(table: Table, edits: Edits, path: str) -> None:
    if keeps_format(table, path):
        write_output(path, table.sheet.rewritten(edits))
        return

    # Edits come row after row, and are needed column by column.
    by_column = edits.texts.take(np.argsort(edits.cols, stable=True))
    starts = np.r_[0, np.bincount(edits.cols, minlength=len(table.names)).cumsum()]
    changed, numbers = _changed(table, edits), {}
    for at, col in enumerate(table.number_positions):
        new = [by_column[starts[col] : starts[col + 1]], *edits.added[col : col + 1]]
        fills = pa.concat_arrays(new)
        # Only text can hold a unit.
        if format_of(path) == "text" or spelling_of(f"1{table.notations[at].suffix}").quantity:
            old = _texts(table, edits, col)
        else:
            observed = np.r_[table.record_values[:, at], np.zeros(edits.n_added)]
            old = pa.array(observed, mask=np.isnan(observed))
            fills = pa.array(parse_numbers(fills, edits.decimal))
        numbers[col] = pc.replace_with_mask(old, changed[col], fills)
    _write_columns(table, edits, path, numbers)


def write_mask(table: Table, edits: Edits, path: str) -> None:
    """The records again, with 1 for each number that was filled and 0 for the others."""
    changed = _changed(table, edits).astype(np.int8)
    _write_columns(table, edits, path, {c: pa.array(changed[c]) for c in table.number_positions})


def write_intervals(table: Table, path: str, fills: Texts, low: Texts, high: Texts) -> None:
    """One record for each gap, from the texts of `Table.spelled`. A null end stays empty."""
    keys, mark = table.gap_keys(), table.notations[0].mark
    numbers = [
        pa.array(parse_numbers(texts.fill_null("0"), mark), mask=flags(texts.is_null()))
        for texts in (fills, low, high)
    ]
    write_records(path, [*keys, "fill", "low", "high"], [[*keys.values(), *numbers]])


def _changed(table: Table, edits: Edits) -> Flags:
    """For each column of the sheet, which records the edits change or add."""
    changed = np.zeros((len(table.names), len(table.records) + edits.n_added), bool)
    changed[edits.cols, np.searchsorted(table.records, edits.rows)] = True
    changed[:, len(table.records) :] = True
    return changed


def _texts(table: Table, edits: Edits, col: int) -> Texts:
    none = pa.repeat(pa.scalar("", TEXT), edits.n_added)
    added = edits.added[col] if col < len(edits.added) else none
    return pa.concat_arrays([table.sheet.column(col, table.records), added])


def _write_columns(table: Table, edits: Edits, path: str, numbers: dict[int, Any]) -> None:
    """Write the records: `numbers` in their columns, and the sheet's text in the others."""
    empty = {column.position for column in table.other_columns if column.role == "empty"}
    columns = {}
    for col, name in enumerate(table.names):
        if col in numbers:
            columns[col] = numbers[col]
        elif col in empty and format_of(path) == ".npy":
            columns[col] = pa.nulls(len(table.records) + edits.n_added, pa.float64())
        elif not is_blank(texts := _texts(table, edits, col)).all() or name:
            columns[col] = texts
    names = None if table.header is None else [table.names[col] for col in columns]
    write_records(path, names, [list(columns.values())])
