"""Recovery of whole networks, against the truth and against least squares started from it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist

import rankfill as rf
from benchmarks.positioning_cases import Survey, scattered, sensors, within, yardstick
from rankfill.tasks.positioning import stiffness


def error_where_determined(survey, where):
    kept = np.delete(np.arange(len(where.points)), where.report.undetermined)
    return survey.error(where.points, kept)


@pytest.mark.parametrize("region", ["square", "C", "S", "ring", "four holes", "spiral"])
def test_bent_regions_do_not_fold(region):
    rng = np.random.default_rng(0)
    exact = sensors(region, 1000, rng)
    where = rf.locate(exact.data)
    assert error_where_determined(exact, where) < 1e-9
    assert len(where.report.undetermined) <= 30
    assert where.report.wild == ()

    noisy = exact.noisy(0.05, rng)
    best, where = noisy.error(yardstick(noisy)), rf.locate(noisy.data)
    assert noisy.error(where.points) < 1.25 * best
    assert len(where.report.wild) <= 5

    stretched = noisy.stretched(0.05, rng)
    where, wild = rf.locate(stretched.data), stretched.values != noisy.values
    assert noisy.error(where.points) < 2 * best
    assert where.ranges.wild[wild].mean() > 0.95
    assert where.ranges.wild[~wild].mean() < 0.002


def test_false_shortcuts_are_left_out():
    rng = np.random.default_rng(1)
    survey = sensors("C", 500, rng)
    values, second = survey.values.copy(), survey.second.copy()
    values[::40] *= 0.3
    second[7::400] = (survey.first[7::400] + 250) % len(survey.truth)
    where = rf.locate(survey._replace(values=values, second=second).data)
    assert error_where_determined(survey, where) < 1e-9
    assert len(where.report.undetermined) < 15


@pytest.mark.parametrize(("n_points", "dim"), [(500, 3), (60, 5), (40, 2), (30, 1)])
def test_random_pairs_are_exact_where_not_flagged(n_points, dim):
    survey = scattered(n_points, dim, 2.0 + 2 * (dim == 1), np.random.default_rng(2))
    where = rf.locate(survey.data, dim)
    assert error_where_determined(survey, where) < 1e-9
    assert len(where.report.undetermined) <= max(0.03 * n_points, 2)


def test_short_ranges_in_space():
    rng = np.random.default_rng(3)
    survey = within(rng.random((400, 3)) * [2, 1, 1], 0.33).noisy(0.03, rng)
    assert survey.error(rf.locate(survey.data, 3).points) < 1.25 * survey.error(yardstick(survey))


def test_a_flat_layout_in_space_is_exact():
    survey = within(np.random.default_rng(4).random((150, 3)) * [1, 1, 0], 0.25)
    where = rf.locate(survey.data, 3)
    assert error_where_determined(survey, where) < 1e-9
    assert where.report.wild == ()


def test_a_grid_with_tied_distances_is_exact():
    survey = within(np.indices((12, 12), float).reshape(2, -1).T, 2.1)
    assert survey.error(rf.locate(survey.data).points) < 1e-9


@pytest.mark.parametrize("n_anchors", [3, 60])
def test_anchors_put_a_large_network_in_their_frame(n_anchors):
    survey = sensors("C", 400, np.random.default_rng(5), 24)
    where = rf.locate(survey.data, anchors=dict(enumerate(survey.truth[:n_anchors])))
    assert_allclose(where.points, survey.truth, atol=1e-9)


def test_weighted_fit_bias_and_uncertainty_match_scipy():
    rng = np.random.default_rng(6)
    survey = within(rng.random((70, 2)), 0.4)
    deviations = rng.uniform(0.002, 0.006, len(survey.values))
    values = survey.values + 0.05 + rng.normal(0, deviations)

    def residuals(unknowns):
        points = np.vstack([survey.truth[:4], unknowns[1:].reshape(-1, 2)])
        lengths = np.linalg.norm(points[survey.first] - points[survey.second], axis=1)
        return (lengths + unknowns[0] - values) / deviations

    best = least_squares(residuals, [0, *survey.truth[4:].ravel()], xtol=1e-14, ftol=1e-14)
    variance = 2 * best.cost / (len(values) - len(best.x))
    variances = variance * np.linalg.inv(best.jac.T @ best.jac).diagonal()
    where = rf.locate(
        survey._replace(values=values).data,
        anchors=dict(enumerate(survey.truth[:4])),
        weights=deviations**-2,
        bias=True,
    )
    report = where.report
    assert_allclose([report.bias, *where.points[4:].ravel()], best.x, atol=1e-7)
    assert report.noise == pytest.approx(variance**0.5, rel=1e-4)
    assert report.bias_uncertainty == pytest.approx(variances[0] ** 0.5, rel=1e-3)
    assert_allclose(report.uncertainty[4:] ** 2, variances[1:].reshape(-1, 2).sum(1), rtol=1e-3)


@pytest.mark.parametrize(("direct", "tolerance"), [(True, 1e-5), (False, 0.5)])
def test_uncertainty_without_anchors_is_the_pseudoinverse(direct, tolerance, monkeypatch):
    if not direct:
        monkeypatch.setattr(stiffness, "_MOST_ENTRIES", 0)
    rng = np.random.default_rng(7)
    survey = within(rng.random((120, 2)), 0.3).noisy(0.01, rng)
    where = rf.locate(survey.data, robust=False)
    offsets = where.points[survey.first] - where.points[survey.second]
    jacobian, each = np.zeros((len(offsets), 120, 2)), np.arange(len(offsets))
    jacobian[each, survey.first] = offsets / np.linalg.norm(offsets, axis=1)[:, None]
    jacobian[each, survey.second] = -jacobian[each, survey.first]
    inverse = np.linalg.pinv(jacobian.reshape(-1, 240), 1e-9)
    expected = where.report.noise * np.sqrt((inverse**2).reshape(120, -1).sum(axis=1))
    assert_allclose(where.report.uncertainty, expected, rtol=tolerance)
    assert survey.error(where.points) == pytest.approx(survey.error(yardstick(survey)), rel=0.01)


def test_many_tags_with_gaps_wild_ranges_and_a_bias():
    rng = np.random.default_rng(8)
    anchors, truth = 10 * rng.random((9, 3)), 10 * rng.random((3000, 3))
    ranges = cdist(truth, anchors) + rng.normal(0.4, 0.02, (3000, 9))
    ranges[::3, 0] = np.nan
    ranges[::5, 4] *= 3
    where = rf.locate(ranges, anchors=anchors, bias=True)
    errors = np.linalg.norm(where.points[:3000] - truth, axis=1)
    assert where.report.bias == pytest.approx(0.4, abs=0.003)
    assert 600 <= len(where.report.wild) < 630
    assert np.mean((errors / where.report.uncertainty[:3000]) ** 2) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("roughness", [0, 0.002])
def test_anchors_on_a_ceiling_are_reported(roughness):
    rng = np.random.default_rng(9)
    anchors = np.column_stack([10 * rng.random((5, 2)), 3 + roughness * rng.standard_normal(5)])
    truth = rng.random((50, 3)) * [10, 10, 1]
    where = rf.locate(cdist(truth, anchors) + rng.normal(0, 0.01, (50, 5)), anchors=anchors)
    assert where.report.frame == "mirror"
    assert "on one plane" in where.report.message
    assert where.report.mirrored.tolist() == list(range(50))
    lower = np.minimum(where.points[:50, 2], where.report.alternatives[:, 2])
    assert_allclose(lower, truth[:, 2], atol=0.2)


def test_many_time_steps_of_tags_that_also_range_to_each_other():
    rng = np.random.default_rng(10)
    pairs = [(tag, tag + 1) for tag in range(4, 404, 2)]
    pairs += [
        (tag, anchor) for tag in range(4, 404) for anchor in rng.permutation(4)[: 2 + tag % 2]
    ]
    survey = Survey.of(rng.random((404, 2)), pairs)
    where = rf.locate(survey.data, anchors=dict(enumerate(survey.truth[:4])))
    assert_allclose(where.points, survey.truth, atol=1e-7)


def test_small_bent_regions_do_not_fold():
    rng, hits = np.random.default_rng(0), 0
    for _ in range(10):
        noisy = sensors("C", 70, rng, 14).noisy(0.03, rng)
        where = rf.locate(noisy.stretched(0.05, rng).data)
        kept = np.delete(np.arange(len(where.points)), where.report.undetermined)
        hits += noisy.error(where.points, kept) < 2 * noisy.error(yardstick(noisy), kept)
    assert hits >= 8


def test_ranges_far_too_short_do_not_fold_a_bent_region():
    rng = np.random.default_rng(11)
    for _ in range(3):
        noisy = sensors("C", 300, rng, 15).noisy(0.03, rng)
        where = rf.locate(noisy.shortened(0.06, rng).data)
        assert error_where_determined(noisy, where) < 0.3 * np.median(noisy.values)


def test_barely_rigid_networks_are_exact_where_not_flagged():
    rng = np.random.default_rng(12)
    for _ in range(12):
        survey = scattered(100, 2, 1.5, rng)
        assert error_where_determined(survey, rf.locate(survey.data)) < 1e-6


def test_a_point_where_wild_ranges_gather_is_named():
    survey = within(np.random.default_rng(13).random((30, 2)), 2)
    assert "gather" not in rf.locate(survey.data).report.message
    survey.values[np.flatnonzero(survey.first == 0)[:12]] += np.linspace(1, 3, 12)
    assert "wild ranges gather at 0." in rf.locate(survey.data).report.message
