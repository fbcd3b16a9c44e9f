import pytest

from rankfill import RankfillError
from rankfill.files import source, table, text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n2,good\n3,6\n", r"line 4, column 2 \(b\): 'good' is not a number.*--missing"),
        ('k,a,b\n"x\ny",1,2\nz,2,#DIV/0!\nw,3,6\n', r"line 4, column 3 \(b\): '#DIV/0!'"),
        ("a,b\n1,low\n2,low\n3,low\n4,6\n5,7\n", r"line 2, column 2 \(b\): 'low'"),
        ("a,b\n1,2\n2,1_0\n3,6\n", "'1_0' is not a number"),
        ("a,b\n1,2\n2,-Inf\n3,6\n", r"line 3, column 2 \(b\): '-Inf' is infinite"),
        ("a,b\n1,2\n2,1e999\n3,6\n", "'1e999' is infinite"),
        ("a;b\n1,5;2,5\n2.5;\n", r"line 3, column 1 \(a\): '2.5'.*--decimal"),
        ("a;b\n1.234;5\n2;\n", "line 2, column 1: '1.234'.*--decimal"),
        ("a\tb\n1.234\t5\n987\t\n12\t3\n", "line 2, column 1: '1.234'.*--decimal"),
        ('a,b\n"1,234",5\n2,\n', "line 2, column 1: '1,234'.*--decimal"),
        ("a,b\n1,5%\n2,0.06\n", "line 3, column 2.*percent"),
        ("2001,2002\n1990,2100\n2050,1950\n", "line 1.*--header or --no-header"),
        ("7,oops,3\n2,4,6\n3,6,\n", "line 1, column 2: 'oops'.*--header or --no-header"),
        ("k,a,b\nx,1,2\nsalt, fine,2,4\ny,3,\n", "line 3, column 4.*needs quotes"),
        ('k,a,b\n"x,1,2\n"y",2,4\nz,3,\n', "line 2: a quote is left open"),
        ('k,a,b\nx,1,2\n"y,2,4\n', "line 3: a quote is left open"),
        ("a b c\n1 2 3\n2   6\n3 6 9\n", "line 3: a cell is empty.*write NA"),
        ("a;b\n1,5;2,5\n1,23,456;\n", "line 3, column 1.*--decimal"),
        ("", "is empty"),
        ("a,b\n", "no column of numbers"),
        (b"\x1f\x8b\x08\x04\x14\x00\x00\x00\x08\x00" + bytes(range(256)), "is not text"),
    ],
)
def test_the_message_names_the_place_and_the_cause(read, content, message):
    with pytest.raises(RankfillError, match=rf"table\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["c"]}, "no column 'c'"),
        ({"encoding": "ascii"}, "--encoding"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"separator": ";"}, "--separator"),
        ({"skip": 9}, "is empty"),
    ],
)
def test_options_that_do_not_fit_the_file(read, options, message):
    with pytest.raises(RankfillError, match=message):
        read("é,b\n1.5,2.5\n2.5,\n", **options)


@pytest.mark.parametrize(
    ("module", "limit", "unit"),
    [
        (source, "MAX_BYTES", "bytes"),
        (text, "MAX_LINES", "lines"),
        (table, "MAX_CELLS", "cells"),
    ],
)
def test_size_limits(read, monkeypatch, module, limit, unit):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(RankfillError, match=f"limit of 10 {unit}"):
        read("1,2\n" * 11)
