"""Which separator a text file uses."""

import csv
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import pyarrow.compute as pc

from rankfill.files.sheet import Texts
from rankfill.files.spelling import Kind, spelling_of

SAMPLE_LINES = 200

_SEPARATORS = ["::", "\t", ";", ",", "|"]
_SAMPLE_CHARACTERS = 2000


class _Trial(NamedTuple):
    in_numbers: int
    """Characters that stand in numbers."""
    even_lines: int
    """Lines with the commonest count of cells."""
    split_lines: int


def find_separator(lines: Texts) -> str:
    """Of the separators that split most lines, the one that leaves the most text in numbers.

    Counting separators cannot tell the semicolons of ``1,5;2,5`` from its commas.
    """
    sample = pc.utf8_slice_codeunits(lines, 0, _SAMPLE_CHARACTERS).to_pylist()
    trials = {separator: _try(sample, separator) for separator in _SEPARATORS}
    spaces = _try(sample, " ")
    most = max(spaces.even_lines, *(trial.split_lines for trial in trials.values()))
    common = [separator for separator in trials if 2 * trials[separator].split_lines >= most]
    if not common:
        return " "
    best = max(common, key=trials.__getitem__)
    # Spaces also stand between the words and numbers of a name or a sentence.
    visible = sum(len("".join(line.split())) for line in sample)
    return " " if spaces.in_numbers > max(2 * trials[best].in_numbers, visible / 2) else best


def _try(sample: list[str], separator: str) -> _Trial:
    if len(separator) > 1:
        sample, separator = [line.replace(separator, "\1") for line in sample], "\1"
    in_numbers = 0
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        for cells in csv.reader(sample, delimiter=separator, skipinitialspace=True):
            if len(cells) > 1:
                widths[len(cells)] += 1
                in_numbers += sum(len(cell.strip()) for cell in cells if _is_number(cell))
    return _Trial(in_numbers, max(widths.values(), default=0), widths.total())


def _is_number(cell: str) -> bool:
    spelling = spelling_of(cell)
    return spelling.kind == Kind.NUMBER or spelling.quantity is not None
