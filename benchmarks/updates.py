"""Updating a fitted model: its accuracy beside a refit and beside GROUSE, and its cost."""

import numpy as np
from scipy.linalg import expm

import rankfill as rf
from benchmarks.common import run_cases, timed
from benchmarks.rating_sets import movielens, synthetic
from rankfill.paper.instances import RECOVERED, Instance, random_instance

BATCH = 80
FORGETTING = 0.15


def streamed_ratings(rng):
    if (loaded := movielens()) is None:
        return
    ratings, times = loaded
    seed = rng.integers(2**32)
    train, test = ratings.split(seed)
    times = ratings._replace(values=times).split(seed)[0].values
    rf.Recommender(threads=1).fit(*train).update(*test.take(slice(BATCH)))
    refit, refit_seconds = timed(rf.Recommender(threads=1).fit, *train)
    refit_error = test.rmse(refit.predict(test.users, test.items))
    for name, stream in (("random", train), ("time", train.take(np.argsort(times, kind="stable")))):
        for share, allowed in ((0.8, 0.005), (0.1, 0.01)):
            first = int(share * len(stream.values))
            model = rf.Recommender(threads=1).fit(*stream.take(slice(first)))
            seconds = [
                timed(model.update, *stream.take(slice(begin, begin + BATCH)))[1]
                for begin in range(first, len(stream.values), BATCH)
            ]
            loss = test.rmse(model.predict(test.users, test.items)) - refit_error
            ratio = refit_seconds / np.mean(seconds)
            yield (
                f"ml-latest-small from {share:.0%}, {name} order",
                f"RMSE within {allowed} of a refit; {BATCH} ratings in 1/20 of its time",
                f"{loss:+.4f}; 1/{ratio:.0f} on average ({1e3 * np.mean(seconds):.1f} ms)",
                loss <= allowed and ratio > 20,
            )


def one_rating(rng):
    medians = []
    for size in (1, 10):
        train, test = synthetic(600 * size, 9000 * size, 100_000 * size, rng).split(0)
        model = rf.Recommender(threads=1).fit(*train)
        medians.append(np.median([timed(model.update, *test.take([k]))[1] for k in range(1000)]))
    yield (
        "one rating; then with ten times the users, items and ratings",
        "about 1 ms; at most twice that",
        f"{1e3 * medians[0]:.2f} ms; {1e3 * medians[1]:.2f} ms",
        medians[0] < 1.5e-3 and medians[1] < 2 * medians[0],
    )


def _part(data, places):
    return rf.Observations(data.rows[places], data.cols[places], data.values[places], data.shape)


def exact_stream(rng):
    """Entries arrive 500 at a time. Then the matrix gains a direction, and is measured again."""
    instance = random_instance((1000, 1000), 5, 1.5, rng)
    data, order = instance.data, rng.permutation(len(instance.data))
    fit = rf.complete(_part(data, order[:5000]), 5)
    started_short = fit.report.status == "underdetermined"
    for begin in range(5000, len(order), 500):
        fit = fit.update(_part(data, order[begin : begin + 500]))
    error = instance.error(fit.factors)
    yield (
        "1000², rank 5, streamed from ρ = 0.5 to 1.5",
        "recovered",
        f"error {error:.0e}",
        (started_short and error < RECOVERED),
    )

    left, right = (
        np.column_stack([old, rng.standard_normal(1000)]) for old in (instance.left, instance.right)
    )
    more = random_instance((1000, 1000), 6, 1.0, rng).data
    rows, cols = np.append(data.rows, more.rows), np.append(data.cols, more.cols)
    risen = rf.Observations(rows, cols, np.einsum("er,er->e", left[rows], right[cols]))
    for places in np.array_split(rng.permutation(len(risen)), 20):
        fit = fit.update(_part(risen, places))
    error = Instance(left, right, risen).error(fit.factors)
    yield (
        "its rank rises to 6",
        "followed",
        f"rank {fit.rank}, error {error:.0e}",
        (fit.rank == 6 and error < RECOVERED),
    )


def _grouse(matrix, seen, basis, step, batch):
    """GROUSE (Balzano, Nowak and Recht 2010), with a constant share of its greedy step.

    Like an update, it may revisit a batch's columns once it has seen them all.
    """
    basis, estimate = basis.copy(), np.zeros(matrix.shape)
    for col in range(matrix.shape[1]):
        rows = seen[:, col]
        weights = np.linalg.lstsq(basis[rows], matrix[rows, col])[0]
        guess = basis @ weights
        residual = np.where(rows, matrix[:, col] - guess, 0)
        sizes = np.linalg.norm(guess), np.linalg.norm(residual)
        angle = step * np.arctan(sizes[1] / sizes[0])
        turn = (np.cos(angle) - 1) * guess / sizes[0] + np.sin(angle) * residual / sizes[1]
        basis += np.outer(turn, weights / np.linalg.norm(weights))
        if (col + 1) % batch == 0:
            for recent in range(col + 1 - batch, col + 1):
                rows = seen[:, recent]
                estimate[:, recent] = basis @ np.linalg.lstsq(basis[rows], matrix[rows, recent])[0]
    return estimate


def rotating_subspace(rng):
    """Columns of a 200-row, rank-5 matrix arrive ten at a time, 30% observed."""
    n_rows, rank, n_cols, batch, first = 200, 5, 600, 10, 150
    skew = rng.standard_normal((n_rows, n_rows)) / np.sqrt(2 * n_rows)
    rotation = expm(1e-3 * (skew - skew.T))
    basis = start = np.linalg.qr(rng.standard_normal((n_rows, rank))).Q
    matrix = np.empty((n_rows, n_cols))
    for col in range(n_cols):
        basis = rotation @ basis
        matrix[:, col] = basis @ rng.standard_normal(rank)
    seen = rng.random(matrix.shape) < 0.3
    scored = ~seen & (np.arange(n_cols) >= 2 * first)

    def error(estimate):
        return np.linalg.norm((estimate - matrix)[scored]) / np.linalg.norm(matrix[scored])

    for noise in (0.001, 0.01):
        noisy = matrix + noise * matrix.std() * rng.standard_normal(matrix.shape)
        theirs = min(
            error(_grouse(noisy, seen, start, step, batch)) for step in np.arange(0.4, 2, 0.2)
        )
        estimate = np.zeros(matrix.shape)
        fit = rf.complete(np.where(seen, noisy, np.nan)[:, :first])
        for begin in range(first, n_cols, batch):
            rows, cols = np.nonzero(seen[:, begin : begin + batch])
            fit = fit.update(
                rf.Observations(rows, begin + cols, noisy[rows, begin + cols]),
                forgetting=FORGETTING,
            )
            estimate[:, begin : begin + batch] = fit.to_dense()[:, begin:]
        yield (
            f"rotating subspace, {noise:.1%} noise",
            "half of tuned GROUSE's error",
            f"{error(estimate):.4f} beside {theirs:.4f}",
            error(estimate) <= theirs / 2,
        )


if __name__ == "__main__":
    run_cases(__doc__, [streamed_ratings, one_rating, exact_stream, rotating_subspace])
