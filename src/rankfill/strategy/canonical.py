"""Solve a small problem in an order that its values decide.

With few entries the outcome can hang on the random start, and so on which row gets which random
numbers. In this order, a shuffled or transposed copy is the very same problem.
"""

from collections.abc import Callable

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.strategy.solution import Solution

MOST_ARRANGED = 5000
_REFINEMENTS = 2
# Rounding must not decide between rows that are alike.
_DECIMALS = 9


def in_canonical_order(backend: Backend, solve: Callable[[Backend], Solution]) -> Solution:
    """What `solve` makes of the entries, tall and sorted if they are few, in the given order."""
    entries = backend.entries
    if not entries.is_whole or len(entries) > MOST_ARRANGED:
        return solve(backend)
    marks = _marks(entries)
    sides = sorted((ROWS, COLS), key=lambda side: (-entries.shape[side], marks[side].max()))
    places = [np.argsort(np.argsort(own, kind="stable")).astype(np.int32) for own in marks]
    rows, cols = (places[side][entries.nodes(side)] for side in sides)
    shape = max(entries.shape), min(entries.shape)
    arranged = Entries(rows, cols, entries.values, entries.weights, shape).in_order()
    solution = solve(backend.on(arranged))

    def restored(pair: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return pair[sides[ROWS]][places[ROWS]], pair[sides[COLS]][places[COLS]]

    return solution._replace(
        factors=Factors(*restored(solution.factors)),
        loose=solution.loose and restored(solution.loose),
    )


def _marks(entries: Entries) -> list[Floats]:
    """A number for each node that sums up its entries, and those of its neighbours."""
    marks = [np.zeros(size) for size in entries.shape]
    for _ in range(1 + _REFINEMENTS):
        heard = [marks[1 - side][entries.nodes(1 - side)] for side in (ROWS, COLS)]
        marks = [
            entries.sums(side, np.sin(1 + entries.values + entries.weights + heard[side] / 8))
            for side in (ROWS, COLS)
        ]
    return [own.round(_DECIMALS) for own in marks]
