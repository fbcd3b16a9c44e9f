"""Message passing that stores no message, for data whose shorter side is well observed.

A node of that side has so many entries that leaving one out hardly moves it, so its factor serves
as its cavity, with one number for its uncertainty. The longer side's cavities are exact. Each block makes them, adds them into the
shorter side's sums, and drops them. All that lasts from sweep to sweep is the shorter side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from rankfill.backends.arguments import PerNode, Scratch, unpacked
from rankfill.backends.messages import Beliefs, LeftOut, Messages, with_features
from rankfill.backends.pool import Pool
from rankfill.backends.split import Split, solve_totals
from rankfill.backends.threads import NO_MATRICES, NO_NUMBERS, Backend
from rankfill.backends.totals import Totals
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.caching import cached_property
from rankfill.core.entries import ROWS
from rankfill.core.factors import Factors
from rankfill.core.moments import Moments
from rankfill.core.prior import Prior
from rankfill.kernels import sweep
from rankfill.kernels.lanes import padded, padded_zeros

_MOST_LEVERAGE = 0.9


class Partners(NamedTuple):
    """The shorter side, as the longer one hears of it."""

    factor: Floats
    blur: Floats
    blurredness: Floats
    """A node's covariance is taken to be this multiple of `blur`."""
    leverages: Floats
    """The mean of each node's entries."""


class _Question(NamedTuple):
    """All that the longer side's factor depends on."""

    side: int
    partners: Partners
    prior: Prior
    noise: float


