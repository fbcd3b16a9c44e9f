"""Wild cells, the ends of scales, and whether the expected errors are true."""

import numpy as np
import pytest

import rankfill as rf
from rankfill.tasks.table import fill_table


def errors(filled, truth, table):
    return np.sqrt(np.nanmean(np.where(np.isnan(table), filled - truth, np.nan) ** 2, axis=0))


@pytest.mark.parametrize("wild", [-9999.0, 999.0, 1e12])
@pytest.mark.parametrize("ordered", [False, True])
def test_a_wild_cell_is_kept_and_spoils_nothing(low_rank, hide, wild, ordered):
    truth = low_rank(150, 8, 2, 0.2) + 20
    table = hide(truth, 0.2)
    clean = errors(fill_table(table, ordered=ordered).values, truth, table)
    table[5, 2] = wild
    result = fill_table(table, ordered=ordered, level=0.9)
    assert result.values[5, 2] == result.low[5, 2] == result.high[5, 2] == wild
    assert result.wild_cells.tolist() == [[5, 2]]
    assert (errors(result.values, truth, table) < 1.3 * clean).all()
    assert (np.abs(np.log(result.column_errors / clean)) < np.log(2)).all()


def test_a_sentinel_in_many_cells_is_wild(low_rank, hide, rng):
    table = hide(low_rank(200, 12, 2, 0.2), 0.1)
    marked = rng.random(table.shape) < 0.1
    result = fill_table(np.where(marked, -999.0, table))
    np.testing.assert_array_equal(result.wild_cells, np.argwhere(marked))


def test_a_wild_cell_may_come_with_an_update(low_rank, hide):
    truth = low_rank(210, 8, 2, 0.2)
    table = hide(truth, 0.2)
    table[205, 2] = 1e5
    imputer = rf.Imputer().fit(table[:200]).partial_fit(table[200:])
    assert "wild cells" in imputer.report_.message
    assert errors(imputer.transform(table), truth, table).max() < 1
    draws = imputer.sample(table, 2)
    assert (draws[:, 205, 2] == 1e5).all()
    assert errors(draws[0], truth, table).max() < 1.5


def test_giants_and_long_tails_are_not_wild(low_rank, hide):
    giant = low_rank(200, 8, 2, 0.05)
    giant[0] *= 100
    for truth in (giant, np.exp(low_rank(500, 8, 3, 1.0))):
        assert len(fill_table(hide(truth, 0.2)).wild_cells) == 0


def test_an_exact_table_with_one_slip_is_still_filled_exactly(low_rank, hide):
    truth = low_rank(80, 12, 2)
    table = hide(truth, 0.2)
    table[0, 0] = 1e4
    np.testing.assert_allclose(fill_table(table).values[1:], truth[1:], atol=1e-6)


def test_ratings_and_percentages_stay_on_their_scales(low_rank, hide):
    scores = low_rank(300, 8, 1, 0.3)
    scores /= scores.std(axis=0)
    ratings, shares = np.rint(3 + 1.5 * scores[:, :2]).clip(1, 5), (60 + 30 * scores[:, 2:4])
    table = hide(np.c_[ratings, shares.clip(0, 100), scores[:, 4:]])
    imputer = rf.Imputer().fit(table[:280]).partial_fit(table[280:])
    for values in (imputer.transform(table), imputer.interval(table)[1], *imputer.sample(table, 2)):
        assert values[:, :4].max(axis=0).tolist() == [5, 5, 100, 100]


def test_the_expected_error_includes_rounding(low_rank, hide):
    truth = (low_rank(600, 12, 2, 1.0) > 0) * 1.0
    table = hide(truth)
    result = fill_table(table)
    ratio = result.column_errors.mean() / errors(result.values, truth, table).mean()
    assert ratio == pytest.approx(1, abs=0.08)


def test_one_strange_row_does_not_shrink_the_expected_errors(low_rank, hide):
    truth = low_rank(100, 8, 2, 0.2)
    table = hide(truth, 0.2)
    table[5] = truth[5]
    table[5, 2:4] = 300, -200
    result = fill_table(table)
    assert (result.column_errors > errors(result.values, truth, table) / 3).all()


@pytest.mark.parametrize("code", [99, -9999])
def test_a_code_for_gaps_among_ratings_is_wild(low_rank, hide, code):
    table = hide(np.clip(np.rint(3 + low_rank(80, 5, 1, 0.5)), 1, 5), 0.2)
    table[[3, 9, 40], 0] = code
    result = fill_table(table)
    assert result.wild_cells.tolist() == [[3, 0], [9, 0], [40, 0]]
    assert set(result.values[np.isnan(table)]) <= {1, 2, 3, 4, 5}


def test_a_negative_code_does_not_cost_amounts_their_sign(low_rank, hide):
    clean = hide(np.exp(low_rank(100, 5, 1, 0.3)), 0.2)
    clean[[3, 95], 0] = np.nan
    coded = clean.copy()
    coded[[3, 95], 0] = -9999
    ours, expected = (rf.Imputer().fit(t[:90]).partial_fit(t[90:]) for t in (coded, clean))
    np.testing.assert_allclose(ours.interval(clean), expected.interval(clean))
