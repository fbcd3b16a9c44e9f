"""The threads of one fit."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the controller looks for it.
from threadpoolctl import ThreadpoolController


class Pool:
    """Runs serial kernels side by side. Unlike Numba's own threads, this survives a fork."""

    def __init__(self, size: int = 1, executor: ThreadPoolExecutor | None = None) -> None:
        self.size = size
        self._executor = executor

    def share(self, n_blocks: int, work: Callable[[Iterator[int]], None]) -> None:
        """Call `work` on each thread; between them, the calls meet each block number once."""
        blocks = iter(range(n_blocks))
        helpers = []
        if self._executor is not None:
            helpers = [
                self._executor.submit(work, blocks) for _ in range(min(self.size, n_blocks) - 1)
            ]
        try:
            work(blocks)
        finally:
            for _ in blocks:  # After Ctrl-C, leave the other threads nothing to start on.
                pass
        for helper in helpers:
            helper.result()

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        results: list[Any] = [None] * len(items)

        def work(numbers: Iterator[int]) -> None:
            for number in numbers:
                results[number] = function(items[number])

        self.share(len(items), work)
        return results


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextmanager
def open_pool(threads: int | None = None) -> Iterator[Pool]:
    """A pool of `threads` threads, by default one for each core that this process may use."""
    threads = threads or usable_cores()
    with _serial_blas, ThreadPoolExecutor(max(threads - 1, 1), "rankfill") as executor:
        yield Pool(threads, executor)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs. The setting is process-wide, so count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()
        if hasattr(os, "register_at_fork"):  # A child must not inherit the lock held.
            release = self._lock.release
            os.register_at_fork(
                before=self._lock.acquire, after_in_parent=release, after_in_child=release
            )

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.close()


_serial_blas = _SerialBlas()
