"""What a fit has done so far, so that it can be taken up again.

A fit is repeatable, so a resumed one starts from the top. Each run of the loop that the journal
knows returns at once, and the last goes on from its solver's memory.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from rankfill.core.report import Status, Step

if TYPE_CHECKING:
    from rankfill.solvers.loop import Iterate, Run

# Writing takes no more than about a twentieth of a fit, unless it is asked for after every step.
_WORK_PER_WRITE = 20


@runtime_checkable
class Resumable(Protocol):
    def memory(self) -> Any:
        """All that has changed since the solver was made, as plain data."""

    def recall(self, memory: Any) -> None: ...


@dataclass
class Stage:
    """One run of the loop."""

    scores: list[float] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    kept: "Iterate | None" = None
    status: Status | None = None
    effort: float = 0.0
    rng: Any = None


@dataclass
class Pages:
    """What a checkpoint holds."""

    fingerprint: str
    """Of the data and the settings."""
    stages: list[Stage | None]
    """None for a solver that is not `Resumable`, which runs again."""
    memory: Any
    """Of the last stage's solver."""


@runtime_checkable
class Keeper(Protocol):
    """Somewhere to keep the pages."""

    @property
    def every(self) -> float:
        """Seconds between writes."""

    def read(self) -> Pages | None: ...

    def write(self, pages: Pages) -> None: ...

    def finish(self) -> None: ...


class Journal:
    def __init__(self, keeper: Keeper, fingerprint: Callable[[], str]) -> None:
        self._keeper, self._fingerprint = keeper, cache(fingerprint)
        self._stages: list[Stage | None] = []
        self._earlier = keeper.read()
        if self._earlier and self._earlier.fingerprint != self._fingerprint():
            self._earlier = None
        self._due = time.perf_counter() + keeper.every

    def open(self, solver: object, run: "Run") -> Stage:
        """The next stage, as far as it got. The solver and the run are brought to that point."""
        earlier, number = self._earlier, len(self._stages)
        stage = earlier.stages[number] if earlier else None
        if earlier and number == len(earlier.stages) - 1:
            assert isinstance(solver, Resumable)
            solver.recall(earlier.memory)
            self._earlier = None
        if stage is not None:
            run.history += stage.steps
            run.effort, run.rng.bit_generator.state = stage.effort, stage.rng
        stage = stage or Stage()
        self._stages.append(stage if isinstance(solver, Resumable) else None)
        return stage

    def note(self, stage: Stage, solver: object, run: "Run") -> None:
        """Called after every step."""
        stage.effort, stage.rng = run.effort, run.rng.bit_generator.state
        is_due = time.perf_counter() >= self._due
        # With more time, a resumed fit should not stop where the time ran out.
        if not is_due or run.spent == "time_limit" or not isinstance(solver, Resumable):
            return
        assert stage.kept is not None
        # The fingerprint is worked out only once, so it is no part of what a write costs.
        fingerprint, started = self._fingerprint(), time.perf_counter()
        last = replace(stage, kept=stage.kept._replace(factors=stage.kept.factors.gathered()))
        self._keeper.write(Pages(fingerprint, [*self._stages[:-1], last], solver.memory()))
        now, every = time.perf_counter(), self._keeper.every
        self._due = now + max(every, _WORK_PER_WRITE * (now - started) * bool(every))
