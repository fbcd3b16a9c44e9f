"""Messages kept both ways, beside blocks of entries.

No task changes what it is given, so one that is lost with its worker can be run again.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from rankfill.backends.arguments import PerNode, Scratch
from rankfill.backends.messages import Messages, Survey, Swept, scores
from rankfill.backends.split import Split
from rankfill.backends.threads import NO_MATRICES, Backend
from rankfill.backends.totals import Totals
from rankfill.core.arrays import Flags, Floats, Pieces
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.kernels.lanes import padded


class _State(NamedTuple):
    messages: Messages
    heard: tuple[Any, ...] = ()
    """From the rows' turn in this sweep, and then the columns'."""


class SplitStored:
    def __init__(
        self, backend: Split, first: tuple[Factors, float, type, int], features: list[Any]
    ) -> None:
        self.backend: Backend = backend
        self._features = features
        self._states = backend.spread.map(_first, backend.spread.blocks, *first)

    def sweep(
        self, priors: Sequence[Prior], noise: float, damping: float, survey: Survey | None = None
    ) -> Swept:
        spread = cast(Split, self.backend).spread
        for side, prior in enumerate(priors):
            totals = None
            if side != spread.layout.side:
                empty = Scratch(partial(Totals.zeros, spread.shape[side], len(prior.precision)))
                totals = spread.start(_accumulate, spread.blocks, self._states, side, noise, empty)
            self._change(_hear, side, prior, self._features[side], noise, damping, totals)
        given = self._states, spread.layout.side, spread.numbers, survey
        (left, by_row), (right, by_col), sums, squares, surveyed = self.backend.total(
            _heard, *given
        )
        factors = Factors(left, right)
        return Swept(factors, (by_row, by_col), *scores(sums, len(spread)), squares, surveyed)

    def transform(self, side: int, matrix: Floats) -> None:
        self._change(_transform, side, matrix)

    def survey(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.backend.total(_survey, self._states, function, *arguments)

    def admit(self, backend: Backend, old: Flags, factors: Factors, variance: float) -> None:
        self.backend = backend
        self._change(_admit, old, factors, variance)

    def memory(self) -> Any:
        """Each block's arrays, which pass through this process one at a time."""
        spread = cast(Split, self.backend).spread

        def pieces(block: int, field: int, shape: tuple[int, ...], dtype: str) -> tuple[Any, ...]:
            fetch = partial(spread.total, _flat, self._states, spread.numbers, block, field)
            return shape, Pieces(dtype, math.prod(shape), fetch)

        return [
            [pieces(block, field, *kind) for field, kind in enumerate(kinds)]
            for block, kinds in enumerate(spread.total(_kinds, self._states))
        ]

    def recall(self, memory: Any) -> None:
        home = cast(Split, self.backend).spread.home
        blocks = ([flat.reshape(shape) for shape, flat in block] for block in memory)
        self._states = home.place([_State(Messages(own[:2], own[2:])) for own in blocks])

    def _change(self, function: Callable[..., _State], *arguments: Any) -> None:
        spread = cast(Split, self.backend).spread
        self._states = spread.map(function, spread.blocks, self._states, *arguments)


def _first(backend: Backend, *first: Any) -> _State:
    return _State(Messages.first(backend, *first))


def _copied(state: _State, *sides: int) -> Messages:
    vectors, variances = list(state.messages.vectors), list(state.messages.variances)
    for side in sides:
        vectors[side] = padded(vectors[side], vectors[side].dtype)
        variances[side] = variances[side].copy()
    return Messages(vectors, variances)


def _accumulate(backend: Backend, state: _State, side: int, noise: float, totals: Totals) -> Totals:
    return backend.accumulate(side, state.messages.inbox(backend, side, noise), totals)


def _hear(
    backend: Backend,
    state: _State,
    side: int,
    prior: Prior,
    features: Floats | None,
    noise: float,
    damping: float,
    totals: Totals | None,
) -> _State:
    messages, given = _copied(state, side), NO_MATRICES if totals is None else totals.array
    heard = messages.hear(backend, side, prior, features, noise, damping, given)
    return _State(messages, (*state.heard[:side], heard))


def _heard(
    backend: Backend, state: _State, long: int, number: int, survey: Survey | None
) -> tuple[Any, ...]:
    """Every block has solved the side that is not cut, so the first speaks for all."""
    sides = (
        (PerNode(side, factor), moments) if side == long or number == 0 else None
        for side, (factor, moments, _) in enumerate(state.heard)
    )
    (left, *_), (right, _, sums) = state.heard
    squares = backend.squares(backend.residuals(Factors(left, right)))
    return *sides, sums, squares, survey and _survey(backend, state, *survey)


def _transform(_: Backend, state: _State, side: int, matrix: Floats) -> _State:
    messages = _copied(state, side)
    messages.transform(side, matrix)
    return _State(messages)


def _survey(backend: Backend, state: _State, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(backend, state.messages.left_out(backend.entries), *arguments)


def _admit(
    backend: Backend, state: _State, old: Flags, factors: Factors, variance: float
) -> _State:
    messages = _copied(state, ROWS, COLS)
    messages.admit(backend.entries, old, factors, variance)
    return _State(messages)


def _kinds(state: _State) -> list[Any]:
    return [[(array.shape, array.dtype.str) for array in state.messages.arrays]]


def _flat(state: _State, number: int, wanted: int, field: int) -> list[Floats]:
    return [state.messages.arrays[field].ravel()] if number == wanted else []
