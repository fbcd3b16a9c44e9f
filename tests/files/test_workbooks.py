"""A workbook is read like the same table as text, and only its gaps are written."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from openpyxl.chart import BarChart, Reference

from rankfill import RankfillError
from rankfill.files import workbook
from rankfill.files.fields import Fields
from rankfill.files.matrix import read_matrix
from rankfill.files.options import TableOptions
from rankfill.files.sheet import TEXT
from rankfill.files.writing import write_records

ROWS = [["k", "a", "b"], ["p", 1, 2.5], ["q", 2, None], ["r", "NA", 7.5]]
VALUES = [[1, 2.5], [2, np.nan], [np.nan, 7.5]]
FULL = np.array([[1, 2.5], [2, 5], [3, 7.5]])
PART = "xl/worksheets/sheet1.xml"


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book, *replacements):
    """The file, with replacements in its XML for what openpyxl cannot write."""
    first, second = io.BytesIO(), io.BytesIO()
    book.save(first)
    with zipfile.ZipFile(second, "w") as archive:
        for name, content in parts(first.getvalue()).items():
            for old, new in replacements if name == PART else ():
                assert old in content
                content = content.replace(old, new)
            archive.writestr(name, content)
    return second.getvalue()


def parts(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def filled(table):
    return table.sheet.rewritten(table.edits(table.spelled(FULL, 0)))


def cells(data, **options):
    return [list(row) for row in openpyxl.load_workbook(io.BytesIO(data), **options).active.values]


def test_only_the_gaps_change(read):
    book = book_of([["Readings"], [], *ROWS, ["Total", "=SUM(B4:B6)", 10]])
    sheet = book.active
    sheet["A4"] = "=1+1"
    sheet["A4"].data_type = "s"
    sheet["C4"].number_format = sheet["C6"].number_format = sheet["C7"].number_format = "0%"
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 4, 2, 6))
    sheet.add_chart(chart)
    book.create_sheet("Notes").append(["From the mill"])
    before = saved(book, (b"</f><v></v>", b"</f><v>3</v>"))

    table = read(before)
    assert_array_equal(table.values, VALUES)
    after = filled(table)
    expected = cells(before, data_only=True)
    expected[4][2], expected[5][1] = 5, 3
    assert cells(after, data_only=True) == expected
    sheet = openpyxl.load_workbook(io.BytesIO(after)).active
    assert (sheet["A4"].data_type, sheet["B7"].value) == ("s", "=SUM(B4:B6)")
    assert sheet["C5"].number_format == "0%"
    old, new = parts(before), parts(after)
    assert {name for name in old if old[name] != new[name]} <= {PART, "xl/workbook.xml"}


def test_a_formula_shared_with_a_gap_survives(read):
    before = saved(
        book_of([ROWS[0], ROWS[1], ["q", 2, "=B3"], ["r", "NA", "=B4"]]),
        (b"><f>B3</f><v></v>", b' t="e"><f t="shared" si="0" ref="C3:C4">B3*2.5</f><v>#N/A</v>'),
        (b"<f>B4</f><v></v>", b'<f t="shared" si="0"/><v>7.5</v>'),
    )
    assert cells(filled(read(before)))[2:] == [["q", 2, 5], ["r", 3, "=B4*2.5"]]


def test_dates_pass_through_and_a_wrong_stated_size_loses_no_row(read):
    days = ["day", *(datetime.datetime(2024, 1, day) for day in (1, 2, 3))]
    rows = [[day, *row[1:]] for day, row in zip(days, ROWS, strict=True)]
    table = read(saved(book_of(rows), (b'ref="A1:C4"', b'ref="A1:B2"')))
    assert_array_equal(table.values, VALUES)
    assert table.row_name(1) == "row 3 (2024-01-02)"


def test_added_records_keep_the_types_of_their_ids(tmp_path):
    first, second = datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 2)
    rows = [["id", "day", "value"], [7, first, 1.5], [7, second, 3], [9, first, 2]]
    (path := tmp_path / "long.xlsx").write_bytes(saved(book_of(rows)))
    table = read_matrix(str(path), TableOptions(), Fields("day", "id"))
    edits = table.edits(table.spelled(np.array([[1.5, 2], [3, 4]]), 0))
    assert cells(table.sheet.rewritten(edits)) == [*rows, [9, second, 4]]


def test_numbers_stored_as_text(read):
    table = read(saved(book_of([ROWS[0], ["p", "1", "2,5"], ["q", "2"], ["r", None, "7,5"]])))
    assert_array_equal(table.values, VALUES)
    assert cells(filled(table))[2] == ["q", "2", "5,0"]


def test_one_of_several_tables_must_be_chosen(read):
    book = book_of([["a", "b"], [5, 6], [7, 8]])
    second = book.create_sheet("Lab")
    for row in ROWS:
        second.append(row)
    with pytest.raises(RankfillError, match=r"several sheets \(Sheet, Lab\); give --sheet"):
        read(saved(book))
    for name in ("Lab", "2"):
        assert_array_equal(read(saved(book), sheet=name).values, VALUES)
    with pytest.raises(RankfillError, match="no sheet 'Mill'"):
        read(saved(book), sheet="Mill")


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#DIV/0!", r"row 5, column 3 \(b\): '#DIV/0!'"), ("=B5*2", "cell C5.*no saved value")],
)
def test_neither_an_error_nor_an_uncalculated_formula_is_a_gap(read, cell, message):
    with pytest.raises(RankfillError, match=message):
        read(saved(book_of([*ROWS, ["s", 4, cell]])))


def test_size_limit(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(RankfillError, match="limit of 10 bytes unpacked"):
        read(saved(book_of(ROWS)))


def test_written_text_stays_text(tmp_path):
    path, texts = tmp_path / "out.xlsx", ["=1+1", "#N/A", "007", "@SUM(A1)"]
    write_records(str(path), ["=A2"], [[pa.array(texts, TEXT)]])
    column = openpyxl.load_workbook(path).active["A"]
    assert [(cell.value, cell.data_type) for cell in column] == [(t, "s") for t in ["=A2", *texts]]


def test_text_that_a_worksheet_cannot_hold_is_refused(tmp_path):
    with pytest.raises(RankfillError, match="a worksheet cannot hold"):
        write_records(str(tmp_path / "out.xlsx"), ["a"], [[pa.array(["bell\a"], TEXT)]])
    assert not list(tmp_path.iterdir())


def test_a_fill_among_texts_with_a_unit_has_it_too(read):
    table = read(
        saved(book_of([["mass", "b"], ["5 kg", 1.5], [None, 2], ["7 kg", None]])), numeric=["mass"]
    )
    filled = table.sheet.rewritten(table.edits(pa.array(["6 kg", "3"], TEXT)))
    rows = openpyxl.load_workbook(io.BytesIO(filled)).active.values
    assert list(rows)[2:] == [("6 kg", 2), ("7 kg", 3)]
