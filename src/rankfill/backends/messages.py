"""What each side last told the other: for each entry, a cavity and its variance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from rankfill.backends.threads import NO_MATRICES, Backend
from rankfill.core.arrays import Flags, Floats
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.moments import Moments
from rankfill.core.prior import Prior
from rankfill.kernels import products
from rankfill.kernels import sweep as kernel
from rankfill.kernels.lanes import padded, padded_zeros

# Messages are most of a fit's memory, so they are changed in place, this many at a time.
_BLOCK = 1024

Survey = tuple[Any, ...]
"""A function of a block's backend and its `LeftOut`, followed by its other arguments."""


class Swept(NamedTuple):
    """Both sides, after each has heard the other's messages."""

    factors: Factors
    moments: Sequence[Moments]
    held_out: float
    """The weighted mean square of the leave-one-out residuals."""
    perplexity: float
    """The variance of a normal distribution that finds those residuals as likely as their
    predicted variances do. Unlike their mean square, a few wild entries cannot hold it up."""
    surprise: float
    """How large those residuals are against their predicted variance: 1 if the noise is right."""
    squares: float
    """The weighted sum of squared residuals."""
    surveyed: Any


def scores(sums: Floats, n_entries: int) -> tuple[float, float, float]:
    """From the kernel's sums, the three in `Swept` that rest on leave-one-out residuals."""
    return (
        sums[kernel.HELD_OUT_SQUARES] / n_entries,
        np.exp(sums[kernel.DEVIANCE] / n_entries - 1),
        sums[kernel.SURPRISE] / sums[kernel.CONFIDENCE],
    )


