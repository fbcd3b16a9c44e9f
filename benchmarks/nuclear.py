"""The nuclear-norm solver against cvxpy's SCS, and on large sparse input."""

import tracemalloc

import cvxpy as cp
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import svds

import rankfill as rf
from benchmarks.common import run_cases, timed
from rankfill.core.counts import degrees_of_freedom
from rankfill.paper.instances import RECOVERED, random_instance

# Rank, share observed, noise and penalty.
SMALL = {
    "recoverable": (3, 0.5, 0.0, 0.0),
    "at the edge of recovery": (5, 0.4, 0.0, 0.0),
    "far too few entries": (10, 0.3, 0.0, 0.0),
    "noisy, interpolated": (3, 0.4, 0.1, 0.0),
    "noisy, penalty 1": (3, 0.4, 0.1, 1.0),
}


def ours(data, penalty, tol=None):
    return rf.complete(data, solver="nuclear", penalty=penalty, tol=tol, threads=1)


def semidefinite(data, penalty, **settings):
    matrix = cp.Variable(data.shape)
    residuals = matrix[data.rows, data.cols] - data.values
    if penalty:
        problem = cp.Problem(
            cp.Minimize(penalty * cp.normNuc(matrix) + cp.sum_squares(residuals) / 2)
        )
    else:
        problem = cp.Problem(cp.Minimize(cp.normNuc(matrix)), [residuals == 0])
    return problem.solve(solver="SCS", **settings)


def objective(fit, data, penalty):
    norm = fit.factors.svd()[1].sum()
    residuals = fit.predict(data.rows, data.cols) - data.values
    return penalty * norm + residuals @ residuals / 2 if penalty else norm


def against_scs(rng):
    """Both at their default tolerances, on five instances of each kind."""
    warm_up = random_instance((12, 12), 2, 2, rng).data
    ours(warm_up, 0), ours(warm_up, 1), semidefinite(warm_up, 0)
    for name, (rank, share, noise, penalty) in SMALL.items():
        oversampling = share * 60**2 / degrees_of_freedom((60, 60), rank)
        seconds, gap = np.zeros(3), 0.0
        for _ in range(5):
            data = random_instance((60, 60), rank, oversampling, rng, noise=noise).data
            fit, our_seconds = timed(ours, data, penalty)
            optimum, their_seconds = timed(semidefinite, data, penalty)
            seconds += np.array([our_seconds, their_seconds, fit.report.history[-1].seconds]) / 5
            gap = max(gap, abs(objective(fit, data, penalty) / optimum - 1))
        speedup = seconds[1] / seconds[0]
        measured = f"{gap:.0e}; {speedup:.1f}x ({seconds[0]:.3f} s against {seconds[1]:.2f} s)"
        measured += f"; {seconds[1] / seconds[2]:.1f}x before the report is built"
        yield f"60 x 60, {name}", "objective to 1e-4; 10x", measured, gap < 1e-4 and speedup >= 10


def large(rng):
    for size, rank, oversampling in ((2000, 10, 6), (20_000, 5, 8)):
        instance = random_instance((size, size), rank, oversampling, rng)
        fit, seconds = timed(ours, instance.data, 0)
        tracemalloc.start()
        ours(instance.data, 0)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        error = instance.error(fit.factors)
        title = f"{size:,} x {size:,}, rank {rank}, {len(instance.data):,} entries"
        measured = f"error {error:.0e} in {seconds:.2f} s and {megabytes:.0f} MB"
        yield title, "recovered", measured, error < RECOVERED


def large_noisy(rng):
    """No SDP is this large, but the residuals of a finer fit give a dual bound on the optimum."""
    data, penalty = random_instance((2000, 2000), 10, 6, rng, noise=0.1).data, 8.0
    fit, seconds = timed(ours, data, penalty)
    residuals = data.values - ours(data, penalty, 1e-13).predict(data.rows, data.cols)
    sparse = coo_array((residuals, (data.rows, data.cols)), data.shape).tocsr()
    norm = svds(sparse, 1, ncv=60, tol=1e-6, return_singular_vectors=False, rng=rng)[0]
    dual = residuals * min(penalty / norm, 1)
    gap = 1 - (dual @ data.values - dual @ dual / 2) / objective(fit, data, penalty)
    measured = f"within {gap:.0e} at rank {fit.rank} in {seconds:.2f} s"
    yield "2,000 x 2,000, noisy, penalty 8", "objective to 1e-4", measured, gap < 1e-4


if __name__ == "__main__":
    run_cases(__doc__, [against_scs, large, large_noisy])
