"""`rankfill fit`, `predict`, `recommend` and `update`."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import rankfill as rf
from rankfill.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
RATINGS = pd.read_csv(EXAMPLES / "ratings.csv")


def run(*args, stdin=None, status=0):
    result = CliRunner().invoke(main, list(map(str, args)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def frame(*args, stdin=None):
    text = io.StringIO(run(*args, stdin=stdin).stdout)
    return pd.read_csv(text, dtype={"user": str, "item": str}, keep_default_na=False)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("ratings") / "model"
    return path, run("fit", EXAMPLES / "ratings.csv", "-o", path).stderr


@pytest.fixture
def model(fitted, tmp_path):
    return Path(shutil.copy(fitted[0], tmp_path))


def test_fit_prints_its_error_beside_the_baseline(fitted):
    error, baseline = map(float, re.search(r"error: (\S+), against (\S+)", fitted[1]).groups())
    # The example's noise has a standard deviation of 0.35.
    assert 0.35 < error < baseline < RATINGS.rating.std()


def test_predictions_are_those_of_the_library(model):
    out = frame("predict", model, EXAMPLES / "ratings.csv", "--level", 0.8)
    direct = rf.Recommender().fit(RATINGS.user, RATINGS.film, RATINGS.rating)
    assert out.user.tolist() == RATINGS.user.tolist()
    assert_allclose(out.prediction, direct.predict(RATINGS.user, RATINGS.film), atol=1e-5)
    assert_allclose(out[["low", "high"]].T, direct.interval(out.user, out.item, 0.8), atol=1e-5)


def test_ids_stay_as_spelled_and_fallbacks_are_marked(tmp_path):
    ratings = "7,x,5\n007,x,1\nNA,x,3\n7,y,4\n007,y,0\nNA,y,2\nNA,z,\n"
    summary = run("fit", "-", "-o", tmp_path / "m", stdin=ratings).stderr
    assert "6 ratings, 3 users and 2 items" in summary
    assert "Left out 1 record with no rating: line 7." in summary
    out = frame("predict", tmp_path / "m", "-", stdin="7,x\nNA,x\n007,x\n07,x\n7,z\n07,z\n")
    assert out.user.tolist() == ["7", "NA", "007", "07", "7", "07"]
    assert out.prediction[0] > out.prediction[1] > out.prediction[2]
    assert out.prediction[5] == pytest.approx(2.5)
    assert out.fallback[2:].tolist() == [
        "",
        "unknown user",
        "unknown item",
        "unknown user and item",
    ]


def test_features_place_an_item_that_nobody_rated(tmp_path):
    films = EXAMPLES / "films.csv"
    result = run("fit", EXAMPLES / "ratings.csv", "--item-features", films, "-o", tmp_path / "m")
    assert "genres. Not used: title." in result.stderr
    genres = pd.read_csv(films, index_col="film").genres
    twin = genres.index[genres == genres["f30"]][0]
    pairs = "".join(f"{user},{film}\n" for user in set(RATINGS.user) for film in ("f30", twin))
    out = frame("predict", tmp_path / "m", "-", stdin=pairs)
    assert set(out.fallback) == {""}
    assert np.corrcoef(out.prediction[::2], out.prediction[1::2])[0, 1] > 0.7


@pytest.mark.parametrize("suffix", ["tsv", "parquet", "xlsx"])
def test_recommendations_for_everyone(model, monkeypatch, suffix):
    monkeypatch.setattr("rankfill.cli.commands.recommend._BATCH_RECORDS", 21)
    run("recommend", model, "-n", 3, "-o", path := model.with_suffix(f".{suffix}"))
    out = {"tsv": pd.read_table, "parquet": pd.read_parquet, "xlsx": pd.read_excel}[suffix](path)
    assert out["rank"].tolist() == [1, 2, 3] * 60
    assert out.merge(RATINGS, left_on=["user", "item"], right_on=["user", "film"]).empty
    expected = [item for item, _ in rf.load(model).recommend("u59", 3)]
    assert out.item[out.user == "u59"].tolist() == expected


def test_recommendations_for_a_stranger_are_marked(model):
    out = frame("recommend", model, "--user", "u01", "--user", "nobody", "-n", 2)
    assert out.fallback.tolist() == ["", "", "unknown user", "unknown user"]


def test_update_adds_and_removes(model):
    (pairs := model.with_name("pairs.csv")).write_text(",".join(RATINGS.iloc[0, :2]))
    new = "eve,f01,5\neve,f99,4\n"
    run("update", model, "-", "--remove", pairs, "--remove-user", "u60", stdin=new)
    assert b"u60" not in model.read_bytes()
    assert frame("predict", model, "-", stdin="eve,f99\n").fallback[0] == ""
    assert RATINGS.film[0] in frame("recommend", model, "--user", "u01", "-n", 99).item.tolist()


def test_updates_at_the_same_time_lose_nothing(model):
    # Each run lingers between loading and saving, where an unlocked one would be overtaken.
    slowly = (
        "import time; from rankfill.files import models; from rankfill.cli.main import main;"
        "save = models.save; models.save = lambda *a: (time.sleep(1), save(*a)); main()"
    )
    runs = []
    for user in ("ann", "bo"):
        (path := model.with_name(user)).write_text(f"{user},f01,5\n")
        runs.append(subprocess.Popen([sys.executable, "-c", slowly, "update", model, path]))
    assert [process.wait() for process in runs] == [0, 0]
    assert rf.load(model).knows_users(["ann", "bo"]).all()


def test_an_interrupted_update_leaves_the_file(model, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    before = model.read_bytes()
    monkeypatch.setattr("os.fsync", interrupt)
    run("update", model, "-", stdin="eve,f01,5\n", status=130)
    assert model.read_bytes() == before
    assert not list(model.parent.glob("*.tmp"))


@pytest.mark.parametrize(
    ("args", "stdin", "message"),
    [
        ("fit - -o model", "user,item,rating\na,x,good\n", "line 2, column 3 (rating): 'good'"),
        ("fit - -o model", "a,x,1\nb,x,1\nb,y,1\n", "standard input: "),
        ("fit r.csv -o r.csv", None, "also uses it otherwise"),
        ("fit r.csv -o model --user-features -", "id,age\nz,5\ny,6\n", "describes no user"),
        ("predict model - -o model", "a,x\n", "also uses it otherwise"),
        ("predict r.csv -", "a,x\n", "not a rankfill model"),
        ("recommend absent", None, "cannot read absent"),
        ("update model", None, "give RATINGS"),
        ("update absent r.csv", None, "cannot read absent"),
        ("update model r.csv --remove-user nobody", None, "'nobody' is unknown"),
        ("update model - --remove-user u01", "a,x,inf\n", "line 1, column 3"),
    ],
)
def test_a_refusal_leaves_the_model(model, monkeypatch, args, stdin, message):
    monkeypatch.chdir(model.parent)
    Path("r.csv").write_text("a,x,5\nb,y,1\n")
    before = model.read_bytes()
    result = run(*args.split(), stdin=stdin, status=2)
    assert message in result.stderr
    assert (result.stdout, model.read_bytes()) == ("", before)
