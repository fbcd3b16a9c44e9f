"""What the caller asked of a completion. A fit keeps it for its updates."""

import math
from dataclasses import dataclass

import numpy as np

from rankfill.core.factors import Factors
from rankfill.core.report import Progress
from rankfill.solvers.loop import Run
from rankfill.strategy.request import SOLVERS, Request
from rankfill.tasks.checks import check_choice, check_count, check_size
from rankfill.tasks.scaling import Scaling


@dataclass(frozen=True)
class Settings:
    """The arguments of `complete`, checked, in the user's units."""

    rank: int | None
    solver: str
    restarts: int | None
    penalty: float | None
    tol: float | None
    max_iter: int | None
    time_limit: float | None
    threads: int | None

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        for name, least in (("rank", 1), ("restarts", 0), ("max_iter", 1), ("threads", 1)):
            check_count(name, getattr(self, name), least)
        for name in ("penalty", "tol", "time_limit"):
            check_size(name, getattr(self, name))

    @property
    def learns(self) -> bool:
        return Request(solver=self.solver, penalty=self.penalty).learns

    def start_run(self, rng: np.random.Generator, progress: Progress | None = None) -> Run:
        return Run(
            rng,
            tol=Run.tol if self.tol is None else self.tol,
            max_iter=self.max_iter or math.inf,
            time_limit=math.inf if self.time_limit is None else self.time_limit,
            progress=progress,
        )

    def request(self, scaling: Scaling, init: str | Factors) -> Request:
        return Request(
            rank=None if self.rank is None else int(self.rank),
            solver=self.solver,
            init=init,
            restarts=self.restarts,
            penalty=None if self.penalty is None else self.penalty / scaling.penalty,
        )
