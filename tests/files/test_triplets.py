"""However ratings are saved, they give the same records."""

import io
import re

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from rankfill import RankfillError
from rankfill.files.fields import Fields
from rankfill.files.ratings import read_ratings_file
from rankfill.files.table import TableOptions

HEADER = "user,item,rating\n"
BODY = "007,x,5\n7,x,1.5\nNA,y,0\n7,null,3\n"
CLEAN = HEADER + BODY
RECORDS = [("007", "x", 5), ("7", "x", 1.5), ("NA", "y", 0), ("7", "null", 3)]
FRAME = pd.DataFrame(RECORDS, columns=["user", "item", "rating"])
TIMED = BODY.replace("\n", ",964982703\n")


@pytest.fixture
def read(tmp_path):
    def read(content, fields=None, with_values=True, **options):
        path = tmp_path / "ratings.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        options, fields = TableOptions(**options), fields or Fields()
        return read_ratings_file(str(path), options, fields, with_values).columns

    return read


def pairs(triplets):
    rows, cols = ([ids.labels[k] for k in ids.codes] for ids in (triplets.users, triplets.items))
    return list(zip(rows, cols, strict=True))


def records(triplets):
    return [(*pair, value) for pair, value in zip(pairs(triplets), triplets.values, strict=True)]


def saved(write, **options):
    file = io.BytesIO()
    write(file, **options)
    return file.getvalue()


FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "unknown names": "wer,was,wie\n" + BODY,
    "tabs and times": TIMED.replace(",", "\t"),
    "double colons": TIMED.replace(",", "::"),
    "spaces and comments": "% 4 3 3\n" + BODY.replace(",", " "),
    "typed names": "user_id:token,item_id:token,rating:float,timestamp:float\n" + TIMED,
    "spaces": BODY.replace(",", "  "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "spreadsheet": "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n",
    "utf-16": ("\ufeff" + CLEAN).encode("utf-16-le"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "title": "Ratings, 2024\n\n" + CLEAN,
    "padded title": "Ratings,,\n,,\n" + CLEAN,
    "title and no header": "Ratings\n" + BODY,
    "units": HEADER + ",,(stars)\n" + BODY,
    "comments": "# exported\n" + CLEAN.replace("NA", "# moved\nNA"),
    "empty rows and columns": CLEAN.replace("\n", ",,\n") + ",,,,\n",
    "total and footnote": CLEAN + "Total,,9.5\n\nFrom the shop\n",
    "repeated header": CLEAN.replace("NA", HEADER + "NA"),
    "other order": FRAME[["rating", "item", "user"]].to_csv(index=False),
    "pandas index": FRAME.to_csv(),
    "pandas index and no names": FRAME.set_axis(range(3), axis=1).to_csv(),
    "r row names": FRAME.set_axis(["a", "b", "c"], axis=1).to_csv(index_label=False),
    "time before value": re.sub(r",([\d.]+)\n", r",964982703,\1\n", BODY),
    "parquet": saved(FRAME.to_parquet),
    "xlsx": saved(FRAME.to_excel, index=False),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_form(read, form):
    assert records(read(form)) == RECORDS
    assert pairs(read(form, with_values=False)) == [record[:2] for record in RECORDS]


@pytest.mark.parametrize("header", ["", "user,item\n", "customer,film\n"])
@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_pairs_of_words(read, header, separator):
    text = (header + "ann,Toy Story 2\nbo,Heat\n").replace(",", separator)
    assert pairs(read(text, with_values=False)) == [("ann", "Toy Story 2"), ("bo", "Heat")]


def test_records_know_their_lines(read):
    triplets = read('user,item,rating\n\nu1,"Salt,\n""fine""",4.5\nu2,x,NA\n')
    assert records(triplets) == [("u1", 'Salt,\n"fine"', 4.5)]
    assert [line for _, line in triplets.unrated.first] == [5]


def test_a_second_name_for_the_rows_is_not_the_columns(read):
    text = "Name,Code,Year,Value\nChad,TCD,2000,1.5\nChad,TCD,2001,2\nPeru,PER,2000,3\n"
    assert pairs(read(text)) == [("Chad", "2000"), ("Chad", "2001"), ("Peru", "2000")]


def test_columns_by_option(read):
    triplets = read("a,b,c,d\n2,4.5,x,u\n0,3,y,v\n", Fields("d", "3", "b", "a"))
    assert records(triplets) == [("u", "x", 4.5), ("v", "y", 3)]
    assert_array_equal(triplets.weights, [2, 0])


@pytest.mark.parametrize(("more", "weighted"), [("timestamp", True), ("height", False)])
def test_a_weight_among_other_details_is_not_used(read, more, weighted):
    triplets = read(f"user,item,rating,weight,{more}\na,x,5,70,180\n")
    assert (triplets.weights is not None) == weighted


def test_matrix_market_keeps_zeros_and_both_halves(read):
    text = "%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n2 1 4.5\n3 3 0\n"
    assert sorted(records(read(text))) == [("1", "2", 4.5), ("2", "1", 4.5), ("3", "3", 0)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "7,y,good\n", r"line 6, column 3 \(rating\): 'good' is not a number"),
        ("7,y,good\n" + BODY, "line 1, column 3: 'good'"),
        ("u1,i1,good\nu2,i2,4\n", "line 1, column 3: 'good'"),
        ("a,x,good\na,y,3\n", "line 1, column 3: 'good'"),
        (CLEAN + "7,y,inf\n", "line 6.*infinite"),
        (CLEAN + ",y,4\n7,y,1\n", r"line 6, column 1 \(user\).*id is needed"),
        (CLEAN + "7,Salt, fine,4\n", "line 6, column 4.*needs quotes"),
        (BODY + "7,y,4,5\n", "line 5, column 4.*needs quotes"),
        ("user,item,rating,weight\na,x,5,-1\n", r"line 2, column 4 \(weight\): '-1'"),
        ("user,item\na,x\n", "2 of the 3 columns"),
        ("user,item,timestamp\na,x,964982703\n", "times but no values"),
        ("user,item,price,liking\na,x,5,1\n", "price or liking.*--value-column"),
        (HEADER, "no records"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 2\n2 1 4.5\n", "as MatrixMarket"),
        (FORMS["parquet"][:-20], "as Parquet"),
        (FORMS["xlsx"][:-200], "as an xlsx workbook"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_refusals(read, content, message):
    with pytest.raises(RankfillError, match=rf"ratings\.csv.*{message}"):
        read(content)
