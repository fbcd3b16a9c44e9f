import datetime
import io
import json
import pickle
import tracemalloc
import uuid
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.core.arrays import Pieces
from rankfill.core.factors import Factors
from rankfill.files.models import FORMAT_VERSION
from tests.files.fuzzing import repacked, saved
from tests.models.fuzzing import damaged
from tests.models.samples import EXACT, LOG, NOISY, SAMPLES

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", SAMPLES)
def test_saving_and_pickling_keep_every_answer(name, tmp_path):
    make, ask = SAMPLES[name]
    rf.save(fitted := make(), tmp_path / "model")
    for copy in (rf.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert type(copy) is type(fitted)
        assert_array_equal(ask(copy), ask(fitted))


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_format_version_open(version, name):
    folder = HERE / f"format_{version}"
    answers = json.loads((folder / "answers.json").read_text())
    found = SAMPLES[name][1](rf.load(folder / f"{name}.rankfill"))
    assert_allclose(found, answers[name], rtol=1e-5, atol=1e-6)


def test_a_loaded_imputer_learns_on_as_the_original_does(tmp_path):
    imputer = rf.Imputer(rng=np.random.default_rng(1)).fit(NOISY[:30])
    rf.save(imputer, tmp_path / "model")
    loaded = rf.load(tmp_path / "model").partial_fit(NOISY[30:])
    assert_array_equal(loaded.transform(NOISY), imputer.partial_fit(NOISY[30:]).transform(NOISY))


@pytest.mark.parametrize("analyse", [rf.diagnose, rf.check_start, rf.extended_svd])
def test_analyses_can_be_saved(analyse, tmp_path):
    rf.save(result := analyse(EXACT, 1), tmp_path / "result")
    assert repr(rf.load(tmp_path / "result")) == repr(result)


def test_ids_keep_their_types(tmp_path):
    users = [7, "7", b"7", 2**70, uuid.UUID(int=7), datetime.date(2020, 1, 7), (7, "x")]
    rf.save(rf.Recommender().fit(users, ["x"] * 7, range(7)), tmp_path / "model")
    assert rf.load(tmp_path / "model").users == users


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model").write_text("old")
    for unsaveable in ({}, rf.Recommender().fit([object(), object()], ["x", "x"], [1, 2])):
        with pytest.raises(rf.RankfillError, match="cannot save"):
            rf.save(unsaveable, path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "old")]


