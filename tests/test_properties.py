"""What must not matter to `rf.complete`, on seeded random problems of odd shapes."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from tests.support import low_rank, nan, relative_error, triplets

SEEDS = range(8)
seeded = pytest.mark.parametrize("seed", SEEDS)


def determined(seed, shortest, noise=0.0):
    """A problem with at least twice `rank` entries, and two more, in every row and column."""
    rng = np.random.default_rng([seed, 1])
    rank = int(rng.integers(1, 5))
    least = 2 * rank + 2
    shape = rng.permutation([rng.integers(1, 4), rng.integers(1, 13)]) * 5 + max(least, shortest)
    truth, data = low_rank(shape, rank, 1, seed, noise)
    seen = rng.random(shape) < rng.uniform(0.4, 0.9)
    for line in [*seen, *seen.T]:
        if line.sum() < least:
            line[rng.choice(len(line), least, replace=False)] = True
    return truth, np.where(seen, data, nan)


def disguised_answers(data, seed):
    """The estimate after each change of the input, with the change undone."""
    rng = np.random.default_rng([seed, 2])
    rows, cols = (rng.permutation(size) for size in data.shape)
    back = np.ix_(np.argsort(rows), np.argsort(cols))
    yield "reordered", rf.complete(data[np.ix_(rows, cols)]).to_dense()[back]
    yield "transposed", rf.complete(data.T).to_dense().T
    for scale in (1e-100, 10 ** rng.uniform(-100, 100), 1e100):
        yield f"times {scale:g}", rf.complete(data * scale).to_dense() / scale


def awkward(seed):
    """Anything finite: one row or column, empty lines, constants, wild cells, any scale."""
    rng = np.random.default_rng([seed, 3])
    shape = rng.choice([1, 2, 3, 5, 9, 17, 40], 2)
    values = [
        low_rank(shape, rng.integers(1, 4), 1, seed)[0],
        rng.standard_normal(shape),
        rng.standard_cauchy(shape) ** 3,
        rng.integers(0, 2, shape).astype(float),
        np.full(shape, rng.integers(-1, 2), float),
        rng.standard_normal(shape) * 10.0 ** rng.integers(-12, 13, shape[1]),
        1e9 + rng.standard_normal(shape),
    ][seed % 7] * 10.0 ** rng.choice([-100, -7, 0, 0, 7, 100])
    seen = rng.random(shape) < rng.uniform(0.05, 1)
    seen.flat[rng.integers(seen.size)] = True
    return np.where(seen, values, nan)


def forms(data, seed):
    gaps, names = np.isnan(data), [f"c{col}" for col in range(data.shape[1])]
    rows, cols = np.random.default_rng(seed).permutation(np.argwhere(~gaps)).T
    stored = sp.coo_array((data[rows, cols], (rows, cols)), data.shape)
    frozen = data.copy()
    frozen.flags.writeable = False
    return {
        "lists": data.tolist(),
        "by columns": np.asfortranarray(data),
        "strided": np.repeat(data, 2, axis=1)[:, ::2],
        "read-only": frozen,
        "big-endian": data.astype(">f8"),
        "masked": np.ma.masked_array(np.where(gaps, 99.0, data), gaps),
        "coo": stored,
        "csr": stored.tocsr(),
        "csc matrix": sp.csc_matrix(stored),
        "shuffled triplets": rf.Observations(rows, cols, data[rows, cols], data.shape),
        "weights of one": triplets(data, np.ones(data.shape)),
        "pandas": pd.DataFrame(data, columns=names),
        "nullable pandas": pd.DataFrame(data, columns=names).astype("Float64"),
        "polars": pl.DataFrame(data, names, orient="row").fill_nan(None),
    }


def arrays_of(form):
    """The caller's own memory, in its own order."""
    if isinstance(form, rf.Observations):
        return [form.rows, form.cols, form.values]
    if sp.issparse(form):
        places = form.coords if form.format == "coo" else (form.indices, form.indptr)
        return [form.data, *places]
    if np.ma.isMaskedArray(form):
        return [form.data, form.mask]
    if isinstance(form, pd.DataFrame):
        return [form.to_numpy(float, na_value=nan)]
    return [np.asarray(form)]


@seeded
def test_order_orientation_and_scale_leave_an_exact_answer_alone(seed):
    truth, data = determined(seed, shortest=0)
    assert relative_error(rf.complete(data).to_dense(), truth) < 1e-6
    for change, answer in disguised_answers(data, seed):
        assert relative_error(answer, truth) < 1e-6, change


@seeded
def test_order_orientation_and_scale_leave_the_error_on_noisy_data_alone(seed):
    truth, data = determined(seed, shortest=10, noise=0.1)
    error = relative_error(rf.complete(data).to_dense(), truth)
    assert error < 0.2 / truth.std()
    for change, answer in disguised_answers(data, seed):
        assert relative_error(answer, truth) == pytest.approx(error, rel=0.05), change


@seeded
def test_the_form_never_matters_and_is_never_changed(seed):
    data = awkward(seed) if seed % 2 else determined(seed, shortest=0, noise=0.1)[1]
    expected = rf.complete(data).to_dense()
    for name, form in forms(data, seed).items():
        before = copy.deepcopy(arrays_of(form))
        fit = rf.complete(form)
        fit.filled()
        assert_allclose(fit.to_dense(), expected, 0, 1e-9 * np.abs(expected).max(), err_msg=name)
        for now, then in zip(arrays_of(form), before, strict=True):
            assert_array_equal(now, then, err_msg=name)


@pytest.mark.parametrize("seed", range(5 * len(SEEDS)))
def test_observed_cells_stay_and_everything_is_finite(seed):
    data = awkward(seed)
    given, seen = data.copy(), ~np.isnan(data)
    state = np.random.get_state()  # noqa: NPY002
    for rank in (None, 1 + seed % min(data.shape)):
        fit = rf.complete(given, rank)
        filled = fit.filled()
        assert np.isfinite(filled).all()
        assert np.isfinite(fit.to_dense()).all()
        assert_array_equal(filled[seen], data[seen])
        assert not np.shares_memory(filled, given)
    assert_array_equal(given, data)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002
