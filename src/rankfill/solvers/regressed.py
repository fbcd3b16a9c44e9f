"""Message passing for noisy data whose rows and columns differ in known and unknown ways."""

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats
from rankfill.core.entries import COLS, ROWS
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
        self._room = room
        # Tastes that are expected to be too weak to detect never form, however strong they are.
        taste = float(np.clip(_DETECTABLE / backend.entries.noise_norm, _TASTE, 1))
        start = Factors(*(0.6 * taste * rng.standard_normal((len(own), rank)) for own in features))
        self._first_variances = np.full((2, rank), taste)
        self.coefficients = [np.zeros((own.shape[1], rank)) for own in features]
        for side in (ROWS, COLS):
            start[side][:, side] = self.coefficients[side][0, side] = 1.0
            self._first_variances[side, [side, 1 - side]] = _PINNED, _OFFSET
        super().__init__(backend, start, noise=0.6, variance=0.3)
        self.priors = [
            Prior(coefficients[0], np.diag(1 / variances))
            for coefficients, variances in zip(
                self.coefficients, self._first_variances, strict=True
            )
        ]
        self.noise_scales = [np.ones(len(own)) for own in features]
        self._entries = backend.entries
        self._features = features
        self._grams = [own.T @ own for own in features]
        self._ridges = [np.full(own.shape[1], _FIRST_RIDGE) for own in features]

    def step(self) -> Iterate:
        reached = super().step()
        self.noise = max(self.noise, _LEAST_NOISE, 0.5 / len(self._entries))
        return reached

    def admit(self, backend: Backend, heard: Flags) -> None:
        """Carry on with more entries. `heard` marks, among them, those used so far."""
        self._entries = backend.entries
        self.messages.admit(backend.entries, heard, Factors(*self._factors), self.noise / 4)
        self._reweigh()

    def _learn_prior(self, side: int) -> Prior:
        features, factor, ridges = self._features[side], self._factors[side], self._ridges[side]
        ridges[0] = 0.0
        inverse = np.linalg.inv(self._grams[side] + np.diag(ridges))
        step = inverse @ (features.T @ factor)
        echo = inverse @ (self._grams[side] @ self.coefficients[side])
        coefficients = self.coefficients[side] = step + (_OVERSHOOT - 1) * (step - echo)
        means = features @ coefficients
        rest = factor - means
        scatter = rest.T @ rest + len(factor) * self._covariances[side]
        scatter += _PRIOR_NODES * np.diag(self._first_variances[side])
        precision = np.linalg.inv(scatter / (len(factor) + _PRIOR_NODES))
        # MacKay's update: the ridge that matches a coefficient's size to how well it is known.
        sizes = np.einsum("fr,fr->f", coefficients @ precision, coefficients)
        known = np.maximum(1 - ridges * inverse.diagonal(), 0.0)
        self._ridges[side] = 1 + np.minimum(factor.shape[1] * known / (sizes + 1e-12), 1e8)
        return Prior(means, precision)

    def _adjust(self) -> None:
        """Rescale each node's noise by what its leave-one-out residuals say about it."""
        entries = self._entries
        residuals, by_row, by_col = self.backend.leave_one_out(self.messages)
        noise = self.noise / self.backend.entries.weights
        share = noise / (noise + by_row + by_col)
        # The expected square of an entry's noise, over its present variance.
        excess = (share * residuals) ** 2 / noise + 1 - share
        for side, scales in enumerate(self.noise_scales):
            total = scales * np.bincount(entries.nodes(side), excess, len(scales))
            scales[:] = (total + _PRIOR_ENTRIES) / (entries.sides[side].degrees + _PRIOR_ENTRIES)
        self._reweigh()

    def _reweigh(self) -> None:
        entries = self._entries
        scales = self.noise_scales[ROWS][entries.rows] * self.noise_scales[COLS][entries.cols]
        self.backend = self.backend.on(entries.with_weights(entries.weights / scales))
