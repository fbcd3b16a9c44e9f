"""Intervals and expected errors where cells held out at random would flatter them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rankfill as rf
from benchmarks.table_data import blocks, lost_walks
from rankfill.tasks.table import fill_table
from rankfill.tasks.tables.runs import gap_distances


def covered(result, truth):
    return (result.low <= truth) & (truth <= result.high)


@pytest.mark.parametrize("n_cells", [2, 3])
def test_intervals_cover_in_columns_of_very_few_cells(low_rank, rng, n_cells):
    truth = low_rank(40, 300, 2, 0.5)
    gaps = rng.random(truth.shape).argsort(axis=0) >= n_cells
    gaps[:, 150:] = False
    result = fill_table(np.where(gaps, np.nan, truth), level=0.9)
    assert covered(result, truth)[gaps].mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("ordered", [False, True])
def test_long_extrapolations_are_not_trusted(rng, ordered):
    ratios, shares = [], []
    for _ in range(6):
        truth, gaps = lost_walks(rng, 120, 6)
        table = np.where(gaps, np.nan, truth)
        result = fill_table(table, ordered=ordered, level=0.9)
        misses = ((result.values - truth) / np.nanstd(table, axis=0))[gaps]
        ratios.append(result.report.estimated_error / np.sqrt(np.mean(misses**2)))
        shares.append(covered(result, truth)[gaps].mean())
    assert 0.5 < np.median(ratios) < 2
    assert np.mean(shares) > 0.7


def test_blocks_of_unrelated_rows_are_not_doubted(low_rank, rng):
    truth = low_rank(300, 12, 2, 0.4)
    gaps = blocks(rng, truth.shape)
    result = fill_table(np.where(gaps, np.nan, truth), level=0.9)
    assert covered(result, truth)[gaps].mean() == pytest.approx(0.9, abs=0.035)


def test_an_unordered_interval_does_not_depend_on_its_batch(rng):
    truth, gaps = lost_walks(rng, 120, 6)
    table = np.where(gaps, np.nan, truth)
    imputer = rf.Imputer().fit(table)
    assert_allclose(imputer.interval(table[-1:]), np.array(imputer.interval(table))[:, -1:])


def test_distances_are_those_of_a_pinned_random_walk():
    gaps = np.array([[1, 1, 0, 1, 1, 1, 0, 1]], bool).T
    distances, open_ends = gap_distances(gaps)
    assert_allclose(distances, [2, 1, 3 / 4, 1, 3 / 4, 1])
    assert open_ends.tolist() == [1, 1, 0, 0, 0, 1]
