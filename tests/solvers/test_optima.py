"""Every solver minimises the documented objective."""

import cvxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rankfill as rf
from tests.support import low_rank, relative_error, triplets

solvers = pytest.mark.parametrize(
    "solver", ["auto", "riemannian", "als", "gauss-newton", "message-passing"]
)


@solvers
@pytest.mark.parametrize("penalty", [0.0, 2.0])
def test_a_full_matrix_gives_its_shrunken_svd(solver, penalty):
    _, data = low_rank((25, 18), 3, 1.0, 0, noise=0.3)
    u, s, vt = np.linalg.svd(data)
    fit = rf.complete(data, 3, solver=solver, penalty=penalty)
    assert_allclose(fit.to_dense(), u[:, :3] * (s[:3] - penalty) @ vt[:3], atol=1e-4)
    assert fit.report.converged


@solvers
def test_a_generous_rank_gives_the_convex_optimum(solver):
    _, data = low_rank((14, 12), 2, 0.7, 1, noise=0.2)
    weights = np.random.default_rng(2).uniform(1, 5, data.shape) * ~np.isnan(data)
    matrix = cvxpy.Variable(data.shape)
    misfit = cvxpy.sum_squares(cvxpy.multiply(np.sqrt(weights), matrix - np.nan_to_num(data)))
    cvxpy.Problem(cvxpy.Minimize(misfit / 2 + 4 * cvxpy.normNuc(matrix))).solve(cvxpy.CLARABEL)
    fit = rf.complete(triplets(data, weights), 4, solver=solver, penalty=4.0)
    assert relative_error(fit.to_dense(), matrix.value) < 2e-3


@solvers
@pytest.mark.parametrize("init", ["auto", "rank-one", "spectral", "random"])
def test_every_start_recovers_a_well_sampled_matrix(solver, init):
    truth, data = low_rank((40, 30), 2, 0.7, 3)
    fit = rf.complete(data, 2, solver=solver, init=init, penalty=0)
    assert relative_error(fit.to_dense(), truth) < 1e-8
    assert fit.report.status == "exact"


def test_the_papers_method_runs_alone():
    _, data = low_rank((30, 30), 3, 0.5, 4, noise=0.1)
    steps = []
    fit = rf.complete(
        data, 3, solver="riemannian", init="rank-one", restarts=0, penalty=0, progress=steps.append
    )
    assert {step.stage for step in steps} == {"riemannian"}
    assert (np.diff([step.error for step in fit.report.history]) <= 0).all()


def test_als_takes_textbook_steps():
    _, data = low_rank((20, 15), 2, 0.8, 5, noise=0.5)
    start = rf.complete(data, 2, solver="als", init="random", penalty=0, restarts=0, max_iter=1)
    right = start.factors.right
    for matrix in (data, data.T):
        left = right
        right = np.array([np.linalg.lstsq(left[row == row], row[row == row])[0] for row in matrix])
    fit = rf.complete(data, solver="als", init=start, penalty=0, restarts=0, max_iter=1)
    assert_allclose(fit.to_dense(), left @ right.T, atol=1e-10)
