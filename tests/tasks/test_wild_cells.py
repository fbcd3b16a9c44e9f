"""A few grossly wild cells are set aside and named; honest large values are not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.backends import spread
from rankfill.backends.blocks import Blocks
from rankfill.backends.pool import Pool
from rankfill.backends.split import Split
from rankfill.core.entries import Entries
from rankfill.solvers.loop import Run
from rankfill.strategy.request import Request, solve
from rankfill.strategy.wild import without_cells
from rankfill.tasks.inputs import as_observations
from rankfill.tasks.scaling import Scaling
from tests.support import low_rank, nan, relative_error


def with_typos(data, count, seed, factor=1000.0):
    """The data with typos in cells of ordinary size, the data without those, and their places."""
    places = np.argwhere(np.abs(data) > np.nanmedian(np.abs(data)) / 2)
    cells = np.random.default_rng(seed).permutation(places)[:count]
    spoiled, blanked = data.copy(), data.copy()
    spoiled[*cells.T] *= factor
    blanked[*cells.T] = nan
    return spoiled, blanked, tuple(sorted(map(tuple, cells.tolist())))


@pytest.mark.parametrize("rank", [None, 3])
@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize(("shape", "count"), [((60, 20), 1), ((25, 70), 4), ((300, 100), 30)])
def test_typos_are_named_and_cost_no_more_than_gaps(shape, count, noise, rank):
    truth, data = low_rank(shape, 3, 0.7, count, noise)
    spoiled, blanked, cells = with_typos(data, count, count)
    fit, clean = rf.complete(spoiled, rank), rf.complete(blanked, rank)
    assert fit.report.wild_cells == cells
    assert str(cells[0]) in fit.report.message
    assert (fit.rank, fit.report.status) == (3, clean.report.status)
    assert (
        relative_error(fit.to_dense(), truth)
        < 1.01 * relative_error(clean.to_dense(), truth) + 1e-8
    )
    assert fit.report.estimated_error == pytest.approx(clean.report.estimated_error, 0.01, 1e-8)
    assert fit.report.training_error == pytest.approx(clean.report.training_error, 0.01, 1e-8)
    assert_allclose(fit.interval(*cells[0]), clean.interval(*cells[0]), atol=0.01)
    seen = ~np.isnan(spoiled)
    assert_array_equal(fit.filled()[seen], spoiled[seen])


@pytest.mark.parametrize("factor", [-1e3, 1e12, 1e100])
def test_any_size_of_typo(factor):
    truth, data = low_rank((40, 30), 2, 0.6, 0)
    spoiled, _, cells = with_typos(data, 2, 0, factor)
    fit = rf.complete(spoiled)
    assert fit.report.wild_cells == cells
    assert relative_error(fit.to_dense(), truth) < 1e-8


@pytest.mark.parametrize("seed", range(4))
def test_honest_large_values_stay(seed):
    rng = np.random.default_rng(seed)
    left, right = rng.standard_normal((80, 2)), rng.standard_normal((2, 40))
    gaps = np.where(rng.random((80, 40)) < 0.7, 0.0, nan)
    for truth in (
        np.exp(2 * left) @ np.exp(2 * right),
        rng.standard_cauchy(left.shape) @ rng.standard_cauchy(right.shape),
        left * [1, 1e-5] @ right,
        left @ right + 0.3 * rng.standard_t(3, gaps.shape),
        left @ right * 10.0 ** rng.integers(-3, 4, 40),
        rng.poisson(0.005, gaps.shape) * 1.0,
    ):
        assert rf.complete(truth + gaps, 2).report.wild_cells == ()


def test_a_stated_objective_keeps_every_entry():
    spoiled = with_typos(low_rank((30, 20), 2, 1, 0, 0.1)[1], 1, 0)[0]
    fit = rf.complete(spoiled, 2, penalty=0)
    u, sizes, vt = np.linalg.svd(spoiled, full_matrices=False)
    assert fit.report.wild_cells == ()
    assert_allclose(fit.to_dense(), u[:, :2] * sizes[:2] @ vt[:2], atol=1e-3)


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_updates_find_keep_and_forget_a_typo(noise):
    truth, data = low_rank((80, 40), 2, 0.6, 1, noise)
    (row, col), (other_row, other_col) = np.argwhere(np.isnan(data))[[5, 500]].tolist()
    first = rf.complete(data)
    typo = first.update(rf.Observations([row], [col], [2000.0]))
    later = typo.update(rf.Observations([other_row], [other_col], [truth[other_row, other_col]]))
    mended = later.update(rf.Observations([row], [col], [truth[row, col]]))
    assert typo.report.wild_cells == later.report.wild_cells == ((row, col),)
    assert mended.report.wild_cells == later.remove([row], [col]).report.wild_cells == ()
    for fit in (typo, later, mended):
        assert (
            relative_error(fit.to_dense(), truth)
            < 1.1 * relative_error(first.to_dense(), truth) + 1e-8
        )


def test_the_names_survive_saving(tmp_path):
    spoiled, _, cells = with_typos(low_rank((40, 30), 2, 0.6, 0, 0.1)[1], 2, 0)
    rf.save(rf.complete(spoiled), tmp_path / "model")
    assert rf.load(tmp_path / "model").report.wild_cells == cells


@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize("shape", [(300, 60), (60, 300)])
def test_entries_in_blocks(shape, noise, monkeypatch):
    monkeypatch.setattr(spread, "_BLOCK_ENTRIES", 3000)
    truth, data = low_rank(shape, 2, 0.7, 0, noise)
    spoiled, _, cells = with_typos(data, 5, 0)
    entries = Entries.merged(as_observations(spoiled))
    scaling = Scaling.of(entries)
    split = Split(spread.Spread.of(scaling.scale(entries), Blocks(Pool())))
    solution = solve(split, Request(), Run(np.random.default_rng(0)))
    left, right = solution.factors.times(scaling.value)
    assert solution.wild_cells == cells
    assert relative_error(left @ right.T, truth) < 1e-8 + noise / 3
    assert len(without_cells(split, cells).entries) == len(entries) - 5


@pytest.mark.parametrize("rank", [None, 2])
def test_a_block_of_large_cells_is_a_pattern(rank):
    truth = np.ones((40, 40))
    truth[:3, :3] += 100 * np.outer([1, 2, 3], [1, 2, 3])
    data = truth.copy()
    data[2, 2] = np.nan
    fit = rf.complete(data, rank)
    assert fit.report.wild_cells == ()
    assert fit.predict(2, 2) == pytest.approx(901)


def test_large_cells_may_be_the_direction_that_the_rank_asks_for():
    truth = np.ones((40, 40))
    truth[:2, :2] += 100 * np.outer([1, 2], [1, 2])
    data = truth.copy()
    data[1, 1] = np.nan
    assert rf.complete(data, 2).predict(1, 1) == pytest.approx(401)


def test_a_rows_only_entry_is_believed():
    rng = np.random.default_rng(0)
    truth = np.outer([50, *rng.uniform(1, 2, 59)], rng.uniform(1, 2, 30))
    data = truth * (1 + 0.01 * rng.standard_normal(truth.shape))
    data[0, 1:] = np.nan
    assert rf.complete(data).predict(0, 20) == pytest.approx(truth[0, 20], rel=0.1)


def test_a_diagnosis_names_a_wild_cell_and_claims_no_exact_fit():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((30, 2)) @ rng.standard_normal((2, 20))
    data[0, 0], data[3, 4] = 500, np.nan
    found = rf.diagnose(data, 2)
    assert found.exact_rank is None
    assert "1 wild cell" in " ".join(str(found).split())
