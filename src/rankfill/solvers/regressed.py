"""Message passing for noisy data whose rows and columns differ in known and unknown ways."""

from typing import Any

import numpy as np

from rankfill.backends.arguments import PerNode, both
from rankfill.backends.exchange import is_relayed
from rankfill.backends.messages import LeftOut, Survey
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.loop import Iterate
from rankfill.solvers.message_passing import MessagePassing

# First prior variances, for values of variance 1.
_PINNED, _OFFSET, _TASTE = 1e-4, 0.2, 0.17
# What the first guesses count for, in nodes and in entries. They matter to tiny problems.
_PRIOR_NODES, _PRIOR_ENTRIES = 2.0, 30.0
_DETECTABLE = 1.22
_LEAST_NOISE = 1e-4
# Thinly observed nodes echo their prior, which slows its learning; overshoot to make up.
_OVERSHOOT = 1.5
_FIRST_RIDGE = 30.0


class RegressedMessagePassing(MessagePassing):
    """Each node's prior mean is regressed on its features, and its noise has its own scale.

    Rows start as [1, offset, tastes] and columns as [offset, 1, tastes]. The first feature is
    the constant 1. Every other has its own learned ridge, so useless ones cost nothing.
    Values have mean 0 and variance 1. There is `room` to admit so many entries later.
    A prior's mean holds the coefficients of that regression.
    """

    _storage = np.float32

    def __init__(
        self,
        backend: Backend,
        features: list[Floats],
        rank: int,
        rng: np.random.Generator,
        room: int,
    ) -> None:
        # Tastes that are expected to be too weak to detect never form, however strong they are.
        taste = float(np.clip(_DETECTABLE / backend.entries.noise_norm, _TASTE, 1))
        start = Factors(*(0.6 * taste * rng.standard_normal((len(own), rank)) for own in features))
        self._first_variances = np.full((2, rank), taste)
        coefficients = [np.zeros((own.shape[1], rank)) for own in features]
        for side in (ROWS, COLS):
            start[side][:, side] = coefficients[side][0, side] = 1.0
            self._first_variances[side, [side, 1 - side]] = _PINNED, _OFFSET
        super().__init__(backend, start, noise=0.6, variance=0.3, features=features, room=room)
        self.priors = [
            Prior(own, np.diag(1 / variances))
            for own, variances in zip(coefficients, self._first_variances, strict=True)
        ]
        self.noise_scales = [np.ones(len(own)) for own in features]
        self.unweighted = self.exchange.backend
        if is_relayed(backend.entries, rank):  # So many entries give a usable fit at once.
            self._sweeps_before_learning = 1
        self._grams = [own.T @ own for own in features]
        self._ridges = [np.full(own.shape[1], _FIRST_RIDGE) for own in features]

    def step(self) -> Iterate:
        reached = super().step()
        self.noise = max(self.noise, _LEAST_NOISE, 0.5 / len(self.backend.entries))
        return reached

    def admit(self, backend: Backend, heard: Flags, factors: Factors) -> None:
        """Carry on from `factors` with more entries. `heard` marks those used so far."""
        self.unweighted = backend
        self.exchange.admit(backend, heard, factors, self.noise / 4)
        self._reweigh()

    def memory(self) -> tuple[Any, ...]:
        return super().memory(), self.noise_scales, self._ridges

    def recall(self, memory: tuple[Any, ...]) -> None:
        inherited, self.noise_scales, self._ridges = memory
        super().recall(inherited)
        self._reweigh()

    def _learn_prior(self, side: int) -> Prior:
        moments, gram, ridges = self._moments[side], self._grams[side], self._ridges[side]
        ridges[0] = 0.0
        inverse = np.linalg.inv(gram + np.diag(ridges))
        step, echo = inverse @ moments.cross, inverse @ (gram @ self.priors[side].mean)
        coefficients = step + (_OVERSHOOT - 1) * (step - echo)
        explained = coefficients.T @ (moments.cross - gram @ coefficients / 2)
        scatter = moments.count * moments.square - explained - explained.T
        scatter += _PRIOR_NODES * np.diag(self._first_variances[side])
        precision = np.linalg.inv(scatter / (moments.count + _PRIOR_NODES))
        # MacKay's update: the ridge that matches a coefficient's size to how well it is known.
        sizes = np.einsum("fr,fr->f", coefficients @ precision, coefficients)
        known = np.maximum(1 - ridges * inverse.diagonal(), 0.0)
        self._ridges[side] = 1 + np.minimum(len(precision) * known / (sizes + 1e-12), 1e8)
        return Prior(coefficients, precision)

    def _survey(self) -> Survey:
        return _excess, self.noise

    def _adjust(self) -> None:
        """Rescale each node's noise by what its leave-one-out residuals say about it."""
        excesses, degrees = self._surveyed, self.backend.entries.degrees
        self.noise_scales = [
            (scales * excess + _PRIOR_ENTRIES) / (count + _PRIOR_ENTRIES)
            for scales, excess, count in zip(self.noise_scales, excesses, degrees, strict=True)
        ]
        self._reweigh()

    def _reweigh(self) -> None:
        reweighed = self.unweighted.revalued(_reweighed, *both(self.noise_scales))
        self.backend = self.exchange.backend = reweighed


def _excess(backend: Backend, left_out: LeftOut, noise: float) -> tuple[PerNode, PerNode]:
    """For each node, the sum of its entries' expected squared noise over its present variance."""
    entries = backend.entries
    noises = noise / entries.weights
    inverse = 1 / (noises + left_out.variances[ROWS] + left_out.variances[COLS])
    excess = (left_out.residuals**2 * inverse - 1) * inverse * noises + 1
    return both([entries.sums(side, excess) for side in (ROWS, COLS)])


def _reweighed(backend: Backend, by_row: Floats, by_col: Floats) -> Entries:
    entries = backend.entries
    scales = entries.at_entries(ROWS, by_row) * entries.at_entries(COLS, by_col)
    return entries.with_weights((entries.weights / scales).astype(entries.weights.dtype))
