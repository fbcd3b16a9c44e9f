"""Entries in blocks give what the same entries give whole."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.backends import spread
from rankfill.backends.blocks import Blocks
from rankfill.backends.exchange import open_exchange
from rankfill.backends.pool import Pool
from rankfill.backends.split import Split
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.prior import Prior
from rankfill.strategy.peeling import Peeling
from tests.scale.problems import low_rank
from tests.support import weighted_problem


@pytest.fixture(params=[(130, 23), (23, 130)], ids=["tall", "wide"])
def problem(request, monkeypatch):
    monkeypatch.setattr(spread, "_BLOCK_ENTRIES", 100)
    monkeypatch.setattr(spread, "_ENTRIES_PER_PARTNER", 1)
    whole, _, _, factors = weighted_problem(request.param, 9, 0)
    split = Split(spread.Spread.of(whole.entries, Blocks(Pool())))
    assert split.spread.layout.n_blocks > 4
    return whole, split, factors


@pytest.mark.parametrize("side", [ROWS, COLS])
def test_operations(problem, side):
    whole, split, factors = problem
    prior = Prior(np.random.default_rng(1).random(factors[side].shape), np.eye(9))
    results = []
    for backend in (whole, split):
        entries, other = backend.entries, factors[1 - side]
        solved = backend.solve(side, other, prior, measure=True, keep_covariances=True)
        drawn = backend.lottery(np.random.default_rng(2))
        results.append(
            (
                *solved,
                backend.multiply(side, entries.weights * backend.residuals(factors), other),
                backend.multiply(side, None, other),
                backend.linearised(factors)(side, factors.times(2.0)),
                entries.select(drawn < 0.3).degrees[side],
                [entries.values.min(), entries.values.max(), entries.weights @ entries.values],
            )
        )
    for expected, found in zip(*results, strict=True):
        assert_allclose(found, expected, atol=1e-9)


def test_stored_messages(problem):
    whole, split, factors = problem
    results = []
    for backend in (whole, split):
        exchange = open_exchange(backend, factors, 1.0, (None, None), np.float64, 0)
        for side in (ROWS, COLS):
            exchange.transform(side, np.eye(9)[::-1])
            swept = exchange.sweep([Prior.ridge(9, 1.0)] * 2, 0.5, 0.2)
        results.append([*swept.factors, *(own.scatter for own in swept.moments), *swept[2:6]])
    for expected, found in zip(*results, strict=True):
        assert_allclose(found, expected, atol=1e-8)


def test_entries_come_back_in_order(problem):
    whole, split, _ = problem
    kept = [np.arange(size) % 3 > 0 for size in whole.entries.shape]
    for expected, found in zip(
        whole.entries.submatrix(*kept).arrays,
        split.entries.submatrix(*kept).whole().arrays,
        strict=True,
    ):
        assert_array_equal(found, expected)


def test_peeling_fetches_what_it_needs(problem):
    whole, split, _ = problem
    peelings = [
        Peeling(
            backend.on(backend.entries.select(backend.lottery(np.random.default_rng(3)) < 0.3)), 4
        )
        for backend in (whole, split)
    ]
    assert (peelings[0].degrees[~peelings[0].kept] > 4).any() or not peelings[0].kept.all()
    assert_array_equal(peelings[1].kept, peelings[0].kept)
    core = peelings[0].restrict(problem[2].balanced(4))
    for expected, found in zip(*(peeling.extend(core) for peeling in peelings), strict=True):
        assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(7, 5), (10**8, 10**8)])
def test_sorting_merges_repeats_at_any_shape(shape):
    rng = np.random.default_rng(4)
    rows, cols = rng.integers(0, 7, 3000), rng.integers(0, 5, 3000)
    values = rng.standard_normal(3000)
    entries = Entries.merged(rf.Observations(rows, cols, values, shape))
    means = [values[(rows == row) & (cols == col)].mean() for row in range(7) for col in range(5)]
    assert_allclose(entries.values, means)


def test_relayed_ratings_are_as_accurate_and_as_honest(ratings, request):
    train, test = ratings
    stored = test.rmse(rf.Recommender().fit(*train).predict(*test[:2]))
    request.getfixturevalue("relayed")
    model, threaded = (rf.Recommender(threads=threads).fit(*train) for threads in (1, 3))
    assert_array_equal(model.predict(*test[:2]), threaded.predict(*test[:2]))
    error = test.rmse(model.predict(*test[:2]))
    assert error != stored
    assert error < 1.004 * stored
    assert model.report.estimated_error == pytest.approx(error, rel=0.03)
    low, high = model.interval(*test[:2])
    assert np.mean((low <= test.values) & (test.values <= high)) == pytest.approx(0.9, abs=0.03)


def test_one_overwhelming_weight_does_not_flatter_the_error(ratings, relayed):
    train, test = ratings
    model = rf.Recommender().fit(*train, np.append(1e6, np.ones(len(train.values) - 1)))
    assert model.report.estimated_error > 0.2 * test.rmse(model.predict(*test[:2]))


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("shape", [(2000, 80), (80, 2000)])
def test_relayed_completion_learns_the_rank_and_the_noise(relayed, shape, noise):
    truth, seen = low_rank(shape, 3, 0.25, noise)
    fit = rf.complete(seen)
    assert fit.rank == 3
    assert fit.report.noise == pytest.approx(noise, abs=0.01)
    assert np.sqrt(np.mean((fit.to_dense() - truth) ** 2)) < 1e-8 + 0.5 * noise
