"""The local test, cell by cell: which missing entries can change a little, unnoticed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rankfill.backends.threads import Backend, predict
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.wording import counted
from rankfill.solvers.loop import Run
from rankfill.strategy.linearisation import change
from rankfill.strategy.rigidity import STILL, Framework, well_scaled
from rankfill.strategy.starts import random_start
from rankfill.tasks.diagnosis.pattern import affordable

MOST_COUNTED_CELLS = 25_000_000
_BLOCK_CELLS = 1_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 8, 70
# In entries times rank.
_WORK_FOR_DRAWS = 10_000_000
# One random move may leave a free cell nearly still by chance; two will not.
_MOVES = 2


class Freedom(NamedTuple):
    """The ways in which a matrix of one rank can move without changing an observed entry."""

    ways: int
    """How many independent ones there are. Each takes one more measurement to remove."""
    all_counted: bool
    """False if `ways` is only a lower bound."""
    fixed_rows: Flags
    fixed_cols: Flags
    """With `fixed_rows`, the largest block in which nothing moves."""
    factors: Factors
    moves: tuple[Factors, ...]
    """Random moves of the `factors`. There are none if nothing can move."""
    from_values: bool
    """Whether some freedom comes from coincidences in the values, not from the mask."""

    def __repr__(self) -> str:
        bound = "" if self.all_counted else "at least "
        return (
            f"Freedom({bound}{counted(self.ways, 'way')}; fixed: "
            f"{counted(self.fixed_rows.sum(), 'row')}, {counted(self.fixed_cols.sum(), 'column')})"
        )

    def is_still(self, rows: Indices, cols: Indices) -> Flags:
        """Whether no move changes these cells, given as flat positions."""
        still = (np.abs(motions(self.factors, self.moves, rows, cols)) < STILL).all(axis=0)
        return still | (self.fixed_rows[rows] & self.fixed_cols[cols])

    def count_still(self) -> int | None:
        """How many cells no move changes, or None if there are too many to go through."""
        n_rows, n_cols = len(self.fixed_rows), len(self.fixed_cols)
        count = int(self.fixed_rows.sum()) * int(self.fixed_cols.sum())
        if n_rows * n_cols - count > MOST_COUNTED_CELLS:
            return None
        grids = (~self.fixed_rows, np.ones(n_cols, bool)), (self.fixed_rows, ~self.fixed_cols)
        for rows, cols in (map(np.flatnonzero, grid) for grid in grids):
            for first in range(0, len(rows) * len(cols), _BLOCK_CELLS):
                cells = np.arange(first, min(first + _BLOCK_CELLS, len(rows) * len(cols)))
                at = rows[cells // len(cols)], cols[cells % len(cols)]
                count += int(self.is_still(*at).sum())
        return count


def motions(factors: Factors, moves: Iterable[Factors], rows: Indices, cols: Indices) -> Floats:
    """How each move changes some cells, beside the most that their row and column move."""
    changes, scales = [], np.ones(len(rows))
    for move in moves:
        changes.append(predict(change(factors, move), rows, cols))
        sizes = [np.linalg.norm(part, axis=1) for part in move]
        scales = np.maximum(scales, sizes[ROWS][rows] + sizes[COLS][cols])
    return np.reshape(changes, (len(changes), len(rows))) / scales


def at_values(generic: Framework, backend: Backend, exact: Factors, run: Run) -> Framework | None:
    """The framework of an exact fit if its values leave more free than the mask does.

    Outside the fixed block the fit is arbitrary, so its coincidences there mean nothing.
    """
    if not generic.body.any():
        return None
    rank, factors = generic.rank, well_scaled(random_start(backend, generic.rank, run))
    fixed = generic.split(generic.body)
    part = Factors(exact.left[fixed[ROWS]], exact.right[fixed[COLS]])
    strengths = part.strengths()
    if strengths[-1] <= STILL * strengths[0]:
        return None
    for factor, known, flags in zip(factors, well_scaled(part), fixed, strict=True):
        factor[flags] = known
    special = Framework(backend, rank, run, affordable(backend.entries, rank), factors)
    return special if special.body.sum() < generic.body.sum() else None


def find_freedom(framework: Framework, from_values: bool) -> Freedom:
    draws = _WORK_FOR_DRAWS // (len(framework.entries) * framework.rank)
    ways, all_counted = framework.count_freedoms(min(max(draws, _FEWEST_DRAWS), _MOST_DRAWS))
    moves = tuple(framework.draw_move() for _ in range(_MOVES if ways else 0))
    fixed_rows, fixed_cols = framework.split(framework.body | (ways == 0))
    return Freedom(ways, all_counted, fixed_rows, fixed_cols, framework.factors, moves, from_values)
