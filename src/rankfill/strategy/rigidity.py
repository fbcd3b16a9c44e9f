"""Which rows and columns the observed entries hold in place.

This is the randomised local test of Singer and Cucuringu (2010): draw a move of the factors,
remove every part of it that an observed entry would notice, and see what still moves.
Nodes are numbered rows first, then columns.
"""

from collections.abc import Callable, Iterator

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.caching import cached_property
from rankfill.core.counts import COLS, ROWS, degrees_of_freedom
from rankfill.core.factors import Factors
from rankfill.core.store import Store
from rankfill.kernels.moves import carry
from rankfill.solvers.loop import Run
from rankfill.strategy.linearisation import SINGULAR, Effort, Inconclusive, Linearisation
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.starts import random_start

STILL = 1e-7
"""A change this small, beside the moves that make it, is rounding error."""

_PIVOTS = 24
_SHARED_ROWS = 32
_QUICK = Effort(still=1e-3)


def undetermined(
    backend: Backend, rank: int, run: Run, exact: Factors | None = None
) -> tuple[Flags, Flags]:
    """The rows and columns outside the largest part that is fixed at this rank.

    The answer is for a generic matrix, or for the `exact` completion if there is one. If the
    test runs out of steps or time, counting decides.
    """
    framework = Framework(backend, rank, run, _QUICK, exact)
    try:
        body = framework.body
    except Inconclusive:
        body = framework.reach(framework.kept & (framework.core.entries.spare(rank) >= 0))
    return framework.split(~body)


def undetermined_when_short(backend: Backend, rank: int, run: Run) -> tuple[Flags, Flags]:
    """The same where entries are too few. It may name too many, as it solves no hopeless core."""
    framework = Framework(backend, rank, run, _QUICK)
    if framework.has_spare:
        return undetermined(backend, rank, run)
    return framework.split(~framework.grown)


