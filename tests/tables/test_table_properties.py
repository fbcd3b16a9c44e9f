"""What holds for any table, checked on seeded random ones."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf


def odd_table(seed):
    """Of any small shape, with skewed, whole, constant, wandering and nearly empty columns."""
    rng = np.random.default_rng(seed)
    n_rows, n_cols = rng.choice([2, 5, 20, 45]), rng.choice([2, 4, 9])
    table = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, n_cols))
    table += rng.choice([0, 0.3]) * rng.normal(size=table.shape)
    kinds = [np.positive, np.positive, np.exp, np.rint, np.ones_like, np.cumsum]
    table = np.column_stack([kinds[rng.integers(len(kinds))](column) for column in table.T])
    gaps = rng.random(table.shape) < rng.choice([0.1, 0.3, 0.9], n_cols, p=[0.5, 0.4, 0.1])
    gaps[n_rows // 2 :, -1] |= rng.random() < 0.5
    gaps[0, 0] = False
    return np.where(gaps, np.nan, table)


def read_only(table):
    table = table.copy()
    table.flags.writeable = False
    return table


FORMS = {
    "list": np.ndarray.tolist,
    "list with None": lambda t: np.where(np.isnan(t), None, t).tolist(),
    "list with NA": lambda t: np.where(np.isnan(t), pd.NA, t).tolist(),
    "objects with NA": lambda t: np.where(np.isnan(t), pd.NA, t),
    "column-major": np.asfortranarray,
    "strided": lambda t: np.repeat(t, 2, axis=1)[:, ::2],
    "big-endian": lambda t: t.astype(">f8"),
    "read-only": read_only,
    "masked": lambda t: np.ma.MaskedArray(np.nan_to_num(t, nan=np.inf), np.isnan(t)),
    "masked rows": lambda t: list(np.ma.MaskedArray(np.nan_to_num(t), np.isnan(t))),
    "pandas": pd.DataFrame,
    "nullable pandas": lambda t: pd.DataFrame(t).astype("Float64"),
    "pandas objects": lambda t: pd.DataFrame(np.where(np.isnan(t), pd.NA, t)),
    "Polars": lambda t: pl.DataFrame(t, orient="row").fill_nan(None),
}


@pytest.mark.parametrize(("seed", "form"), list(enumerate(FORMS)))
def test_the_form_of_the_input_never_matters(seed, form):
    table, imputer, plain = odd_table(seed), rf.Imputer(threads=1), rf.Imputer(threads=1)
    given = FORMS[form](table)
    before = copy.deepcopy(given)
    assert_array_equal(imputer.fit_transform(given), plain.fit_transform(table))
    assert_array_equal(imputer.interval(given), plain.interval(table))
    with np.printoptions(threshold=table.size, floatmode="unique"):
        assert str(given) == str(before)


@pytest.mark.parametrize("seed", range(100, 116))
def test_fills_are_finite_and_observed_cells_stay_at_any_scale(seed):
    table = odd_table(seed)
    scales = 10.0 ** np.random.default_rng(seed).choice([-100, 0, 100], table.shape[1])
    table, seen = read_only(table * scales), ~np.isnan(table)
    imputer = rf.Imputer(ordered=bool(seed % 2), threads=1).fit(table).partial_fit(table[:1])
    filled, (low, high) = imputer.transform(table), imputer.interval(table, 0.99)
    draws = imputer.sample(table, 2)
    assert np.isfinite([filled, *draws]).all()
    assert np.isfinite(imputer.report_.estimated_error) or imputer.report_.oversampling <= 1
    assert ((low <= filled) & (filled <= high)).all()
    for result in (filled, low, high, *draws):
        assert_array_equal(result[seen], table[seen])


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_fills_and_intervals_scale_with_the_table(low_rank, hide, scale):
    table = hide(np.cumsum(low_rank(60, 4, 2, 0.5), axis=0), 0.1)
    table[40:, 0] = np.nan
    # Every double as large as 1e100 is a whole number.
    plain, scaled = (rf.Imputer(whole=False).fit(t) for t in (table, scale * table))
    assert_allclose(scaled.transform(scale * table) / scale, plain.transform(table), rtol=1e-5)
    assert_allclose(np.divide(scaled.interval(scale * table), scale), plain.interval(table), 1e-5)


def test_two_threads_fit_and_fill_at_once(low_rank, hide):
    tables = [hide(low_rank(50, 5, 2, noise)) for noise in (0.0, 0.3, 0.1, 0.0)]
    shared = rf.Imputer().fit(tables[1])

    def work(table):
        return rf.Imputer().fit_transform(table), *shared.interval(table), *shared.sample(table, 1)

    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(work, tables)), list(map(work, tables)))


def test_a_fitted_imputer_prints_readably(low_rank, hide):
    imputer = rf.Imputer(rank=2).fit(hide(low_rank(50, 5, 2, 0.1)))
    assert repr(imputer) == "Imputer(rank=2)"
    assert "Imputer" in imputer._repr_html_()
    assert repr(imputer.report_).startswith("The fills come from a low-rank model.\nrank 2, ")
