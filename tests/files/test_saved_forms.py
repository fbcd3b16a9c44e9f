"""However a table is saved, it gives the same numbers, and only its gaps change."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

# The gaps are written <1> and <2>, so that each form gives both the input and the output.
CLEAN = "site,temp,flow,load\nnorth,-3.5,1234.5,0.25\nsouth,2.25,<1>,0.5\neast,<2>,980.25,7\n"
HEADER, BODY = CLEAN.split("\n", 1)
VALUES = np.array([[-3.5, 1234.5, 0.25], [2.25, np.nan, 0.5], [np.nan, 980.25, 7]])
FULL = np.array([[-3.5, 1234.5, 0.25], [2.25, 17.25, 0.5], [-1.125, 980.25, 7]])
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_gaps(form, first="", second=""):
    return form.replace("<1>", first).replace("<2>", second)


def filled(table, values):
    return table.sheet.rewritten(table.edits(table.spelled(values, 0)))


def check(read, form, gap="", mark=".", encoding="utf-8", **options):
    table = read(with_gaps(form, gap, gap).encode(encoding), **options)
    assert_array_equal(table.values, VALUES)
    assert filled(table, FULL).decode(encoding) == with_gaps(form, f"17{mark}25", f"-1{mark}125")
    return table


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final newline": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n  \n\n"),
    "empty rows": CLEAN.replace("south", ",,,\nsouth") + ",,,\n,,,\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "empty first column": re.sub(r"(?m)^(?=.)", ",", CLEAN),
    "title": "Readings, spring 2024\n\n" + CLEAN,
    "padded title": "Readings,,,\n,,,\n" + CLEAN,
    "metadata": "Station:,Mill\nYear:,2024\n" + CLEAN,
    "comments": "# exported\n" + CLEAN.replace("south", "# moved\nsouth"),
    "excel hint": "sep=:\n" + CLEAN.replace(",", ":"),
    "units": f"{HEADER}\n,°C,l/s,-\n{BODY}",
    "units that are dashes": f"{HEADER}\n,-,-,-\n{BODY}",
    "total": CLEAN + "Total,-1.25,2214.75,7.75\n",
    "footnotes": CLEAN + ",,,\nMeasured at noon,,,\nSource: the mill,,,\n",
    "repeated header": CLEAN.replace("east", HEADER + "\neast"),
    "no header": BODY,
    "title and no header": "Readings\n" + BODY,
    "years": "site,2019,2020,2021\n" + BODY,
    "years below a title": "Source,Mill\n\nsite,2019,2020,2021\n" + BODY,
    "wavelengths": "site,8500.5,8502.5,8504.5\n" + BODY,
    "pandas labels": ",0,1,2\n" + BODY,
    "r row names": "temp,flow,load\n" + BODY,
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted separators": CLEAN.replace("south", '"south, ""old"", low"'),
    "quoted line end": CLEAN.replace("south", '"south,\r\ngate"'),
    "inch mark": CLEAN.replace("east", 'east 5" pipe'),
    "space after separator": CLEAN.replace(",", ", ").replace(" <", "<"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands spaces": CLEAN.replace("1234.5", "1\u202f234.5"),
    "minus sign": CLEAN.replace("-3.5", "−3.5"),
    "closing minus": CLEAN.replace("-3.5", "3.5-"),
    "brackets": CLEAN.replace("-3.5", "(3.5)"),
    "exponent": CLEAN.replace("1234.5", "1.2345E+03"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_form(read, form):
    check(read, form)


@pytest.mark.parametrize(
    "form", [EUROPEAN, EUROPEAN.replace(";", "\t"), EUROPEAN.replace("1234", "1.234")]
)
def test_decimal_comma(read, form):
    check(read, form, mark=",")


@pytest.mark.parametrize("gap", ["NA", "n/a", "NaN", "NULL", "None", "#N/A", "-", "?", "..", "na "])
def test_usual_spellings_of_a_gap(read, gap):
    check(read, CLEAN, gap=gap)


@pytest.mark.parametrize("gap", ["-999", "-999.0", "-9.99e2", "BDL"])
def test_named_gaps_match_by_value_or_in_any_case(read, gap):
    check(read, CLEAN, gap=gap, missing=["bdl", "-999.00"])


def test_named_gap_in_either_notation(read):
    check(read, EUROPEAN, gap="-99,90", mark=",", missing=["-99.9"])


@pytest.mark.parametrize(
    ("encoding", "mark", "label"),
    [
        ("utf-8", "\ufeff", "Größe"),
        ("utf-16-le", "\ufeff", "東京"),
        ("utf-16-be", "\ufeff", "東京"),
        ("utf-16-le", "", "south"),
        ("cp1252", "", "Größe – 5 €"),
        ("cp1251", "", "Москва"),
        ("cp932", "", "東京の表ソ"),
    ],
)
def test_encoding(read, encoding, mark, label):
    table = check(read, mark + CLEAN.replace("south", label), encoding=encoding)
    assert table.row_name(1) == f"line 3 ({label})"
    assert table.other_columns[0].name == "site"


def test_skipped_lines_are_kept(read):
    check(read, '1,2,3,4,5\n"\n' + CLEAN, skip=2)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a,b\n1,2\n2\n3,6\n", "a,b\n1,2\n2,4.5\n3,6\n"),
        ("1,   2\n2,  NA\n3,   6\n", "1,   2\n2, 4.5\n3,   6\n"),
        ("1 2\n2 nan\n3 6\n", "1 2\n2 4.5\n3 6\n"),
        ('"a b"  1    2\nc      2   NA\nd  3  6\n', '"a b"  1    2\nc      2  4.5\nd  3  6\n'),
        ('1,"2,0"\n2,\n3,"6,0"\n', '1,"2,0"\n2,"4,5"\n3,"6,0"\n'),
        ("1;2\n2;\n3;6\n", "1;2\n2;4,5\n3;6\n"),
        ("1,2%\n2,\n3,6%\n", "1,2%\n2,4.5%\n3,6%\n"),
        ("1,$2.00\n2,\n3,$6.00\n", "1,$2.00\n2,$4.50\n3,$6.00\n"),
    ],
)
def test_a_fill_is_written_like_its_neighbours(read, before, after):
    table = read(before)
    assert_array_equal(table.values, [[1, 2], [2, np.nan], [3, 6]])
    assert filled(table, np.array([[1, 2], [2, 4.5], [3, 6]])).decode() == after
