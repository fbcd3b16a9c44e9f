"""The paper's random norms: reweighting moves local minima, while an exact fit stays put."""

from collections.abc import Iterator

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.loop import Iterate
from rankfill.solvers.objective import assess

SPREAD = 2.0
"""The standard deviation of log Ψ."""


def random_norm(entries: Entries, rng: np.random.Generator, spread: float = SPREAD) -> Entries:
    """The same entries, with each weight multiplied by a log-normal Ψ."""
    weights = entries.weights * rng.lognormal(0.0, spread, len(entries))
    return entries.with_weights(weights / weights.mean())


class RandomNorms:
    """Alternating least squares under the next of the `norms` and `penalties` in every sweep.

    No norm lasts long enough for the fit to settle into one of its local minima, or to run away
    along one of its valleys. The score is the squared error under the user's own weights.
    """

    name = "random-norms"

    def __init__(
        self, backend: Backend, start: Factors, norms: Iterator[Entries], penalties: Iterator[float]
    ) -> None:
        self._backend = backend
        self._right = start.right
        self._norms = norms
        self._penalties = penalties

    def step(self) -> Iterate:
        weighted = self._backend.on(next(self._norms))
        prior = Prior.ridge(self._right.shape[1], next(self._penalties))
        left = weighted.solve(ROWS, self._right, prior).factor
        self._right = weighted.solve(COLS, left, prior).factor
        return assess(self._backend, Factors(left, self._right), 0.0)
