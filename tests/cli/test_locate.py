"""`rankfill locate`, on files as people write them."""

import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import rankfill as rf
from rankfill.cli.main import main
from rankfill.plots.positions import plot_positions

EXAMPLES = Path(__file__).parents[2] / "examples"
ANCHORS = "name,x,y\nA,0,0\nB,4,0\nC,0,3\n"
NUMBERED = "1,0,0\n2,4,0\n3,0,3\n"
PAIRS = "from,to,distance\nP,A,5\nP,B,3\nP,C,4\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(distances, anchors=None, *more):
        Path("d.csv").write_text(distances)
        if anchors is not None:
            Path("a.csv").write_text(anchors)
            more = ("--anchors", "a.csv", *more)
        return CliRunner().invoke(main, ["locate", "d.csv", *more])

    return run


def points(result):
    assert result.exit_code == 0, result.stderr
    rows = csv.DictReader(io.StringIO(result.stdout))
    return {row["name"]: (row["x"], row["y"], row["status"]) for row in rows}


@pytest.mark.parametrize(
    ("distances", "anchors", "name"),
    [
        (PAIRS, ANCHORS, "P"),
        ("P,A,5\nP,B,3\nP,C,4\n", "A,0,0\nB,4,0\nC,0,3\n", "P"),
        ("tag;anchor;range\nP;A;5,0\nP;B;3,0\nP;C;4,0\nP;C;NA\n", ANCHORS, "P"),
        ("a,b,metres,weight\nP,A,5,1\nP,B,3,2\nP,C,4,1\nP,C,4.1,0\n", ANCHORS, "P"),
        (
            ",from,to,distance\n0,P,A,5\n1,P,B,3\n2,P,C,4\n",
            ",name,y,x\n0,A,0,0\n1,B,0,4\n2,C,3,0\n",
            "P",
        ),
        ("007,1,5\n007,2,3\n007,3,4\n", NUMBERED, "007"),
        ("1,4,5\n2,4,3\n3,4,4\n", NUMBERED, "4"),
        (",A,B,C,P\nA,0,4,3,5\nB,4,0,,3\nC,3,,0,4\nP,5,3,4,0\n", ANCHORS, "P"),
        ("site,P,C,B,A\nA,5,,,\nB,3,,,\nC,4,,,\nP,,,,\n", ANCHORS, "P"),
        ("A,B,C,P\nA,0,4,3,5\nB,4,0,5,3\nC,3,5,0,4\nP,5,3,4,0\n", ANCHORS, "P"),
        (",A,B,C\nB,4\nC,3,5\nP,5,3,4\n", ANCHORS, "P"),
        ("id,1,2,3,4\n1,0,4,3,5\n2,4,0,5,3\n3,3,5,0,4\n4,5,3,4,0\n", NUMBERED, "4"),
        ("A,B,C,P\n0,4,3,5\n4,0,5,3\n3,5,0,4\n5,3,4,0\n", ANCHORS, "P"),
        ("0,4,3,5\n4,0,NA,3\n3,NA,0,4\n5,3,4,0\n", NUMBERED, "4"),
        (",,,\n4,,,\n3,5,,\n5,3,4,\n", NUMBERED, "4"),
        ("0\n4,0\n3,5,0\n5,3,4,0\n", NUMBERED, "4"),
        ("P,A,B,C\n0,5,3,4\n5,0,4,3\n3,4,0,5\n4,3,5,0\n", ANCHORS, "P"),
        ("A,B,C\n3,5,0\n5,3,4\n", ANCHORS, "2"),
        (",4,3,5\n4,,5,3\n3,5,,4\n5,3,4,\n", NUMBERED, "4"),
        ("tag,A,B,C,remark\nP,5,3,4,checked\n", ANCHORS, "P"),
        ("time,A,B,C\n0.5,5,3,4\n1.0,3,5,0\n", ANCHORS, "0.5"),
        ("t,1,2,3\n10,5,3,4\n11,3,5,0\n", NUMBERED, "10"),
        (",1,2,3,4\n1,,,,\n2,4,,,\n3,3,5,,\n4,5,3,4,\n", NUMBERED, "4"),
        (",A,B,C,P\nA,0,0,0,0\nB,4,0,0,0\nC,3,5,0,0\nP,5,3,4,0\n", ANCHORS, "P"),
        (",i,j,d\n0,4,1,5\n1,4,2,3\n2,4,3,4\n", NUMBERED, "4"),
        ("tag,anchor,range,time\nP,A,5,1\nP,B,3,2\nP,C,4,3\n", ANCHORS, "P"),
        (PAIRS, "name,x,y,x_err,y_err\nA,0,0,1,1\nB,4,0,1,2\nC,0,3,2,1\n", "P"),
        (PAIRS, "name,x,y,status\nA,0,0,anchor\nZ,,,unplaced\nB,4,0,anchor\nC,0,3,anchor\n", "P"),
    ],
)
def test_every_layout_of_the_same_ranges(run, distances, anchors, name):
    assert points(run(distances, anchors))[name] == ("4", "3", "located")


