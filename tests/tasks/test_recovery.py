"""What the automatic solver recovers, and what it learns."""

import numpy as np
import pytest

import rankfill as rf
from rankfill.paper.instances import random_instance
from tests.support import low_rank, nan, relative_error, triplets


@pytest.mark.parametrize(
    ("shape", "rank", "oversampling", "condition"),
    [
        ((400, 400), 5, 1.06, 10),
        ((300, 300), 5, 1.2, 1e5),
        ((50, 50), 29, 1.04, None),
        ((50, 50), 33, 1.04, None),
        ((40, 600), 4, 1.3, None),
        ((600, 40), 4, 1.3, None),
        ((300, 200), 10, 3, None),
    ],
)
def test_exact_data_comes_out_exact(shape, rank, oversampling, condition):
    instance = random_instance(shape, rank, oversampling, 0, condition=condition)
    fit = rf.complete(instance.data, rank)
    assert instance.error(fit.factors) < 1e-6
    assert fit.report.status == "exact"
    assert len(fit.report.undetermined_rows) == len(fit.report.undetermined_cols) == 0


@pytest.mark.parametrize(("size", "rank"), [(200, 1), (200, 4), (200, 11), (12, 2), (40, 18)])
def test_the_rank_of_exact_data_is_learned(size, rank):
    instance = random_instance((size, size), rank, 1.5 if rank < 18 else 1.3, 1)
    fit = rf.complete(instance.data)
    assert fit.rank == rank
    assert instance.error(fit.factors) < 1e-6


@pytest.mark.parametrize("oversampling", [1.8, 5])
def test_a_rank_set_too_high_does_no_harm(oversampling):
    instance = random_instance((200, 200), 4, oversampling, 2)
    fit = rf.complete(instance.data, 6)
    assert instance.error(fit.factors) < 1e-6
    assert fit.rank == 6
    assert "Rank 4 is enough" in fit.report.message


@pytest.mark.parametrize(("size", "rank", "reach"), [(120, 3, 4), (600, 1, 1), (1000, 4, 10)])
def test_a_banded_mask(size, rank, reach):
    truth, _ = low_rank((size, size), rank, 1.0, 3)
    rows, cols = np.indices(truth.shape)
    fit = rf.complete(np.where(abs(rows - cols) <= reach, truth, nan), rank)
    assert relative_error(fit.to_dense(), truth) < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_rank_noise_and_error_of_a_noisy_table(seed):
    truth, data = low_rank((60, 40), 2, 0.7, seed, noise=0.1)
    fit = rf.complete(data)
    assert fit.rank == 2
    assert fit.report.noise == pytest.approx(0.1, rel=0.1)
    assert 0.1 < fit.report.estimated_error < 0.12
    assert fit.report.penalty > 0
    assert np.sqrt(np.mean((fit.to_dense() - truth) ** 2)) < 0.045


def test_shrinkage_beats_least_squares_on_scarce_noisy_data():
    instance = random_instance((200, 200), 4, 1.8, 4, noise=0.4)
    plain = rf.complete(instance.data, 4, solver="als", penalty=0, restarts=0, max_iter=300)
    assert instance.error(rf.complete(instance.data, 4).factors) < 0.7 * instance.error(
        plain.factors
    )


def test_weights_say_which_entries_to_trust():
    truth, data = low_rank((60, 40), 2, 0.6, 5, noise=0.01)
    rng = np.random.default_rng(6)
    rough = rng.random(data.shape) < 0.3
    data += rough * rng.standard_normal(data.shape)
    weighted = rf.complete(triplets(data, np.where(rough, 1.0, 1e4)), 2)
    assert relative_error(weighted.to_dense(), truth) < 0.01
    assert relative_error(rf.complete(data, 2).to_dense(), truth) > 0.05


@pytest.mark.parametrize("rank", [1, None])
@pytest.mark.parametrize("penalty", [0, None])
@pytest.mark.parametrize("data", [[[1, 2], [2, nan], [3, 6]], [[1, 2], [2, nan]]])
def test_the_smallest_tables(data, rank, penalty):
    assert rf.complete(data, rank, penalty=penalty).filled()[1, 1] == pytest.approx(4)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_order_orientation_and_scale_do_not_matter(scale):
    truth, data = low_rank((30, 20), 2, 0.6, 7)
    order = np.random.default_rng(8).permutation(30)
    assert (
        relative_error(rf.complete(scale * data[order].T).to_dense() / scale, truth[order].T) < 1e-8
    )


def test_one_seed_gives_one_answer_at_any_thread_count():
    instance = random_instance((700, 500), 10, 5, 9, noise=0.2)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    one, four = (rf.complete(instance.data, threads=threads).to_dense() for threads in (1, 4))
    np.testing.assert_allclose(one, four, atol=1e-12)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
