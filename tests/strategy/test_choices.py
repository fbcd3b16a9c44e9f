"""The short cuts of the automatic solver give what the long way gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.core.entries import COLS, ROWS
from rankfill.core.prior import Prior
from rankfill.solvers.linear import ReducedSystem, reduced_matrix
from tests.support import low_rank, relative_error, weighted_problem


@pytest.mark.parametrize("side", [ROWS, COLS])
def test_the_written_out_system_is_the_one_applied(side):
    backend, _, _, factors = weighted_problem((14, 9), 3, 0)
    follower = backend.solve(1 - side, factors[side], Prior.ridge(3, 0.1), keep_covariances=True)
    move = np.random.default_rng(0).standard_normal(factors[side].shape)
    expected = ReducedSystem(backend, factors, side, follower).times(move)
    matrix = reduced_matrix(backend.entries, factors, side, follower)
    assert_allclose(matrix @ move.ravel(), expected.ravel(), atol=1e-9)


@pytest.mark.parametrize("shape", [(6, 3), (7, 7), (5, 60), (40, 12)])
@pytest.mark.parametrize("seed", range(3))
def test_a_small_noisy_answer_ignores_order_and_orientation(shape, seed):
    data = low_rank(shape, 2, 0.6, seed, noise=0.3)[1]
    rows, cols = (np.random.default_rng(seed).permutation(size) for size in shape)
    fit, other = rf.complete(data), rf.complete(data[np.ix_(rows, cols)].T)
    assert_allclose(other.to_dense().T, fit.to_dense()[np.ix_(rows, cols)], atol=1e-6)
    assert_array_equal(np.sort(rows[other.report.undetermined_cols]), fit.report.undetermined_rows)


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize(
    ("shape", "rank"), [((200, 150), 25), ((1500, 24), 4), ((120, 300), 1), ((200, 150), 6)]
)
def test_the_spectrum_gives_the_rank_that_messages_learn(shape, rank, noise):
    truth, data = low_rank(shape, rank, 0.8, 0, noise)
    quick, slow = rf.complete(data), rf.complete(data, solver="message-passing")
    assert quick.rank == rank
    assert quick.report.history[0].stage in ("annealing", "filling")
    assert quick.report.estimated_error == pytest.approx(slow.report.estimated_error, 0.01, 1e-8)
    errors = [relative_error(fit.to_dense(), truth) for fit in (quick, slow)]
    assert errors[0] < 1.01 * errors[1] + 1e-8