class Framework(Peeling):
    """A mask with factors on it. Only its core needs solving; the peeled nodes just follow.

    Everything here raises `Inconclusive` if the core's equations cannot be solved.
    """

    def __init__(
        self,
        backend: Backend,
        rank: int,
        run: Run,
        effort: Effort,
        exact: Factors | None = None,
    ) -> None:
        super().__init__(backend := backend.nearby, rank)
        self.entries, self._run, self._effort = backend.entries, run, effort
        self.factors = well_scaled(random_start(backend, rank, run) if exact is None else exact)
        self._peeled = np.argsort(self._turns)[np.count_nonzero(self.kept) :]
        self._generic = exact is None
        if not (self._generic or self._can_peel()):
            self.kept, self.core, self._peeled = np.ones_like(self.kept), backend, self._peeled[:0]

    @cached_property
    def equations(self) -> Linearisation:
        """The core's."""
        return Linearisation(self.core, self.restrict(self.factors), self._run, self._effort)

    @cached_property
    def _first_flex(self) -> Factors | None:
        if not self.kept.any() or (self._generic and self.grown[self.kept].all()):
            return None
        return self.equations.flex()

    @cached_property
    def grown(self) -> Flags:
        """The nodes fixed one after another, starting from `rank` columns that share many rows.

        For generic factors this needs no equations, which a long narrow band would defeat.
        """
        (rows,) = self._partners(COLS, self.entries.degrees[COLS].argmax(0, keepdims=True))
        mates = self._partners(ROWS, rows[:_SHARED_ROWS])
        cols, counts = np.unique(np.concatenate(mates), return_counts=True)
        known = np.zeros_like(self.kept)
        known[self._n_rows + cols[np.argsort(-counts, kind="stable")[: self.rank]]] = True
        part = self.reach(known)
        return part & bool(self._cells(part))

    def count_freedoms(self, most_draws: int) -> tuple[int, bool]:
        """In how many independent ways the matrix can move, and if that is more than a bound."""
        flexes, certain = 0, True
        if self._first_flex is not None:
            flexes, certain = self.equations.count_flexes(most_draws)
        flexes = max(flexes, self._missing(self.core))
        return flexes + self._missing(self._backend) - self._missing(self.core), certain

    @property
    def is_rigid(self) -> bool:
        """Whether nothing can move."""
        short = self._missing(self._backend)
        return short <= 0 and short == self._missing(self.core) and self._first_flex is None

    def draw_move(self) -> Factors:
        """A random move of all nodes that no observed entry notices."""
        return self._carried(self._first_flex and self.equations.flex())[0]

    @cached_property
    def body(self) -> Flags:
        """The largest set of nodes that a move takes along as a mere change of basis would."""
        best = np.zeros_like(self.kept)
        if self._first_flex is None and self.kept.any():
            best = self.reach(self.kept)
            if self._is_largest(best):
                return best
        factors, moves = self.factors, self._carried(self._first_flex)[0]

        def moving_with(cols: Indices) -> Flags:
            still, basis = following(factors.right, moves.right, cols)
            part = np.concatenate([_still(moves.left, -factors.left, basis.T), still])
            # Counting is safe from the rounding error that grows along a chain of peeled nodes,
            # but in the core it would overlook coincidences.
            grown = self.reach(part)
            return part if (grown & ~part & self.kept).any() else grown

        return self.largest(moving_with, COLS, best)

    def largest(self, around: Callable[[Indices], Flags], side: int, best: Flags) -> Flags:
        """The part of most cells, among `best` and those found `around` nodes of one side.

        None of them may be a piece of a larger part, since finding one can end the search.
        """
        for seed in self._seeds(side):
            if self.split(best)[side][seed].all():
                continue
            if self._cells(part := around(seed)) > self._cells(best):
                best = part
                if self._generic and self._is_largest(best):
                    break
        return max(best, self.grown, key=self._cells) if self._generic else best

    def _seeds(self, side: int) -> Iterator[Indices]:
        """Sets of nodes of one side that are likely to lie in one part."""
        rng, rank = self._run.rng, self.rank
        links, degrees = self.entries.degrees[1 - side], self.entries.degrees[side]
        # Without a core, a part that is the whole matrix grows from the last nodes peeled.
        turns = self._turns[self._n_rows :] if side else self._turns[: self._n_rows]
        if not self.kept.any():
            yield np.argsort(turns)[:rank]
        pivots = np.flatnonzero(links >= rank)
        pivots = pivots[np.argsort(rng.exponential(size=len(pivots)) / links[pivots])]
        for nodes in self._partners(1 - side, pivots[:_PIVOTS]):
            yield nodes
            if len(nodes) > rank:  # Some of them may belong to another part.
                yield nodes[np.argsort(-degrees[nodes])[:rank]]
                yield rng.permutation(nodes)[:rank]
        if not self._generic:  # Coincidences can spoil the neighbours of every pivot.
            for _ in range(_PIVOTS):
                yield rng.choice(len(degrees), rank, replace=False)

    def _partners(self, side: int, nodes: Indices) -> list[Indices]:
        return [line.others for line in Store(self.entries, self.entries.shape).each(side, nodes)]

    def _cells(self, part: Flags) -> int:
        n_rows, n_cols = (int(np.count_nonzero(flags)) for flags in self.split(part))
        return n_rows * n_cols if min(n_rows, n_cols) >= self.rank else 0

    def _is_largest(self, part: Flags) -> bool:
        """Coincidences aside, two parts share fewer than `rank` rows and columns."""
        usable = self.split(~part & (self.degrees >= self.rank))
        n_rows, n_cols = (int(np.count_nonzero(flags)) + self.rank - 1 for flags in usable)
        return self._cells(part) >= max(n_rows * n_cols, 1)

    def _missing(self, part: Backend) -> int:
        """How many entries it lacks by counting. Negative if it has some to spare."""
        return degrees_of_freedom(part.entries.shape, self.rank) - len(part.entries)

    def _can_peel(self) -> bool:
        """Whether the factors are free of the coincidences that counting entries overlooks."""
        if self.kept.all():
            return True
        grams = [factor.T @ factor for factor in self.restrict(self.factors)]
        full_rank = not self.kept.any() or np.linalg.eigvalsh(grams).min() > SINGULAR
        return bool(full_rank) and self._carried(None)[1] > SINGULAR

    def _carried(self, flex: Factors | None) -> tuple[Factors, float]:
        """A flex of the core with a move of the peeled nodes to suit, and its smallest pivot."""
        moves, pivot = np.zeros((len(self.kept), self.rank)), 1.0
        if flex is not None:
            moves[self.kept] = np.vstack(flex)
        if len(self._peeled):
            moves[self._peeled] = self._run.rng.standard_normal((len(self._peeled), self.rank))
            graph = *self._fringe.entries.graph, self._turns, self._peeled
            stacked = np.ascontiguousarray(np.vstack(self.factors))
            pivot = carry(*graph, stacked, moves, np.empty((self.rank, self.rank + 1)))
        return Factors(moves[: self._n_rows], moves[self._n_rows :]), pivot


def following(
    factor: Floats, move: Floats, seed: Indices, still: float = STILL
) -> tuple[Flags, Floats]:
    """The nodes whose move is the linear map of their factor that fits the seed, and that map."""
    u, sizes, vt = np.linalg.svd(factor[seed], full_matrices=False)
    held = sizes**2 > SINGULAR
    basis = (vt[held].T / sizes[held]) @ (u[:, held].T @ move[seed])
    return _still(move, factor, basis, still), basis


def _still(move: Floats, factor: Floats, basis: Floats, still: float = STILL) -> Flags:
    strays = move - factor @ basis
    return np.einsum("nr,nr->n", strays, strays) < still**2 * (1 + np.square(basis).sum())


def well_scaled(factors: Factors) -> Factors:
    """Factors of the same rigidity, with nodes and directions all of about size 1."""

    def scaled(factor: Floats) -> Floats:
        sizes = np.sqrt(np.einsum("nr,nr->n", factor, factor))[:, None]
        # A node at the level of rounding error is a true zero.
        factor = np.divide(
            factor, sizes, out=np.zeros(factor.shape), where=sizes > 1e-9 * sizes.max()
        )
        return np.linalg.qr(factor).Q * len(factor) ** 0.5

    u, _, v = factors.svd()
    return Factors(scaled(u), scaled(v))
