"""Splitting and rewriting text, against the standard library's reader."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from rankfill.files.delimited import split_rows
from rankfill.files.sheet import TEXT, Edits
from rankfill.files.table import TableOptions


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t|")
def test_awkward_cells(quoting, separator):
    rng = np.random.default_rng(ord(separator))
    letters = list('aé1 ,;\t|"\n')
    rows = [
        ["".join(rng.choice(letters, rng.integers(5))) for _ in range(rng.integers(2, 5))]
        for _ in range(300)
    ]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows)
    sheet = split_rows("t", file.getvalue().encode(), TableOptions(separator=separator), 10_000)
    assert [sheet.cells(k) for k in range(300)] == [[cell.strip() for cell in r] for r in rows]

    edits = Edits(np.arange(300), np.ones(300, int), pa.array(["7"] * 300, TEXT))
    after = csv.reader(io.StringIO(sheet.rewritten(edits).decode(), ""), delimiter=separator)
    assert [[a, b.strip(), *c] for a, b, *c in after] == [[a, "7", *c] for a, _, *c in rows]
