"""The imputer beside other imputers, each on one thread."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

import rankfill as rf
from benchmarks import table_data as data
from benchmarks.common import data_folder, run_cases, timed
from benchmarks.table_peers import PEERS, interpolation, iterative, soft_impute

# One wild cell can decide a single mask, so ordered tables are scored over several.
ORDERED_MASKS = 5
# Rows, columns, rank and the share hidden.
SHAPES = [
    (100, 20, 3, 0.2),
    (1000, 20, 5, 0.2),
    (10_000, 10, 3, 0.2),
    (2000, 50, 5, 0.01),
    (1000, 100, 5, 0.8),
    (1000, 100, 40, 0.2),
    (10, 20_000, 2, 0.2),
]


def fill(table, ordered=False):
    return rf.Imputer(ordered=ordered, threads=1).fit_transform(table)


def warm_up(rng):
    """Load the compiled kernels, as importing scikit-learn has loaded the peers'."""
    log = data.sensor_log(rng, 60, 4)
    fill(np.where(data.scattered(rng, log.shape), np.nan, log), ordered=True)


def standing(rng, pattern):
    warm_up(rng)
    tables, wins, seconds = data.public_tables(), 0, dict.fromkeys(["ours", *PEERS], 0.0)
    for name, truth in tables.items():
        hidden, errors = data.PATTERNS[pattern](rng, truth.shape), {}
        for method, function in {"ours": fill, **PEERS}.items():
            filled, spent = timed(function, np.where(hidden, np.nan, truth))
            errors[method] = data.error(filled, truth, hidden)
            seconds[method] += spent
        measured = ", ".join(f"{method} {error:.3g}" for method, error in errors.items())
        ours, forest = errors.pop("ours"), errors.pop("forest")
        wins += ours < forest
        yield f"{name}, {pattern}", "below the first three", measured, ours < min(errors.values())
    yield (
        f"below the forest, {pattern}",
        "all but one",
        f"{wins} of {len(tables)}",
        wins + 1 >= len(tables),
    )
    ratio = seconds["forest"] / seconds["ours"]
    times = ", ".join(f"{method} {spent:.1f} s" for method, spent in seconds.items())
    yield f"time, {pattern}", "20x the forest", f"{ratio:.0f}x: {times}", ratio >= 20


def scattered(rng):
    yield from standing(rng, "30%")


def few_gaps(rng):
    yield from standing(rng, "10%")


def many_gaps(rng):
    yield from standing(rng, "60%")


def blocks(rng):
    yield from standing(rng, "blocks")


def runs(rng):
    yield from standing(rng, "runs")


def ordered(rng):
    makers = {"sensor logs": lambda: data.sensor_log(rng)}
    if data_folder():
        makers["GDP by year"] = lambda: np.log(data.gdp()).T
    for name, make in makers.items():
        for pattern in ("30%", "runs"):
            errors = []
            for _ in range(ORDERED_MASKS):
                truth = make()
                hidden = data.PATTERNS[pattern](rng, truth.shape)
                table = np.where(hidden, np.nan, truth)
                fills = fill(table, ordered=None), interpolation(table), fill(table)
                errors.append([data.error(filled, truth, hidden) for filled in fills])
            ours, straight, unordered = np.mean(errors, axis=0)
            saved = 1 - ours / min(straight, unordered)
            measured = f"{ours:.3f}, interpolation {straight:.3f}, unordered {unordered:.3f}"
            yield f"{name}, {pattern}", "10% below both", f"{saved:.1%}: {measured}", saved >= 0.1


def coverage(rng, pattern):
    for name, truth in data.public_tables().items():
        covered = []
        while len(covered) < 5000:  # For scattered gaps, a standard error of half a point.
            hidden = data.PATTERNS[pattern](rng, truth.shape)
            table = np.where(hidden, np.nan, truth)
            low, high = rf.Imputer(threads=1).fit(table).interval(table, 0.9)
            covered.extend(((low <= truth) & (truth <= high))[data.scored(truth, hidden)])
        share = np.mean(covered)
        title = f"{name}, {pattern}, 90% intervals"
        yield title, "87 to 93%", f"{share:.1%}", 0.87 <= share <= 0.93


