"""The report is true."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import rankfill as rf
from rankfill.paper.instances import random_instance
from tests.support import low_rank, nan, relative_error

SOLVERS = ["auto", "riemannian", "als", "gauss-newton", "message-passing"]


@pytest.mark.parametrize("rank", [4, None])
def test_what_is_not_reported_undetermined_is_exact(rank):
    instance = random_instance((300, 300), 4, 1.3, 0, repaired=False)
    fit = rf.complete(instance.data, rank)
    rows, cols = fit.report.undetermined_rows, fit.report.undetermined_cols
    misses = np.abs(fit.to_dense() - instance.left @ instance.right.T)
    assert 0 < len(rows) + len(cols) < 30
    assert np.delete(np.delete(misses, rows, 0), cols, 1).max() < 1e-5
    assert (np.median(misses[rows], axis=1) > 1e-4).all()
    assert misses.max() < 30


def test_empty_and_disconnected_parts_are_named_and_finite():
    truth, _ = low_rank((21, 16), 2, 1.0, 1)
    seen = block_diag(np.ones((14, 10)), np.ones((6, 6)), np.zeros((1, 0))) > 0
    fit = rf.complete(np.where(seen, truth, nan), 2)
    assert fit.report.undetermined_rows.tolist() == list(range(14, 21))
    assert fit.report.undetermined_cols.tolist() == list(range(10, 16))
    assert np.isfinite(fit.to_dense()).all()
    low, high = fit.interval([0, 0], [0, 12])
    assert high[0] - low[0] < 1e-3 < 1 < high[1] - low[1]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("penalty", [None, 0])
def test_too_few_entries_is_never_success(solver, penalty):
    data = random_instance((30, 30), 4, 0.85, 2, repaired=False).data
    fit = rf.complete(data, 4, solver=solver, penalty=penalty)
    assert not fit.report.converged
    assert "Too few entries for rank 4" in fit.report.message
    assert not fit.report.estimated_error < 0.5
    assert np.isfinite(fit.to_dense()).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rank": 6},
        {"rank": 3, "penalty": 0},
        {"rank": 3, "solver": "als"},
        {"rank": 3, "penalty": 3},
    ],
)
def test_the_estimated_error_is_that_of_unseen_entries(options):
    truth, data = low_rank((200, 150), 3, 0.13, 3, noise=0.3)
    fit = rf.complete(data, **options)
    real = np.sqrt(np.mean((fit.to_dense() - truth)[np.isnan(data)] ** 2) + 0.3**2)
    assert fit.report.estimated_error == pytest.approx(real, rel=0.1)
    assert fit.report.estimated_error > 1.15 * fit.report.training_error


@pytest.mark.parametrize("options", [{}, {"rank": 3, "penalty": 0}, {"rank": 6, "penalty": 1}])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover(options, level):
    truth, data = low_rank((200, 150), 3, 0.2, 4, noise=0.3)
    fresh = truth + 0.3 * np.random.default_rng(5).standard_normal(truth.shape)
    gaps = np.nonzero(np.isnan(data))
    low, high = rf.complete(data, **options).interval(*gaps, level)
    assert np.mean((low <= fresh[gaps]) & (fresh[gaps] <= high)) == pytest.approx(level, abs=0.04)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rank", [3, None])
def test_limits_are_kept_and_reported(solver, rank):
    _, data = low_rank((80, 80), 3, 0.12, 6, noise=0.01)
    fit = rf.complete(data, rank, solver=solver, max_iter=3)
    assert (fit.report.status, len(fit.report.history)) == ("max_iter", 3)
    assert "max_iter" in fit.report.message
    hurried = rf.complete(data, rank, solver=solver, time_limit=0)
    assert "time limit" in hurried.report.message
    assert not hurried.report.converged
    assert np.isfinite(hurried.to_dense()).all()


def test_an_earlier_fit_is_a_head_start():
    truth, data = low_rank((60, 50), 3, 0.4, 7)
    again = rf.complete(data, init=rf.complete(data, 3, tol=1e-4))
    assert len(again.report.history) <= 3
    assert relative_error(again.to_dense(), truth) < 1e-8
