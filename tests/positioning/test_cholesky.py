"""The sparse factorisation against dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

from rankfill.solvers.cholesky import Cholesky, Dissection
from rankfill.tasks.positioning.stiffness import invert


@pytest.mark.parametrize(("dim", "n_labels"), [(1, 1), (2, 1), (2, 3), (3, 40)])
def test_solution_and_inverse_diagonal(dim, n_labels):
    rng = np.random.default_rng(dim)
    points, labels = rng.random((250, dim)), rng.integers(n_labels, size=250)
    pairs = KDTree(points).query_pairs((n_labels / 60) ** (1 / dim), output_type="ndarray")
    pairs = np.vstack([pairs, pairs[:20, ::-1]])
    first, second = pairs[labels[pairs[:, 0]] == labels[pairs[:, 1]]].T
    roots = rng.standard_normal((len(first), dim, dim))
    springs, own = roots @ roots.mT, np.tile(0.1 * np.eye(dim), (250, 1, 1))
    dense = np.zeros((250, 250, dim, dim))
    for ends in ((first, second), (second, first)):
        np.add.at(own, ends[0], springs)
        np.add.at(dense, ends, -springs)
    dense[np.diag_indices(250)] = own
    inverse = np.linalg.inv(dense.transpose(0, 2, 1, 3).reshape(250 * dim, -1))

    plan = Dissection(points, labels, first, second)
    factor, targets = Cholesky(plan, np.vstack([own, -springs])), rng.random((250 * dim, 2))
    assert len(plan.fronts) > 3
    assert_allclose(factor.solve(targets), inverse @ targets, rtol=1e-8)
    assert_allclose(factor.inverse_diagonal(), inverse.diagonal(), rtol=1e-8)
    assert_allclose(invert(own), np.linalg.inv(own), atol=1e-10)
