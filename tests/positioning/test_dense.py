"""Tables with most pairs measured, against least squares from the truth and the general route."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import rankfill as rf
from benchmarks.positioning_cases import within, yardstick
from rankfill.tasks.positioning import dense, search, solving


@pytest.fixture
def dense_only(monkeypatch):
    monkeypatch.setattr(solving, "fit_ranges", None)


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
def test_a_full_table_gets_the_least_squares_fit(dim, dense_only):
    rng = np.random.default_rng(dim)
    exact = within(rng.random((60, dim)), 9)
    table = cdist(exact.truth, exact.truth)
    table.flags.writeable = False
    assert exact.error(rf.locate(table, dim).points) < 1e-12
    noisy = exact.noisy(0.02, rng)
    best = noisy._replace(truth=yardstick(noisy))
    assert best.error(rf.locate(noisy.data, dim, robust=False).points) < 1e-5


def test_gaps_repeats_weights_and_wild_ranges_agree_with_the_general_route(monkeypatch):
    rng = np.random.default_rng(0)
    survey = within(rng.random((80, 2)), 9)
    picks = rng.integers(len(survey.values), size=2 * len(survey.values))
    weights, wild = rng.uniform(1, 9, len(picks)), rng.random(len(picks)) < 0.05
    values = abs(survey.values[picks] + rng.normal(0, 0.01, len(picks)) / weights**0.5 + wild)
    data = rf.Observations(survey.first[picks], survey.second[picks], values, weights=weights)
    with monkeypatch.context() as patch:
        patch.setattr(solving, "fit_ranges", None)
        quick = rf.locate(data)
    monkeypatch.setattr(dense, "_RANGES_PER_AXIS", 99)
    general = rf.locate(data)
    assert quick.ranges.wild[wild].all()
    assert quick.ranges.wild[~wild].mean() < 0.003
    assert_allclose(quick.points, general.points, atol=1e-3)
    assert_allclose(quick.report.uncertainty, general.report.uncertainty, rtol=0.06)


def test_a_point_off_a_line_of_neighbours_is_flagged_as_mirrored():
    rng = np.random.default_rng(1)
    truth = np.column_stack([rng.random(40), np.zeros(40)])
    truth[:2, 1] = 0.5, 0.7
    table = cdist(truth, truth)
    table[0, 1] = table[1, 0] = np.nan
    assert not rf.locate(table).report.unique


def test_anchors_need_no_search_either(monkeypatch):
    monkeypatch.setattr(search, "from_patches", None)
    truth = np.random.default_rng(2).random((50, 2))
    where = rf.locate(cdist(truth, truth), anchors=dict(enumerate(truth[:3])))
    assert_allclose(where.points, truth, atol=1e-9)
