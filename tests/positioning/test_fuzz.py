"""Damaged files of distances and anchors end in a result or a refusal."""

import contextlib
import tracemalloc

import numpy as np
import pytest

import rankfill as rf
from rankfill.files.distances import read_distances
from rankfill.files.distances_anchors import read_anchors
from rankfill.files.locations import write_distances, write_points, write_wild
from rankfill.files.options import TableOptions
from rankfill.tasks.positioning.readings import Readings

DISTANCES = [
    "from,to,distance,weight\nP,A,5,1\nP,B,3,2\nP,C,4,1\nA,B,4,1\n",
    "tag;anchor;range;time\nP;A;5,0;1\nP;B;3,0;1\nP;C;4,0;2\n",
    "1,4,5\n2,4,3\n3,4,4\n",
    ",A,B,C,P\nA,0,4,3,5\nB,4,0,,3\nC,3,,0,4\nP,5,3,4,0\n",
    "A,B,C,P\nA,0,4,3,5\nB,4,0,5,3\nC,3,5,0,4\nP,5,3,4,0\n",
    "id,1,2,3\n1,0,4,3\n2,4,0,5\n3,3,5,0\n",
    "A,B,C,P\n0,4,3,5\n4,0,5,3\n3,5,0,4\n5,3,4,0\n",
    ",,,\n4,,,\n3,5,,\n5,3,4,\n",
    "0\n4,0\n3,5,0\n5,3,4,0\n",
    "A,B,C\n3,5,0\n5,3,4\n",
    "time,A,B,C\n0.5,5,3,4\n1.0,3,5,0\n",
]
ANCHORS = [
    "name,x,y\nA,0,0\nB,4,0\nC,0,3\n",
    "1,0,0\n2,4,0\n3,0,3\n",
    ",name,x,y,status\n0,A,0,0,anchor\n1,Z,,,unplaced\n2,B,4,0,anchor\n",
]
CELLS = [
    *("", " ", "NA", "nan", "inf", "-1", "0", "1", "9" * 400, "5%"),
    *("1e308", "1e-320", "1e999", "1e140", "1e-140", "3e38", "1e15"),
    *("A", "P", "A  B", "x", "²", "٣", "Total", "2024-01-01", '"', '"a\nb"', "\0", "\n", ";", "\t"),
]


def damaged(text, rng):
    rows = [line.split(",") for line in text.splitlines()]
    for _ in range(rng.integers(3)):
        row = rows[at := rng.integers(len(rows))]
        col, cell = rng.integers(len(row) + 1), CELLS[rng.integers(len(CELLS))]
        match rng.integers(8):
            case 0:
                rows.insert(rng.integers(len(rows) + 1), [*row])
            case 1:
                rows = rows[:at] + rows[at + 1 :] or rows
            case 2:
                rows = [each[:col] + each[col + 1 :] for each in rows]
            case 3:
                rows = [[*each[:col], cell, *each[col + 1 :]] for each in rows]
            case 4:
                rows = rows[: at + 1]
            case _:
                row[col : col + rng.integers(2)] = [cell]
    data = bytearray("".join(",".join(row) + "\n" for row in rows).encode())
    if rng.random() < 0.1:
        data[rng.integers(len(data))] = rng.integers(256)
    return data


def read_and_locate(seed, folder):
    """Whether the files were accepted."""
    rng, known = np.random.default_rng(seed), {}
    distances = DISTANCES[rng.integers(len(DISTANCES))]
    anchors = ANCHORS[2 * rng.integers(2) if "A" in distances else 1]
    (folder / "a.csv").write_bytes(damaged(anchors, rng))
    (folder / "d.csv").write_bytes(damaged(distances, rng))
    with contextlib.suppress(rf.RankfillError):
        known = read_anchors(str(folder / "a.csv"), TableOptions()).points if seed % 4 else {}
    assert all(np.isfinite(point).all() for point in known.values())
    form, time = rng.choice([None] * 6 + ["table", "pairs"]), rng.choice([None] * 7 + ["4"])
    try:
        read = read_distances(str(folder / "d.csv"), TableOptions(), known, form, None, time)
        assert len(set(read.names)) == len(read.names)
        readings = read.first, read.second, read.values, read.weights, len(read.names), read.names
        where = rf.locate(Readings(*readings), anchors=known)
    except rf.RankfillError:
        return False
    assert np.isfinite(where.points[where.report.groups >= 0]).all()
    for write in (write_points, write_distances, write_wild):
        write(str(folder / "out.csv"), where)
    return True


@pytest.mark.filterwarnings("error")
def test_damaged_files_are_read_or_refused(tmp_path):
    assert 30 < sum(read_and_locate(seed, tmp_path) for seed in range(200)) < 170


@pytest.mark.parametrize(
    "text",
    ["0," * 9000 + "0\n" + "1\n" * 9000, "".join(f",P{k}" for k in range(9000)) + "\nP1,1" * 9000],
    ids=["bare", "named"],
)
def test_a_small_file_that_spans_a_vast_table_is_refused_without_building_it(
    tmp_path, monkeypatch, text
):
    # Reading reserves room for the largest file, which would count though it is never touched.
    monkeypatch.setattr("rankfill.files.source.MAX_BYTES", 1_000_000)
    (tmp_path / "d.csv").write_text(text)
    tracemalloc.start()
    try:
        with pytest.raises(rf.RankfillError, match="limit"):
            read_distances(str(tmp_path / "d.csv"), TableOptions(), form="table")
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_columns_in_different_units_are_refused(tmp_path):
    (tmp_path / "d.csv").write_text(",A,B\nB,4 m,\nC,3 m,0.005 km\n")
    (tmp_path / "a.csv").write_text("name,x,y\nA,0 m,0 km\nB,4 m,1 km\n")
    with pytest.raises(rf.RankfillError, match="km"):
        read_distances(str(tmp_path / "d.csv"), TableOptions())
    with pytest.raises(rf.RankfillError, match="km"):
        read_anchors(str(tmp_path / "a.csv"), TableOptions())
