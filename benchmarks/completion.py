"""Exact recovery, rank learning and speed of `complete`, with default settings."""

from itertools import product

import numpy as np
import scipy.io
from scipy.sparse.linalg import svds

import rankfill as rf
from benchmarks.common import data_folder, run_cases, timed
from benchmarks.peers import cmfrec_sweep_seconds, posterior_mean, pymanopt_seconds
from rankfill.paper.instances import RECOVERED, Instance, random_instance
from rankfill.tasks.table import fill_table

TRIALS = 20
SQUARE = (1000, 1000)
# Root mean squares on the observed entries, from Hong and Fitzgibbon (2015), table 4.
BEST_KNOWN = {"dino_trimmed": (4, 1.084673), "giraffe": (6, 0.322795)}


def _trials(rng, shape, rank, oversampling, *, told=True, **options):
    rf.complete(random_instance((200, 200), 3, 1.3, rng).data, 3)  # Load the kernels.
    for _ in range(TRIALS):
        instance = random_instance(shape, rank, oversampling, rng, **options)
        yield instance, *timed(rf.complete, instance.data, rank if told else None, rng=rng)


def _recovery(title, trials, most_seconds=np.inf):
    results = [(each.error(fit.factors) < RECOVERED, seconds) for each, fit, seconds in trials]
    count, median = (
        sum(result[0] for result in results),
        np.median([result[1] for result in results]),
    )
    target = "19 of 20" + (f", median under {most_seconds} s" if most_seconds < np.inf else "")
    return (
        title,
        target,
        f"{count} of 20, median {median:.2f} s",
        count >= 19 and median < most_seconds,
    )


def counting_limit(rng):
    yield _recovery(
        "1000², rank 5, κ = 10, ρ = 1.05", _trials(rng, SQUARE, 5, 1.05, condition=10), 1
    )
    yield _recovery("1000², rank 5, κ = 1e5, ρ = 1.2", _trials(rng, SQUARE, 5, 1.2, condition=1e5))
    for rank in (29, 33):
        yield _recovery(f"50², rank {rank}, ρ = 1.04", _trials(rng, (50, 50), rank, 1.04))


def _error_where_determined(instance, fit):
    """That error, and the larger of the numbers of rows and of columns left out of it."""
    loose = fit.report.undetermined_rows, fit.report.undetermined_cols
    truth, found = (
        [np.delete(factor, nodes, axis=0) for factor, nodes in zip(pair, loose, strict=True)]
        for pair in ((instance.left, instance.right), fit.factors)
    )
    return Instance(*truth, instance.data).error(found), max(map(len, loose))


def bernoulli(rng):
    errors, shares = [], []
    for instance, fit, _ in _trials(rng, SQUARE, 5, 1.15, condition=10, repaired=False):
        error, loose = _error_where_determined(instance, fit)
        errors.append(error)
        shares.append(loose / 1000)
    yield (
        "Bernoulli mask, 1000², rank 5, ρ = 1.15",
        "exact where not reported undetermined; at most 6% are",
        f"worst of 20: error {max(errors):.0e}, {max(shares):.1%}",
        max(errors) < RECOVERED and max(shares) <= 0.06,
    )


def small(rng):
    """A miss is excused only where a second exact completion is in hand."""
    for name, stretch in (("square", (1, 1)), ("wide", (1, 4)), ("tall", (4, 1))):
        recovered = missed = ambiguous = 0
        while recovered + missed < 300:
            shape, rank = (
                tuple(int(n) for n in rng.integers(20, 31) * np.array(stretch)),
                int(rng.integers(2, 11)),
            )
            try:
                instance = random_instance(shape, rank, rng.uniform(1.1, 1.6), rng)
            except ValueError:  # Too few entries to give every row and column rank + 1.
                continue
            fit = rf.complete(instance.data, rank, rng=rng)
            if instance.error(fit.factors) < RECOVERED:
                recovered += 1
            elif fit.report.status == "exact":
                ambiguous += 1
            else:
                missed += 1
        yield (
            f"n = 20 to 30, rank 2 to 10, ρ = 1.1 to 1.6, {name}",
            "98% of those with a single completion",
            f"{recovered} of 300; {ambiguous} more had two",
            recovered >= 294,
        )


