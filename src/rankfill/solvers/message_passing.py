"""Gaussian belief propagation on the graph of observed entries, learning noise and priors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rankfill.backends.exchange import open_exchange
from rankfill.backends.messages import Survey
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.moments import Moments
from rankfill.core.prior import Prior
from rankfill.solvers.loop import Iterate
from rankfill.solvers.objective import assess

_FASTEST_COOLING, _FASTEST_WARMING = 0.4, 1.5
_LEAST_NOISE = 1e-20
_SWEEPS_BEFORE_LEARNING = 3
_SWEEPS_BETWEEN_ADJUSTMENTS = 4


class MessagePassing:
    """Alternating least squares in which each entry is weighted by its uncertainty, and hears
    of the other side's factor as it would be without that entry.

    Its score comes from leave-one-out residuals, so it cannot gain by overfitting. The learned
    priors shrink unneeded directions away.
    A step costs O(n_entries * rank² + (m + n) * rank³).

    `noise` and `variance` are first guesses at the noise variance, and at the start's variance
    along an entry.
    """

    name = "message-passing"
    _storage: type[np.floating[Any]] = np.float64

    def __init__(
        self,
        backend: Backend,
        start: Factors,
        noise: float,
        variance: float,
        damping: float = 0.15,
        features: Sequence[Floats | None] = (None, None),
        room: int = 0,
    ) -> None:
        self.backend = backend
        self.noise = max(noise, _LEAST_NOISE)
        self.exchange = open_exchange(backend, start, variance, features, self._storage, room)
        self.priors = [Prior.ridge(start.rank, start.rank**0.5)] * 2
        self._damping = damping
        self._moments: list[Moments] = []
        self._surveyed: Any = None
        self._sweeps = 0
        self._sweeps_before_learning = _SWEEPS_BEFORE_LEARNING

    def step(self) -> Iterate:
        if self._is_adjusting:
            self._adjust()
        if self._sweeps >= self._sweeps_before_learning:
            self.priors = [self._learn_prior(side) for side in (ROWS, COLS)]
        self._sweeps += 1
        survey = self._survey() if self._is_adjusting else None
        swept = self.exchange.sweep(self.priors, self.noise, self._damping, survey)
        self._moments, self._surveyed = list(swept.moments), swept.surveyed
        change = min(max(swept.surprise, _FASTEST_COOLING), _FASTEST_WARMING)
        self.noise = max(float(self.noise * change), _LEAST_NOISE)
        return assess(self.backend, swept.factors, 0.0, swept.squares)._replace(
            score=swept.perplexity, noise=self.noise, held_out=swept.held_out
        )

    def memory(self) -> tuple[Any, ...]:
        learned = self.noise, self.priors, self._moments, self._surveyed
        return *learned, self._sweeps, self.exchange.memory()

    def recall(self, memory: tuple[Any, ...]) -> None:
        self.noise, self.priors, self._moments, self._surveyed, self._sweeps, messages = memory
        self.exchange.recall(messages)

    @property
    def _is_adjusting(self) -> bool:
        """Whether an adjustment comes between the latest sweep and the next."""
        return (self._sweeps + 1) % _SWEEPS_BETWEEN_ADJUSTMENTS == 0

    def _learn_prior(self, side: int) -> Prior:
        return Prior.matching(self._moments[side])

    def _survey(self) -> Survey | None:
        """What `_adjust` needs to know about the entries."""
        return None

    def _adjust(self) -> None:
        """Whiten one side and make the other's directions uncorrelated; the matrix stays.

        With both priors learned nothing else holds the basis, and it drifts until rounding
        ruins the solves.
        """
        white = self.backend.entries.shorter_side
        sizes, basis = np.linalg.eigh(self._moments[white].square)
        roots = np.sqrt(np.maximum(sizes, 1e-14 * sizes[-1]))
        stretch = basis * roots
        rotation = np.linalg.eigh(stretch.T @ self._moments[1 - white].square @ stretch)[1]
        for side, change in ((white, basis / roots), (1 - white, stretch)):
            change = change @ rotation[:, ::-1]
            self.exchange.transform(side, change)
            self._moments[side] = self._moments[side].transformed(change)
