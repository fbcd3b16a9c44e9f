"""A file that describes users or items: an id, then numbers or tags such as ``a|b|c``."""

import re
from typing import NamedTuple

import numpy as np

from rankfill.core.errors import RankfillError
from rankfill.files.columns import ID_NAME
from rankfill.files.fields import names_an_id
from rankfill.files.grid import mostly_numbers, spell
from rankfill.files.options import TableOptions
from rankfill.files.records import Records, find_records
from rankfill.files.sheet import coded
from rankfill.files.source import read_sheet
from rankfill.files.spelling import Kind, spelling_of
from rankfill.files.table import MAX_CELLS
from rankfill.files.triplets import numbers_of, read_ids

_FEATURE_NAME = re.compile(r"(?i)id|title|name|genres?|tags?|category|categories|features?")


class Features(NamedTuple):
    name: str
    by_id: dict[str, list[float | str]]
    """Numbers first, with NaN in their gaps; then tags, each marked with its column."""
    used: list[str]
    ignored: list[str]
    """Columns such as titles, whose cells few ids share."""


def read_features(path: str, options: TableOptions) -> Features:
    sheet = read_sheet(path, options, MAX_CELLS)
    records = find_records(sheet, options, _is_name, n_ids=1)
    key = _key_column(records)
    cols = [col for col in records.used if col != key]
    if key != records.used[0] and not records.names[cols[0]]:
        del cols[0]  # pandas' index.
    labels, codes = read_ids(records, key)
    if len(labels) < len(codes):
        again = records.rows[np.argmax(codes != np.arange(len(codes)))]
        raise sheet.refusal(again, key, "is described twice", records.names[key])

    numeric = _numeric(records, cols, options) if cols else []
    described: list[list[float | str]] = [[] for _ in labels]
    if numeric:
        described = numbers_of(records, numeric, options).values(options.missing).tolist()
    used = list(numeric)
    for col in sorted(set(cols) - set(numeric)):
        cells, which = coded(sheet.column(col, records.rows))
        tags = [[f"{col}:{tag}" for tag in _tags(cell)] for cell in cells]
        n_tags = np.array([len(own) for own in tags])[which].sum()
        if len({tag for own in tags for tag in own}) < 0.8 * n_tags:
            used.append(col)
            for description, at in zip(described, which.tolist(), strict=True):
                description += tags[at]
    if not used:
        raise RankfillError(f"{sheet.name} has no numbers, and no tags that its ids share")
    return Features(
        sheet.name,
        dict(zip(labels, described, strict=True)),
        [records.title(col) for col in sorted(used)],
        [records.title(col) for col in cols if col not in used],
    )


def _is_name(cell: str) -> bool:
    return names_an_id(cell) or bool(_FEATURE_NAME.fullmatch(cell))


def _key_column(records: Records) -> int:
    """The first, unless it is pandas' unnamed index or repeats itself, and another is named so."""
    first, *others = records.used
    named = [col for col in others if _names_the_key(records.names[col])]
    if not named or _names_the_key(records.names[first]):
        return first
    if not records.names[first]:
        return named[0] if named[0] == others[0] else first
    cells = {col: records.sheet.column(col, records.rows) for col in (first, *named)}
    return next((col for col, ids in cells.items() if len(ids.unique()) == len(ids)), first)


def _names_the_key(name: str) -> bool:
    return names_an_id(name) or bool(ID_NAME.fullmatch(name))


def _numeric(records: Records, cols: list[int], options: TableOptions) -> list[int]:
    """Postcodes and other ids are tags, though they are written in digits."""
    spellings = spell(records.sheet, records.rows, np.array(cols), options.missing)
    padded = spellings.of("zero_padded", np.bool_).any(axis=0)
    kinds = spellings.of("kind", np.int8)
    numeric = mostly_numbers(kinds) & ((kinds == Kind.NUMBER).sum(0) >= (kinds == Kind.WORD).sum(0))
    chosen = np.array(cols)[numeric & ~padded].tolist()
    return [col for col in chosen if not ID_NAME.fullmatch(records.names[col])]


def _tags(cell: str) -> list[str]:
    tags = (tag.strip() for tag in cell.split("|"))
    return [tag for tag in tags if spelling_of(tag).kind > Kind.MISSING]
