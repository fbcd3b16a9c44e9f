"""Updating a completion."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.paper.instances import random_instance
from tests.support import low_rank, nan, relative_error, triplets


def part(data, places):
    return rf.Observations(data.rows[places], data.cols[places], data.values[places], data.shape)


def test_new_rows_and_columns():
    truth, data = low_rank((40, 30), 2, 0.6, 0)
    fit = rf.complete(data[:35, :26])
    data[:35, :26] = nan
    grown = fit.update(triplets(data))
    assert_allclose(grown.filled(), truth, atol=1e-7)
    assert fit.shape == (35, 26)


def test_a_correction_replaces_the_old_value():
    truth, data = low_rank((30, 20), 2, 0.7, 1)
    data[3, 4] = 50
    fit = rf.complete(data, 2).update(rf.Observations([3], [4], [truth[3, 4]]))
    assert_allclose(fit.filled(), truth, atol=1e-7)


@pytest.mark.parametrize("rank", [3, None])
def test_a_stream_from_below_the_counting_limit(rank):
    instance = random_instance((200, 200), 3, 1.5, 2)
    first, *rest = np.array_split(np.arange(len(instance.data)), 6)
    fit = rf.complete(part(instance.data, first), rank)
    for places in rest:
        fit = fit.update(part(instance.data, places))
    assert instance.error(fit.factors) < 1e-6


@pytest.mark.parametrize("rank", [2, None])
def test_new_columns_with_a_new_direction_raise_the_rank(rank):
    truth, _ = low_rank((60, 80), 2, 1.0, 3)
    truth[:, 40:] += low_rank((60, 40), 1, 1.0, 4)[0]
    data = np.where(np.random.default_rng(5).random(truth.shape) < 0.5, truth, nan)
    fit = rf.complete(data[:, :40], rank).update(np.where(np.arange(80) < 40, nan, data))
    assert fit.rank == 3
    assert relative_error(fit.to_dense(), truth) < 1e-6


def test_small_noisy_updates_are_local_and_keep_up_with_a_refit(tmp_path):
    instance = random_instance((200, 150), 3, 6, 6, noise=0.2)
    places = np.arange(len(instance.data))
    fit = first = rf.complete(part(instance.data, places[:5250]))
    for batch in np.array_split(places[5250:], 10):
        rf.save(fit, tmp_path / "fit")
        fit = fit.update(part(instance.data, batch))
        assert fit.report.history == ()
    reloaded = rf.load(tmp_path / "fit").update(part(instance.data, batch))
    assert_allclose(reloaded.to_dense(), fit.to_dense(), atol=1e-12)
    refit = instance.error(rf.complete(instance.data).factors)
    assert instance.error(fit.factors) < 1.04 * refit < 0.95 * instance.error(first.factors)


def test_forgetting_follows_a_matrix_that_changes():
    before, _ = low_rank((50, 40), 2, 1.0, 7)
    after, rng = before + 0.3 * low_rank((50, 40), 2, 1.0, 8)[0], np.random.default_rng(9)
    fits = dict.fromkeys((0.0, 0.6), rf.complete(before))
    for _ in range(6):
        news = np.where(rng.random(after.shape) < 0.15, after, nan)
        fits = {share: fit.update(news, forgetting=share) for share, fit in fits.items()}
    assert (
        relative_error(fits[0.6].to_dense(), after)
        < relative_error(fits[0.0].to_dense(), after) / 3
    )


def test_a_table_is_updated_by_label():
    table = pd.DataFrame({"a": [1.0, 2, 3], "b": [2, nan, 6], "c": [3, 6, 9]}, index=list("xyz"))
    filled = rf.complete(table).update(pd.DataFrame({"c": [12], "a": [4]}, index=["new"])).filled()
    assert_allclose(filled.loc[["x", "new"], ["a", "b", "c"]], [[1, 2, 3], [4, 8, 12]])


def test_a_removed_entry_is_not_in_the_saved_file(tmp_path):
    truth, data = low_rank((20, 15), 2, 0.8, 10)
    data[2, 3] = secret = 123.456789
    fit = rf.complete(pd.DataFrame(data), 2)
    for model, present in ((fit, True), (fit.remove([2], [3]), False), (fit.remove([2]), False)):
        rf.save(model, tmp_path / "fit")
        assert (np.float64(secret).tobytes() in (tmp_path / "fit").read_bytes()) == present
    assert_allclose(fit.remove(2, 3).filled(), truth, atol=1e-7)


def test_refusals_leave_the_fit_alone():
    _, data = low_rank((3, 5), 1, 1.0, 11)
    data[0, 0] = nan
    fit = rf.complete(data)
    before = fit.filled()
    with pytest.raises(rf.RankfillError, match=r"3 rows and 5 columns.* 5 and 3"):
        fit.update(data.T)
    with pytest.raises(rf.RankfillError, match="forgetting"):
        fit.update(data, forgetting=1)
    with pytest.raises(rf.RankfillError, match="no entry at row 0, column 0"):
        fit.remove([0], [0])
    assert_array_equal(fit.filled(), before)


def test_a_heavy_new_entry_does_not_push_out_the_old():
    _, data = low_rank((30, 20), 2, 1.0, 12, noise=0.1)
    heavy = rf.Observations([0], [0], [data[0, 0]], weights=[200])
    assert len(rf.complete(data).update(heavy, forgetting=1e-4).entries) == data.size


def test_new_rows_may_be_empty(tmp_path):
    _, data = low_rank((60, 40), 2, 1.0, 13, noise=0.1)
    table = pd.DataFrame(data, [f"r{k}" for k in range(60)], range(2, 42))
    rf.save(
        rf.complete(table).update(rf.Observations([0], [0], [data[0, 0]], (70, 41))),
        tmp_path / "fit",
    )
    fit = rf.load(tmp_path / "fit")
    assert fit.report.undetermined_rows.tolist() == list(range(60, 70))
    assert fit.filled().columns.tolist() == list(range(2, 43))
