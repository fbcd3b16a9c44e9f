import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rankfill import RankfillError

nan = np.nan


def roles(table):
    return {str(column): column.role for column in table.other_columns}


def test_columns_that_pass_through(read):
    table = read(
        "name,serial,day,user_id,x,spare,y,\n"
        "NA,007,2024-01-15,17,1.5,,2,\n"
        "Bo,7,2024-01-16,4,,NA,3,\n"
        "Cy,,2024-01-17,9,2.5,,,\n"
    )
    assert_array_equal(table.values, [[1.5, 2], [nan, 3], [2.5, nan]])
    assert roles(table) == {
        "name": "text",
        "serial": "id",
        "day": "date",
        "user_id": "id",
        "spare": "empty",
    }


@pytest.mark.parametrize("header", [",a,b", "Unnamed: 0,a,b", ",0,1", "index,a,b"])
def test_a_pandas_index_is_not_a_measurement(read, header):
    table = read(f"{header}\n0,5,7\n1,,9\n2,4,8\n", missing=["0"])
    assert_array_equal(table.values, [[5, 7], [nan, 9], [4, 8]])


def test_options_overrule_a_role(read):
    table = read("id,a,b\n01,5,7\n02,,9\n", keep=["3"], numeric=["id"])
    assert_array_equal(table.values, [[1, 5], [2, nan]])
    assert roles(table) == {"b": "kept"}


def test_a_few_numbers_among_labels_are_labels(read):
    assert roles(read("film,a,b\nAlien,1,2\n1917,2,\nHeat,3,6\n")) == {"film": "text"}


def test_ids_with_a_point_and_numbers_with_mixed_units_pass_through(read):
    table = read("id,mass,day,a,b\n17.0,5 kg,1 Jan,1,2\n4.0,,2 Jan,2,\n,750 g,,3,6\n")
    assert roles(table) == {"id": "id", "mass": "unit in each cell", "day": "text"}


@pytest.mark.parametrize(
    ("content", "fills"),
    [
        ("mass,heat\n5 kg,-2°C\n,1.5°C\n7.5 kg,\n", ["6.5 kg", "0.5°C"]),
        ("a;b\n5 mg/L;-2 m\n;1,5 m\n7,5 mg/L;\n", ["6,5 mg/L", "0,5 m"]),
        ("400 nm,410 nm\n5,-2\n,1.5\n7.5,\n", ["6.5", "0.5"]),
    ],
)
def test_numbers_with_one_unit_are_filled_with_it(read, content, fills):
    table = read(content, numeric=["1", "2"])
    assert_array_equal(table.values, [[5, -2], [nan, 1.5], [7.5, nan]])
    assert table.spelled(np.tile([6.5, 0.5], (3, 1)), 0.2).to_pylist() == fills


def test_a_bare_number_among_units_is_refused(read):
    with pytest.raises(RankfillError, match=r"line 5.*only some numbers have the unit kg"):
        read("mass,a\n5 kg,1\n6 kg,2\n7 kg,\n800,4\n", numeric=["mass"])


def test_a_column_of_sentinels_is_empty(read):
    assert roles(read("a,b,c\n1,-9,2\n2,-9,\n", missing=["-9"])) == {"b": "empty"}


def test_a_label_alone_is_a_record_and_an_empty_row_is_not(read):
    table = read("k,a,b\np,,\nq,1,2\n,,\n\nr,3\ns,,\n,,\n")
    assert_array_equal(table.values, [[nan, nan], [1, 2], [3, nan], [nan, nan]])
    assert table.other_lines == [4]
    assert table.short_lines == [6]
    assert table.row_name(3) == "line 7 (s)"


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n2,\n3,6\n",
        "1,2,3,4\n2,4,,8\n3,6,9,12\n4,8,12,16\n",
        ",2,3\n2,4,6\n1,6,9\n",
        "0.5,0.7,1.9\n0.1,,2.5\n0.3,0.9,1.1\n",
        "a,,\nb,1,2\nc,3,\n",
    ],
)
def test_a_first_row_of_data_is_not_a_header(read, text):
    table = read(text)
    assert table.header is None
    assert len(table.records) + len(table.other_lines) == text.count("\n")


def test_wavelengths_above_smooth_spectra_are_a_header(read):
    wavelengths = np.arange(850, 1050, 2)
    spectra = np.outer([1, 2, 3], np.sin(wavelengths / 40)).round(5)
    text = "".join(",".join(map(str, row)) + "\n" for row in [wavelengths, *spectra])
    assert_array_equal(read(text).values, spectra)


def test_default_pandas_names_are_a_header(read):
    assert_array_equal(read("0,1,2\n0.5,1.5,\n2.5,0.1,3.5\n").values[0], [0.5, 1.5, nan])


@pytest.mark.parametrize(("header", "first"), [(True, 1990), (False, 2001)])
def test_the_header_option_settles_doubt(read, header, first):
    assert read("2001,2002\n1990,2100\n2050,1950\n", header=header).values[0, 0] == first


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_the_decimal_option_settles_doubt(read, decimal, value):
    assert read("a;b\n1.234;5\n2;\n", decimal=decimal).values[0, 0] == value


def test_a_table_of_many_blocks_reads_exactly(read):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 40)) * 10.0 ** rng.integers(-9, 9, 40)
    values[rng.random(values.shape) < 0.2] = nan
    text = "".join(",".join(map(repr, row)) + "\n" for row in values.tolist())
    assert_array_equal(read(text).values, values)
