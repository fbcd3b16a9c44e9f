import cvxpy as cp
import numpy as np
import pytest

import rankfill as rf
from rankfill.paper.instances import RECOVERED, random_instance
from rankfill.solvers import nuclear


def objective(matrix, data, penalty):
    norm = np.linalg.norm(matrix, "nuc")
    squares = (matrix[data.rows, data.cols] - data.values) ** 2
    return penalty * norm + np.sum(data.weights * squares) / 2 if penalty else norm


def semidefinite_optimum(data, penalty):
    matrix = cp.Variable(data.shape)
    residuals = matrix[data.rows, data.cols] - data.values
    if penalty:
        loss = data.weights @ cp.square(residuals) / 2
        problem = cp.Problem(cp.Minimize(penalty * cp.normNuc(matrix) + loss))
    else:
        problem = cp.Problem(cp.Minimize(cp.normNuc(matrix)), [residuals == 0])
    return problem.solve(solver="SCS", eps=1e-7)


def weighted(shape, rank, oversampling, seed, noise=0.0):
    data = random_instance(shape, rank, oversampling, seed, noise=noise, repaired=False).data
    weights = 5 * np.random.default_rng(seed).lognormal(0, 1, len(data))
    return rf.Observations(data.rows, data.cols, data.values, shape, weights)


@pytest.mark.parametrize("penalty", [None, 0, 1e-3, 0.5, 10])
@pytest.mark.parametrize(
    ("shape", "rank", "oversampling", "noise"),
    [((16, 16), 2, 3.2, 0), ((20, 12), 3, 1.3, 0), ((5, 25), 2, 1.6, 0.2), ((6, 4), 2, 9, 0.2)],
)
def test_reaches_the_optimum_of_the_semidefinite_program(shape, rank, oversampling, noise, penalty):
    data = weighted(shape, rank, oversampling, 1, noise)
    fit = rf.complete(data, solver="nuclear", penalty=penalty)
    optimum = semidefinite_optimum(data, penalty)
    assert objective(fit.to_dense(), data, penalty) == pytest.approx(optimum, rel=1e-4)
    if not penalty:
        assert fit.predict(data.rows, data.cols) == pytest.approx(data.values, abs=1e-3)


@pytest.mark.parametrize("penalty", [0, 2])
def test_high_ranks_reach_the_same_optimum_without_sweeps(monkeypatch, penalty):
    monkeypatch.setattr(nuclear, "_MOST_SWEPT_RANK", 0)
    data = weighted((30, 25), 2, 3, 2, noise=0.1)
    fit = rf.complete(data, solver="nuclear", penalty=penalty)
    optimum = semidefinite_optimum(data, penalty)
    assert objective(fit.to_dense(), data, penalty) == pytest.approx(optimum, rel=1e-4)


def test_a_full_matrix_has_its_singular_values_shrunk():
    matrix = np.random.default_rng(0).standard_normal((30, 20))
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    fit = rf.complete(matrix, solver="nuclear", penalty=4)
    assert fit.rank == (s > 4).sum()
    assert fit.to_dense() == pytest.approx(u * np.maximum(s - 4, 0) @ vt, abs=1e-3)


def test_a_penalty_above_the_spectral_norm_leaves_nothing():
    fit = rf.complete([[1, 2], [2, np.nan], [3, 6]], solver="nuclear", penalty=8)
    assert not fit.to_dense().any()


def test_the_least_norm_is_not_the_least_rank():
    # Rank one needs 4 in the gap; the nuclear norm is least at 1.
    fit = rf.complete([[1, 2], [2, np.nan]], solver="nuclear", tol=1e-13)
    assert fit.predict(1, 1) == pytest.approx(1, abs=1e-4)
    assert not fit.report.converged


@pytest.mark.parametrize("condition", [None, 1e4])
def test_recovers_a_well_sampled_sparse_matrix_at_its_rank(condition):
    instance = random_instance((600, 400), 4, 9, 3, condition=condition)
    fit = rf.complete(instance.data, solver="nuclear")
    assert (fit.report.status, fit.rank) == ("exact", 4)
    assert instance.error(fit.factors) < 1e-8


def test_the_report_never_vouches_for_a_wrong_matrix():
    verdicts = set()
    for seed in range(25):
        instance = random_instance((20, 16), 1 + seed % 3, 2 + seed / 10, seed, repaired=False)
        fit = rf.complete(instance.data, solver="nuclear")
        report = fit.report
        loose = len(report.undetermined_rows) + len(report.undetermined_cols)
        verdicts.add((report.converged and not loose, instance.error(fit.factors) < RECOVERED))
    assert verdicts == {(True, True), (False, False)}


def test_rank_is_an_upper_limit():
    data = random_instance((25, 25), 3, 1.5, 4).data
    whole, cut = (rf.complete(data, rank, solver="nuclear") for rank in (None, 3))
    u, s, vt = np.linalg.svd(whole.to_dense())
    assert cut.to_dense() == pytest.approx(u[:, :3] * s[:3] @ vt[:3], abs=1e-9)
    assert not cut.report.converged
    assert f"least at rank {whole.rank}" in cut.report.message
    assert np.isnan(whole.report.estimated_error)

    easy = random_instance((25, 25), 2, 5, 4)
    roomy = rf.complete(easy.data, 4, solver="nuclear")
    assert roomy.report.converged
    assert easy.error(roomy.factors) < 1e-8


def test_limits_and_tolerance_are_kept():
    data = random_instance((25, 25), 3, 1.5, 5).data
    short = rf.complete(data, solver="nuclear", max_iter=3)
    assert len(short.report.history) == 3
    assert "max_iter" in short.report.message
    assert rf.complete(data, solver="nuclear", tol=1e-13).report.training_error < 1e-7


@pytest.mark.parametrize("penalty", [0, 1.5])
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_scale_order_and_transposing_leave_the_minimiser_alone(scale, penalty):
    rng = np.random.default_rng(4)
    matrix = rng.standard_normal((24, 2)) @ rng.standard_normal((2, 18))
    data, order = np.where(rng.random(matrix.shape) < 0.7, matrix, np.nan), rng.permutation(24)
    changed = scale * data[order].T
    kept = changed.copy()
    first = rf.complete(data, solver="nuclear", penalty=penalty).to_dense()
    second = rf.complete(changed, solver="nuclear", penalty=scale * penalty).to_dense()
    assert second.T / scale == pytest.approx(first[order], abs=1e-2 if penalty else 1e-7)
    assert np.array_equal(changed, kept, equal_nan=True)
