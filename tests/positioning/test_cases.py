"""Small problems whose answers are known by hand."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rankfill as rf

nan = np.nan
ANCHORS = {"A": (0, 0), "B": (4, 0), "C": (0, 3)}
TO_P = [("P", "A", 5), ("P", "B", 3), ("P", "C", 4)]
TRIANGLE = [("A", "B", 4), ("A", "C", 3), ("B", "C", 5)]
BEACONS = [(0, 0), (6, 0), (0, 8), (6, 8), (3, -1), (8, 4)]


def words(where):
    return " ".join(where.report.message.split())


def test_three_anchors_fix_the_point_and_stay_put():
    where = rf.locate(TO_P, anchors=ANCHORS)
    assert_allclose(where["P"], (4, 3), atol=1e-9)
    assert where[["A", "B", "C"]].tolist() == [[0, 0], [4, 0], [0, 3]]
    assert where.report.frame == "fixed"
    assert where.report.unique
    assert where.report.converged


def test_two_anchors_leave_a_mirror_image():
    where = rf.locate(TO_P[:2], anchors={"A": (0, 0), "B": (4, 0)})
    assert where.report.frame == "mirror"
    assert where.report.mirrored.tolist() == [where.names.index("P")]
    assert_allclose([where["P"], where.report.alternatives[0]], [(4, 3), (4, -3)], atol=1e-9)
    assert "P at (4, 3) or (4, -3)" in words(where)


def test_one_anchor_leaves_the_rotation():
    where = rf.locate(TO_P + TRIANGLE, anchors={"A": (7, 1)})
    assert where.report.frame == "rotation"
    assert where["A"].tolist() == [7, 1]
    assert where.distance("A", "P") == pytest.approx(5)


def test_no_anchors_leave_the_frame_but_not_the_shape():
    where = rf.locate(TO_P + TRIANGLE)
    assert where.report.frame == "free"
    assert where.report.unique
    assert "shift, rotation and mirroring of the map are arbitrary" in words(where)


def test_separate_groups_are_named_and_never_linked():
    where = rf.locate([*TRIANGLE, ("D", "E", 3), ("E", "F", 4), ("D", "F", 5)])
    assert np.isfinite(where.points).all()
    assert_allclose(where.distance(["B", "D"], ["C", "F"]), 5)
    assert np.isnan(where.distance("A", "D"))
    assert np.isnan(where.to_dense()).sum() == 18
    assert where.report.groups.tolist() == [0, 0, 0, 1, 1, 1]
    assert "[A, B, C], [D, E, F]" in words(where)
    assert "Distances between them are unknown (NaN)" in words(where)


def test_a_group_without_anchors_is_not_in_their_frame():
    where = rf.locate([*TO_P, ("D", "E", 3)], anchors=ANCHORS)
    assert [where.names[k] for k in where.report.undetermined] == ["D", "E"]
    assert np.isnan(where.distance("P", "D"))


def test_a_point_without_ranges_is_explained():
    where = rf.locate([[0, 1, nan], [1, 0, nan], [nan, nan, 0]])
    assert np.isnan(where.points[2]).all()
    assert where.report.undetermined.tolist() == [2]
    assert "no coordinates (NaN): 2" in words(where)


def test_one_wild_range_is_found():
    where = rf.locate([[5, 5, 5, 5, 5, 40]], anchors=BEACONS)
    assert_allclose(where[0], (3, 4), atol=1e-9)
    assert where.report.wild == ((0, 6, 40, pytest.approx(5)),)


def test_a_plain_fit_reports_the_large_misfit():
    where = rf.locate([[5, 5, 5, 5, 5, 40]], anchors=BEACONS, robust=False)
    assert where.report.wild == ()
    assert where.report.misfit > 10
    assert "that misfit is large" in words(where)


def test_the_slides_example_has_no_unique_answer():
    table = np.array([[0, 1, nan, 7], [1, 0, 5, nan], [nan, 5, 0, 3], [7, nan, 3, 0]])
    where = rf.locate(table)
    assert_allclose(where.to_dense()[~np.isnan(table)], table[~np.isnan(table)], atol=1e-9)
    assert not where.report.unique
    assert len(where.report.flexible) == 2
    assert "The answer is not unique" in words(where)


def test_zero_is_a_measurement():
    where = rf.locate([*TO_P, ("Q", "P", 0)], anchors=ANCHORS)
    assert_allclose(where["Q"], (4, 3), atol=1e-9)
    assert where.report.unique


@pytest.mark.parametrize(("weight", "expected"), [(1, 5), (3, 5.5), (0, 4)])
def test_two_readings_are_both_used(weight, expected):
    where = rf.locate([("a", "b", 4, 1), ("b", "a", 6, weight)])
    assert where.distance("a", "b") == pytest.approx(expected)


def test_a_wild_reading_is_separated_from_a_good_one_of_its_pair():
    where = rf.locate([*TO_P, ("A", "P", 40)], anchors=ANCHORS)
    assert_allclose(where["P"], (4, 3), atol=1e-9)
    assert where.ranges.wild.tolist() == [False, False, False, True]


def test_rounding_is_not_wild():
    spots = np.array([0, 3, 4j, 3 + 4j, 6, 6 + 4j])
    table = abs(spots[:, None] - spots)
    assert rf.locate(table.round(3)).report.wild == ()


def test_points_on_a_line_are_unique_in_the_plane():
    along = np.array([0.0, 1, 3, 7, 8])
    table = abs(along[:, None] - along)
    where = rf.locate(table)
    assert_allclose(where.points[:, 1], 0, atol=1e-6)
    assert where.report.unique


def test_a_bias_that_the_ranges_cannot_show_is_reported():
    where = rf.locate(TRIANGLE, bias=True)
    assert where.report.bias_uncertainty == np.inf
    assert not where.report.unique


def test_the_result_pickles_and_prints():
    where = rf.locate(TO_P, anchors=ANCHORS)
    again = pickle.loads(pickle.dumps(where))
    assert again["P"].tolist() == where["P"].tolist()
    assert repr(again).startswith("Located 4 points, 3 anchors among them")


def test_a_noisy_triangle_is_unique():
    report = rf.locate([*TRIANGLE, ("B", "A", 4.2)]).report
    assert report.unique
    assert report.noise == pytest.approx(0.2 / np.sqrt(2))


@pytest.mark.parametrize("n_anchors", [3, 4])
def test_wild_ranges_of_many_tags_with_few_anchors_do_not_hide_each_other(n_anchors):
    rng = np.random.default_rng(0)
    anchors = np.array([(0, 0), (10, 0), (0, 10), (10, 10)])[:n_anchors]
    tags = rng.uniform(1, 9, (2000, 2))
    ranges = rng.normal(np.linalg.norm(tags[:, None] - anchors, axis=2), 0.05)
    ranges *= np.where(rng.random(ranges.shape) < 0.08, rng.uniform(2, 5, ranges.shape), 1)
    ranges[rng.random(ranges.shape) < 0.1] = nan
    where = rf.locate(ranges, anchors=anchors)
    assert where.report.noise == pytest.approx(0.05, rel=0.25)
    sure = np.setdiff1d(np.arange(len(tags)), where.report.undetermined)
    errors = np.linalg.norm(where.points[sure] - tags[sure], axis=1)
    assert len(sure) > 1000
    assert (errors > 0.5).mean() < 0.01
