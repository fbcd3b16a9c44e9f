"""What holds for any input: tiny, repeated, coincident, inconsistent or in pieces."""

import numpy as np
import pytest

import rankfill as rf
from benchmarks.positioning_cases import scattered, sensors, within


def awkward_problem(rng):
    n_points, dim = rng.integers(2, 14), rng.integers(1, 5)
    truth = rng.integers(0, 3, (n_points, dim)) + rng.choice([0, 1]) * rng.random((n_points, dim))
    first = rng.integers(n_points, size=rng.integers(1, 5 * n_points))
    second = (first + rng.integers(1, n_points, len(first))) % n_points
    values = np.linalg.norm(truth[first] - truth[second], axis=1)
    values *= rng.lognormal(0, rng.choice([0, 0.02, 1]), len(values))
    weights = rng.lognormal(0, rng.choice([0, 3]), len(values))
    data = rf.Observations(first, second, values, (n_points, n_points), weights)
    anchors = dict(enumerate(truth[: rng.integers(n_points + 1) * rng.integers(2)]))
    return data, {
        "dim": dim,
        "anchors": anchors,
        "robust": rng.random() < 0.7,
        "bias": rng.random() < 0.2,
    }


@pytest.mark.parametrize("seed", range(50, 90))
def test_the_result_is_consistent_with_itself(seed):
    data, options = awkward_problem(np.random.default_rng(seed))
    where = rf.locate(data, **options)
    report, ranges = where.report, where.ranges
    assert np.array_equal(np.isfinite(where.points).all(axis=1), report.groups >= 0)
    for index, point in options["anchors"].items():
        assert where[index].tolist() == point.tolist()
        assert index not in report.undetermined
    lengths = where.distance(ranges.first, ranges.second)
    assert lengths + report.bias == pytest.approx(ranges.fitted, abs=1e-5)
    assert len(report.wild) == ranges.wild.sum()
    assert options["robust"] or not report.wild
    assert np.isinf(report.uncertainty[report.flexible]).all()
    assert not (report.uncertainty < 0).any()


SURVEYS = {
    "short ranges": lambda rng: sensors("C", 150, rng, 20),
    "scattered": lambda rng: scattered(40, 2, 4.0, rng),
    "full": lambda rng: within(rng.random((40, 2)), 2),
    "tiny": lambda rng: within(rng.random((8, 2)), 2),
}


@pytest.mark.parametrize("kind", SURVEYS)
@pytest.mark.parametrize(("scale", "noise", "n_anchors"), [(1e-100, 0, 4), (1e100, 0.01, 0)])
def test_scale_and_order_leave_the_map_alone(kind, scale, noise, n_anchors):
    rng = np.random.default_rng(0)
    survey = SURVEYS[kind](rng).noisy(noise, rng)
    names, order = rng.permutation(len(survey.truth)), rng.permutation(len(survey.values))
    given = [names[survey.second[order]], names[survey.first[order]], scale * survey.values[order]]
    given += [np.full(len(order), 1 / scale), scale * survey.truth]
    kept = [array.copy() for array in given]
    first = rf.locate(survey.data, anchors=dict(enumerate(survey.truth[:n_anchors])))
    second = rf.locate(
        rf.Observations(*given[:3]),
        anchors=dict(zip(names[:n_anchors], given[4], strict=False)),
        weights=given[3],
    )
    assert second.points[names] / scale == pytest.approx(first.points, abs=1e-9 + 1e-3 * noise)
    assert second.report.misfit / scale == pytest.approx(first.report.misfit, rel=1e-4)
    assert sorted(names[first.report.undetermined]) == second.report.undetermined.tolist()
    assert np.isfinite(second.report.uncertainty).all()
    assert all(map(np.array_equal, given, kept))


@pytest.mark.parametrize(
    ("values", "anchor"), [([1e200] * 3, 0), ([1e-200] * 3, 0), ([1, 1, 1e80], 0), ([1] * 3, 1e80)]
)
def test_sizes_that_would_overflow_are_refused(values, anchor):
    with pytest.raises(rf.RankfillError, match="limit"):
        rf.locate(rf.Observations([0, 0, 1], [1, 2, 2], values), 1, {0: 0, 1: anchor})


def test_more_distances_than_memory_holds_are_refused():
    size = 2_000_000
    where = rf.locate(rf.Observations([0], [1], [1.0], (size, size)))
    for ask in (where.to_dense, lambda: where.distance(np.arange(size)[:, None], np.arange(size))):
        with pytest.raises(rf.RankfillError, match="memory"):
            ask()
