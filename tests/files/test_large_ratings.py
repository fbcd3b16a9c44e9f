"""Read in blocks, or from a folder, ratings give what they give when read whole."""

import io
import pickle
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rankfill import RankfillError
from rankfill.cli.ratings import read_ratings
from rankfill.files import delimited, rating_parts, source
from rankfill.files.fields import Fields
from rankfill.files.options import TableOptions
from rankfill.files.ratings import find_parquet_ratings, gather

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "user": RNG.integers(40, size=600),
        "item": [f"f{k}" for k in RNG.integers(25, size=600)],
        "rating": np.r_[RNG.integers(1, 6, 300), RNG.integers(1, 11, 300) / 2],
    }
)
RECORDS = [(str(user), item, rating) for user, item, rating in FRAME.itertuples(index=False)]
HEADER = "user,item,rating\n"
LINES = [f"{user},{item},{rating:g}\n" for user, item, rating in RECORDS]
CLEAN = HEADER + "".join(LINES)


def outcome(path, **options):
    """The records and the notes, or the refusal."""
    try:
        ratings = read_ratings(str(path), options)
    except RankfillError as error:
        return str(error)
    assert ratings.users.codes.dtype == ratings.items.codes.dtype == np.int32
    ids = ([ids.labels[k] for k in ids.codes] for ids in (ratings.users, ratings.items))
    return list(zip(*ids, ratings.values, strict=True)), ratings.notes


def late(line):
    return HEADER + "".join([*LINES[:500], line, *LINES[500:]])


SAME = {
    "clean": CLEAN,
    "no header": "".join(LINES),
    "title, total and footnote": f"Ratings\n\n{CLEAN}Total,,9\n\nFrom the shop\n",
    "decimal commas only late": CLEAN.replace(",", ";").replace(".", ","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": ("\ufeff" + CLEAN).encode("utf-16-le"),
    "excel hint": "sep=,\n" + CLEAN,
    "line ends in cells": "user,item,rating,remark\n" + "".join(LINES).replace("\n", ',"a\n\nb"\n'),
    "header again": late(HEADER),
    "comment": late("# moved\n"),
    "gap": late("new,new,NA\n"),
    "accent in a gap": late("zoë,café,\n"),
    "blank stretch": late("\n" * 3000 + ",,\n" * 1000),
    "row names": HEADER + "".join(f"{k},{line}" for k, line in enumerate(LINES, 1)),
}
REFUSED = {
    "word": late("7,f1,good\n"),
    "infinity": late("7,f1,1e999\n"),
    "no id": late(",f1,4\n"),
    "lone cell": late("7\n"),
    "long row": late("7,f,1,4\n"),
    "long row, no header": late("7,f,1,4\n").removeprefix(HEADER),
    "other mark": late('7,f1,"4,5"\n'),
    "percent": late("7,f1,4%\n"),
    "open quote": CLEAN + '7,"f1,4\n',
    "row names stop": SAME["row names"] + LINES[0],
}


@pytest.mark.parametrize("chunk_bytes", [700, 1111])
@pytest.mark.parametrize("form", [*SAME, *REFUSED])
def test_text_in_blocks(tmp_path, monkeypatch, form, chunk_bytes):
    path, content = tmp_path / "ratings.csv", (SAME | REFUSED)[form]
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    whole = outcome(path)
    assert whole[0] == RECORDS if form in SAME else "line" in whole
    monkeypatch.setattr(source, "_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(delimited, "_HELD_BACK_BYTES", 100)
    assert outcome(path) == whole


def test_skipped_lines_may_fill_several_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_CHUNK_BYTES", 700)
    monkeypatch.setattr(delimited, "_HELD_BACK_BYTES", 100)
    (path := tmp_path / "ratings.csv").write_text("a;b;c;d\n" * 500 + late("7,f1,\n"))
    records, notes = outcome(path, skip=500)
    assert records == RECORDS
    assert notes[-1].endswith("line 1002.")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(rating_parts, "_BATCH_ROWS", 70)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    "types",
    [
        {},
        {"user": "uint8", "item": "category", "rating": "float32"},
        {"user": "float64", "rating": "str"},
        {"user": "category"},
    ],
)
def test_parquet_types(tmp_path, types):
    FRAME.astype(types).to_parquet(path := tmp_path / "ratings", row_group_size=250)
    assert outcome(path)[0] == RECORDS


def test_parquet_through_a_pipe(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FRAME.to_parquet())))
    assert outcome("-")[0] == RECORDS


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("rating", np.inf, "row 501, column 3 (rating): 'inf' is infinite"),
        ("item", None, "row 501, column 2 (item): '' is empty"),
        ("item", "", "row 501, column 2 (item): '' is empty"),
        ("weight", -1, "row 501, column 4 (weight): '-1' is not a weight"),
        ("weight", np.nan, "row 501, column 4 (weight): '' is not a weight"),
    ],
)
def test_parquet_refusals(tmp_path, column, cell, message):
    frame = FRAME.assign(weight=1.0)
    frame.loc[500, column] = cell
    frame.to_parquet(path := tmp_path / "ratings")
    assert message in outcome(path)