def test_time_steps_in_a_list(run):
    rows = "t,tag,anchor,range\n1,P,A,5\n1,P,B,3\n1,P,C,4\n2,P,A,2\n2,P,B,6\n2,P,C,3.60555127546\n"
    assert "which of t, tag, anchor name the two points" in run(rows, ANCHORS).stderr
    found = points(run(rows, ANCHORS, "--time-column", "t"))
    assert found["P@1"][:2] == ("4", "3")
    assert float(found["P@2"][0]) == pytest.approx(-2)


def test_a_time_column_is_not_passed_over_where_pairs_repeat(run):
    rows = "tag,anchor,range,timestamp\nP,A,5,1\nP,B,3,1\nP,C,4,1\nP,A,5,2\n"
    assert "Give --time-column if the points move" in run(rows, ANCHORS).stderr
    found = points(run(rows, ANCHORS, "--from-column", "tag", "--to-column", "anchor"))
    assert found["P"] == ("4", "3", "located")


def test_a_small_triangle_without_its_diagonal(run):
    assert set(points(run(",A,B,C\nB,3,,\nC,4,5,\nD,5,4,3\n"))) == set("ABCD")


def test_the_report_and_statuses_say_what_is_open(run):
    result = run("P,A,5\nP,B,3\nQ,P,1\nD,E,2\nF,E,\n", "A,0,0\nB,4,0\n")
    found = points(result)
    statuses = ["mirrored", "flexible", "anchor", "apart", "unplaced"]
    assert [found[name][2] for name in "PQADF"] == statuses
    assert "P at (4, 3) or (4, -3)" in result.stderr


