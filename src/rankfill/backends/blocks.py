"""Run a function on each block of entries, in this process."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rankfill.backends.arguments import PerBlock, Scratch, merged, narrowed, plain, rewritten
from rankfill.backends.pool import Pool
from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.core.memory import free_memory


class Layout(NamedTuple):
    """Block k has the nodes of `side` from ``cuts[k]`` up to ``cuts[k + 1]``."""

    side: int
    cuts: list[int]

    @property
    def n_blocks(self) -> int:
        return len(self.cuts) - 1


@dataclass(frozen=True)
class Job:
    """A call to make for each block. Entries among the arguments arrive as a `Backend`."""

    layout: Layout
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Blocks:
    """Blocks on this machine's threads. Results merge in block order, whatever their number.

    A *handle* stands for a result that may still be under way; here it is the result.
    """

    is_remote = False
    n_places = 1
    """How many processes share the blocks."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def free_memory(self) -> float:
        """In the tightest of the processes that hold blocks."""
        return free_memory()

    def place(self, items: Sequence[Any]) -> PerBlock:
        """Put a value beside each block."""
        return PerBlock(items)

    def map(self, job: Job) -> PerBlock:
        """Each block's result, left beside it."""
        return PerBlock(list(self._results(job)))

    def total(self, job: Job) -> Any:
        """A handle on the blocks' merged results."""
        results = self._results(job)
        total = next(results)
        for result in results:
            total = merged([total, result], job.layout.side)
        return total

    def call(self, function: Callable[..., Any], handle: Any, *arguments: Any) -> Any:
        """``function(result, pool, *arguments)``, worked out where the result is."""
        return function(handle, self.pool, *arguments)

    def fetch(self, handle: Any) -> Any:
        return handle

    def _results(self, job: Job) -> Iterator[Any]:
        """Blocks run side by side, a few at a time; or in turn, each on all threads."""
        arguments = tuple(
            part.make() if isinstance(part, Scratch) else part for part in job.arguments
        )
        in_turn = job.layout.n_blocks < self.pool.size or any(
            isinstance(part, Scratch) for part in job.arguments
        )
        pool, stride = (self.pool, 1) if in_turn else (Pool(), 2 * self.pool.size)

        def run(block: int) -> Any:
            nodes = slice(*job.layout.cuts[block : block + 2])

            def own(part: Any) -> Any:
                if not isinstance(part, PerBlock):
                    return plain(narrowed(part, job.layout.side, nodes))
                item = part.items[block]
                return Backend(item, pool) if isinstance(item, Entries) else item

            return job.function(*rewritten(arguments, own))

        blocks = range(job.layout.n_blocks)
        for first in blocks[::stride]:
            yield from self.pool.map(run, blocks[first : first + stride])