def test_a_mark_of_gaps_matches_in_single_precision(tmp_path):
    frame = pd.DataFrame({"u": [1, 2], "i": [3, 4], "r": np.float32([-99.9, 2])})
    frame.to_parquet(path := tmp_path / "ratings")
    assert outcome(path, missing=["-99.9"])[0] == [("2", "4", 2)]


@pytest.fixture
def folder(tmp_path):
    """Twelve parts that differ in types and order of columns, among what Spark leaves."""
    for k in range(12):
        part = FRAME[50 * k : 50 * k + 50].astype({"user": ["int64", "int16", "str"][k % 3]})
        part[part.columns[:: -1 if k % 2 else 1]].to_parquet(tmp_path / f"part.{k}.parquet")
    FRAME[:0].to_parquet(tmp_path / "part.12.parquet", index=False)
    for name in ("_SUCCESS", "_metadata", ".part.0.parquet.crc"):
        (tmp_path / name).write_text("")
    return tmp_path


def test_a_folder_is_read_in_natural_order(folder):
    assert outcome(folder)[0] == RECORDS


def test_places_in_a_folder_name_their_file(folder):
    FRAME[:2].assign(rating=[1, np.nan]).to_parquet(folder / "part.13.parquet")
    assert outcome(folder)[1][-1].endswith("no rating: row 2 of part.13.parquet.")
    FRAME[:2].assign(rating=[1, np.inf]).to_parquet(folder / "part.13.parquet")
    assert "part.13.parquet, row 2, column 3" in outcome(folder)


def test_a_folder_holds_one_table(folder):
    FRAME[["user"]].to_parquet(folder / "users.parquet")
    assert "users.parquet has the columns user, but" in outcome(folder)
    (folder / "users.parquet").write_text(CLEAN)
    assert "users.parquet cannot be read as Parquet" in outcome(folder)
    (folder / "empty").mkdir()
    assert "no Parquet files" in outcome(folder / "empty")


@pytest.mark.parametrize("key", ["item", "rating"])
def test_a_column_may_stand_in_the_names_of_folders(tmp_path, key):
    pq.write_to_dataset(pa.Table.from_pandas(FRAME), tmp_path, partition_cols=[key])
    assert sorted(outcome(tmp_path)[0]) == sorted(RECORDS)


def test_another_process_can_read_one_part(folder):
    found = find_parquet_ratings(str(folder), TableOptions(), Fields(row="item", col="1"))
    assert (found.columns, found.n_rows) == (["item", "user", "rating"], 600)
    copy = pickle.loads(pickle.dumps(found))
    columns = gather(copy.blocks(copy.parts[3:4]), copy.reader.positions)
    assert [columns.users.labels[k] for k in columns.users.codes] == list(FRAME.item[150:200])
    assert find_parquet_ratings(__file__, TableOptions(), Fields()) is None