def learned_rank(rng):
    trials = _trials(rng, SQUARE, 5, 1.5, told=False, condition=10)
    count = sum(fit.rank == 5 and each.error(fit.factors) < RECOVERED for each, fit, _ in trials)
    yield "rank not given, exact, ρ = 1.5", "right rank, recovered", f"{count} of 20", count == 20
    ratios = []
    for instance, fit, _ in _trials(rng, (300, 300), 5, 4, told=False, noise=0.1):
        told = posterior_mean(instance, noise=0.1, rng=rng)
        ratios.append(instance.error(fit.factors) / instance.error(told))
    yield (
        "rank not given, 300², 10% noise, ρ = 4",
        "within 5% of a Gibbs sampler told the rank and noise",
        f"worst of 20: {max(ratios) - 1:+.1%}",
        max(ratios) <= 1.05,
    )


def beside_pymanopt(rng):
    """The whole call, to 1e-10 and with its report, beside the peer's time to 1e-6."""
    rf.complete(random_instance((200, 200), 3, 3, rng).data, 3)
    for shape, rank, oversampling, target in (
        (SQUARE, 5, 3, 25),
        ((1500, 600), 20, 3, 5),
        ((50, 50), 33, 1.04, 10),
    ):
        ours, theirs = [], []
        for _ in range(15):
            instance = random_instance(shape, rank, oversampling, rng)
            fit, seconds = timed(rf.complete, instance.data, rank, threads=1, rng=rng)
            peer = pymanopt_seconds(instance, rank, 1e-6, give_up=3.0)
            if peer is not None:  # The peer's failures are not counted against it.
                ours.append(seconds if instance.error(fit.factors) < 1e-6 else np.inf)
                theirs.append(peer)
        ratio = np.median(theirs) / np.median(ours)
        yield (
            f"{shape[0]} × {shape[1]}, rank {rank}, ρ = {oversampling}, beside pymanopt",
            f"{target}x",
            f"{ratio:.1f}x ({1e3 * np.median(ours):.0f} ms and {1e3 * np.median(theirs):.0f} ms)",
            ratio >= target,
        )


def _table(rng, shape, rank, missing, noise):
    truth = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    data = truth + noise * truth.std() * rng.standard_normal(shape)
    return truth, np.where(rng.random(shape) < missing, np.nan, data)


def small_table(rng):
    rf.complete(_table(rng, (100, 20), 3, 0.5, 0.1)[1])
    for shares in ((0.0, 0.1, 0.3, 0.5, 0.7), (0.8, 0.9)):
        seconds = np.array(
            [
                [
                    timed(rf.complete, _table(rng, (100, 20), rank, share, noise)[1], told)[1]
                    for _ in range(9)
                ]
                for share, rank, noise in product(shares, (2, 5), (0.0, 0.1))
                for told in (rank, None)
            ]
        )
        medians = 1e3 * np.median(seconds, axis=1)
        yield (
            f"100 × 20, {shares[0]:.0%} to {shares[-1]:.0%} missing",
            "20 ms",
            f"medians of {medians.min():.0f} to {medians.max():.0f} ms; "
            f"{np.mean(seconds <= 0.02):.0%} in time, slowest {1e3 * seconds.max():.0f} ms",
            medians.max() <= 20,
        )


def large(rng):
    rf.complete(random_instance((200, 200), 3, 1.3, rng).data, 3)
    for repaired in (True, False):
        instance = random_instance((100_000, 100_000), 5, 2.5, rng, repaired=repaired)
        for rank in (5, None):
            fit, seconds = timed(rf.complete, instance.data, rank, threads=2, rng=rng)
            error, loose = _error_where_determined(instance, fit)
            yield (
                f"100,000², rank 5{'' if rank else ' not given'}, ρ = 2.5, "
                f"{'repaired' if repaired else 'Bernoulli'} mask, two threads",
                "recovered in 6 s",
                f"{seconds:.1f} s, error {error:.0e}, {loose} undetermined",
                error < RECOVERED and seconds <= 6 and loose <= (0 if repaired else 10),
            )


def _iterated_svd_seconds(data, rank, truth, target, warm):
    """Fill the gaps from a truncated SVD over and over, until the error is at the `target`.

    If `warm`, one power step from the last basis stands in for each SVD.
    """
    gaps = np.isnan(data)
    filled, right = np.where(gaps, 0.0, data), np.eye(data.shape[1], rank)

    def step():
        nonlocal right
        if warm:
            right = np.linalg.qr(filled.T @ (filled @ right)).Q
        else:
            right = svds(filled, rank, return_singular_vectors="vh", rng=0)[2].T
        estimate = (filled @ right) @ right.T
        np.copyto(filled, estimate, where=gaps)
        return estimate

    total = 0.0
    while total < 2:
        estimate, seconds = timed(step)
        total += seconds
        if np.linalg.norm(estimate - truth) <= target:
            return total
    return np.inf


