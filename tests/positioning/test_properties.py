"""What holds for any input: tiny, repeated, coincident, inconsistent or in pieces."""

import numpy as np
import pytest

import rankfill as rf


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