class Exchange(Protocol):
    """How messages pass over the entries of `backend`, whose weights may be changed."""

    backend: Backend

    def sweep(
        self, priors: Sequence[Prior], noise: float, damping: float, survey: Survey | None = None
    ) -> Swept:
        """Let each side in turn hear the other's messages, and replace its own.

        If a side has features, its prior's mean holds their coefficients.
        """

    def transform(self, side: int, matrix: Floats) -> None:
        """Multiply one side's cavities by a square matrix."""

    def survey(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The total over blocks of ``function(backend, left_out, *arguments)``."""

    def admit(self, backend: Backend, old: Flags, factors: Factors, variance: float) -> None:
        """Spread out over more entries. Those not marked `old` start with whole factors."""

    def memory(self) -> Any:
        """All that `recall` needs to go on from here, as plain data."""

    def recall(self, memory: Any) -> None: ...


class LeftOut(NamedTuple):
    """For each entry, as predicted from the others."""

    residuals: Floats
    variances: tuple[Floats, Floats]
    """What its row, and its column, add to the variance of that prediction."""


def with_features(prior: Prior, features: Floats | None) -> Prior:
    return prior if features is None else prior._replace(mean=features @ prior.mean)


@dataclass
class Messages:
    """For each side, in that side's order of entries."""

    vectors: list[Floats]
    variances: list[Floats]

    @classmethod
    def first(
        cls, backend: Backend, factors: Factors, variance: float, dtype: DTypeLike, room: int = 0
    ) -> Self:
        """Whole factors, all with one variance, stored as `dtype` with `room` for more entries."""
        entries = backend.entries
        messages = cls([], [np.full(len(entries), variance) for _ in factors])
        for degrees, factor in zip(entries.degrees, factors, strict=True):
            nodes = np.repeat(np.arange(len(factor)), degrees)
            messages.vectors.append(padded_zeros(len(nodes) + room, factors.rank, dtype))
            padded(factor, dtype).take(nodes, 0, messages.vectors[-1][: len(nodes)], "clip")
        return messages

    @property
    def arrays(self) -> list[Floats]:
        return [*self.vectors, *self.variances]

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    def hear(
        self,
        backend: Backend,
        side: int,
        prior: Prior,
        features: Floats | None,
        noise: float,
        damping: float,
        totals: Floats = NO_MATRICES,
    ) -> tuple[Floats, Moments, Floats]:
        """One side's factor, its moments, and the sums for `scores`."""
        rank = len(prior.precision)
        factor = padded_zeros(backend.entries.shape[side], rank)
        inbox = self.inbox(backend, side, noise)._replace(totals=totals)
        said = self.vectors[side], self.variances[side]
        outbox = kernel.Outbox(factor, NO_MATRICES, *said, damping, False)
        sums, covariance = backend.sweep(side, inbox, with_features(prior, features), outbox)
        return factor[:, :rank], Moments.of(factor[:, :rank], covariance, features), sums

    def inbox(self, backend: Backend, side: int, noise: float) -> kernel.Inbox:
        view = backend.entries.sides[side]
        heard = self.vectors[1 - side], self.variances[1 - side]
        return kernel.Inbox(view.starts, view.values, view.weights, view.twins, *heard, noise)

    def left_out(self, entries: Entries) -> LeftOut:
        twins, predictions = entries.sides[ROWS].twins, np.empty(len(entries))
        places = np.arange(len(twins), dtype=np.int32)
        left, right = self.vectors
        products.sample(0, len(twins), places, twins, left, right, predictions)
        by_row, by_col = self.variances
        return LeftOut(entries.values - predictions, (by_row, by_col.take(twins)))

    def transform(self, side: int, matrix: Floats) -> None:
        vectors = self.vectors[side]
        square = np.pad(matrix, (0, vectors.shape[1] - len(matrix))).astype(vectors.dtype)
        for first in range(0, len(vectors), _BLOCK):
            vectors[first : first + _BLOCK] = vectors[first : first + _BLOCK] @ square

    def admit(self, entries: Entries, old: Flags, factors: Factors, variance: float) -> None:
        twins = entries.sides[COLS].twins
        for side, flags in enumerate((old, old[twins])):
            vectors, places, new = self.vectors[side], np.flatnonzero(flags), np.flatnonzero(~flags)
            for first in reversed(range(0, len(places), _BLOCK)):
                block = places[first : first + _BLOCK]
                vectors[block] = vectors[first : first + len(block)].copy()
            nodes = entries.nodes(side)[twins[new] if side == COLS else new]
            vectors[new, : factors.rank] = factors[side][nodes]
            variances = np.full(len(flags), variance)
            variances[places] = self.variances[side]
            self.variances[side] = variances


class Stored:
    """Messages kept both ways, for entries that this process holds whole."""

    def __init__(self, backend: Backend, messages: Messages, features: list[Any]) -> None:
        self.backend = backend
        self._messages = messages
        self._features = features

    def sweep(
        self, priors: Sequence[Prior], noise: float, damping: float, survey: Survey | None = None
    ) -> Swept:
        backend = self.backend
        (left, by_row, _), (right, by_col, sums) = (
            self._messages.hear(backend, side, priors[side], self._features[side], noise, damping)
            for side in (ROWS, COLS)
        )
        factors, surveyed = Factors(left, right), survey and self.survey(*survey)
        squares = backend.squares(backend.residuals(factors))
        return Swept(
            factors, (by_row, by_col), *scores(sums, len(backend.entries)), squares, surveyed
        )

    def transform(self, side: int, matrix: Floats) -> None:
        self._messages.transform(side, matrix)

    def survey(self, function: Callable[..., Any], *arguments: Any) -> Any:
        left_out = self._messages.left_out(self.backend.entries)
        return self.backend.total(function, left_out, *arguments)

    def admit(self, backend: Backend, old: Flags, factors: Factors, variance: float) -> None:
        self.backend = backend
        self._messages.admit(backend.entries, old, factors, variance)

    def memory(self) -> Any:
        return self._messages.vectors, self._messages.variances

    def recall(self, memory: Any) -> None:
        self._messages = Messages(*memory)
