"""Tables whose right answer is known, and degenerate ones."""

from pathlib import Path

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.tasks.table import fill_table


def test_smallest_exact_table():
    result = fill_table(np.array([[1, 2], [2, nan], [3, 6]]), level=0.9)
    assert result.values[1, 1] == result.low[1, 1] == result.high[1, 1] == 4
    assert result.exact
    assert result.report.rank == 1


def test_rank_too_high_names_the_limit():
    with pytest.raises(rf.RankfillError, match="limit for a 3 x 2 matrix is 2"):
        rf.Imputer(rank=10).fit([[1, 2], [2, nan], [3, 6]])
    assert rf.Imputer(rank=1, penalty=0).fit_transform([[1, 2], [2, nan], [3, 6]])[1, 1] == 4


def test_new_row_whatever_its_batch():
    imputer = rf.Imputer(rank=1, penalty=0).fit([[1, 2, 3], [2, 4, 6], [3, 6, 9]])
    assert imputer.transform([[4, nan, 12]])[0, 1] == 8
    assert imputer.transform([[100, -3, nan], [4, nan, 12], [nan] * 3])[1, 1] == 8


def test_mixed_units():
    table = np.array([[1, 2], [2, 4], [3, nan], [nan, 8], [5, 10]])
    assert_allclose(fill_table(table).values[[2, 3], [1, 0]], [6, 4])
    assert_allclose(fill_table(table * [1, 1e6]).values[[2, 3], [1, 0]], [6e6, 4])


def test_units_do_not_matter_with_noise(low_rank, hide):
    table = hide(np.exp(low_rank(80, 5, 2, 0.3) / 2))
    units = np.array([1e-150, 1e-3, 1, 1e3, 1e150])
    assert_allclose(fill_table(table * units).values / units, fill_table(table).values, rtol=1e-4)


def test_rank_and_error_are_reported(low_rank, hide):
    truth = low_rank(60, 40, 2, 0.1)
    table = hide(truth)
    result = fill_table(table)
    assert result.report.rank == 2
    assert result.report.penalty > 0
    assert 0.1 < np.sqrt(np.mean(result.column_errors**2)) < 0.125
    assert np.sqrt(np.mean((result.values - truth)[np.isnan(table)] ** 2)) < 0.115
    assert_allclose(result.mean_errors, np.nanstd(table, axis=0))


def test_muesli_is_exact_at_rank_3():
    path = Path(__file__).parents[2] / "examples" / "muesli.csv"
    result = fill_table(np.genfromtxt(path, delimiter=",", skip_header=1)[:, 1:])
    assert result.exact
    assert result.report.rank == np.linalg.matrix_rank(result.values, 1e-6) == 3


@pytest.mark.parametrize(
    ("shape", "rank", "share"), [((400, 30), 4, 0.3), ((25, 200), 3, 0.3), ((150, 150), 3, 0.88)]
)
def test_exact_tables_stay_exact(low_rank, hide, rng, shape, rank, share):
    truth = low_rank(*shape, rank) * rng.lognormal(size=shape[1], sigma=3)
    result = fill_table(hide(truth, share))
    assert result.exact
    assert np.abs((result.values - truth) / truth.std(axis=0)).max() < 1e-6


def test_exact_fills_may_be_negative_or_fractions():
    parts = np.array([[4, 2], [6, 2], [8, 4], [10, 2], [12, 6], [14, 8], [6, 6], [2, 5.0]])
    table = np.column_stack([parts, parts @ [1, -1], parts @ [0.5, 0.5]])
    table[-1, 2:] = nan
    result = fill_table(table)
    assert_allclose(result.values[-1, 2:], [-3, 3.5])
    assert_array_equal(result.whole_columns, [0, 1, 2])
    assert rf.Imputer(bounds=(0, None)).fit_transform(table)[-1, 2] == 0


def test_thin_rows_of_an_exact_table_are_reported(low_rank, hide):
    table = hide(low_rank(60, 12, 3), 0.1)
    table[7, 2:] = table[9] = nan
    result = fill_table(table, level=0.9)
    assert_array_equal(result.report.undetermined_rows, [7, 9])
    assert_array_equal(result.empty_rows, [9])
    assert_array_equal(np.flatnonzero((result.high > result.low).any(axis=1)), [7, 9])


def test_a_total_is_the_sum_of_its_parts(low_rank, hide):
    noisy = low_rank(600, 14, 3, 1.0) + 20
    truth = np.column_stack([noisy, noisy[:, :4].sum(axis=1)])
    table = hide(truth, 0.25)
    filled = fill_table(table).values
    assert_allclose(filled[:, :4].sum(axis=1), filled[:, -1], atol=1e-6)
    one_gap = np.isnan(table[:, [0, 1, 2, 3, -1]]).sum(axis=1) == 1
    assert_allclose(filled[one_gap, :4], truth[one_gap, :4], atol=1e-6)


def test_column_kinds(low_rank, hide, rng):
    signal = low_rank(200, 6, 1, 0.3)
    truth = np.column_stack(
        [
            signal[:, :3],
            np.maximum(signal[:, 3], 0),
            np.rint(5 * signal[:, 4]),
            signal[:, 5] > 0,
            np.full(200, 0.1),
            np.full(200, nan),
        ]
    )
    imputer = rf.Imputer()
    filled = imputer.fit_transform(hide(truth))
    assert filled[:, 3].min() >= 0
    assert_array_equal(filled[:, 4], np.rint(filled[:, 4]))
    assert set(filled[:, 5]) == {0, 1}
    assert_array_equal(filled[:, 6:], [[0.1, 0]] * 200)
    assert_array_equal(imputer.whole_columns_, [4, 5])
    assert_array_equal(imputer.constant_columns_, [6])
    assert_array_equal(imputer.empty_columns_, [7])
    assert_array_equal(imputer.report_.undetermined_cols, [7])
    shares = rf.Imputer(whole=False).fit_transform(hide(truth))[:, 5]
    assert len(set(shares)) > 10
    assert 0 <= shares.min() <= shares.max() <= 1


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "table",
    [
        [[1.5]],
        [[1.5, nan], [nan, 2.5]],
        [[1.5], [nan], [2.5]],
        [[0, 0], [0, nan]],
        [[1, 5], [2, nan], [nan, nan]],
        [[1e308, 1], [-1e308, 2], [nan, 3], [1e307, nan]],
        [[1e-320, 1], [2e-320, 3], [nan, 2]],
        [[1, 2, 3, 4, nan], [2, nan, 1, 7, 3]],
    ],
)
def test_degenerate_tables_get_finite_fills(table, ordered):
    table, imputer = np.array(table, float), rf.Imputer(ordered=ordered)
    filled = imputer.fit_transform(table)
    low, high = imputer.interval(table)
    assert np.isfinite([filled, *imputer.sample(table, 2)]).all()
    assert ((low <= filled) & (filled <= high)).all()
    assert_array_equal(filled[~np.isnan(table)], table[~np.isnan(table)])


def test_a_positive_column_stays_positive_without_being_skewed(rng):
    x = rng.uniform(1, 100, 200)
    table = np.column_stack([x, 101 - x + rng.uniform(0, 5, 200)])
    assert rf.Imputer().fit(table).transform([[500, nan]])[0, 1] > 0


def test_time_limit_and_progress(low_rank, hide):
    steps = []
    result = fill_table(hide(low_rank(50, 6, 2, 0.3)), time_limit=0, progress=steps.append)
    assert result.report.status == "time_limit"
    assert np.isfinite(result.values).all()
    assert steps
