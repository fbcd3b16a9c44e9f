"""The least-squares objective: half the weighted squared error, plus λ/2·(‖U‖² + ‖V‖²)."""

import math

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Iterate


def assess(
    backend: Backend, factors: Factors, penalty: float, squares: float | None = None
) -> Iterate:
    """Score factors by the objective. Pass the weighted squared error if it is known."""
    if squares is None:
        squares = backend.squares(backend.residuals(factors))
    size = sum(float(np.vdot(factor, factor)) for factor in factors) if penalty else 0.0
    error = math.sqrt(squares / len(backend.entries))
    return Iterate(factors, error, (squares + penalty * size) / 2)
