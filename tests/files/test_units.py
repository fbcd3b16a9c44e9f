"""Cells such as 5 kg are text unless their column is named."""

from io import BytesIO

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from rankfill import RankfillError
from rankfill.cli.summary import describe_reading
from rankfill.files.distances import read_distances
from rankfill.files.fields import Fields
from rankfill.files.filled import write_filled
from rankfill.files.matrix import read_matrix
from rankfill.files.options import TableOptions
from rankfill.files.ratings import read_ratings_file

nan = np.nan
MASSES = "name,a,mass\np,1.5,5 kg\nq,2.5,\nr,3.5,7 kg\n"
INCHES = "name;a;size\np;1,637;2.5 in\nq;1,041;3.5 in\nr;;2.5 in\n"
PACKS = "u0,i0,250 ml,1\nu1,i1,500 ml,3\nu0,i1,750 ml,5\n"


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "file.csv").write_text(text)
        return str(tmp_path / "file.csv")

    return saved


def test_units_have_no_say_in_the_decimal_mark_of_other_columns(read):
    assert_array_equal(read(INCHES).values, [[1.637], [1.041], [nan]])
    with pytest.raises(RankfillError, match=r"'2\.5 in' is not a number where the decimal mark"):
        read(INCHES, numeric=["size"])


@pytest.mark.parametrize(
    "cells", [("2 days", "1 day", "3 days"), ("2.5 mg/L", "<0.1 mg/L", "3 mg/L"), ("5 kg",) * 3]
)
def test_units_pass_through(read, cells):
    table = read("a,b,extra\n1,2,{}\n2,,{}\n3,6,{}\n".format(*cells))
    assert_array_equal(table.values, [[1, 2], [2, nan], [3, 6]])
    assert "--numeric" not in " ".join(describe_reading(table))


def test_units_with_a_decimal_comma_pass_through_a_workbook(read):
    book, file = openpyxl.Workbook(), BytesIO()
    for row in (["a", "mass"], [1.5, "1,5 kg"], [None, "2,5 kg"], [3.5, "3,5 kg"]):
        book.active.append(row)
    book.save(file)
    assert_array_equal(read(file.getvalue()).values, [[1.5], [nan], [3.5]])


def test_the_summary_says_how_to_fill_gaps_among_units(read):
    assert "named with --numeric: mass." in " ".join(describe_reading(read(MASSES)))


def test_only_named_columns_are_read_under_a_header_with_units(read):
    table = read("site,24h,48h\np,1.5 mm,3 mm\nq,,4 mm\nr,2 mm,\n", numeric=["24h"])
    assert_array_equal(table.values, [[1.5], [nan], [2]])


def test_a_named_column_keeps_to_one_unit(read):
    with pytest.raises(RankfillError, match="'750 g' is in a column whose unit is kg"):
        read(MASSES + "s,4.5,750 g\n", numeric=["mass"])


def test_doses_are_column_ids(saved):
    path = saved("plant,dose,height\nA,5 mg,2.2\nA,10 mg,3.3\nB,5 mg,4.4\n")
    assert_array_equal(read_matrix(path, TableOptions()).values, [[2.2, 3.3], [4.4, nan]])


@pytest.mark.parametrize("header", ["", "who,what,pack,liked\n"])
@pytest.mark.parametrize(("named", "values"), [(None, [1, 3, 5]), ("3", [250, 500, 750])])
def test_a_pack_size_is_the_rating_only_if_named(saved, header, named, values):
    file = read_ratings_file(saved(header + PACKS), TableOptions(), Fields(value=named))
    assert_array_equal(file.columns.values, values)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
@pytest.mark.parametrize(("numeric", "fill"), [([], ""), (["mass"], "6.0 kg")])
def test_conversion_keeps_units(read, tmp_path, suffix, numeric, fill):
    table, path = read(MASSES, numeric=numeric), str(tmp_path / f"out.{suffix}")
    write_filled(table, table.edits(table.spelled(np.full(table.values.shape, 6.0), 1.0)), path)
    if suffix == "xlsx":
        cells = [cell.value or "" for cell in openpyxl.load_workbook(path).active["C"][1:]]
    else:
        cells = pq.read_table(path)["mass"].to_pylist()
    assert cells == ["5 kg", fill, "7 kg"]


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        (",A,B,height\nA,,5,2 m\nB,5,,3 m\nC,3,4,2 m\n", ""),
        (",A,B\nA,,5 m\nB,5 m,\nC,3 m,4 m\n", "m"),
        ("from,to,height,span\nA,B,2 m,5\nC,A,3 m,3\nC,B,2 m,4\n", ""),
        ("one,other,span\nA,B,5 m\nC,A,3 m\nC,B,4 m\n", "m"),
    ],
)
def test_distances_have_units_unless_bare_ones_stand_beside_them(saved, text, unit):
    distances = read_distances(saved(text), TableOptions())
    assert (set(distances.values), distances.unit) == ({3, 4, 5}, unit)
