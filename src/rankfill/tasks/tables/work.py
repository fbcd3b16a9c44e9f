"""The threads, the clock and the random numbers of one table's fit."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from rankfill.backends.pool import Pool, open_pool
from rankfill.core.arrays import Floats
from rankfill.core.report import Progress, Step
from rankfill.solvers.loop import Run

Item = TypeVar("Item")
Result = TypeVar("Result")

_CELLS_AT_ONCE, _FEWEST_ROWS = 30_000, 128


@dataclass
class Work:
    pool: Pool
    run: Run
    threads: int | None = None
    caller: int = field(default_factory=threading.get_ident)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Call a function on each item, side by side. It must not call this again."""
        results: dict[int, Result] = {}

        def take_turns(numbers: Iterator[int]) -> None:
            for number in numbers:
                results[number] = function(items[number])

        self.pool.share(len(items), take_turns)
        return [results[number] for number in range(len(items))]

    def generators(self, count: int) -> list[np.random.Generator]:
        """One for each job, so that it does not matter which thread takes it."""
        return self.run.rng.spawn(count)

    def step(self, stage: str, rank: int, error: float) -> bool:
        """Record an iteration, and say whether there is time for another."""
        step = Step(stage, rank, self.run.seconds, error)
        self.run.history.append(step)
        if self.run.progress is not None and threading.get_ident() == self.caller:
            self.run.progress(step)
        return not self.run.spent


@contextmanager
def open_work(
    rng: np.random.Generator | None = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> Iterator[Work]:
    limit = math.inf if time_limit is None else time_limit
    run = Run(rng or np.random.default_rng(0), time_limit=limit, progress=progress)
    with open_pool(threads) as pool:
        yield Work(pool, run, threads)


def batches(rows: Floats) -> list[slice]:
    """Slices of rows that bound the memory of a prediction."""
    size = max(_CELLS_AT_ONCE // rows.shape[1], _FEWEST_ROWS)
    return [slice(first, first + size) for first in range(0, len(rows), size)]
