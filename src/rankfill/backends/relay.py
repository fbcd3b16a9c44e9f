"""Message passing that stores no message, for data whose shorter side is well observed.

A node of that side has so many entries that leaving one out hardly moves it, so its factor serves
as its cavity, with one number for its uncertainty. The longer side's cavities are exact. Each
block makes them, adds them into the shorter side's sums, and drops them. All that lasts from
sweep to sweep is the shorter side.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from rankfill.backends.arguments import PerNode, Scratch, unpacked
from rankfill.backends.messages import LeftOut, Messages, Survey, Swept, scores, with_features
from rankfill.backends.pool import Pool
from rankfill.backends.split import Split, solve_totals
from rankfill.backends.threads import NO_MATRICES, NO_NUMBERS, Backend
from rankfill.backends.totals import Totals
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.caching import cached_property
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.moments import Moments
from rankfill.core.prior import Prior
from rankfill.kernels import sweep as kernel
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
        self._features = features
        factor, zeros = start[1 - self._long], np.zeros(len(start[1 - self._long]))
        self._partners = Partners(factor, np.zeros((start.rank, start.rank)), zeros, zeros)
        self._first_variance = variance
        self._prior, self._noise = Prior.ridge(start.rank, 1.0), 1.0

    def sweep(
        self, priors: Sequence[Prior], noise: float, damping: float, survey: Survey | None = None
    ) -> Swept:
        spread, long, short = cast(Split, self.backend).spread, self._long, 1 - self._long
        self._prior, self._noise = priors[long], noise + self._first_variance
        asked, earlier, degrees = self._asked, self._partners, spread.degrees[short]
        scratch = Scratch(partial(Totals.zeros, *earlier.factor.shape)), Scratch(list)
        keep = not spread.home.is_remote
        passed = spread.start(_relay, spread.blocks, *asked, keep, survey, *scratch)
        prior = with_features(priors[short], self._features[short])
        (factor, moments, sums, surveyed), partners, covariance = spread.home.call(
            _solve, passed, prior, degrees
        )
        self._partners, self._first_variance = partners, 0.0
        if not keep:
            shape = spread.shape[long], len(covariance)
            factor = _Deferred(shape, partial(self.backend.total, _factor, *asked))
        both = {
            long: moments,
            short: Moments.of(partners.factor, covariance, self._features[short]),
        }
        # The residuals were taken from factors that had seen their entries.
        spare = float(degrees @ (1 - earlier.leverages)) / len(spread)
        growth = float(degrees @ (1 / (1 - earlier.leverages))) / len(spread) / spare
        held_out, perplexity, surprise = scores(sums, len(spread))
        return Swept(
            Factors(factor, factor).replacing(short, partners.factor),
            (both[ROWS], both[COLS]),
            held_out * growth,
            perplexity * growth,
            surprise / spare,
            sums[kernel.SQUARES],
            surveyed,
        )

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
    outbox = kernel.Outbox(factor, NO_MATRICES, *said, 0.0, False)
    prior = with_features(asked.prior, features)
    return factor[:, :rank], *backend.sweep(asked.side, inbox, prior, outbox)


def _factor(backend: Backend, asked: _Question, features: Floats | None) -> PerNode:
    return PerNode(asked.side, _ask(backend, asked, features)[0])


def _relay(
    backend: Backend,
    asked: _Question,
    features: Floats | None,
    keep: bool,
    survey: Survey | None,
    totals: Totals,
    buffers: list[Floats],
) -> tuple[Any, ...]:
    entries, side = backend.entries, asked.side
    if not buffers or len(buffers[1]) < len(entries):
        size = len(entries) + len(entries) // 8 + 1
        buffers[:] = padded_zeros(size, totals.rank, entries.values.dtype), np.zeros(size)
    cavities, variances = buffers
    factor, sums, covariance = _ask(backend, asked, features, cavities, variances)
    said = Messages([cavities] * 2, [variances] * 2)
    backend.accumulate(1 - side, said.inbox(backend, 1 - side, asked.noise), totals)
    surveyed = None
    if survey is not None:
        function, *arguments = survey
        left_out = _left_out(backend, asked, factor, variances[: len(entries)])
        surveyed = function(backend, left_out, *arguments)
    moments = Moments.of(factor, covariance, features)
    return (PerNode(side, factor) if keep else None, moments, sums, surveyed), totals


def _solve(
    passed: tuple[Any, Totals], pool: Pool, prior: Prior, degrees: Indices
) -> tuple[Any, Partners, Floats]:
    """What the longer side reported; the shorter side; and its mean covariance."""
    (reported, totals), rank = passed, len(prior.precision)
    solved = solve_totals(totals, pool, prior, True)
    covariances = solved.covariances.reshape(len(degrees), -1)
    probes = np.array([padded(matrix).ravel() for matrix in (prior.precision, reported[1].square)])
    echoes, sizes = probes @ covariances.T
    means = np.array([degrees / (degrees @ sizes), np.full(len(degrees), 1 / len(degrees))])
    blur, mean = (means @ covariances).reshape(2, rank, -1)[:, :, :rank]
    leverages = np.clip((rank - echoes) / np.maximum(degrees, 1), 0.0, _MOST_LEVERAGE)
    factor = np.ascontiguousarray(solved.factor)
    return unpacked(reported), Partners(factor, blur, sizes, leverages), mean


def _survey(
    backend: Backend,
    asked: _Question,
    features: Floats | None,
    function: Callable[..., Any],
    *arguments: Any,
) -> Any:
    variances = np.zeros(len(backend.entries))
    factor = _ask(backend, asked, features, variances=variances)[0]
    return function(backend, _left_out(backend, asked, factor, variances), *arguments)


def _left_out(backend: Backend, asked: _Question, factor: Floats, variances: Floats) -> LeftOut:
    """From the longer side's factor, and the variances of its cavities."""
    entries, side, partners = backend.entries, asked.side, asked.partners
    own = variances if side == ROWS else variances.take(entries.sides[ROWS].twins)
    noises = asked.noise / entries.weights
    spreads = noises + own
    other = entries.at_entries(1 - side, partners.leverages / (1 - partners.leverages))
    other *= spreads
    # Leaving an entry out grows its residual as it grows its variance.
    residuals = backend.residuals(Factors(factor, factor).replacing(1 - side, partners.factor))
    spreads += other
    residuals *= spreads
    residuals /= noises
    return LeftOut(residuals, (own, other) if side == ROWS else (other, own))
