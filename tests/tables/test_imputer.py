"""`Imputer` as a scikit-learn transformer, and its updates."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import rankfill as rf
from benchmarks.table_data import error
from rankfill.tasks.tables import fitting


@pytest.fixture
def table(low_rank, hide):
    return hide(low_rank(120, 5, 2, 0.2))


def test_check_estimator():
    estimator_checks.check_estimator(rf.Imputer(), on_skip=None)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_checks_that_check_estimator_leaves_out(check):
    check("Imputer", rf.Imputer())


def test_the_table_model_needs_no_scikit_learn():
    code = "import sys, rankfill.tasks.table; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_rows_are_filled_alone_and_nothing_else_changes(table):
    before, state = table.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    imputer = rf.Imputer(threads=1)
    filled = imputer.fit_transform(table)
    assert_array_equal(imputer.transform(table), filled)
    assert_allclose(imputer.transform(table[7:8]), filled[7:8], atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(imputer)).transform(table), filled)
    assert_array_equal(table, before)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("ordered", [False, True])
def test_threads_do_not_matter(table, ordered):
    one, four = (rf.Imputer(ordered=ordered, threads=n).fit_transform(table) for n in (1, 4))
    assert_array_equal(one, four)


def test_every_kind_of_gap_marker(table):
    imputer = rf.Imputer().fit(table)
    expected, names = imputer.transform(table), list("abcde")
    masked = np.ma.MaskedArray(np.nan_to_num(table, nan=-999), np.isnan(table))
    assert_array_equal(imputer.transform(masked), expected)
    nullable = pd.DataFrame(table, columns=names, index=range(5, 125)).astype("Float64")
    filled = rf.Imputer().set_output(transform="pandas").fit_transform(nullable)
    pd.testing.assert_frame_equal(filled, pd.DataFrame(expected, nullable.index, names))
    nulls = pl.DataFrame(table, names).fill_nan(None)
    filled = rf.Imputer().set_output(transform="polars").fit_transform(nulls)
    assert filled.equals(pl.DataFrame(expected, names))


def test_in_a_pipeline(low_rank, hide):
    truth = low_rank(200, 8, 2, 0.05)
    table, target = hide(truth[:, 1:], 0.2), truth[:, 0]
    pipeline = make_pipeline(rf.Imputer(), Ridge()).fit(table[:150], target[:150])
    assert pipeline.score(table[150:], target[150:]) > 0.9


def test_bounds_limit_fills_intervals_and_draws(table):
    frame, gaps = pd.DataFrame(table, columns=list("abcde")), np.isnan(table)
    imputer = rf.Imputer(bounds={"b": (-0.1, 0.2), 2: (0, None)}).fit(frame)
    for filled in (imputer.transform(frame), *imputer.interval(frame), *imputer.sample(frame, 2)):
        assert -0.1 <= filled[gaps[:, 1], 1].min() <= filled[gaps[:, 1], 1].max() <= 0.2
        assert filled[gaps[:, 2], 2].min() >= 0
        assert_array_equal(filled[~gaps], table[~gaps])


def test_a_penalty_gives_the_fit_of_complete(table):
    units, gaps = np.nanstd(table, axis=0), np.isnan(table)
    expected = rf.complete(table / units, 2, penalty=3.0).to_dense() * units
    assert_allclose(rf.Imputer(2, 3.0).fit_transform(table)[gaps], expected[gaps], atol=1e-2)


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, [[1, np.inf], [2, 3]], "row 0, column 1"),
        ({}, [[np.nan, np.nan]], "no numbers"),
        ({}, np.array([[1, {}], [2, 3]], object), "real numbers"),
        ({}, [[1, 2], [3]], "inhomogeneous"),
        ({}, pd.DataFrame(np.eye(2), columns=["a", 1]), "string names"),
        ({}, csr_array(np.eye(3)), "sparse"),
        ({}, pd.DataFrame({"a": [1.0, 2], "town": ["x", "y"]}), "'town'"),
        ({}, pd.DataFrame({"day": pd.to_datetime(["2020-01-01", None])}), "'day'"),
        ({"rank": 0}, np.eye(3), "rank is 0"),
        ({"bounds": (2, 1)}, np.eye(3), "no value for column 0"),
        ({"bounds": ([0, 0], 1)}, np.eye(3), "3 numbers"),
        ({"bounds": {"z": (0, 1)}}, np.eye(3), "'z'"),
        ({"ordered": "yes"}, np.eye(3), "ordered is 'yes'"),
    ],
)
def test_refusals(settings, data, message):
    imputer = rf.Imputer(**settings)
    with pytest.raises(rf.RankfillError, match=message):
        imputer.fit(data)
    assert not hasattr(imputer, "n_features_in_")


def test_other_widths_are_refused(low_rank):
    imputer = rf.Imputer().fit(low_rank(3, 5, 1))
    with pytest.raises(rf.RankfillError, match=r"3 features.*expecting 5"):
        imputer.transform(low_rank(5, 3, 1))


def test_updates_keep_up_with_a_refit(low_rank, hide):
    truth = low_rank(500, 10, 3, 0.3)
    table, streamed = hide(truth), rf.Imputer()
    for rows in np.split(table, [20, 410, 440, 470]):
        streamed.partial_fit(rows)
    ours, refit = (
        error(imputer.transform(table), truth, np.isnan(table))
        for imputer in (streamed, rf.Imputer().fit(table))
    )
    assert ours < 1.02 * refit


def test_updates_notice_what_no_longer_holds(rng):
    x = rng.integers(1, 50, 100).astype(float)
    imputer = rf.Imputer().fit(np.column_stack([x, 2 * x, np.ones(100), np.full(100, np.nan)]))
    assert imputer.report_.status == "exact"
    imputer.partial_fit([[1.5, 7, 2, 3]])
    assert imputer.report_.status == "converged"
    assert len(imputer.constant_columns_) == 1
    assert len(imputer.empty_columns_) == 0
    assert 0 not in imputer.whole_columns_


def test_a_failed_update_changes_nothing(table, monkeypatch):
    imputer = rf.Imputer().fit(table)
    before = pickle.dumps(imputer)
    with pytest.raises(rf.RankfillError):
        imputer.partial_fit(table[:5, :3])
    with pytest.raises(rf.RankfillError):
        imputer.fit(np.full((3, 2), np.nan))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "calibrated", interrupt)
    with pytest.raises(KeyboardInterrupt):
        imputer.partial_fit(table[:5])
    assert pickle.dumps(imputer) == before


def test_transform_during_an_update_sees_one_model_or_the_other(table):
    imputer = rf.Imputer().fit(table[:100])
    copy = pickle.loads(pickle.dumps(imputer))
    either = copy.transform(table), copy.partial_fit(table[100:]).transform(table)
    with ThreadPoolExecutor() as pool:
        update, seen = pool.submit(imputer.partial_fit, table[100:]), [imputer.transform(table)]
        while not update.done():
            seen.append(imputer.transform(table))
    assert all(any(np.array_equal(filled, one) for one in either) for filled in seen)
    assert_array_equal(imputer.transform(table), either[1])
    assert not np.array_equal(*either)


def test_new_columns_are_learned_once_declared(low_rank, hide, tmp_path):
    truth = low_rank(160, 6, 2, 0.1)
    frame = pd.DataFrame(hide(truth, 0.1), columns=list("abcdef"))
    imputer = rf.Imputer(bounds=(-50, None)).fit(frame.iloc[:100, :5])
    before = imputer.transform(frame.iloc[:, :5])
    with pytest.raises(rf.RankfillError, match="add_columns"):
        imputer.partial_fit(frame[100:])
    for wrong in (1, ["a"], ["f", "f"], []):
        with pytest.raises(rf.RankfillError, match="name"):
            imputer.add_columns(wrong)
    rf.save(imputer.add_columns(["f"]), tmp_path / "model")
    imputer, early = rf.load(tmp_path / "model"), frame[:100].assign(f=np.nan)
    assert_array_equal(imputer.transform(early)[:, :5], before[:100])
    assert_array_equal(imputer.report_.undetermined_cols, [5])
    assert (imputer.interval(early)[0][:, 5] == -50).all()
    filled = imputer.partial_fit(frame[100:]).transform(early)
    assert np.std(filled[:, 5] - truth[:100, 5]) < 0.3 * np.std(truth[:, 5])
    assert list(imputer.get_feature_names_out()) == list("abcdef")


def test_unnamed_columns_are_added_by_count(table):
    imputer = rf.Imputer().fit(table[:60, :3])
    for wrong in (0, None, ["d"]):
        with pytest.raises(rf.RankfillError, match="number of new columns"):
            imputer.add_columns(wrong)
    assert imputer.add_columns(2).partial_fit(table[60:]).transform(table).shape == table.shape
