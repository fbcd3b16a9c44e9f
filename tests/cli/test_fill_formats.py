"""`rankfill fill` between formats, and its other outputs."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from click.testing import CliRunner
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

from rankfill.cli.main import main

FULL = pd.DataFrame(
    {"k": ["=1+1", "007", "r", "s"], "a": [1.5, 2.5, 3.5, 4.5], "b": [3.0, 5.0, 7.0, 9.0]}
)
GAPPY = FULL.assign(b=[3, np.nan, 7, 9])
LONG = FULL.melt("k", var_name="column")
READERS = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}


def fill(*args, stdin=None, status=0):
    result = CliRunner().invoke(main, ["fill", *map(str, args)], stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def save(frame, path):
    if path.suffix == ".xlsx":
        with pd.ExcelWriter(path) as writer:
            frame.to_excel(writer, index=False)
            for cell in writer.book.active["A"]:
                cell.data_type = "s"
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    return path


@pytest.mark.parametrize("source", READERS)
@pytest.mark.parametrize("target", READERS)
@pytest.mark.parametrize("form", ["wide", "long"])
def test_from_each_format_to_each(tmp_path, source, target, form):
    before, after = (
        (GAPPY, FULL) if form == "wide" else (LONG.drop(5), LONG.iloc[[*range(5), 6, 7, 5]])
    )
    out = tmp_path / f"out.{target}"
    fill(save(before, tmp_path / f"in.{source}"), "--rank", 1, "-o", out)
    assert READERS[target](out).to_numpy().tolist() == after.to_numpy().tolist()


def test_standard_output_is_text_whatever_came_in(tmp_path):
    result = fill("-", "--rank", 1, stdin=save(GAPPY, tmp_path / "in.parquet").read_bytes())
    assert result.stdout == "k,a,b\n=1+1,1.5,3\n007,2.5,5\nr,3.5,7\ns,4.5,9\n"


def test_parquet_keeps_its_types_and_index(tmp_path):
    frame = GAPPY.astype({"a": "float32", "b": "Int16"}).set_axis([7, 3, 9, 1])
    frame["when"] = pd.date_range("2024-01-01", periods=4, tz="UTC")
    frame["took"] = pd.to_timedelta([1, 5, 2, 3], "s")
    frame.to_parquet(path := tmp_path / "t.parquet")
    fill(path, "--rank", 1, "-o", path)
    pd.testing.assert_frame_equal(pd.read_parquet(path), frame.fillna({"b": 5}))


def test_an_exact_fraction_widens_a_column_of_integers(tmp_path):
    pq.write_table(pa.table({"a": [2, 3, 4, 6], "b": [1, None, 2, 3]}), tmp_path / "t.parquet")
    fill(tmp_path / "t.parquet", "--rank", 1, "-o", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["b"].to_pylist() == [1, 1.5, 2, 3]


@pytest.mark.parametrize(("dtype", "gap"), [("f8", np.nan), (">f4", np.nan), ("i2", -9)])
def test_npy(tmp_path, dtype, gap):
    # The first row would pass for a header in a text file.
    full = np.asfortranarray(np.outer([1, 2, 3, 5], [2001, 2002, 2003]), dtype)
    np.save(path := tmp_path / "t.npy", np.where(np.eye(4, 3, -2) == 1, gap, full).astype(dtype))
    fill(path, "--rank", 1, "--missing", -9, "--mask", tmp_path / "mask.npy", "-o", path)
    assert_array_equal(np.load(path), full, strict=True)
    assert_array_equal(np.load(tmp_path / "mask.npy"), np.eye(4, 3, -2))


def test_matrix_market(tmp_path):
    text = (
        "%%MatrixMarket matrix coordinate real general\n3 2 5\n1 1 1\n1 2 2\n2 1 2\n3 1 3\n3 2 6\n"
    )
    fill("-", "--rank", 1, "-o", tmp_path / "out.mtx", stdin=text)
    filled = scipy.io.mmread(tmp_path / "out.mtx", spmatrix=False).toarray()
    assert_array_equal(filled, [[1, 2], [2, 4], [3, 6]])


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """A table with counts and a 0/1 column, its gaps, and a folder with every output."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 5))
    truth = pd.DataFrame((signal * [1, 10, 100, 5, 1]).round(3), columns=list("abcde"))
    truth = truth.assign(d=(truth.d + 30).round(), e=1.0 * (truth.e > 0))
    gaps, folder = rng.random(truth.shape) < 0.2, tmp_path_factory.mktemp("noisy")
    truth.mask(gaps).to_csv(folder / "in.csv", index=False, float_format="%.10g")
    outputs = [
        f"--{name}={folder / name}.csv" for name in ("output", "intervals", "mask", "errors")
    ]
    summary = fill(folder / "in.csv", *outputs, "--level=0.8", f"--plot={folder}/p.png").stderr
    return truth, gaps, folder, summary