def test_damaged_and_foreign_files_are_refused(tmp_path):
    whole, path = (HERE / "format_1/recommender.rankfill").read_bytes(), tmp_path / "model"
    flipped = whole.replace(b'"007"', b'"008"')
    for content in (b"", whole[:100], whole[:-10], flipped, b"user,item\n", pickle.dumps([1])):
        path.write_bytes(content)
        with pytest.raises(rf.RankfillError, match="not a rankfill model"):
            rf.load(path)
    np.savez(tmp_path / "arrays.npz", a=[1])
    with pytest.raises(rf.RankfillError, match="not a rankfill model"):
        rf.load(tmp_path / "arrays.npz")
    with pytest.raises(rf.RankfillError, match="cannot read"):
        rf.load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ({"format": FORMAT_VERSION + 1}, "newer rankfill"),
        ({"format": 1, "model": {"tasks.complete.complete": {}}}, "no part of a model"),
        ({"format": 1, "model": [1]}, "it holds a list"),
        ({"format": 1, "model": {"builtins.print": {}}}, "not a rankfill model"),
    ],
)
def test_newer_files_and_other_classes_are_refused(manifest, words, tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("rankfill.json", json.dumps(manifest))
    with pytest.raises(rf.RankfillError, match=words):
        rf.load(tmp_path / "model")


def test_large_arrays_are_not_copied_or_spelled_out(tmp_path):
    n = 8_000_000
    pieces = Pieces(np.int32, n, lambda: (np.arange(k, k + n // 40) for k in range(0, n, n // 40)))
    tracemalloc.start()
    try:
        rf.save(Factors(np.broadcast_to(1.0, n), pieces), tmp_path / "model")
        saving = tracemalloc.get_traced_memory()[1]
        ones, counted = rf.load(tmp_path / "model")
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.6 * ones.nbytes
    assert loading < 1.1 * (ones.nbytes + counted.nbytes)
    assert_array_equal(ones, np.ones(n), strict=True)
    assert_array_equal(counted, np.arange(n, dtype=np.int32), strict=True)


def test_pieces_that_fall_short_leave_the_old_file(tmp_path):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match="pieces of 2 items"):
        rf.save(Factors(np.ones(1), Pieces(float, 3, lambda: [np.ones(2)])), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "old")]


def test_a_model_can_go_to_standard_output(tmp_path, capsysbinary):
    rf.save(Factors(np.eye(2), np.eye(3)), "-")
    (tmp_path / "model").write_bytes(capsysbinary.readouterr().out)
    assert_array_equal(rf.load(tmp_path / "model")[1], np.eye(3))


@pytest.mark.parametrize("name", ["fit", "recommender", "exact_imputer", "locations"])
def test_edited_files_load_or_are_refused(name, tmp_path):
    n_refused = 0
    for case in range(25):
        (tmp_path / "model").write_bytes(damaged(name, np.random.default_rng(case))[0])
        try:
            rf.load(tmp_path / "model")
        except rf.RankfillError:
            n_refused += 1
    assert n_refused


@pytest.mark.parametrize(
    ("name", "chosen", "change"),
    [
        ("fit", lambda array: array.dtype == np.int32, lambda array: array + 1),
        ("fit", lambda array: array.dtype == np.int32, lambda array: array - 1),
        ("recommender", lambda array: array.dtype == np.int32, lambda array: array[:1]),
        ("noisy_imputer", lambda array: array.shape[1:] == (8,), lambda array: array[:-1]),
        ("ordered_imputer", lambda array: array.shape == (3, 3), lambda array: array[:-1]),
    ],
)
def test_arrays_that_would_lead_a_kernel_astray_are_refused(name, chosen, change, tmp_path):
    def edit(member, content):
        wanted = member.endswith(".npy") and chosen(array := np.load(io.BytesIO(content)))
        return saved(np.save, change(array)) if wanted else content

    whole = (HERE / f"format_1/{name}.rankfill").read_bytes()
    (tmp_path / "model").write_bytes(repacked(whole, edit))
    with pytest.raises(rf.RankfillError):
        rf.load(tmp_path / "model")


def test_an_imputer_with_empty_and_constant_columns_passes_the_checks(tmp_path):
    table = np.c_[LOG, np.ones(len(LOG)), np.full(len(LOG), np.nan)]
    rf.save(imputer := rf.Imputer(ordered=True).fit(table), tmp_path / "model")
    assert_array_equal(rf.load(tmp_path / "model").transform(table), imputer.transform(table))


@pytest.mark.parametrize(
    ("model", "array"),
    [
        ("[" * 100_000, b""),
        ('{"tuple": {"range": [0, 1000000000000, 1]}}', b""),
        (
            '{"core.factors.Factors": {"left": {"array": 0}, "right": {"array": 0}}}',
            saved(np.save, [1]),
        ),
        (
            '{"core.factors.Factors": {"left": {"array": 0}, "right": 0}}',
            saved(np.save, [1]).replace(b"1,), }" + b" " * 11, b"100000000000,), }"),
        ),
    ],
    ids=["deep nesting", "long range", "one array twice", "declared shape"],
)
def test_a_small_file_cannot_grow(model, array, tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("rankfill.json", f'{{"format": 1, "model": {model}}}')
        archive.writestr("0.npy", array)
    with pytest.raises(rf.RankfillError, match="not a rankfill model"):
        rf.load(tmp_path / "model")


@pytest.mark.parametrize("weights", [None, [1, 2, 1]])
def test_weights_that_are_all_one_load_without_taking_memory(tmp_path, weights):
    data = rf.Observations([0, 0, 1], [0, 1, 0], [5, 3, 3], (2, 2), weights)
    rf.save(rf.diagnose(data, 1), tmp_path / "model")
    loaded = rf.load(tmp_path / "model").entries.weights
    assert (loaded.strides == (0,)) == (weights is None)
    assert (loaded / loaded[0]).tolist() == (weights or [1, 1, 1])
