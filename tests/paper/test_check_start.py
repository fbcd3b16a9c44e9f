import math
import pickle

import numpy as np
import pytest

import rankfill as rf
from rankfill.paper.instances import random_instance


def test_both_sides_are_as_printed():
    data = random_instance((10, 8), 2, 1.5, 0).data
    check, terms = rf.check_start(data, 2), rf.extended_svd(data)
    alpha = math.sqrt((80 - len(data)) / len(data))
    size = np.linalg.norm(data.values)
    assert check.alpha == pytest.approx(alpha)
    assert check.right == pytest.approx(math.sqrt(1 + alpha**2) * size)
    # The terms are orthonormal on Ω, so the dropped ones make up the error. The decomposition
    # is one of many, but the same on each call.
    assert check.left == pytest.approx((1 - alpha) * np.linalg.norm(terms.s[2:]), rel=1e-6)


def test_with_nothing_missing_the_left_side_is_the_svds_error():
    matrix = np.random.default_rng(0).standard_normal((9, 7))
    check = rf.check_start(matrix, 3)
    assert check.alpha == 0
    assert check.left == pytest.approx(np.linalg.norm(np.linalg.svdvals(matrix)[3:]))


@pytest.mark.parametrize(("oversampling", "closer"), [(0.7, False), (2.8, True)])
def test_the_condition_holds_whether_or_not_the_start_is_closer(oversampling, closer):
    data = random_instance((20, 20), 3, oversampling, 1, repaired=False).data
    check = rf.check_start(data, 3)
    assert check.holds is True
    assert check.closer is closer
    assert (check.held_out < 1) is closer
    assert ("not closer" in repr(check)) is not closer
    assert pickle.loads(pickle.dumps(check)) == check


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_scale_leaves_the_check_alone(scale):
    data = random_instance((12, 10), 2, 2.2, 3).data
    scaled = rf.Observations(data.rows, data.cols, scale * data.values, data.shape)
    first, second = rf.check_start(data, 2), rf.check_start(scaled, 2)
    assert [second.left / scale, second.right / scale] == pytest.approx([first.left, first.right])
    assert second.distance == pytest.approx(first.distance, rel=1e-4)


def test_noise_is_not_predicted():
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((15, 15)) < 0.7, rng.standard_normal((15, 15)), np.nan)
    assert rf.check_start(matrix, 3).held_out > 1


def test_past_the_extended_svds_limit_only_the_left_side_is_missing():
    check = rf.check_start(random_instance((300, 200), 2, 10, 0).data, 2)
    assert math.isnan(check.left)
    assert check.holds is None
    assert check.held_out < 0.5
    assert "out of reach" in repr(check)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_tiny_and_nearly_empty_matrices_give_finite_numbers(scale):
    for seed in range(4):
        matrix = np.zeros((4, 4))
        matrix[0, 0] = matrix[1, 2] = scale
        check = rf.check_start(matrix, 2, rng=seed)
        assert np.isfinite([check.left, check.right, check.held_out, check.distance]).all()


@pytest.mark.parametrize(
    ("matrix", "rank", "words"),
    [
        (np.eye(3), 4, "too high"),
        (np.eye(3), 0, "whole number"),
        (np.eye(3), None, "rank is None"),
        (np.zeros((3, 3)), 1, "not zero"),
        (np.full((3, 3), np.nan), 1, "no observed entries"),
    ],
)
def test_refusals(matrix, rank, words):
    with pytest.raises(rf.RankfillError, match=words):
        rf.check_start(matrix, rank)
