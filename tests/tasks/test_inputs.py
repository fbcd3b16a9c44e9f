"""Every form of input, and every refusal."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from tests.support import low_rank, nan, triplets

TRUTH, DATA = low_rank((12, 9), 2, 0.8, 0)
SEEN = ~np.isnan(DATA)
FORMS = {
    "array": (DATA.copy, np.asarray),
    "masked": (lambda: np.ma.MaskedArray(np.where(SEEN, DATA, np.inf), ~SEEN), np.asarray),
    "csr": (lambda: sp.csr_array(np.nan_to_num(DATA)), lambda table: table.toarray()),
    "coo matrix": (lambda: sp.coo_matrix(np.nan_to_num(DATA)), lambda table: table.toarray()),
    "pandas": (lambda: pd.DataFrame(DATA, list("abcdefghijkl"), range(10, 19)), np.asarray),
    "nullable": (lambda: pd.DataFrame(DATA).astype("Float64"), lambda table: table.to_numpy(float)),
    "polars": (lambda: pl.DataFrame(DATA).fill_nan(None), np.asarray),
    "triplets": (lambda: triplets(DATA), lambda table: table.values.reshape(table.shape)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_filled_in_kind_and_survives_saving(form, tmp_path):
    make, dense = FORMS[form]
    data = make()
    fit = rf.complete(data)
    rf.save(fit, tmp_path / "fit")
    for filled in (fit.filled(), rf.load(tmp_path / "fit").filled()):
        assert type(filled) is type(data)
        assert_array_equal(dense(filled)[SEEN], DATA[SEEN])
        assert_allclose(dense(filled), TRUTH, atol=1e-7)
        assert list(getattr(filled, "columns", [])) == list(getattr(data, "columns", []))
    assert repr(data) == repr(make())


def test_a_tables_labels_and_whole_columns_are_kept():
    table = pd.DataFrame({"a": [1, 2, 3], "b": [2, None, 6]}, index=["x", "y", "z"])
    filled = rf.complete(table).filled()
    assert filled.loc["y", "b"] == pytest.approx(4)
    assert filled["a"].dtype == table["a"].dtype


@pytest.mark.parametrize("layout", ["coo", "csc", "dia"])
def test_stored_zeros_are_observed(layout):
    data = sp.coo_array(([0.0, 0, 4, 2], ([0, 0, 1, 1], [0, 1, 0, 1]))).asformat(layout)
    fit = rf.complete(data, 1)
    assert len(fit.entries) == 4
    assert_array_equal(fit.filled().toarray(), [[0, 0], [4, 2]])


def test_huge_sparse_input_stays_sparse():
    far = 199_990 + np.arange(9)
    rows, cols = np.nonzero(SEEN)
    fit = rf.complete(sp.coo_array((DATA[SEEN], (rows + 150_000, far[cols]))), 2)
    assert_allclose(fit.predict(150_000 + np.arange(12)[:, None], far), TRUTH, atol=1e-7)
    with pytest.raises(rf.RankfillError, match="predict"):
        fit.to_dense()


def test_a_repeated_entry_is_its_weighted_mean():
    rows, cols, values = [0, 0, 0, 1], [0, 0, 1, 0], [2.0, 5, 1, 7]
    for data, mean in (
        (sp.coo_array((values, (rows, cols))), 3.5),
        (rf.Observations(rows, cols, values, weights=[2, 1, 1, 1]), 3),
    ):
        fit = rf.complete(data, 1)
        assert fit.predict(0, 0) == pytest.approx(mean)
        assert fit.report.repeats == 1


def test_weights_of_one_and_of_zero_change_nothing():
    _, data = low_rank((20, 15), 2, 0.7, 1, noise=0.1)
    weighted = triplets(np.nan_to_num(data, nan=100), weights=1.0 * ~np.isnan(data))
    assert_array_equal(rf.complete(weighted).to_dense(), rf.complete(data).to_dense())


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_a_constant_matrix(value):
    assert_allclose(rf.complete(np.where(SEEN, value, nan)).filled(), value, atol=1e-8)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rf.complete([[1, np.inf], [2, 3]]), "row 0, column 1.*finite"),
        (lambda: rf.complete(np.full((3, 3), nan)), "no observed entries"),
        (lambda: rf.complete(np.empty((0, 3))), "no observed entries"),
        (lambda: rf.complete([[1, 2], [2, nan], [3, 6]], 10), "rank 10 is too high.* is 2"),
        (lambda: rf.complete([1, 2, nan]), "two dimensions"),
        (lambda: rf.complete([[1, 2], [3]]), "real numbers"),
        (lambda: rf.complete([[1j, 2], [3, 4]]), "complex"),
        (lambda: rf.complete(pd.DataFrame({"n": [1, 2], "who": ["a", "b"]})), "'who'"),
        (lambda: rf.complete(pl.DataFrame({"n": [1, 2], "who": ["a", "b"]})), "'who'"),
        (lambda: rf.complete(DATA, 1.5), "rank is 1.5"),
        (lambda: rf.complete(DATA, solver="svd"), "solver is 'svd'"),
        (lambda: rf.complete(DATA, init="zeros"), "init is 'zeros'"),
        (lambda: rf.complete(DATA, init=rf.complete(DATA.T)), r"\(9, 12\)"),
        (lambda: rf.complete(DATA, penalty=-1), "penalty is -1"),
        (lambda: rf.complete(DATA, time_limit=nan), "time_limit is nan"),
        (lambda: rf.complete(DATA, threads=0), "threads is 0"),
        (lambda: rf.complete(DATA, rng="x"), "rng is 'x'"),
        (lambda: rf.Observations([0, 1], [0], [1, 2]), "same length"),
        (lambda: rf.Observations([0, 1], [0, 1], [1, 2], weights=[1, -1]), r"\(entry 1\) is -1"),
        (lambda: rf.Observations([0, 5], [0, 1], [1, 2], shape=(3, 3)), r"rows\[1\] is 5"),
        (lambda: rf.Observations([0.5], [0], [1]), "whole number"),
        (lambda: rf.complete(rf.Observations([0], [0], [1], weights=[0])), "every weight is 0"),
        (lambda: rf.complete(DATA).predict([12], [0]), "from 0 to 11"),
        (lambda: rf.complete(DATA).predict([0, 1], [0, 1, 2]), "same length"),
        (lambda: rf.complete(DATA).interval([0], [0], 90), "level is 90"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, words):
    with pytest.raises(rf.RankfillError, match=words):
        call()
