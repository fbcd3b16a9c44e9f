"""Other libraries, set up as their documentation advises for speed."""

import time

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import svds

from benchmarks.common import timed


class _Reached(Exception):
    pass


def pymanopt_seconds(instance, rank, target, give_up=60.0):
    """Time pymanopt's fixed-rank conjugate gradients, from the SVD, down to a relative error.

    The gradient is sparse, the residual is shared between cost and gradient, and the time
    spent on checking the true error is left out. Returns None if the target is not reached.
    """
    import pymanopt

    data = instance.data
    started = time.perf_counter()
    sparse = sp.csr_array((data.values, (data.rows, data.cols)), shape=data.shape)
    rows = np.repeat(np.arange(data.shape[0]), np.diff(sparse.indptr))
    cols, values = sparse.indices, sparse.data.copy()
    dense_is_faster = len(values) > 0.02 * data.shape[0] * data.shape[1]
    places = rows * data.shape[1] + cols
    manifold = pymanopt.manifolds.FixedRankEmbedded(*data.shape, rank)
    latest = None

    def residual(u, s, vt):
        nonlocal latest
        if latest is not u:
            if dense_is_faster:
                sparse.data = ((u * s) @ vt).take(places) - values
            else:
                left, right = (u * s).take(rows, axis=0), vt.T.copy().take(cols, axis=0)
                sparse.data = np.einsum("er,er->e", left, right) - values
            latest = u
        return sparse

    @pymanopt.function.numpy(manifold)
    def cost(u, s, vt):
        entries = residual(u, s, vt).data
        return 0.5 * entries @ entries

    @pymanopt.function.numpy(manifold)
    def gradient(u, s, vt):
        nonlocal started
        paused = time.perf_counter()
        if instance.error((u * s, vt.T)) < target:
            raise _Reached(paused - started)
        started += time.perf_counter() - paused
        return manifold.projection((u, s, vt), residual(u, s, vt))

    u, s, vt = svds(sparse * (data.shape[0] * data.shape[1] / len(values)), rank, rng=0)
    optimizer = pymanopt.optimizers.ConjugateGradient(
        max_iterations=100_000, max_time=give_up, min_gradient_norm=0, verbosity=0
    )
    problem = pymanopt.Problem(manifold, cost, riemannian_gradient=gradient)
    try:
        optimizer.run(problem, initial_point=(u, s, vt))
    except _Reached as reached:
        return reached.args[0]
    return None


def cmfrec_sweep_seconds(data, rank):
    """One ALS sweep with Cholesky solves, in double precision, without its set-up."""
    from cmfrec import CMF

    matrix = sp.coo_matrix((data.values, (data.rows, data.cols)), shape=data.shape)
    plain = {"user_bias": False, "item_bias": False, "center": False, "verbose": False}

    def seconds(sweeps):
        model = CMF(rank, 1.0, use_cg=False, use_float=False, nthreads=1, niter=sweeps, **plain)
        return timed(model.fit, matrix)[1]

    seconds(1)
    return (seconds(5) - seconds(1)) / 4


def posterior_mean(instance, noise, rng, sweeps=120):
    """The best estimate of a Gaussian instance: Gibbs sampling, started from the truth."""
    data, rank = instance.data, instance.left.shape[1]
    variance = noise**2 * np.mean((instance.left @ instance.right.T) ** 2)
    values = sp.csr_array((data.values, (data.rows, data.cols)), shape=data.shape)
    seen = sp.csr_array((np.ones(len(data)), (data.rows, data.cols)), shape=data.shape)

    def draw(values, seen, other):
        outer = np.einsum("nr,ns->nrs", other, other).reshape(len(other), -1)
        covariances = np.linalg.inv(
            (seen @ outer).reshape(-1, rank, rank) / variance + np.eye(rank)
        )
        means = np.einsum("nrs,ns->nr", covariances, values @ other / variance)
        shocks = rng.standard_normal(means.shape)
        return means + np.einsum("nrs,ns->nr", np.linalg.cholesky(covariances), shocks)

    right, total = instance.right, np.zeros(data.shape)
    for sweep in range(-sweeps // 6, sweeps):
        left = draw(values, seen, right)
        right = draw(values.T, seen.T, left)
        total += left @ right.T * (sweep >= 0)
    return total / sweeps, np.eye(data.shape[1])
