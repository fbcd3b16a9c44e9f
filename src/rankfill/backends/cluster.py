"""Run a function on each block of entries, on the workers of a Dask cluster.

Each worker holds a run of blocks, and works on them as one process would. Tasks are repeatable
and their inputs are never scattered, so a lost worker costs only time.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise
from typing import Any, NamedTuple
from uuid import uuid4

from dask.sizeof import sizeof
from distributed import Client, Future, KilledWorker

from rankfill.backends.arguments import Formula, PerBlock, merged, narrowed, rewritten
from rankfill.backends.blocks import Blocks, Job, Layout
from rankfill.backends.pool import Pool, open_pool, usable_cores
from rankfill.core.counts import ROWS
from rankfill.core.errors import RankfillError
from rankfill.core.memory import free_memory

_FAN_IN = 4
_SECONDS_TO_WAIT, _SECONDS_BETWEEN_LOOKS = 60, 2
_NO_WORKERS = (
    f"the Dask cluster has had no worker for {_SECONDS_TO_WAIT} s; start one with dask worker"
)
# The share of its limit at which Dask pauses a worker.
_USABLE_MEMORY = 0.8

sizeof.register(PerBlock)(lambda values: sizeof(list(values.items)))


class _Worker(NamedTuple):
    address: str
    threads: int
    free_memory: float
    version: str


@dataclass(frozen=True)
class _Sealed:
    """Keeps Dask from looking into a task's arguments."""

    content: tuple[Any, ...]


@dataclass(frozen=True)
class _Slot:
    """Stands for one of a task's inputs or, with a `part`, for an item of it."""

    number: int
    part: int | None = None


class Cluster(Blocks):
    """Handles are futures, and a `PerBlock` holds one future for each worker."""

    is_remote = True

    def __init__(self, client: Client, pool: Pool, threads: int | None = None) -> None:
        super().__init__(pool)
        self.client = client
        self._workers = _workers_of(client)
        self._threads = threads
        self.n_places = len(self._workers)

    def free_memory(self) -> float:
        return min(worker.free_memory for worker in self._workers)

    def spans(self, n_blocks: int) -> list[slice]:
        """Each worker's blocks."""
        ends = (n_blocks * place // self.n_places for place in range(self.n_places + 1))
        return [slice(*span) for span in pairwise(ends)]

    def submit(self, place: int | None, function: Callable[..., Any], *arguments: Any) -> Future:
        """A task, by preference on one worker. Futures among the arguments arrive as results."""
        inputs = [part for part in arguments if isinstance(part, Future)]
        rest = tuple(
            _Slot(inputs.index(part)) if isinstance(part, Future) else part for part in arguments
        )
        workers = None if place is None else [self._workers[place % self.n_places].address]
        with _explained(self.client), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(
                _open,
                _Sealed((function, *rest)),
                *inputs,
                key=f"rankfill{function.__name__}-{uuid4().hex}",
                workers=workers,
                allow_other_workers=workers is not None,
            )

    def reduce(self, combine: Callable[..., Any], handles: list[Future], *arguments: Any) -> Future:
        """``combine(*arguments, *results)`` over a tree, which keeps the order."""
        while len(handles) > 1:
            groups = (handles[k : k + _FAN_IN] for k in range(0, len(handles), _FAN_IN))
            handles = [self.submit(None, combine, *arguments, *group) for group in groups]
        return handles[0]

    def merge(self, handles: list[Future], side: int = ROWS) -> Future:
        """The results as one, by `merged`. The `side` matters only to those marked `PerNode`."""
        return self.reduce(_merged, handles, side)

    def place(self, items: Sequence[Any]) -> PerBlock:
        spans = enumerate(self.spans(len(items)))
        return PerBlock([self.submit(place, _held, *items[span]) for place, span in spans])

    def map(self, job: Job) -> PerBlock:
        return PerBlock(self._started(Blocks.map, job))

    def total(self, job: Job) -> Future:
        return self.merge(self._started(Blocks.total, job), job.layout.side)

    def call(self, function: Callable[..., Any], handle: Future, *arguments: Any) -> Any:
        return self.fetch(self.submit(None, _call, self._size(0), function, handle, *arguments))

    def fetch(self, handle: Future) -> Any:
        deserted = 0
        while True:
            with _explained(self.client):
                try:
                    return handle.result(_SECONDS_BETWEEN_LOOKS)
                except TimeoutError:
                    if handle.status == "error":
                        raise
                deserted = 0 if self.client.nthreads() else deserted + _SECONDS_BETWEEN_LOOKS
                self.client.run_on_scheduler(_wake_the_stranded)
            if deserted > _SECONDS_TO_WAIT:
                raise RankfillError(_NO_WORKERS)

    def _size(self, place: int) -> int:
        return self._threads or self._workers[place].threads

    def _replace_the_lost(self) -> None:
        """Give a lost worker's blocks to a new one, if any has joined."""
        with _explained(self.client):
            alive = self.client.nthreads()
        spare = set(alive) - {worker.address for worker in self._workers}
        for place, worker in enumerate(self._workers):
            if spare and worker.address not in alive:
                self._workers[place] = worker._replace(address=spare.pop())

    def _started(self, method: Callable[..., Any], job: Job) -> list[Future]:
        self._replace_the_lost()
        (side, cuts), arguments, shared = job.layout, job.arguments, []
        if self.n_places > 2:  # What all workers need leaves the client once, and they pass it on.
            common: list[Any] = []

            def hoisted(part: Any) -> Any:
                if isinstance(part, PerBlock | Future | Formula):
                    return part
                if narrowed(part, side, slice(0)) is not part:
                    return part
                common.append(part)
                return _Slot(0, len(common) - 1)

            arguments = rewritten(arguments, hoisted)
            shared = [self.submit(None, _held, *common)]

        def start(place: int, blocks: slice) -> Future:
            inputs, nodes = list(shared), slice(cuts[blocks.start], cuts[blocks.stop])

            def own(part: Any) -> Any:
                if not isinstance(part, PerBlock | Future):
                    return narrowed(part, side, nodes)
                inputs.append(part.items[place] if isinstance(part, PerBlock) else part)
                return _Slot(len(inputs) - 1)

            layout = Layout(
                side, [cut - nodes.start for cut in cuts[blocks.start : blocks.stop + 1]]
            )
            narrow = Job(layout, job.function, rewritten(arguments, own))
            return self.submit(place, _run, self._size(place), method, narrow, *inputs)

        return [start(*each) for each in enumerate(self.spans(job.layout.n_blocks))]


def _workers_of(client: Client) -> list[_Worker]:
    with _explained(client):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_WAIT)
        except TimeoutError:
            raise RankfillError(_NO_WORKERS) from None
        replies = client.run(_describe, on_error="return")
    workers = [reply for reply in replies.values() if isinstance(reply, _Worker)]
    # One that has just died is no reason to stop.
    failures = [reply for reply in replies.values() if not isinstance(reply, _Worker | OSError)]
    failures += [f"it has {one.version}" for one in workers if one.version != version("rankfill")]
    if failures or not workers:
        cause = (failures or list(replies.values()) or ["none is left"])[0]
        raise RankfillError(
            f"every Dask worker needs rankfill {version('rankfill')} installed ({cause})"
        )
    return sorted(workers, key=lambda worker: worker.address)


