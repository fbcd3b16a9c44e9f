"""Every form of input gives the same map, and bad input is refused with its place."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist

import rankfill as rf

nan = np.nan
TRUTH = np.random.default_rng(0).random((7, 2))
NAMES = list("abcdefg")
FIRST, SECOND = np.triu_indices(7, 1)
VALUES = cdist(TRUTH, TRUTH)[FIRST, SECOND] + np.random.default_rng(1).normal(0, 0.003, 21)
UPPER = np.full((7, 7), nan)
UPPER[FIRST, SECOND] = VALUES
FULL = np.fmax(UPPER, UPPER.T)
PAIRS = [(NAMES[i], NAMES[j], value) for i, j, value in zip(FIRST, SECOND, VALUES, strict=True)]
NUMBERED = rf.Observations(FIRST, SECOND, VALUES)


@pytest.mark.parametrize(
    "data",
    [
        UPPER,
        FULL,
        np.nan_to_num(FULL).tolist(),
        np.where(np.arange(7) < 3, FULL, UPPER),
        np.ma.masked_invalid(UPPER.T),
        coo_array((VALUES, (FIRST, SECOND)), (7, 7)),
        pd.DataFrame(FULL),
        pd.DataFrame(FULL, NAMES, NAMES)[NAMES[::-1]],
        pd.DataFrame(FULL, columns=NAMES),
        pl.DataFrame(FULL, NAMES, orient="row"),
        PAIRS,
        {(a, b): value for a, b, value in PAIRS},
        pd.DataFrame(PAIRS),
        pl.DataFrame(PAIRS, orient="row"),
        pd.DataFrame({"i": FIRST, "j": SECOND, "distance": VALUES}),
        pd.DataFrame(FULL, NAMES, NAMES).reset_index(),
    ],
    ids=lambda data: type(data).__name__,
)
def test_forms_agree(data):
    found, expected = rf.locate(data), rf.locate(NUMBERED)
    assert_allclose(found.points, expected.points, atol=1e-7)
    assert_allclose(found.report.uncertainty, expected.report.uncertainty, rtol=1e-5)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_small_table_is_not_taken_for_a_list(library):
    columns = {"a": [0, 3, 4], "b": [3, 0, 5], "c": [4, 5, 0]}
    for table in (columns, {"site": ["a", "b", "c"], **columns}):
        where = rf.locate(library.DataFrame(table))
        assert where.names == ["a", "b", "c"]
        assert where.distance("b", "c") == pytest.approx(5)


def test_tags_by_name_and_by_position_agree():
    ranges = cdist(TRUTH[:3], TRUTH[3:])
    anchors = pd.DataFrame(TRUTH[3:], NAMES[3:])
    named = rf.locate(pd.DataFrame(ranges, columns=NAMES[3:]), anchors=anchors[::-1])
    assert_allclose(named.points, TRUTH, atol=1e-9)
    assert_allclose(rf.locate(ranges, anchors=TRUTH[3:]).points, TRUTH, atol=1e-9)


def test_weights_act_as_repeats_and_zero_as_a_gap():
    weights = np.ones((7, 7))
    weights[0, 1], weights[0, 2] = 3, 0
    repeated = [PAIRS[0], PAIRS[0], *PAIRS[:1], *PAIRS[2:]]
    found = rf.locate(pd.DataFrame(UPPER, NAMES, NAMES), weights=weights, robust=False)
    expected = rf.locate(repeated, robust=False)
    assert_allclose(found.distance("a", NAMES), expected.distance("a", NAMES), atol=1e-7)


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e3, 5e6)])
def test_units_do_not_matter(unit, origin):
    found = rf.locate(FULL * unit, anchors=dict(enumerate(TRUTH[:3] * unit + origin)))
    expected = rf.locate(FULL, anchors=dict(enumerate(TRUTH[:3])))
    assert_allclose((found.points - origin) / unit, expected.points, atol=1e-7)


def test_inputs_and_global_randomness_are_left_alone():
    table, anchors = FULL.copy(), TRUTH.copy()
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (rf.locate(table, anchors=dict(enumerate(anchors[:3]))) for _ in range(2))
    assert np.array_equal(first.points, second.points)
    assert np.array_equal(table, FULL, equal_nan=True)
    assert np.array_equal(anchors, TRUTH)
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[0, -1], [nan, 0]], {}, "between 0 and 1 is -1; distances cannot be negative"),
        ([("a", "b", -2)], {}, "between 'a' and 'b' is -2"),
        ([("a", "b", np.inf)], {}, "mark a gap with NaN"),
        ([("a", "b", "far")], {}, "must hold real numbers"),
        ([("a", "b", 1, -1)], {}, "weight between 'a' and 'b' is -1"),
        ([("a", "b", 1), ("a", "c")], {}, "each pair needs"),
        ([("a", "b", 1), ("a", None, 1)], {}, "is missing"),
        ([[1, 2], [2, 1]], {}, "distance 0 from itself"),
        (np.ones((2, 3)), {}, "expected a square table"),
        (np.full((3, 3), nan), {}, "no distance"),
        (FULL, {"dim": 0}, "dim is 0"),
        (FULL, {"dim": 99}, "dim is 99"),
        (FULL, {"weights": np.ones(3)}, "weights have shape"),
        (FULL, {"anchors": {7: (0, 0)}}, "anchor 7 is not among the points"),
        (PAIRS, {"anchors": {0: (0, 0)}}, "anchor 0 is not among the points"),
        (FULL, {"anchors": {0: (0, nan)}}, "expected 2 finite numbers"),
        (FULL, {"anchors": {0: (0, 0)}, "dim": 3}, "expected 3 finite numbers"),
        (FULL, {"anchors": TRUTH[:3]}, "a row for each of the 7 columns"),
        (rf.Observations([0], [9_000_000], [1]), {}, "past the limit"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(rf.RankfillError, match=message):
        rf.locate(data, **options)


def test_unknown_points_are_refused():
    with pytest.raises(rf.RankfillError, match="no point is named 'z'"):
        rf.locate(PAIRS).distance("a", "z")
    with pytest.raises(rf.RankfillError, match="from 0 to 6"):
        rf.locate(FULL).distance(0, 7)


@pytest.mark.parametrize("triangle", [np.triu, np.tril])
def test_a_triangle_full_of_zeros_is_padding(triangle):
    table = cdist(TRUTH, TRUTH)
    assert_allclose(rf.locate(triangle(table)).to_dense(), table, atol=1e-9)


def test_a_stray_item_among_pairs_is_refused():
    with pytest.raises(rf.RankfillError, match="each pair needs two names"):
        rf.locate([("a", "b", 3), 5])
