"""The table model's numerical parts against dense references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import multivariate_t

from rankfill.kernels import smoothing
from rankfill.tasks.tables import packed
from rankfill.tasks.tables.blend import blend_weights
from rankfill.tasks.tables.factor_model import FactorModel
from rankfill.tasks.tables.mixtures import Recipe, start_mixtures
from rankfill.tasks.tables.observed import Observed
from rankfill.tasks.tables.runs import hide_runs
from rankfill.tasks.tables.views import View


def conditional(covariance, deviations, wanted, given):
    """The mean and covariance of some coordinates of a centred normal vector, given others."""
    gain = np.linalg.solve(covariance[np.ix_(given, given)], covariance[np.ix_(given, wanted)]).T
    rest = covariance[np.ix_(wanted, wanted)] - gain @ covariance[np.ix_(given, wanted)]
    return gain @ deviations[given], rest


def others(row, col):
    return np.setdiff1d(np.flatnonzero(~np.isnan(row)), col)


@pytest.fixture
def factors(rng):
    loadings = rng.normal(size=(7, 3))
    return FactorModel(rng.normal(size=7), loadings, 0 * loadings, rng.uniform(0.1, 1, 7))


def test_factor_model_predicts_each_cell_from_the_others(factors, low_rank, hide):
    rows = hide(low_rank(6, 7, 3))
    belief = factors.predict(rows)
    for i, j in np.ndindex(rows.shape):
        deviations = rows[i] - factors.offset
        mean, variance = conditional(factors.covariance(), deviations, [j], others(rows[i], j))
        assert_allclose(belief.at(i, j), [mean.item() + factors.offset[j], variance.item()])


def test_mixture_kernels(factors, low_rank, hide, rng):
    recipes = Recipe(1, 0, 1), Recipe(10, 5, 1)
    mixtures = start_mixtures(hide(low_rank(60, 7, 3, 0.5)), factors, recipes, rng)
    bank, centres = mixtures.bank, mixtures.centres()
    covariances = np.linalg.inv(bank.precisions.reshape(2, 49, 8).mT.reshape(16, 7, 7))
    rows, own = hide(low_rank(3, 7, 3), 0.35), range(1, 11)

    def parts(row, wanted, given):
        """Each component's share, mean, normal covariance and squared distance."""
        logs, found = [], []
        for k in own:
            block, deviations = covariances[k][np.ix_(given, given)], row - centres[k]
            weight = bank.log_heights[k] + np.linalg.slogdet(covariances[k])[1] / 2
            logs.append(weight + multivariate_t.logpdf(deviations[given], None, block, 10))
            distance = deviations[given] @ np.linalg.solve(block, deviations[given])
            found.append((*conditional(covariances[k], deviations, wanted, given), distance))
        return softmax(logs), *map(np.array, zip(*found, strict=True))

    belief = mixtures.predict(rows, True)
    for i, j in np.ndindex(rows.shape):
        given = others(rows[i], j)
        shares, means, variances, distances = parts(rows[i], [j], given)
        means = means.ravel() + centres[own, j]
        variances = variances.ravel() * (10 + distances) / (8 + len(given))
        expected = shares @ means, shares @ (variances + (means - shares @ means) ** 2)
        assert_allclose(belief.at(1, i, j), expected)

    gaps, given = np.flatnonzero(np.isnan(rows[0])), others(rows[0], [])
    shares, means, variances, distances = parts(rows[0], gaps, given)
    moments, best = mixtures.gather(rows[:1]), shares.argmax()
    deviations = rows[0] - centres[own[best]]
    deviations[gaps] = means[best]
    squares = (10 + len(given)) / (10 + distances[best]) * np.outer(deviations, deviations)
    squares[np.ix_(gaps, gaps)] += variances[best]
    assert_allclose(moments.squares[own[best]], shares[best] * squares)


@pytest.mark.parametrize("setting", [(0.9, 0.0, 0.5), (0.95, 0.7, 0.1)])
def test_smoothing_is_gaussian_conditioning(rng, hide, setting):
    memory, momentum, noise = setting
    lags = np.subtract.outer(np.arange(600), np.arange(600))
    level, slope = (np.tril(rate ** np.abs(lags)) for rate in (memory, momentum))
    response = (level @ slope)[-25:]
    covariance = response @ response.T + noise / (1 - momentum**2) * np.eye(25)
    series, (means, variances) = hide(rng.normal(size=(1, 25))), np.empty((2, 1, 25))
    smoothing.smooth(series, np.array([setting]), means, variances)
    for t in range(25):
        mean, variance = conditional(covariance, series[0], [t], others(series[0], t))
        assert_allclose([means[0, t], variances[0, t]], [mean.item(), variance.item()])


def test_blend_weights_minimise_the_error(rng):
    errors = rng.normal(size=(5, 5)) @ rng.normal(size=(5, 50_000)) + 2 * rng.normal(size=50_000)
    gram = errors @ errors.T / 50_000
    sums_to_one = {"type": "eq", "fun": lambda w: w.sum() - 1}
    best = minimize(lambda w: w @ gram @ w, [0.2] * 5, bounds=[(0, 1)] * 5, constraints=sums_to_one)
    assert_allclose(blend_weights(errors, np.zeros(50_000, int), 1)[:, 0], best.x, atol=0.01)


def test_hidden_runs_resemble_the_gaps(rng):
    gaps = np.zeros((5000, 4), bool)
    for first in range(100, 4900, 200):
        gaps[first : first + 10, :2] = True
    hidden = hide_runs(gaps, rng)
    assert not (hidden & gaps).any()
    assert not hidden[:, 2:].any()
    assert (hidden[:, 0] == hidden[:, 1]).all()
    assert 8 < hidden[:, 0].sum() / (np.diff(hidden[:, 0].astype(int)) == 1).sum() < 15


@pytest.mark.parametrize(("count", "rank"), [(1, 1), (8, 3), (21, 17)])
def test_packed_solves_match_numpy(count, rank):
    rng = np.random.default_rng(rank)
    roots = rng.normal(size=(count, rank, rank + 2))
    full, owners = roots @ roots.mT, rng.integers(count, size=30)
    matrices, vectors = (
        np.ascontiguousarray(full[:, *packed.triangle(rank)]),
        rng.normal(size=(30, rank)),
    )
    expected = np.linalg.solve(full[owners], vectors[:, :, None])[:, :, 0]
    packed.solve(matrices, vectors, owners)
    np.testing.assert_allclose(vectors, expected, atol=1e-10)
    np.testing.assert_allclose(packed.unpack(matrices, rank), np.linalg.inv(full), atol=1e-10)


def test_rows_with_the_same_gaps_share_a_group():
    gaps = np.random.default_rng(0).random((300, 11)) < 0.1
    observed = Observed.of(np.where(gaps, np.nan, 2.0))
    assert len(observed.patterns) == len(np.unique(gaps, axis=0))
    np.testing.assert_array_equal(observed.patterns[observed.groups], ~gaps)


def test_columns_that_gain_nothing_from_logarithms_get_no_second_view():
    rows = np.random.default_rng(0).normal(size=(2000, 30)) + 20 * (np.arange(30) % 2)
    assert not View.logarithmic(rows, rows.min(axis=0)).logged.any()
    rows[:, 0] = np.exp(rows[:, 0])
    assert View.logarithmic(rows, rows.min(axis=0)).logged[0]