def _wake_the_stranded(dask_scheduler: Any) -> None:
    """After a moment without workers, Dask keeps a task waiting for the very worker it prefers."""
    stranded = (task.key for task in dask_scheduler.unrunnable if task.loose_restrictions)
    ours = {key: "processing" for key in stranded if str(key).startswith("rankfill")}
    dask_scheduler.transitions(ours, f"rankfill-{uuid4().hex}")


def _describe(dask_worker: Any) -> _Worker:
    limit = dask_worker.memory_manager.memory_limit or float("inf")
    threads = min(dask_worker.state.nthreads, usable_cores())
    free = min(_USABLE_MEMORY * limit, free_memory())
    return _Worker(dask_worker.address, threads, free, version("rankfill"))


@contextmanager
def _explained(client: Client) -> Iterator[None]:
    if client.status in ("closing", "closed"):
        raise RankfillError(
            "the Dask client is closed. Entries that were read from a Dask frame or from Parquet "
            "stay on the cluster: save the model before you close it, and load that"
        )
    try:
        yield
    except KilledWorker:
        raise RankfillError(
            "one task has outlived several Dask workers, which most likely ran out of memory. "
            "Add workers, or lower the rank"
        ) from None
    except (CancelledError, ConnectionError) as error:
        raise RankfillError(f"the Dask cluster was lost: {error}") from None


def _filled(part: Any, inputs: tuple[Any, ...]) -> Any:
    if not isinstance(part, _Slot):
        return part
    return inputs[part.number] if part.part is None else inputs[part.number].items[part.part]


def _open(sealed: _Sealed, *inputs: Any) -> Any:
    function, *arguments = (_filled(part, inputs) for part in sealed.content)
    return function(*arguments)


def _held(*items: Any) -> PerBlock:
    return PerBlock(items)


def _run(threads: int, method: Callable[..., Any], job: Job, *inputs: Any) -> Any:
    arguments = rewritten(job.arguments, lambda part: _filled(part, inputs))
    with open_pool(threads) as pool:
        return method(Blocks(pool), Job(job.layout, job.function, arguments))


def _merged(side: int, *results: Any) -> Any:
    return merged(results, side)


def _call(threads: int, function: Callable[..., Any], result: Any, *arguments: Any) -> Any:
    with open_pool(threads) as pool:
        return function(result, pool, *arguments)