def beside_iterated_svd(rng):
    """The peers are told the rank, and when they are within 0.1% of rankfill's error, or 1e-9."""
    rf.complete(_table(rng, (200, 100), 3, 0.1, 0.1)[1], 3)
    for (shape, rank, missing), noise in product(
        (((1000, 500), 10, 0.05), ((20_000, 30), 4, 0.3), ((400, 400), 60, 0.3)), (0.0, 0.1)
    ):
        truth, data = _table(rng, shape, rank, missing, noise)
        runs = [timed(rf.complete, data, rank, threads=1) for _ in range(3)]
        ours, untold = min(run[1] for run in runs), timed(rf.complete, data, threads=1)[1]
        error = np.linalg.norm(runs[0][0].to_dense() - truth)
        target = max(1.001 * error, 1e-9 * np.linalg.norm(truth))
        usual, warm = (_iterated_svd_seconds(data, rank, truth, target, w) for w in (False, True))
        yield (
            f"{shape[0]} × {shape[1]}, rank {rank}, {missing:.0%} missing, {noise:.0%} noise",
            "no slower than iterated SVD",
            f"{1e3 * ours:.0f} ms ({1e3 * untold:.0f} without the rank); ARPACK {1e3 * usual:.0f} "
            f"ms, power steps {1e3 * warm:.0f} ms",
            ours <= min(usual, warm),
        )


def als_sweep(rng):
    data = random_instance((6000, 3700), 32, 3.233, rng, noise=0.3, repaired=False).data

    def sweep_seconds(threads):
        options = {"solver": "als", "init": "random", "penalty": 1.0, "restarts": 0, "max_iter": 12}
        history = rf.complete(data, 32, threads=threads, **options).report.history
        return np.median(np.diff([step.seconds for step in history]))

    one, two, theirs = sweep_seconds(1), sweep_seconds(2), cmfrec_sweep_seconds(data, 32)
    measured = f"{theirs / one:.1f}x ({1e3 * one:.0f} ms and {1e3 * theirs:.0f} ms)"
    yield (
        "ALS sweep, 1M entries, rank 32, beside cmfrec's Cholesky",
        "4x",
        measured,
        theirs >= 4 * one,
    )
    yield "the same on two threads", "1.7x one", f"{one / two:.2f}x", one >= 1.7 * two


def public_data(rng):
    if (folder := data_folder()) is None:
        print("| vision and tecator | | skipped: RANKFILL_DATA is not set | |")
        return
    for name, (rank, best) in BEST_KNOWN.items():
        tracks = scipy.io.loadmat(folder / "vision" / f"{name}.mat")
        data = np.where(tracks["W"] > 0, tracks["M"], np.nan)
        runs = [timed(rf.complete, data, rank, penalty=0, rng=rng) for _ in range(10)]
        count = sum(
            np.sqrt(np.nanmean((fit.to_dense() - data) ** 2)) < best + 1e-6 for fit, _ in runs
        )
        measured = f"{count} of 10, median {np.median([seconds for _, seconds in runs]):.1f} s"
        yield f"{name}, rank {rank}, penalty=0", "best known optimum, 9 of 10", measured, count >= 9
    spectra = np.loadtxt(folder / "tecator.csv", delimiter=",", skiprows=1)
    hidden = rng.random(spectra.shape) < 0.3
    misses = (fill_table(np.where(hidden, np.nan, spectra)).values - spectra) / spectra.std(axis=0)
    error = np.sqrt(np.mean(misses[hidden] ** 2))
    yield (
        "tecator, 30% blanked, as `rankfill fill`",
        "0.0005 column deviations",
        f"{error:.5f}",
        error < 5e-4,
    )


if __name__ == "__main__":
    run_cases(
        __doc__,
        [
            counting_limit,
            bernoulli,
            small,
            learned_rank,
            beside_pymanopt,
            als_sweep,
            public_data,
            small_table,
            large,
            beside_iterated_svd,
        ],
    )
