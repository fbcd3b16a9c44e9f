"""Masks and values on which one solver alone goes wrong."""

import numpy as np
import pytest

import rankfill as rf
from tests.support import low_rank, nan

SHAPE = (150, 100)
ROW, COL = np.indices(SHAPE)
MASKS = {
    "two blocks": ((ROW < 85) & (COL < 58)) | ((ROW >= 65) & (COL >= 42)),
    "narrow band": abs(ROW * 2 / 3 - COL) < 9,
    "wide band": abs(ROW * 2 / 3 - COL) < 20,
    "two edges": (ROW < 8) | (COL < 8),
}
seeds = pytest.mark.parametrize("seed", range(1, 4))


def gap_error(fit, truth, seen):
    return np.sqrt(np.mean((fit.to_dense() - truth)[~seen] ** 2))


@seeds
@pytest.mark.parametrize("rank", [4, 6, None])
@pytest.mark.parametrize("mask", MASKS)
def test_exact_data_on_a_structured_mask(mask, rank, seed):
    truth, _ = low_rank(SHAPE, 4, 1.0, seed)
    fit = rf.complete(np.where(MASKS[mask], truth, nan), rank)
    assert gap_error(fit, truth, MASKS[mask]) < 1e-5


@seeds
@pytest.mark.parametrize("rank", [4, None])
@pytest.mark.parametrize("mask", ["two blocks", "wide band"])
def test_noisy_data_on_a_structured_mask(mask, rank, seed):
    truth, noisy = low_rank(SHAPE, 4, 1.0, seed, noise=0.01)
    fit = rf.complete(np.where(MASKS[mask], noisy, nan), rank)
    assert gap_error(fit, truth, MASKS[mask]) < 0.03


@seeds
def test_only_positive_entries_are_seen(seed):
    truth, _ = low_rank(SHAPE, 4, 1.0, seed)
    assert gap_error(rf.complete(np.where(truth > 0, truth, nan), 4), truth, truth > 0) < 1e-6


@seeds
def test_many_thin_rows_do_not_spoil_learning_the_rank(seed):
    truth, _ = low_rank((1000, 600), 5, 1.0, seed)
    places = np.random.default_rng(seed).random((2, 14_000)) ** 3 * np.array([[1000], [600]])
    rows, cols = places.astype(int)
    fit = rf.complete(rf.Observations(rows, cols, truth[rows, cols], truth.shape))
    misses = np.delete(fit.to_dense() - truth, fit.report.undetermined_rows, 0)
    assert (fit.rank, fit.report.status) == (5, "exact")
    assert np.abs(np.delete(misses, fit.report.undetermined_cols, 1)).max() < 1e-4


@seeds
def test_a_wild_cell_does_not_pass_for_a_high_rank(seed):
    truth, data = low_rank(SHAPE, 4, 0.3, seed, noise=0.1)
    data.flat[np.flatnonzero(data == data)[5]] = 999
    fit = rf.complete(data)
    assert fit.rank < 15
    assert fit.report.estimated_error > gap_error(fit, truth, data == data) / 3


def test_a_plain_fit_that_swells_in_the_gaps_is_not_success():
    for seed in range(4):
        truth, data = low_rank((25, 20), 2, 0.5, seed, noise=0.1)
        fit = rf.complete(data, 4, penalty=0)
        assert not fit.report.converged or gap_error(fit, truth, data == data) < 12


@pytest.mark.parametrize("penalty", [None, 0.5])
@pytest.mark.parametrize("data", [np.where(np.eye(4), 2.0, nan), [[nan, 1], [nan, nan]]])
def test_full_rank_with_hardly_any_entries(data, penalty):
    fit = rf.complete(data, len(data), solver="riemannian", penalty=penalty)
    assert np.isfinite(fit.to_dense()).all()
    assert len(fit.report.undetermined_rows)


@pytest.mark.parametrize("seed", range(2))
def test_a_tall_table_whose_rank_is_near_its_width(seed):
    truth, data = low_rank((2000, 12), 8, 0.8, seed)
    misses = np.abs(rf.complete(data).to_dense() - truth)
    assert misses[(data == data).sum(axis=1) >= 8].max() < 1e-5
