"""Long form is told from a table, and its absent pairs become new records."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rankfill import RankfillError
from rankfill.files.fields import Fields
from rankfill.files.long_table import LongTable
from rankfill.files.matrix import read_matrix
from rankfill.files.table import TableOptions

nan = np.nan
GDP = (
    "Name;Code;Year;Value;Note\r\nChad;TCD;2001;2,5;a\r\nChad;TCD;2002;;b\r\n"
    '"Peru; Rep.";PER;2000;3;c\r\n"Peru; Rep.";PER;2002;9;d\r\nMali;MLI;2000;NA;e\r\n'
    "\r\nSource: invented\r\n"
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "long.csv").write_bytes(text.encode())
        return read_matrix(str(tmp_path / "long.csv"), TableOptions(), **options)

    return read


def test_years_run_down_the_rows_and_absent_pairs_are_added(read):
    table = read(GDP)
    assert_array_equal(table.values, [[nan, 3], [2.5, nan], [nan, 9]])
    assert [str(column) for column in table.other_columns] == ["Mali"]
    edits = table.edits(table.spelled(np.array([[1.5, 3], [2.5, 6], [3.5, 9]]), 0))
    assert table.sheet.rewritten(edits).decode() == GDP.replace(";;b", ";3,5;b").replace(
        "NA;e\r\n", 'NA;e\r\nChad;TCD;2000;1,5;\r\n"Peru; Rep.";PER;2001;6;\r\n'
    )


def test_named_columns_keep_their_sides(read):
    table = read(GDP, fields=Fields(row="Code", col="Year"))
    assert [table.row_name(row) for row in range(3)] == ["TCD", "PER", "MLI"]
    assert [str(column) for column in table.columns] == ["2001", "2002", "2000"]


def test_a_repeated_pair_is_its_weighted_mean(read):
    table = read("user,item,rating,weight\na,x,2,2\na,x,5,1\nb,y,1,1\n")
    np.testing.assert_allclose(table.values, [[3, nan], [nan, 1]])
    assert table.repeats == 1


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


RNG = np.random.default_rng(0)
GRID = [(*pair, RNG.normal()) for pair in itertools.product(range(3, 11), repeat=2)][3:]
COUNTS = [(*RNG.integers(0, 9, 2), RNG.normal()) for _ in range(60)]


@pytest.mark.parametrize(
    ("text", "long"),
    [
        (lines(GRID), True),
        ("site,gas,ppm\nA,co,1.5\nA,no,2\nB,co,\n", True),
        ("Name,Year,Value\nChad,2000,1.5\nChad,2001,\nPeru,2000,2\n", True),
        ("rooms,floor,price\n" + lines(COUNTS), False),
        ("Name,Year,gdp,people\nChad,2000,1.5,8\nChad,2001,,9\nPeru,2000,2,26\n", False),
        ("Name,Year,Value,people\nChad,2000,1.5,8\nChad,2001,,9\nPeru,2000,2,26\n", False),
        ("k,a,b\np,1,2\np,2,\nq,1,6\nq,3,5\n", False),
        ("1,2,7\n1,4,\n2,2,9\n", False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_recognition(read, text, long):
    assert isinstance(read(text), LongTable) == long


YEARS = "Name,Code,Year,Value\n" + lines(
    (name, name.upper(), year, 1.5) for name in ("Chad", "Peru") for year in range(2000, 2009)
)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (YEARS.replace("Chad", "chad", 1), (9, 3)),
        (YEARS.replace(",1.5", ".0,1.5"), (9, 2)),
        (YEARS.replace("Chad", "").replace("Peru", ""), (9, 2)),
        (YEARS.replace("Value\n", "Value\n,,,US$\n"), (9, 2)),
    ],
    ids=["a slip in a name", "years with a point", "no names", "units"],
)
def test_resaved_long_form_is_still_recognised(read, text, shape):
    assert read(text).values.shape == shape


def test_options_overrule_recognition(read):
    assert read("1,2,3\n1,4,\n2,2,9\n2,4,1\n", long=True).values.shape == (2, 2)
    assert read(lines(GRID), long=False).values.shape == (len(GRID), 3)


def test_too_many_pairs_are_refused_before_they_are_built(read):
    with pytest.raises(RankfillError, match=r"36,000,000 pairs.*rankfill fit"):
        read(lines((k, k, 1) for k in range(6000)), long=True)
