"""What the experiments share: the methods compared, their instances, and the worker processes."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from rankfill.core.counts import degrees_of_freedom
from rankfill.core.report import Progress
from rankfill.paper.instances import Instance, random_instance
from rankfill.tasks.complete import complete

Row = dict[str, Any]
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

MOST_STEPS = 2000
_RIEMANNIAN = {"solver": "riemannian", "restarts": 0, "penalty": 0, "max_iter": MOST_STEPS}
METHODS: dict[str, dict[str, Any]] = {
    "nuclear norm": {"solver": "nuclear", "max_iter": MOST_STEPS},
    "arbitrary start": _RIEMANNIAN | {"init": "random"},
    "rank-one start": _RIEMANNIAN | {"init": "rank-one"},
    "rank-one start with Ψ": _RIEMANNIAN | {"init": "rank-one", "restarts": 12},
    "spectral start": _RIEMANNIAN | {"init": "spectral"},
    "auto": {},
}
"""The settings that each method passes to `complete`."""


class Trial(NamedTuple):
    """One square instance of the paper's model. Its numbers alone decide every random choice."""

    seed: int
    size: int
    rank: int
    percent: int
    """The chance that an entry is observed."""
    number: int

    def instance(self) -> Instance:
        shape, rng = (self.size, self.size), np.random.default_rng(self)
        oversampling = self.percent / 100 * self.size**2 / degrees_of_freedom(shape, self.rank)
        return random_instance(shape, self.rank, oversampling, rng, repaired=False)

    def rng(self) -> np.random.Generator:
        """For a solver. It must not replay the draws that made the matrix."""
        return np.random.default_rng([*self, 1])

    def error(self, method: str, progress: Progress | None = None) -> float:
        """The relative error of a method's answer over the whole matrix."""
        instance, settings = self.instance(), METHODS[method]
        fit = complete(
            instance.data, self.rank, threads=1, rng=self.rng(), progress=progress, **settings
        )
        return instance.error(fit.factors)


@contextmanager
def workers(count: int) -> Iterator[Mapper]:
    """An ordered map over `count` processes. Small fits spend too long in Python for threads."""
    executor = ProcessPoolExecutor(count, get_context("spawn"), _prepare_worker)

    def mapper(function: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
        with _interrupts_held():
            results = (executor.map if count > 1 else map)(function, jobs)
        return list(tqdm(results, total=len(jobs), unit="trial", disable=None, leave=False))

    try:
        with threadpool_limits(1):
            yield mapper
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers started meanwhile inherit the mask, so Ctrl-C cannot break into their imports."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threadpool_limits(1)
