"""What is flagged, against constructions and against a plain search for other layouts."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist

import rankfill as rf
from benchmarks.positioning_cases import Survey, scattered, sensors

BODY = list(combinations(range(6), 2))


@pytest.mark.parametrize(
    ("more", "flexible", "mirrored"),
    [
        ([(6, 0)], [6], []),
        ([(6, 0), (6, 0), (0, 6)], [6], []),
        ([(6, 0), (6, 1)], [], [6]),
        ([(6, 0), (6, 1), (6, 2)], [], []),
        (list(combinations([0, 6, 7, 8], 2)), [6, 7, 8], []),
        (list(combinations([0, 1, 6, 7, 8], 2)), [], [6, 7, 8]),
        ([(6, 0), (6, 1), (7, 2), (7, 3), (6, 7)], [], []),
        ([*combinations([6, 7, 8, 9], 2), (6, 0), (7, 1), (8, 2)], [], [6, 7, 8, 9]),
    ],
    ids=["leash", "repeats", "two", "three", "pivot", "hinge", "no trilateration", "three bars"],
)
def test_attachments_to_a_rigid_body(more, flexible, mirrored):
    survey = Survey.of(np.random.default_rng(0).random((np.max(more) + 1, 2)), BODY + more)
    report = rf.locate(survey.data).report
    assert report.flexible.tolist() == flexible
    assert report.mirrored.tolist() == mirrored
    assert np.isinf(report.uncertainty).nonzero()[0].tolist() == flexible


@pytest.mark.parametrize(("height", "flagged"), [(0.003, [6]), (0.3, [])])
def test_neighbours_on_a_line_to_within_the_noise_leave_a_mirror(height, flagged):
    truth = np.array([(0, 0), (1, height), (2, 0), (0, -1), (1, -2), (2, -1), (1.2, 1)])
    survey = Survey.of(truth, [*BODY, (6, 0), (6, 1), (6, 2)]).noisy(
        0.005, np.random.default_rng(1)
    )
    assert rf.locate(survey.data).report.mirrored.tolist() == flagged


@pytest.mark.parametrize("seed", range(8))
def test_no_other_exact_layout_moves_an_unflagged_point(seed):
    rng = np.random.default_rng(seed)
    survey = scattered(9, 2, 1.15, rng)
    kept = np.delete(np.arange(9), rf.locate(survey.data).report.undetermined)

    def residuals(unknowns):
        points = unknowns.reshape(9, 2)
        return np.linalg.norm(points[survey.first] - points[survey.second], axis=1) - survey.values

    starts = survey.truth.ravel() + rng.normal(0, np.linspace(0, 0.6, 10), (18, 10)).T
    fits = [least_squares(residuals, start, gtol=1e-14, max_nfev=40) for start in starts]
    exact = [fit.x.reshape(9, 2) for fit in fits if fit.cost < 1e-20]
    assert exact
    for points in exact:
        assert pdist(points[kept]) == pytest.approx(pdist(survey.truth[kept]), abs=1e-6)


def test_a_sparse_network_is_exact_where_not_flagged():
    survey = sensors("square", 250, np.random.default_rng(3), 8)
    where = rf.locate(survey.data)
    kept = np.delete(np.arange(len(where.points)), where.report.undetermined)
    assert 50 < len(kept) < len(where.points)
    assert survey.error(where.points, kept) < 1e-9
