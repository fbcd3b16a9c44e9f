"""The one iteration loop. Solvers supply steps; counting, timing and stopping happen here."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from rankfill.core.factors import Factors
from rankfill.core.report import Progress, Status, Step
from rankfill.solvers.journal import Journal, Stage

# A fit whose mean square over all cells is this many times the observed one has run away.
_RUNAWAY = 1e8
_SETBACK = 10.0
_WINDOWS_TO_STALL = 4


class Iterate(NamedTuple):
    """Where a step has led. Values are scaled so that the observed ones have mean square 1."""

    factors: Factors
    error: float
    """The root mean square residual."""
    score: float
    """What the solver lowers. Never negative."""
    settled: bool = False
    """Whether the solver knows that more steps will not help."""
    noise: float = math.nan
    """The noise variance, from a solver that learns it."""
    held_out: float = math.nan
    """The leave-one-out mean square, from a solver that has it."""


class Solver(Protocol):
    name: str

    def step(self) -> Iterate: ...


class Patience(NamedTuple):
    """When to leave a solver: after `steps`, or when the score is level over `window` steps."""

    steps: int
    window: int
    gain: float
    """The change that counts as level, as a share of the score."""
    enough: float = 0.0
    """An error at which to hand over to another solver."""
    effort: float = math.inf
    """Past this much of `Run.effort`, only a score that is falling fast is followed further."""
    tiring: float = math.inf
    """The steps after which `gain` has doubled. It grows with their square."""


class Outcome(NamedTuple):
    status: Status
    reached: Iterate


@dataclass
class Run:
    """The limits and the record that all stages of one fit share."""

    rng: np.random.Generator
    tol: float = 1e-10
    max_iter: float = math.inf
    time_limit: float = math.inf
    progress: Progress | None = None
    effort: float = 0.0
    """Seconds spent, by a cost model, so that no result depends on the clock."""
    history: list[Step] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)
    journal: Journal | None = None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def aside(self) -> "Run":
        """For preparing a start: the same clock, but its steps are not counted or kept."""
        return replace(self, max_iter=math.inf, history=[])

    @property
    def spent(self) -> Status | None:
        """Which limit has been reached, if any."""
        if len(self.history) >= self.max_iter:
            return "max_iter"
        return "time_limit" if self.seconds >= self.time_limit else None


def iterate(solver: Solver, run: Run, patience: Patience, step_effort: float = 0.0) -> Outcome:
    """Take at least one step, and return the last iterate with the reason for stopping.

    If the last one is far worse than an earlier one, that one is returned instead.
    """
    patience = patience._replace(effort=run.effort + patience.effort)
    stage = Stage() if run.journal is None else run.journal.open(solver, run)
    lowest = min(stage.scores, default=math.inf)
    while stage.status is None:
        # A runaway may overflow on its way to being noticed.
        with np.errstate(over="ignore", invalid="ignore"):
            current = solver.step()
            run.effort += step_effort
            stage.scores.append(current.score)
            lowest = min(lowest, current.score)
            if not stage.kept or current.score <= _SETBACK * lowest or current.error <= run.tol:
                stage.kept = current
            step = Step(solver.name, current.factors.rank, run.seconds, current.error)
            run.history.append(step)
            stage.steps.append(step)
            stage.status = _verdict(current, stage.scores, run, patience)
        if stage.status == "converged" and stage.kept is not current:
            stage.status = "stalled"
        if run.journal is not None:
            run.journal.note(stage, solver, run)
        if run.progress is not None:
            run.progress(step)
    assert stage.kept is not None
    stage.kept = stage.kept._replace(factors=stage.kept.factors.gathered())
    return Outcome(stage.status, stage.kept)


def _verdict(current: Iterate, scores: list[float], run: Run, patience: Patience) -> Status | None:
    if not math.isfinite(current.score):
        return "diverged"
    if current.error <= run.tol:
        return "exact"
    gain = min(patience.gain * (1 + (len(scores) / patience.tiring) ** 2), 0.5)
    recent = scores[-1 - patience.window :]
    level = len(scores) > patience.window and min(recent) >= (1 - gain) * max(recent)
    ending = level or current.settled or current.error <= patience.enough
    if (ending or len(scores) % 16 == 0) and current.factors.gathered().mean_square() > _RUNAWAY:
        return "diverged"
    if ending:
        return "converged"
    span = _WINDOWS_TO_STALL * patience.window
    circling = len(scores) % span == 0 and min(scores[-span:]) > min(
        scores[span:-span], default=math.inf
    )
    if circling and max(scores[-span:]) < (1 + 50 * patience.gain) * min(scores[-span:]):
        return "converged"
    crawling = run.effort > patience.effort and len(scores) > 4 and scores[-1] > scores[-5] / 2
    return run.spent or (
        "stalled" if circling or crawling or len(scores) >= patience.steps else None
    )
