"""What `rankfill fill` says of doubtful cells and columns, and what it leaves alone."""

import csv
import re
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from rankfill.cli.main import main


def fill(*args, stdin=None):
    return CliRunner().invoke(main, ["fill", *map(str, args)], input=stdin, catch_exceptions=False)


def as_text(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def related():
    """Six columns that follow one another, each with a gap."""
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(60, 1)) + 0.05 * rng.normal(size=(60, 6)) + 10).round(3)
    table[range(6), range(6)] = np.nan
    return dict(zip("abcdef", table.T, strict=True))


def test_a_column_with_one_cell_has_open_intervals_and_no_known_error(related, tmp_path):
    path = tmp_path / "intervals.csv"
    result = fill("-", "--intervals", path, stdin=as_text(**related, lone=[3.5] + [""] * 59))
    assert re.search(r"lone +59 +unknown +unknown", result.stderr)
    gaps = list(csv.DictReader(path.read_text().splitlines()))
    assert len(gaps) == 65
    for gap in gaps:
        if gap["column"] == "lone":
            assert (gap["fill"], gap["low"], gap["high"]) == ("3.5", "", "")
        else:
            assert float(gap["low"]) < float(gap["fill"]) < float(gap["high"])


def test_the_summary_names_the_columns_that_decide_the_overall_error(related):
    assert "median column" not in fill("-", stdin=as_text(**related)).stderr
    noise = np.random.default_rng(1).normal(size=60).round(3)
    noise[::3] = np.nan
    summary = fill("-", stdin=as_text(**related, noise=noise)).stderr
    assert re.search(r"median column's is 0\.0\d+\. .* squared error is in noise\.", summary)


def test_the_summary_names_a_wild_cell(related):
    related["b"][9] = -9999
    result = fill("-", stdin=as_text(**related))
    assert "not learned from: -9999 in b at line 11." in result.stderr
    assert ",-9999.0," in result.stdout


def test_a_log_of_one_sensor_is_filled_from_its_neighbours():
    truth = (20 + 5 * np.sin(np.arange(200) / 15)).round(2)
    readings = np.where(np.arange(200) % 9 == 4, np.nan, truth)
    result = fill("-", stdin=as_text(time=[f"t{k}" for k in range(200)], celsius=readings))
    filled = [float(line.split(",")[1]) for line in result.stdout.splitlines()[1:]]
    np.testing.assert_allclose(filled, truth, atol=0.05)


@pytest.mark.parametrize(
    ("name", "first"),
    [("phone", 2_000_000_000), ("customerid", 500), ("Order No", 1000), ("card", 4 * 10**18)],
)
def test_no_id_is_invented(related, name, first):
    ids = ["", *(first + 37 * k for k in range(59))]
    result = fill("-", stdin=as_text(**related, **{name: ids}))
    assert f"Passed through: {name} (id)." in result.stderr
    assert result.stdout.splitlines()[1].endswith(",")


def test_parquet_keeps_large_integers_and_decimals(related, tmp_path):
    path = tmp_path / "table.parquet"
    large = [None, *(2**60 + 10**15 * k + 1 for k in range(59))]
    prices = [None, *(Decimal(f"{value / 10:.2f}") for value in related["a"][1:])]
    before = pa.table({**related, "large": large, "price": prices})
    pq.write_table(before, path)
    assert fill(path, "-o", path, "--numeric", "large").exit_code == 0
    after = pq.read_table(path)
    assert after.schema == before.schema
    for name in ("large", "price"):
        assert after[name].null_count == 0
        assert after[name][1:] == before[name][1:]


def test_large_integers_are_never_rounded_to_make_room_for_a_fraction(tmp_path):
    path = tmp_path / "table.npy"
    np.save(path, np.array([[2**60 + k, k, 2 * k] for k in range(1, 9)] + [[2**60, -999, 5]]))
    before = path.read_bytes()
    result = fill(path, "-o", path, "--missing", -999, "--no-ordered")
    assert result.exit_code == 2
    assert "cannot hold the large integers in column 1" in result.stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("form", "step"),
    [
        ("%d/%m/%Y", {"days": 1}),
        ("%m/%d/%y", {"days": 1}),
        ("%d.%m.%Y %H:%M", {"hours": 5}),
        ("%m/%d/%Y %I:%M %p", {"hours": 1}),
    ],
)
def test_long_form_puts_dates_in_order_however_they_are_written(form, step):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(3, 60)).cumsum(axis=1).round(2)
    sensors, times = np.nonzero(rng.random(walks.shape) < 0.75)

    def fills(form):
        dates = [format(datetime(2023, 11, 30) + timedelta(**step) * int(k), form) for k in times]
        text = as_text(at=dates, sensor=np.array([*"abc"])[sensors], value=walks[sensors, times])
        return [line.split(",")[1:] for line in fill("-", stdin=text).stdout.splitlines()]

    assert fills(form) == fills("%Y-%m-%d %H:%M")


def test_the_line_below_a_markdown_header_is_no_record():
    table = "| a | b |\n|---|---|\n| 1 | 2 |\n| 2 | {} |\n| 3 | 6 |\n"
    assert fill("-", stdin=table.format("NA")).stdout.replace(" ", "") == table.format(4).replace(
        " ", ""
    )
