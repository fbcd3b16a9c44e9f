"""Alternating least squares (Jain, Netrapalli and Sanghavi 2013), plain and annealed."""

import math

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.loop import Iterate
from rankfill.solvers.objective import assess

_MOST_RELAXATION = 1.7


class Alternating:
    """Solve for the rows, then for the columns. A step costs O(n_entries * rank²).

    Each side moves `relaxation` times as far as its solve says; any factor below 2 descends.
    """

    name = "als"

    def __init__(
        self, backend: Backend, start: Factors, penalty: float = 0.0, relaxation: float = 1.0
    ) -> None:
        self._backend = backend
        self._factors = start.balanced()
        self._penalty = penalty
        self._relaxation = relaxation

    def step(self) -> Iterate:
        left, right = self._factors
        prior = Prior.ridge(self._factors.rank, self._penalty)
        left = left + self._relaxation * (self._backend.solve(ROWS, right, prior).factor - left)
        solved = self._backend.solve(COLS, left, prior, measure=True)
        self._factors = Factors(left, right + self._relaxation * (solved.factor - right))
        fitted = Factors(left, np.ascontiguousarray(solved.factor))
        return assess(self._backend, fitted, self._penalty, solved.squares)

    def memory(self) -> tuple[Factors, float]:
        return self._factors, self._penalty

    def recall(self, memory: tuple[Factors, float]) -> None:
        self._factors, self._penalty = memory


class AnnealedAlternating(Alternating):
    """Over-relaxed, under a penalty that shrinks with the error. It scores the mean square error.

    The penalty lets directions in strongest first and keeps them from running away, which
    makes this a start for other solvers. `error` is the one that sets the first penalty.
    """

    name = "annealing"

    def __init__(self, backend: Backend, start: Factors, firmness: float, error: float) -> None:
        entries = backend.entries
        self._scale = firmness * entries.noise_norm
        # The best factor for a regular graph.
        excess = 2 * max(entries.oversampling(start.rank), 1.0) - 1
        relaxation = min(1 + 1 / excess, _MOST_RELAXATION)
        super().__init__(backend, start, self._scale * error, relaxation)

    def step(self) -> Iterate:
        reached = super().step()
        if math.isfinite(reached.error):
            self._penalty = min(self._penalty, self._scale * reached.error)
        return reached._replace(score=reached.error**2)
