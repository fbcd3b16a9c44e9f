"""Plain words on how a table was read."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from rankfill.core.wording import counted, inflected, listed
from rankfill.files.long_table import LongTable
from rankfill.files.records import Records
from rankfill.files.spelling import Kind, spelling_of
from rankfill.files.table import Table


def describe_reading(table: Table, converted: bool = False) -> Iterator[str]:
    """Everything that the reader decided or left alone."""
    unit = table.sheet.unit
    if isinstance(table, LongTable):
        row, col = table.key_positions
        roles = {"rows": row, "columns": col, "values": table.value_position}
        yield f"Read as long form, with {describe_roles(table.source, roles)}"
        if alike := [pair for ids in table.keys for pair in _alike(ids.labels)]:
            yield f"Kept apart, though spelled almost alike: {listed(alike)}."
        if table.repeats:
            yield f"Averaged into an earlier one of its pair: {counted(table.repeats, 'value')}."
    elif table.header is None:
        yield "Read with no header."
    elif any(spelling_of(column.name).kind == Kind.NUMBER for column in table.columns):
        yield f"Read {table.sheet.place(table.header)} as the header."
    if passed := [column for column in table.other_columns if column.role != "empty"]:
        yield f"Passed through: {listed(passed, lambda column: f'{column} ({column.role})')}."
    if fillable := [column for column in passed if column.fillable]:
        yield f"Gaps among units are filled only if named with --numeric: {listed(fillable)}."
    if empty := [column for column in table.other_columns if column.role == "empty"]:
        yield f"Left empty, having no numbers: {listed(empty)}."
    if table.other_lines:
        fate = "Left out" if converted else "Left alone"
        yield f"{fate} as titles, notes, totals or empty rows: {places(unit, table.other_lines)}."
    if table.short_lines:
        yield f"Too few cells, so the rest were taken as gaps: {places(unit, table.short_lines)}."


def _alike(labels: list[str]) -> Iterator[str]:
    """Ids that differ only in case, accents or punctuation."""
    firsts: dict[str, str] = {}
    for label in labels:
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", label).casefold()))
        if not letters.isdecimal() and (first := firsts.setdefault(letters, label)) != label:
            yield f"{first!r} and {label!r}"


def describe_roles(records: Records, roles: Mapping[str, int | None]) -> str:
    """Which column was taken for what, and which were not needed."""
    taken = [f"{role} from {records.title(col)}" for role, col in roles.items() if col is not None]
    rest = [records.title(col) for col in records.used if col not in roles.values()]
    header = "" if records.header is not None else ", and no header"
    return f"{', '.join(taken)}{header}." + (f" Not used: {listed(rest)}." if rest else "")


def places(unit: str, numbers: Sequence[int]) -> str:
    return f"{inflected(len(numbers), unit)} {listed(numbers)}"
