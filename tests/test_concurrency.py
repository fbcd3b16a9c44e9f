"""Fits give their usual answers beside other threads and in forked processes."""

import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import rankfill as rf
from rankfill.kernels.jit import kernel
from tests.support import low_rank, nan

PATIENCE_SECONDS = 60

needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


def complete(seed):
    return rf.complete(low_rank((300, 200), 3, 0.4, seed, 0.1)[1], 3, threads=2).to_dense()


def impute(seed):
    return rf.Imputer().fit_transform(low_rank((40, 6), 2, 0.8, seed, 0.1)[1])


def recommend(seed):
    data = low_rank((40, 30), 2, 0.5, seed, 0.1)[1]
    seen = ~np.isnan(data)
    return rf.Recommender(threads=2).fit(*seen.nonzero(), data[seen]).predict(*(~seen).nonzero())


def locate(seed):
    points = np.random.default_rng(seed).random((25, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return rf.locate(np.where(distances < 0.6, distances, nan)).points


jobs = pytest.mark.parametrize("job", [complete, impute, recommend, locate])


def in_a_fork(job, *args):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(job, args).get(PATIENCE_SECONDS)


@jobs
def test_two_threads_at_once(job):
    alone = [job(seed) for seed in range(4)]
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as threads:
        blas = threadpool_info()
        for together, expected in zip(threads.map(job, range(4)), alone, strict=True):
            assert_allclose(together, expected, atol=1e-9)
        assert threadpool_info() == blas


@needs_fork
@jobs
def test_after_a_fork(job):
    expected = job(0)
    assert_allclose(in_a_fork(job, 0), expected, atol=1e-9)


@needs_fork
def test_after_a_fork_while_another_thread_fits():
    expected, fitting, forked = complete(0), threading.Event(), threading.Event()

    def keep_fitting():
        data = low_rank((300, 200), 3, 0.4, 1, 0.1)[1]
        while not forked.is_set():
            rf.complete(data, threads=2, progress=lambda _: fitting.set())

    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(keep_fitting)
        try:
            assert fitting.wait(PATIENCE_SECONDS)
            for _ in range(5):
                assert_allclose(in_a_fork(complete, 0), expected, atol=1e-9)
        finally:
            forked.set()
        other.result()


def double_with_a_new_kernel(value):
    return kernel(lambda x: 2 * x)(value)


@needs_fork
def test_after_a_fork_while_another_thread_compiles():
    compiling = threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            compiling.set()
            time.sleep(0.3)

    with ThreadPoolExecutor(1) as threads:
        threads.submit(compile_slowly)
        compiling.wait()
        assert in_a_fork(double_with_a_new_kernel, 21) == 42
