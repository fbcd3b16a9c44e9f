"""Set aside the rows and columns that have no entry to spare, and fit them afterwards.

A node with at most `rank` entries can match them whatever the other side is. It says nothing
about the rest, and it spoils a solver's numerics.
"""

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.kernels import graph

# The noise variance at which a node without enough entries is fitted to those it has.
_NEARLY_EXACT = 1e-10


class Peeling:
    """The core that is left when such nodes are removed over and over. O(n_entries).

    Nodes are numbered rows first, then columns.
    """

    def __init__(self, backend: Backend, rank: int) -> None:
        self._backend = backend
        self.rank = rank
        self._n_rows = backend.entries.shape[ROWS]
        self.degrees = np.concatenate(backend.entries.degrees)
        removed = np.zeros(len(self.degrees), np.int64)
        thin, self._fringe = self.degrees <= rank, backend
        # Of entries that are held elsewhere, only those of the removed nodes are fetched.
        while np.count_nonzero(thin) > np.count_nonzero(removed):
            self._fringe = Backend(backend.entries.around(*self.split(thin)), backend.pool)
            fetched = thin | backend.entries.is_whole
            graph.peel(*self._fringe.entries.graph, self.degrees.copy(), rank + 1, removed)
            thin = removed > 0
            removed *= fetched
        self.kept: Flags = removed == 0
        self._turns = np.where(self.kept, 0, removed.max() + 1 - removed)
        self.core = backend.on(backend.entries.submatrix(*self.split(self.kept)))

    def split(self, flags: Flags) -> tuple[Flags, Flags]:
        return flags[: self._n_rows], flags[self._n_rows :]

    @property
    def has_spare(self) -> bool:
        """Whether an exact fit to the core would be more than a count of equations promises."""
        return bool(self.kept.any()) and self.core.entries.spare(self.rank) > 0

    def reach(self, known: Flags) -> Flags:
        """The `known` nodes, and those fixed in turn by `rank` entries with known nodes."""
        if known.all():
            return known.copy()
        return (self._fringe if known[self.kept].all() else self._backend).grow(known, self.rank)

    def restrict(self, factors: Factors) -> Factors:
        """The core's part of the factors."""
        kept_rows, kept_cols = self.split(self.kept)
        return Factors(factors.left[kept_rows], factors.right[kept_cols])

    def extend(self, core: Factors, *, shrink: bool = True, noise: float = 0.0) -> Factors:
        """Fit the removed nodes to the core's factors, the last removed first.

        A node without enough entries gets the likeliest factor, judging by the core's. If
        `shrink`, it does not strain to match its entries with other such nodes.
        """
        if self.kept.all():
            return core
        core, entries = core.balanced(), self._fringe.entries
        factors = Factors.zeros(entries.shape, core.rank)
        for factor, part, kept in zip(factors, core, self.split(self.kept), strict=True):
            factor[kept] = part
        priors = Prior.learned(core[ROWS]), Prior.learned(core[COLS])
        known, fixed = self.kept, self.reach(self.kept)
        if not noise:
            known, flat = fixed, Prior.ridge(core.rank, 0.0)
            turns = np.where(known, self._turns, -1)
            factors = self._fringe.solve_in_turn(factors, turns, (flat, flat))
        known_rows, known_cols = self.split(fixed)
        firm = known_rows[entries.rows] | known_cols[entries.cols] | (not shrink)
        weights = entries.weights / np.where(firm, noise or _NEARLY_EXACT, 1.0)
        rest = self._fringe.on(entries.with_weights(weights))
        return rest.solve_in_turn(factors, np.where(known, 0, self._turns), priors)
