"""Each kernel against plain NumPy, at ranks on both sides of a vector's width."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rankfill.backends.local import hear
from rankfill.backends.messages import Messages, scores
from rankfill.backends.pool import open_pool
from rankfill.backends.threads import Backend
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from tests.support import weighted_problem

SHAPE = (130, 23)  # Columns have more entries than are gathered at a time, and rows fewer.
ranks = pytest.mark.parametrize("rank", [1, 5, 8, 19])
sides = pytest.mark.parametrize("side", [ROWS, COLS])


def random_prior(rank, n_nodes, rng):
    root = rng.standard_normal((rank, rank))
    return Prior(rng.standard_normal((n_nodes, rank)), root @ root.T + np.eye(rank))


def gaussian(vectors, values, precisions, mean, precision):
    covariance = np.linalg.inv(precision + vectors.T * precisions @ vectors)
    return covariance @ (precision @ mean + vectors.T @ (precisions * values)), covariance


@ranks
@sides
def test_solve_is_weighted_ridge_regression(rank, side):
    backend, values, weights, factors = weighted_problem(SHAPE, rank, 0)
    values, weights = (values.T, weights.T) if side else (values, weights)
    prior, other = random_prior(rank, SHAPE[side], np.random.default_rng(1)), factors[1 - side]
    solved = backend.solve(side, other, prior, measure=True, keep_covariances=True)
    nodes = zip(values, weights, prior.mean, strict=True)
    means, covariances = zip(
        *(gaussian(other, *node, prior.precision) for node in nodes), strict=True
    )
    assert_allclose(solved.factor, means, atol=1e-10)
    assert_allclose(solved.squares, np.sum(weights * (values - means @ other.T) ** 2))
    applied = backend.apply_covariances(solved, factors[side])
    assert_allclose(applied, np.einsum("nrs,ns->nr", covariances, factors[side]), atol=1e-10)


@ranks
@sides
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-5)])
def test_a_cavity_is_the_fit_without_its_entry(rank, side, dtype, tolerance):
    backend, _, _, factors = weighted_problem(SHAPE, rank, 2)
    rng, view, noise, damping = np.random.default_rng(3), backend.entries.sides[side], 0.3, 0.25
    prior, messages = (
        random_prior(rank, SHAPE[side], rng),
        Messages.first(backend, factors, 2.0, dtype),
    )
    messages.vectors[1 - side][:, :rank] += rng.standard_normal((len(view.twins), rank))
    messages.variances[1 - side][:] = rng.uniform(0, 1, len(view.twins))
    vectors = messages.vectors[1 - side][view.twins, :rank].astype(float)
    spreads = noise / view.weights + messages.variances[1 - side][view.twins]
    sums = messages.hear(backend, side, prior, None, noise, damping)[2]

    residuals, variances = np.empty((2, len(spreads)))
    for node in range(SHAPE[side]):
        own = np.arange(view.starts[node], view.starts[node + 1])
        for entry in own:
            rest = own[own != entry]
            mean, covariance = gaussian(
                vectors[rest],
                view.values[rest],
                1 / spreads[rest],
                prior.mean[node],
                prior.precision,
            )
            residuals[entry] = view.values[entry] - mean @ vectors[entry]
            variances[entry] = vectors[entry] @ covariance @ vectors[entry]
            expected = damping * factors[side][node] + (1 - damping) * mean
            assert np.abs(messages.vectors[side][entry, :rank] - expected).max() < tolerance
    assert_allclose(messages.variances[side], damping * 2.0 + (1 - damping) * variances)
    totals, weights = spreads + variances, view.weights
    surprise = np.sum(residuals**2 / totals**2 / weights) / np.sum(1 / totals / weights)
    deviance = np.mean(np.log(weights * totals) + residuals**2 / totals)
    expected = np.mean(weights * residuals**2), np.exp(deviance - 1), surprise
    assert_allclose(scores(sums, len(weights)), expected)


@ranks
def test_products_match_dense_ones(rank):
    backend, values, weights, (left, right) = weighted_problem(SHAPE, rank, 4)
    entries, known = backend.entries, np.where(weights > 0, values, 0)
    assert_allclose(backend.sample(Factors(left, right)), (left @ right.T)[weights > 0], atol=1e-12)
    assert_allclose(backend.multiply(ROWS, entries.values, right), known @ right, atol=1e-12)
    assert_allclose(backend.multiply(COLS, entries.values, left), known.T @ left, atol=1e-12)
    move = weighted_problem(SHAPE, rank, 5)[3]
    change = weights * (move.left @ right.T + left @ move.right.T)
    pull_back = backend.linearised(Factors(left, right))
    assert_allclose(pull_back(ROWS, move), change @ right, atol=1e-10)
    assert_allclose(pull_back(COLS, move), change.T @ left, atol=1e-10)


def test_a_node_with_too_few_entries_matches_them_and_stays_finite():
    vectors, values = np.random.default_rng(6).standard_normal((2, 4)), np.array([1.0, -2.0])
    factor = hear(np.array([0, 2, 2]), values, np.ones(2), vectors, Prior.ridge(4, 0.0)).factor
    assert_allclose(vectors @ factor[0], values)
    assert_array_equal(factor[1], 0)


def test_threads_do_not_change_a_sweep():
    backend, _, _, factors = weighted_problem((900, 400), 12, 7)
    results = []
    for threads in (1, 3):
        with open_pool(threads) as pool:
            threaded = Backend(backend.entries, pool)
            messages = Messages.first(threaded, factors, 1.0, float)
            factor, moments, sums = messages.hear(
                threaded, ROWS, Prior.ridge(12, 1), None, 0.5, 0.1
            )
            results.append((factor, moments.scatter, sums))
    for alone, shared in zip(*results, strict=True):
        assert_array_equal(alone, shared)
