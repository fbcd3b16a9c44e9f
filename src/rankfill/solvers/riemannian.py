"""Conjugate gradients on the manifold of fixed-rank matrices (Vandereycken 2013)."""

from typing import Any

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.manifold import Point, Tangent
from rankfill.solvers.loop import Iterate
from rankfill.solvers.objective import assess

_ARMIJO_SLOPE = 1e-4
_MOST_HALVINGS = 40
# A direction at a wider angle than this to steepest descent is given up.
_LEAST_COSINE = 0.02
_VANISHED = 1e-8


class Riemannian:
    """Polak-Ribière directions, with the exact step on the tangent line as the first try.

    On the manifold the penalty is λ times the sum of the singular values. A step costs
    O(n_entries * rank + (m + n) * rank²).
    """

    name = "riemannian"

    def __init__(self, backend: Backend, start: Factors, penalty: float = 0.0) -> None:
        self._backend = backend
        self._penalty = penalty
        self._previous: tuple[Factors, Factors, float] | None = None
        self._point = Point(*start.svd())
        self._current, self._residuals = self.evaluate(self._point)

    def evaluate(self, point: Point) -> tuple[Iterate, Floats]:
        """The objective at a point, and the residuals."""
        roots = np.sqrt(point.s)
        factors = Factors(point.u * roots, point.v * roots)
        residuals = self._backend.residuals(factors)
        squares = self._backend.squares(residuals)
        return assess(self._backend, factors, self._penalty, squares), residuals

    def gradient(self, point: Point, residuals: Floats) -> Tangent:
        slopes = -self._backend.entries.weights * residuals
        times_v = self._backend.multiply(ROWS, slopes, point.v) + self._penalty * point.u
        return point.project(times_v, self._backend.multiply(COLS, slopes, point.u))

    def step(self) -> Iterate:
        point = self._point
        gradient = self.gradient(point, self._residuals)
        direction = self._direction(gradient)
        slope, line = gradient.inner(direction), point.embed(direction)
        curvature = self._backend.squares(self._backend.sample(line))
        if slope < 0 < curvature:
            curve, length = point.retraction(direction), -slope / curvature
            for _ in range(_MOST_HALVINGS):
                trial = curve(length)
                reached, residuals = self.evaluate(trial)
                if reached.score < self._current.score + _ARMIJO_SLOPE * length * slope:
                    self._previous = point.embed(gradient), line, gradient.inner(gradient)
                    self._point, self._current, self._residuals = trial, reached, residuals
                    self._drop_vanished_direction()
                    return reached
                length /= 2
        was_steepest, self._previous = self._previous is None, None
        return self._current._replace(settled=was_steepest)

    def memory(self) -> tuple[Any, ...]:
        return self._point, self._previous

    def recall(self, memory: tuple[Any, ...]) -> None:
        self._point, self._previous = memory
        self._current, self._residuals = self.evaluate(self._point)

    def _direction(self, gradient: Tangent) -> Tangent:
        steepest = gradient.scaled(-1.0)
        if self._previous is None:
            return steepest
        old_gradient, old_direction, old_square = self._previous
        change = gradient.minus(self._point.transport(old_gradient))
        momentum = max(gradient.inner(change) / old_square, 0.0)
        direction = self._point.transport(old_direction).scaled(momentum).minus(gradient)
        lengths = np.sqrt(direction.inner(direction) * gradient.inner(gradient))
        return direction if direction.inner(steepest) > _LEAST_COSINE * lengths else steepest

    def _drop_vanished_direction(self) -> None:
        # The penalty has a kink where a singular value is zero, and steps would halt at it.
        u, s, v = self._point
        if self._penalty and len(s) > 1 and s[-1] < _VANISHED * s[0]:
            self._point, self._previous = Point(u[:, :-1], s[:-1], v[:, :-1]), None
            self._current, self._residuals = self.evaluate(self._point)