class Relay:
    def __init__(
        self, backend: Split, start: Factors, variance: float, features: list[Any]
    ) -> None:
        self.backend: Backend = backend
        self._long = backend.spread.layout.side
        self.order = self._long, 1 - self._long
        self._features = features
        factor, zeros = start[1 - self._long], np.zeros(len(start[1 - self._long]))
        self._partners = Partners(factor, np.zeros((start.rank, start.rank)), zeros, zeros)
        self._first_variance = variance
        self._prior, self._noise = Prior.ridge(start.rank, 1.0), 1.0
        self._passed: Any = None

    def hear(self, side: int, prior: Prior, noise: float, damping: float) -> Beliefs:
        if side != self._long:
            return self._solve(prior)
        self._prior, self._noise, self._first_variance = prior, noise + self._first_variance, 0.0
        return self._pass()

    def transform(self, side: int, matrix: Floats) -> None:
        if side != self._long:
            factor, blur = self._partners.factor @ matrix, matrix.T @ self._partners.blur @ matrix
            self._partners = self._partners._replace(factor=factor, blur=blur)

    def survey(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.backend.total(_survey, *self._asked, function, *arguments)

    def admit(self, backend: Backend, old: Flags, factors: Factors, variance: float) -> None:
        self.backend = backend

    def memory(self) -> Any:
        return *self._partners, self._prior, self._noise

    def recall(self, memory: Any) -> None:
        *partners, self._prior, self._noise = memory
        self._partners, self._first_variance = Partners(*partners), 0.0

    @property
    def _asked(self) -> tuple[_Question, Any]:
        question = _Question(self._long, self._partners, self._prior, self._noise)
        return question, self._features[self._long]

    def _pass(self) -> Beliefs:
        spread, shape = cast(Split, self.backend).spread, self._partners.factor.shape
        scratch, keep = (
            (Scratch(partial(Totals.zeros, *shape)), Scratch(list)),
            not spread.home.is_remote,
        )
        self._passed = spread.start(_relay, spread.blocks, *self._asked, keep, *scratch)
        factor, self._moments, self._sums = spread.home.call(_without_totals, self._passed)
        if factor is None:
            fetch = partial(self.backend.total, _factor, *self._asked)
            factor = _Deferred((spread.shape[self._long], shape[1]), fetch)
        return Beliefs.of(factor, self._moments, self._sums, len(spread))

    def _solve(self, prior: Prior) -> Beliefs:
        spread, features = cast(Split, self.backend).spread, self._features[1 - self._long]
        degrees, earlier = spread.degrees[1 - self._long], self._partners.leverages
        given = with_features(prior, features), degrees, self._moments.square
        self._partners, covariance = spread.home.call(_solve, self._passed, *given)
        self._passed, factor = None, self._partners.factor
        # The residuals were taken from factors that had seen their entries.
        spare = float(degrees @ (1 - earlier)) / len(spread)
        growth = float(degrees @ (1 / (1 - earlier))) / len(spread) / spare
        moments = Moments.of(factor, covariance, features)
        heard = Beliefs.of(factor, moments, self._sums, len(spread))
        return heard._replace(
            held_out=heard.held_out * growth,
            perplexity=heard.perplexity * growth,
            surprise=heard.surprise / spare,
            squares=self._sums[sweep.SQUARES],
        )


@dataclass
class _Deferred:
    """A factor that stays with the workers unless someone looks at it."""

    shape: tuple[int, int]
    fetch: Callable[[], Floats]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self._array

    @cached_property
    def _array(self) -> Floats:
        return self.fetch()


def _ask(
    backend: Backend,
    asked: _Question,
    features: Floats | None,
    cavities: Floats | None = None,
    variances: Floats = NO_NUMBERS,
) -> tuple[Floats, Floats, Floats]:
    """The longer side's factor, the sums of the sweep, and the mean covariance."""
    partners = asked.partners
    rank, dtype = partners.factor.shape[1], backend.entries.values.dtype
    factor = padded_zeros(backend.entries.shape[asked.side], rank)
    inbox = backend.inbox(asked.side, partners.factor)._replace(
        noise=asked.noise, blur=padded(partners.blur), blurredness=partners.blurredness.copy()
    )
    said = np.empty((0, 0), dtype) if cavities is None else cavities, variances
    outbox = sweep.Outbox(factor, NO_MATRICES, *said, 0.0, False)
    prior = with_features(asked.prior, features)
    return factor[:, :rank], *backend.sweep(asked.side, inbox, prior, outbox)


def _factor(backend: Backend, asked: _Question, features: Floats | None) -> PerNode:
    return PerNode(asked.side, _ask(backend, asked, features)[0])


def _relay(
    backend: Backend,
    asked: _Question,
    features: Floats | None,
    keep: bool,
    totals: Totals,
    buffers: list[Floats],
) -> tuple[PerNode | None, Moments, Floats, Totals]:
    entries, side = backend.entries, asked.side
    if not buffers or len(buffers[1]) < len(entries):
        size = len(entries) + len(entries) // 8 + 1
        buffers[:] = padded_zeros(size, totals.rank, entries.values.dtype), np.zeros(size)
    cavities, variances = buffers
    features = None if features is None else features.astype(float, copy=False)
    factor, sums, covariance = _ask(backend, asked, features, cavities, variances)
    said = Messages([cavities] * 2, [variances] * 2)
    backend.accumulate(1 - side, said.inbox(backend, 1 - side, asked.noise), totals)
    moments = Moments.of(factor, covariance, features)
    return PerNode(side, factor) if keep else None, moments, sums, totals


def _without_totals(passed: tuple[Any, ...], _: Pool) -> tuple[Any, ...]:
    return unpacked(passed[:-1])


def _solve(
    passed: tuple[Any, ...], pool: Pool, prior: Prior, degrees: Indices, square: Floats
) -> tuple[Partners, Floats]:
    """The shorter side and its mean covariance. `square` is that of the longer side's moments."""
    solved, rank = solve_totals(passed[-1], pool, prior, True), len(prior.precision)
    covariances = solved.covariances.reshape(len(degrees), -1)
    echoes, sizes = (
        np.array([padded(prior.precision).ravel(), padded(square).ravel()]) @ covariances.T
    )
    means = np.array([degrees / (degrees @ sizes), np.full(len(degrees), 1 / len(degrees))])
    blur, mean = (means @ covariances).reshape(2, rank, -1)[:, :, :rank]
    leverages = np.clip((rank - echoes) / np.maximum(degrees, 1), 0.0, _MOST_LEVERAGE)
    return Partners(np.ascontiguousarray(solved.factor), blur, sizes, leverages), mean


def _survey(
    backend: Backend,
    asked: _Question,
    features: Floats | None,
    function: Callable[..., Any],
    *arguments: Any,
) -> Any:
    entries, side, leverages = backend.entries, asked.side, asked.partners.leverages
    own = np.zeros(len(entries))
    factor = _ask(backend, asked, features, variances=own)[0]
    own = own if side == ROWS else own.take(entries.sides[ROWS].twins)
    noises = asked.noise / entries.weights
    other = (noises + own) * entries.at_entries(1 - side, leverages / (1 - leverages))
    # Leaving an entry out grows its residual as it grows its variance.
    residuals = backend.residuals(
        Factors(factor, factor).replacing(1 - side, asked.partners.factor)
    )
    residuals *= 1 + (own + other) / noises
    variances = (own, other) if side == ROWS else (other, own)
    return function(backend, LeftOut(residuals, variances), *arguments)