def test_the_example_with_every_output(run):
    texts = ((EXAMPLES / name).read_text() for name in ("ranges.csv", "ranges_anchors.csv"))
    outputs = "-o", "p.csv", "--distances", "all.csv", "--wild", "w.csv", "--plot", "map.png"
    result = run(*texts, *outputs)
    assert (result.exit_code, result.stdout) == (0, "")
    located = np.loadtxt("p.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    table = np.loadtxt("all.csv", delimiter=",", skiprows=1, usecols=range(1, 55))
    assert table == pytest.approx(np.linalg.norm(located[:, None] - located, axis=2), abs=1e-3)
    wild = np.loadtxt("w.csv", delimiter=",", skiprows=1, usecols=(2, 3))
    assert wild[:, 0] / wild[:, 1] == pytest.approx([2.2] * 3, abs=0.1)
    assert imread("map.png").std() > 0.05


def test_plain_and_bias(run):
    anchors = "a,0,0\nb,6,0\nc,0,8\nd,6,8\ne,3,-1\nf,8,4\n"
    assert "misfit is large" in run("tag,a,b,c,d,e,f\nP,5,5,5,5,5,40\n", anchors, "--plain").stderr
    assert "Range bias: 1 " in run("tag,a,b,c,d,e,f\nP,6,6,6,6,6,6\n", anchors, "--bias").stderr


def test_a_name_like_a_formula_stays_text(run):
    assert run(PAIRS.replace("P", "=1+1"), ANCHORS, "-o", "p.xlsx").exit_code == 0
    cell = openpyxl.load_workbook("p.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize(
    ("distances", "anchors", "more", "message"),
    [
        ("P,A,5\nP,B,-3\n", None, [], "line 2, column 3: '-3' is negative"),
        (",A,B\nA,0,-1\nB,1,0\n", None, [], "line 2, column 3 (B): '-1' is negative"),
        (",A,B\nA,0,1\nB,1,2\n", None, [], "line 3, column 3 (B): '2' is a point's distance from"),
        ("1,4,3\n4,0,5\n3,5,0\n", None, [], "line 1, column 1: '1' is a point's distance from"),
        (",A,B\nA,0,1\nB,1,0\nB,2,0\n", None, [], "labels a second row"),
        (PAIRS + "P,C,far\n", None, [], "line 5, column 3 (distance): 'far' is not a number"),
        ("P,A,5,1\nP,B,3,2\n", None, [], "give --weight-column"),
        ("5.1,3.2,4.1\n5.3,3.1,4.4\n", None, [], "numbers where a list has names"),
        (PAIRS, "X,0,0\n", [], "anchor 'X' is not among the points"),
        (PAIRS, ANCHORS + "A,1,1\n", [], "line 5, column 1: 'A' is given twice"),
        (PAIRS, ANCHORS + "D,1,\n", [], "is not a coordinate"),
        (PAIRS, "name,x_m,y_m,x_ft\nA,0,0,0\n", [], "could be x_m or x_ft"),
        (PAIRS, "name,lat,lon\nA,50,3\n", [], "lat is an angle"),
        (PAIRS, ANCHORS, ["--dim", "3"], "expected 3 finite numbers"),
        (PAIRS, None, ["-o", "d.csv"], "cannot write d.csv"),
        (PAIRS, None, ["--plot", "map.doc"], "cannot draw map.doc"),
    ],
)
def test_refusals(run, distances, anchors, more, message):
    result = run(distances, anchors, *more)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert Path("d.csv").read_text() == distances


@pytest.mark.parametrize(("dim", "n_panels"), [(1, 1), (2, 1), (4, 3)])
def test_the_map_shows_what_is_open(dim, n_panels):
    where = rf.locate([("$a_", "b", 1), ("b", "c", 1), ("d", "e", 2), ("d", "f", np.nan)], dim)
    figure = plot_positions(where)
    figure.savefig(io.BytesIO())
    labels = {text.get_text() for text in figure.legends[0].get_texts()}
    assert len(figure.axes) == n_panels
    assert {"in a separate group", "can mirror" if dim == 1 else "can flex"} <= labels


@pytest.mark.parametrize(
    ("distances", "anchors"),
    [
        ("P,A,500 cm\nP,B,300 cm\nP,C,400 cm\n", "A,0 m,0 m\nB,4 m,0 m\nC,0 m,3 m\n"),
        (PAIRS.replace("distance", "distance_cm"), ANCHORS.replace("x,y", "x (m),y (m)")),
        (",A,B,C\nP,500cm,300cm,400cm\nQ,300cm,500cm,0cm\n", ANCHORS.replace("x,", "x_metres,")),
    ],
)
def test_anchors_in_another_unit_are_refused(run, distances, anchors):
    result = run(distances, anchors)
    assert result.exit_code == 2
    assert "d.csv are in cm, but the anchors are in m;" in result.stderr


def test_a_unit_may_be_spelled_in_two_ways_or_in_one_file(run):
    anchors = ANCHORS.replace("x,y", "x_m,y_m")
    assert points(run(PAIRS.replace("distance", "Metres"), anchors)) == points(run(PAIRS, anchors))
    assert "several units: ft and m" in run(PAIRS, anchors.replace("y_m", "y_ft")).stderr


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_that_no_font_can_draw_shows_its_position():
    where = rf.locate([("a", "\U0010fffd", 3.0), ("a", "c", 4.0), ("\U0010fffd", "c", 5.0)])
    figure = plot_positions(where)
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    position = list(where.names).index("\U0010fffd") + 1
    assert {text.get_text() for text in figure.axes[0].texts} == {"a", "c", f"#{position}"}


def test_a_header_in_capitals_names_the_rows_but_not_in_a_list(run):
    table = "name,Ash,Elm,Oak\nAsh,0,3,4\nElm,3,0,5\nOak,4,5,0\n"
    assert points(run(table.replace("Ash,Elm,Oak", "ASH,ELM,OAK"))) == points(run(table))
    assert "a list of pairs" in run("a,b,d\nA,B,3\nB,D,4\nD,A,5\n").stderr
    assert list(points(run(",A,B,C\na,5,3,4\nb,3,5,7.2111\n", ANCHORS))) == list("abABC")