def test_whole_numbers_stay_whole_and_the_mask_marks_the_fills(noisy):
    _, gaps, folder, _ = noisy
    filled = pd.read_csv(folder / "output.csv")
    assert [dtype.kind for dtype in filled.dtypes] == list("fffii")
    assert set(filled.e) == {0, 1}
    assert_array_equal(pd.read_csv(folder / "mask.csv"), gaps)


def test_intervals_hold_the_truth_at_their_level(noisy):
    truth, gaps, folder, _ = noisy
    intervals, true = pd.read_csv(folder / "intervals.csv"), truth.to_numpy()[gaps]
    assert_array_equal(intervals.line - 2, np.nonzero(gaps)[0])
    assert_array_equal(intervals.fill, pd.read_csv(folder / "output.csv").to_numpy()[gaps])
    assert ((intervals.low <= intervals.fill) & (intervals.fill <= intervals.high)).all()
    held = (intervals.low <= true) & (true <= intervals.high)
    assert 0.7 < held[intervals.column < "d"].mean() < 0.92


def test_each_column_has_its_error_beside_that_of_its_mean(noisy):
    truth, gaps, folder, summary = noisy
    errors = pd.read_csv(folder / "errors.csv")
    actual = np.sqrt(((pd.read_csv(folder / "output.csv") - truth) ** 2).sum() / gaps.sum(axis=0))
    assert_allclose(errors.error[:4], actual[:4], rtol=0.4)
    assert_allclose(errors.error_of_mean, truth.std(), rtol=0.1)
    line = next(line for line in summary.splitlines() if line.startswith("  c "))
    assert_allclose(np.array(line.split()[1:], float), errors.iloc[2, 1:].astype(float), rtol=0.01)


def test_the_picture_has_white_gaps_on_its_left_only(noisy):
    pixels = imread(noisy[2] / "p.png")
    height, width, _ = pixels.shape
    white = (pixels[height // 4 : -height // 4] == 1).all(axis=2)
    assert 0.1 < white[:, width // 6 : width // 3].mean() < 0.3
    assert not white[:, 6 * width // 10 : 8 * width // 10].any()


def test_ordered_rows_are_used_where_they_help():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(300, 3)).cumsum(axis=0)
    gaps = rng.random(walks.shape) < 0.2
    text = pd.DataFrame(walks, columns=list("abc")).mask(gaps).to_csv(index=False, na_rep="NA")
    errors = []
    for options in ([], ["--no-ordered"]):
        result = fill("-", *options, stdin=text)
        assert ("neighbouring rows" in result.stderr) == (not options)
        errors.append(np.std(pd.read_csv(io.StringIO(result.stdout)).to_numpy() - walks))
    assert errors[0] < errors[1] / 2


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--mask", "in.csv"], "also uses it otherwise"),
        (["--intervals", "-"], "also uses it otherwise"),
        (["--plot", "p.bmp"], ".png"),
        (["-o", "out.xls"], ".xlsx"),
        (["-o", "out.npy", "--rank", 1], "holds no text"),
        (["--level", 0.5], "--intervals"),
        (["--sheet", "Lab"], "not a workbook"),
    ],
)
def test_refusals_write_nothing(tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    before = save(GAPPY, tmp_path / "in.csv").read_bytes()
    assert message in fill("in.csv", *args, status=2).stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
