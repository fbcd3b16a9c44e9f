"""Ratings of Netflix's shape, on two threads and on Dask: python -m benchmarks.scale

`netflix` needs 16 GiB and about a quarter of an hour. Memory is measured on Linux only.
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse as sp

import rankfill as rf
from benchmarks.common import run_cases, timed
from benchmarks.rating_sets import netflix_like

RANK, THREADS, GIB = 16, 2, 2**30
# The command, in a process that ends by printing its peak in KiB.
COMMAND = """
import atexit, re, rankfill.cli.main as cli
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
cli.main()
"""


def _write_parquet(ratings, folder, n_files=10):
    folder.mkdir()
    for number, ends in enumerate(
        pairwise(np.linspace(0, len(ratings.values), n_files + 1, dtype=int))
    ):
        part = pa.table(list(ratings.take(slice(*ends))), ["user", "item", "rating"])
        pa.parquet.write_table(part, folder / f"part.{number}.parquet")
    return folder


def _from_parquet_to_model(train, test):
    """Seconds, peak GiB and test error of the command."""
    with tempfile.TemporaryDirectory() as folder:
        ratings, model = _write_parquet(train, Path(folder, "ratings")), Path(folder, "model")
        options = ["-o", model, f"--rank={RANK}", f"--threads={THREADS}"]
        command = [sys.executable, "-c", COMMAND, "fit", ratings, *options]
        result, seconds = timed(subprocess.run, command, check=True, capture_output=True)
        return seconds, int(result.stdout) / 2**20, test.rmse(rf.load(model).predict(*test[:2]))


def _tuned_cmfrec(train, test, grid):
    """The test error, seconds and settings of its best fit with conjugate gradients.

    The test set itself picks the settings, which flatters the peer.
    """
    from cmfrec import CMF

    shape = [max(train[side].max(), test[side].max()) + 1 for side in (0, 1)]
    matrix, fits = sp.coo_matrix((train.values, train[:2]), shape), []
    for rank, penalty in grid:
        model = CMF(rank, penalty, scale_lam=True, nthreads=THREADS, verbose=False)
        model.set_params(precompute_for_predictions=False, finalize_chol=False)
        seconds = timed(model.fit, matrix)[1]
        predictions = np.nan_to_num(model.predict(*test[:2]), nan=train.values.mean())
        fits.append((test.rmse(predictions), seconds, f"rank {rank}, penalty {penalty}"))
    return min(fits)


def _warm(train, **options):
    rf.Recommender(RANK, time_limit=1e-3, **options).fit(*train)


def netflix(rng):
    runs = []
    for count in (10**6, 10**7, 10**8):
        train, test = netflix_like(count, rng)
        if count < 10**8:
            _warm(train)
        runs.append(_from_parquet_to_model(train, test))
    by_user, by_item = (np.bincount(ids) for ids in train[:2])
    skew = f"{np.median(by_user):.0f}, {np.median(by_item):.0f}, {by_item.max():,}"
    yield "Ratings of the median user, the median film and the top film", "", skew, True
    seconds, peak, error = runs[-1]
    title = "100M ratings, from Parquet to model file"
    yield title, "600 s, 12 GiB", f"{seconds:.0f} s, {peak:.1f} GiB", seconds < 600 and peak < 12
    for name, (small, large) in zip(("1M to 10M", "10M to 100M"), pairwise(runs), strict=True):
        time, memory = large[0] / small[0], large[1] / small[1]
        measured = f"{time:.1f}x from {small[0]:.1f} s, {memory:.1f}x from {small[1]:.2f} GiB"
        yield name, "13x the time, 11x the memory", measured, time <= 13 and memory <= 11
    peer, seconds, settings = _tuned_cmfrec(train, test, product([RANK], (0.01, 0.02, 0.035)))
    target = f"cmfrec's {peer:.4f} ({settings}, {seconds:.0f} s)"
    yield "Test RMSE at 100M", target, f"{error:.4f}", error <= peer


def race(rng):
    train, test = netflix_like(10**7, rng)
    peer, peer_seconds, settings = _tuned_cmfrec(train, test, product((16, 32), (0.05, 0.07, 0.09)))
    _warm(train)
    limit = 0.0
    while True:
        limit += peer_seconds / 20
        model = rf.Recommender(RANK, threads=THREADS, time_limit=limit)
        seconds, error = timed(model.fit, *train)[1], test.rmse(model.predict(*test[:2]))
        if error <= peer or model.report.converged:
            break
    target = f"2x cmfrec's {peer_seconds:.1f} s to {peer:.4f} ({settings})"
    measured = f"{seconds:.1f} s to {error:.4f}: {peer_seconds / seconds:.1f}x"
    yield "10M ratings", target, measured, error <= peer and peer_seconds >= 2 * seconds
    for rank in (RANK, None):
        model, seconds = timed(rf.Recommender(rank, threads=THREADS).fit, *train)
        error, title = (
            test.rmse(model.predict(*test[:2])),
            f"The whole fit, rank {model.report.rank}",
        )
        yield title, f"{peer:.4f}", f"{seconds:.1f} s to {error:.4f}", error <= peer


@contextmanager
def _two_workers():
    from distributed import Client

    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "scheduler_kwargs": scheduler, "silence_logs": 50}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


def dask(rng):
    train, test = netflix_like(10**7, rng)

    def fit(**options):
        model = rf.Recommender(RANK, threads=THREADS)
        model, seconds = timed(model.fit, *train, **options)
        return model.predict(*test[:2]), seconds

    _warm(train)
    local, local_seconds = fit()
    with _two_workers() as client, tempfile.TemporaryDirectory() as folder:
        _warm(train, backend=client)
        model = rf.Recommender(RANK, backend=client)
        seconds, far = timed(model.fit, *train)[1], model.predict(*test[:2])
        gap, ratio = np.abs(far - local).max(), seconds / local_seconds
        measured = f"{gap:.0e}, {seconds:.1f} s against {local_seconds:.1f} s: {ratio:.2f}x"
        yield "Two workers, 10M ratings", "1e-4, 1.5x", measured, gap <= 1e-4 and ratio <= 1.5

        victim, steps = next(iter(client.run(os.getpid).values())), []

        def kill(step):
            steps.append(step)
            if len(steps) == 5:
                os.kill(victim, signal.SIGKILL)

        seconds = timed(model.fit, _write_parquet(train, Path(folder, "ratings")), progress=kill)[1]
        gap = np.abs(model.predict(*test[:2]) - far).max()
        yield "From Parquet, a worker killed", "the same", f"{gap:.0e}, {seconds:.1f} s", gap == 0


def traffic(rng):
    """What a sweep sends, from the loopback's counters; and what a worker holds."""
    train, _ = netflix_like(4 * 10**7, rng)
    with _two_workers() as client, tempfile.TemporaryDirectory() as folder:
        ratings, count = _write_parquet(train, Path(folder, "ratings"), 20), len(train.values)
        model = rf.Recommender(RANK, backend=client)
        _warm(train.take(slice(4 * 10**6)), backend=client)
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        idle, marks = sum(worker.memory_info().rss for worker in workers), []

        def mark(step):
            held = sum(worker.memory_info().rss for worker in workers) - idle
            marks.append((step.seconds, psutil.net_io_counters(pernic=True)["lo"].bytes_sent, held))

        seconds = timed(model.fit, ratings, progress=mark)[1]
        sweep_seconds, sent, _ = np.median(np.diff(marks, axis=0), axis=0)
    size = f"{len(model.users):,} x {len(model.items):,}"
    sweeps = f"{seconds:.0f} s, with {len(marks)} sweeps of {sweep_seconds:.2f} s"
    yield f"40M ratings of {size}, from Parquet", "", sweeps, True
    yield "Bytes sent in a sweep", "", f"{sent / 1e6:.1f} MB", True
    yield (
        "Workers' memory",
        "",
        f"{max(mark[2] for mark in marks) / count:.0f} bytes an entry",
        True,
    )


if __name__ == "__main__":
    run_cases(__doc__, [netflix, race, dask, traffic])
