"""The operations on entries that are held in blocks. Each block runs the ordinary ones."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from rankfill.backends.arguments import PerNode, Scratch
from rankfill.backends.blocks import Blocks
from rankfill.backends.footprint import require_for_sweeps
from rankfill.backends.per_entry import PerEntry
from rankfill.backends.pool import Pool
from rankfill.backends.spread import Spread
from rankfill.backends.threads import Backend, Solved
from rankfill.backends.totals import Totals
from rankfill.core.arrays import Flags, Floats
from rankfill.core.caching import cached_property
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior

# A band grows by a few nodes in each round, and is left to the equations.
_MOST_GROWING_ROUNDS = 12


class Split(Backend):
    """For entries that no process need hold whole. Arrays with one number for each entry are
    `PerEntry` formulas; `leverages` and `solve_in_turn` are not available."""

    def __init__(self, spread: Spread) -> None:
        super().__init__(cast(Entries, spread), spread.home.pool)
        self.spread = spread

    def on(self, entries: Any) -> Backend:
        if isinstance(entries, Spread):
            return self if entries is self.spread else Split(entries)
        return Backend(entries, self.pool)

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.spread.total(function, self.spread.blocks, *arguments)

    def per_entry(self, function: Callable[..., np.ndarray], *arguments: Any) -> Any:
        return PerEntry(self.spread, function, self.spread.blocks, *arguments)

    def revalued(self, function: Callable[..., Entries], *arguments: Any) -> Backend:
        return Split(self.spread.revalued(function, *arguments))

    def keep(self, side: int, array: Floats) -> Any:
        if side != self.spread.layout.side:
            return array
        return self.spread.home.place(np.split(array, self.spread.layout.cuts[1:-1]))

    def solve(
        self,
        side: int,
        other: Floats,
        prior: Prior,
        *,
        measure: bool = False,
        keep_covariances: bool = False,
    ) -> Solved:
        spread, given = self.spread, PerNode(1 - side, other)
        if side == spread.layout.side:
            mean = PerNode(side, prior.mean) if prior.mean.ndim == 2 else prior.mean
            return self.total(_solve, side, given, mean, prior.precision, measure, keep_covariances)
        require_for_sweeps(spread, other.shape[1], 0, spread.home)
        sums = Scratch(partial(Totals.zeros, spread.shape[side], other.shape[1]))
        totals = spread.start(_accumulate, spread.blocks, side, given, sums)
        solved = spread.home.call(solve_totals, totals, prior, keep_covariances)
        if not measure:
            return solved
        factors = Factors(other, other).replacing(side, solved.factor)
        return solved._replace(squares=self.squares(self.residuals(factors)))

    def sample(self, factors: Factors) -> Floats:
        return self.per_entry(Backend.sample, factors)

    def squares(self, residuals: Floats) -> float:
        return self.total(Backend.squares, residuals)

    def multiply(self, side: int, data: Floats | None, dense: Floats) -> Floats:
        return self.total(_multiply, side, data, PerNode(1 - side, dense))

    def linearised(self, factors: Factors) -> Callable[[int, Factors], Floats]:
        return lambda side, move: self.total(_pull_back, factors, side, move)

    def grow(self, known: Flags, least: int) -> Flags:
        known = known.copy()
        sides = np.split(known, [self.spread.shape[ROWS]])
        for _ in range(_MOST_GROWING_ROUNDS):
            before = np.count_nonzero(known)
            for side in (ROWS, COLS):
                links = self.multiply(side, None, sides[1 - side][:, None].astype(float))
                sides[side] |= links[:, 0] >= least
            if known.all() or np.count_nonzero(known) == before:
                break
        return known


class Delegating(Backend):
    """Entries that this process holds whole, and whose sweeps run on blocks elsewhere.

    What costs O(rank) an entry is quicker done here than sent.
    """

    def __init__(self, entries: Entries, home: Blocks) -> None:
        super().__init__(entries, home.pool)
        self._home = home

    @cached_property
    def split(self) -> Split:
        return Split(Spread.of(self.entries, self._home))

    @property
    def nearby(self) -> Backend:
        return Backend(self.entries, self.pool)

    def on(self, entries: Entries) -> Backend:
        return self if entries is self.entries else Delegating(entries, self._home)

    def solve(self, side: int, other: Floats, prior: Prior, **wanted: bool) -> Solved:
        return self.split.solve(side, other, prior, **wanted)


def solve_totals(totals: Totals, pool: Pool, prior: Prior, keep_covariances: bool) -> Solved:
    nowhere, nothing = np.empty(0, np.int32), np.empty(0)
    alone = Backend(Entries(nowhere, nowhere, nothing, nothing, (len(totals.array), 0)), pool)
    inbox = alone.inbox(ROWS, np.empty((0, totals.rank)))._replace(totals=totals.array)
    return alone.solved(ROWS, inbox, prior, False, keep_covariances)


def _solve(
    backend: Backend,
    side: int,
    other: Floats,
    mean: Floats,
    precision: Floats,
    measure: bool,
    keep: bool,
) -> tuple[Any, ...]:
    prior = Prior(mean, precision)
    factor, squares, covariances = backend.solve(
        side, other, prior, measure=measure, keep_covariances=keep
    )
    return Solved(*cast(Any, (PerNode(side, factor), squares, PerNode(side, covariances))))


def _accumulate(backend: Backend, side: int, other: Floats, totals: Totals) -> Totals:
    return backend.accumulate(side, backend.inbox(side, other), totals)


def _multiply(backend: Backend, side: int, data: Floats | None, dense: Floats) -> PerNode:
    return PerNode(side, backend.multiply(side, data, dense))


def _pull_back(backend: Backend, factors: Factors, side: int, move: Factors) -> PerNode:
    return PerNode(side, backend.linearised(factors)(side, move))
