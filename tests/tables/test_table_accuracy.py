"""Fills, intervals and draws against the truth and against other methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine

import rankfill as rf
from benchmarks.table_data import blocks, error, runs, scattered, sensor_log
from benchmarks.table_peers import interpolation, iterative, knn
from rankfill.tasks.table import fill_table
from rankfill.tasks.tables import reservoir


@pytest.mark.parametrize("pattern", [scattered, blocks])
def test_beats_scikit_learn_on_wine(rng, pattern):
    truth = load_wine().data
    hidden = pattern(rng, truth.shape)
    table = np.where(hidden, np.nan, truth)
    ours = error(rf.Imputer().fit_transform(table), truth, hidden)
    assert ours < min(error(peer(table), truth, hidden) for peer in (knn, iterative))


@pytest.mark.parametrize(("n_cols", "rank", "share"), [(8, 1, 0.3), (130, 12, 0.75)])
def test_a_mixture_fits_a_piecewise_table(low_rank, hide, rng, n_cols, rank, share):
    truth = np.vstack(
        [low_rank(110, n_cols, rank // 2 + 1, 0.1) + 3 * rng.normal(size=n_cols) for _ in range(4)]
    )
    table = hide(truth, share)
    mixed, single = (rf.Imputer(r).fit_transform(table) for r in (None, min(n_cols - 1, 31)))
    assert error(mixed, truth, np.isnan(table)) < 0.8 * error(single, truth, np.isnan(table))


def test_skewed_amounts_have_small_relative_errors(low_rank, hide, rng):
    truth = np.exp(20 + 3 * rng.normal(size=(150, 1)) + 0.3 * low_rank(150, 12, 1, 0.2))
    table = hide(truth)
    result = fill_table(table, level=0.99)
    assert result.low.min() > 0
    assert np.quantile(np.abs(np.log(result.values / truth))[np.isnan(table)], 0.9) < 0.2


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_with_heavy_tails(low_rank, hide, rng, level):
    truth = low_rank(800, 10, 2) + 0.3 * rng.standard_t(3, (800, 10))
    table = hide(truth)
    result = fill_table(table, level=level)
    covered = (result.low <= truth) & (truth <= result.high)
    assert covered[np.isnan(table)].mean() == pytest.approx(level, abs=0.03)


def test_draws_keep_the_spread_and_the_correlation_that_fills_lose(rng):
    covariance = np.array([[1, 0.3, 0.3], [0.3, 1, 0.8], [0.3, 0.8, 1]])
    table = rng.multivariate_normal(np.zeros(3), covariance, 2000)
    table[:1000, 1:] = np.nan
    imputer = rf.Imputer().fit(table)
    draws = imputer.sample(table, 3, rng=1)
    assert_array_equal(draws[:, 1000:], [table[1000:]] * 3)
    assert_allclose(np.cov(draws[:, :1000].reshape(-1, 3).T), covariance, atol=0.12)
    assert_array_equal(draws, imputer.sample(table, 3, rng=1))
    assert (draws[0, :1000, 1:] != draws[1, :1000, 1:]).mean() > 0.99


@pytest.mark.parametrize("pattern", [scattered, runs])
def test_ordered_rows_beat_interpolation_and_the_unordered_model(rng, pattern):
    truth = sensor_log(rng, 600, 8)
    hidden = pattern(rng, truth.shape)
    table = np.where(hidden, np.nan, truth)
    result = fill_table(table)
    others = interpolation(table), fill_table(table, ordered=False).values
    assert result.ordered
    assert error(result.values, truth, hidden) < 0.9 * min(error(o, truth, hidden) for o in others)
    assert not fill_table(rng.permutation(table)).ordered


def test_an_ordered_model_fills_a_later_log_and_its_outages(rng):
    truth = sensor_log(rng, 800, 6)
    imputer, later = rf.Imputer(ordered=True).fit(truth[:500]), truth[500:]
    hidden = runs(rng, later.shape, 0.15)
    hidden[100:103] = True
    table = np.where(hidden, np.nan, later)
    filled = imputer.transform(table)
    assert error(filled, later, hidden) < 0.9 * error(interpolation(table), later, hidden)
    assert np.isfinite(imputer.transform(table[101:102])).all()


def test_a_sample_of_a_tall_table_keeps_its_rare_columns(low_rank, hide, monkeypatch):
    monkeypatch.setattr(reservoir, "_MOST_ROWS", 600)
    truth = low_rank(20_000, 6, 1, 0.02)
    table = hide(truth, 0.1)
    table[30:, 0] = np.nan
    filled = rf.Imputer(rank=1).fit_transform(table)
    assert np.std(filled[:, 0] - truth[:, 0]) < 0.05


@pytest.mark.parametrize("rank", [None, 25])
def test_a_wide_table_with_few_cells_in_each_column_beats_its_means(low_rank, hide, rank):
    truth = low_rank(30, 300, 2, 0.3)
    table = hide(truth, 0.8)
    table[0] = truth[0]
    ours, means = rf.Imputer(rank).fit_transform(table), np.nanmean(table, axis=0) + 0 * truth
    assert error(ours, truth, np.isnan(table)) < 0.9 * error(means, truth, np.isnan(table))


@pytest.mark.parametrize("bent", [False, True])
def test_a_large_table_gets_mixtures_only_if_they_help(low_rank, hide, bent):
    truth = low_rank(1500, 8, 3, 0.3)
    truth[:, 0] += bent * truth[:, 1] ** 2
    report = rf.Imputer().fit(hide(truth, 0.2)).report_
    assert any(step.stage == "mixtures" for step in report.history[-5:]) == bent
    assert ("mixture" in report.message) == bent
    assert bent or report.rank == 3