def intervals(rng):
    for pattern in ("30%", "blocks", "runs"):
        yield from coverage(rng, pattern)


def extrapolation(rng):
    ratios, shares = [], []
    for _ in range(20):
        truth, hidden = data.lost_walks(rng)
        table = np.where(hidden, np.nan, truth)
        imputer = rf.Imputer(ordered=None, threads=1)
        misses = (imputer.fit_transform(table) - truth) / np.nanstd(table, axis=0)
        ratios.append(imputer.report_.estimated_error / np.sqrt(np.mean(misses[hidden] ** 2)))
        low, high = imputer.interval(table, 0.9)
        shares.append(((low <= truth) & (truth <= high))[hidden].mean())
    ratio, share = np.median(ratios), np.mean(shares)
    yield "lost walks, expected over true error", "0.8 to 1.25", f"{ratio:.2f}", 0.8 < ratio < 1.25
    yield "their 90% intervals", "87 to 93%", f"{share:.1%}", 0.87 <= share <= 0.93


def shapes(rng):
    """Beside the more accurate of the quick peers. IterativeImputer is not quick on wide tables."""
    warm_up(rng)
    for n_rows, n_cols, rank, share in SHAPES:
        truth = data.large_table(rng, n_rows, n_cols, rank)
        hidden = data.scattered(rng, truth.shape, share)
        hidden[0] &= ~hidden.all(axis=0)
        methods = {"ours": fill, "SoftImpute": soft_impute}
        if n_cols <= 50:
            methods["IterativeImputer"] = iterative
        results = {}
        for method, function in methods.items():
            filled, seconds = timed(function, np.where(hidden, np.nan, truth))
            results[method] = data.error(filled, truth, hidden), seconds
        (error, seconds), peer = results.pop("ours"), min(results, key=results.get)
        their_error, theirs = results[peer]
        yield (
            f"{n_rows:,} x {n_cols:,}, rank {rank}, {share:.0%} hidden",
            "faster, or 1% more accurate",
            f"{error:.3f} in {seconds:.2f} s, {peer} {their_error:.3f} in {theirs:.2f} s",
            error < 0.99 * their_error or (error < 1.01 * their_error and seconds < theirs),
        )


def large_alone(method, seed):
    """Error, seconds and peak GiB, in a process of its own."""
    rng = np.random.default_rng(seed)
    warm_up(rng)
    truth = data.large_table(rng)
    hidden = data.scattered(rng, truth.shape, 0.2)
    with threadpool_limits(1):
        filled, seconds = timed(method, np.where(hidden, np.nan, truth))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        data.error(filled, truth, hidden),
        seconds,
        peak / 2 ** (30 if sys.platform == "darwin" else 20),
    )


def large(rng):
    seed = rng.integers(2**32)
    # A spawned process would report this one's peak memory as its own.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        (error, seconds, peak), (their_error, theirs, _) = pool.map(
            large_alone, [fill, iterative], [seed, seed]
        )
    measured = f"{theirs / seconds:.1f}x: {seconds:.1f} s against {theirs:.1f} s"
    yield "100,000 x 50, time", "2x IterativeImputer", measured, theirs >= 2 * seconds
    yield "its error", "lower", f"{error:.4f} against {their_error:.4f}", error < their_error
    yield "its memory", "under 2 GiB", f"{peak:.2f} GiB", peak < 2


def small(rng):
    warm_up(rng)
    truth = data.public_tables()["wine"]
    table = np.where(data.scattered(rng, truth.shape), np.nan, truth)
    seconds = np.median([timed(fill, table)[1] for _ in range(5)])
    yield "wine, 178 x 13", "under half a second", f"{seconds:.2f} s", seconds < 0.5


if __name__ == "__main__":
    patterns = [scattered, few_gaps, many_gaps, blocks, runs]
    run_cases(__doc__, [*patterns, ordered, intervals, large, small, shapes, extrapolation])
