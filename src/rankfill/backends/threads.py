"""The operations that solvers are made of, run on this machine's threads."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rankfill.backends.arguments import plain, rewritten, unpacked
from rankfill.backends.pool import Pool
from rankfill.backends.totals import Totals
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.kernels import graph, products, sweep
from rankfill.kernels.lanes import LANES, padded, padded_zeros

# A block of work is about a quarter of a millisecond, or it is not worth waking a thread.
_BLOCK_WORK = 250_000
_MOST_BLOCKS = 64
NO_NUMBERS, _NO_VECTORS, NO_MATRICES = np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0))


class Solved(NamedTuple):
    """One side's factor, fitted to the other's."""

    factor: Floats
    squares: float
    """The weighted sum of squared residuals, if measured."""
    covariances: Floats
    """Each node's, for `apply_covariances`, if kept."""


class Backend:
    """Operations on one set of entries.

    Work is cut into blocks that depend on the problem alone, and sums are added in block
    order, so the number of threads does not change a result.
    """

    def __init__(self, entries: Entries, pool: Pool | None = None) -> None:
        self.entries = entries
        self.pool = pool or Pool()
        self._cuts: dict[tuple[int, int, int], list[int]] = {}

    def on(self, entries: Entries) -> "Backend":
        """The same threads, for other entries."""
        return self if entries is self.entries else Backend(entries, self.pool)

    @property
    def nearby(self) -> "Backend":
        """For many small steps: on this machine's threads, if it holds the entries."""
        return self

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """``function(backend, *arguments)`` over each block of entries, merged; here there is one.

        Arguments and results are marked as `backends.arguments` describes.
        """
        return unpacked(function(self, *rewritten(arguments, plain)))

    def per_entry(self, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        """The number that such a function gives each entry."""
        return self.total(function, *arguments)

    def revalued(self, function: Callable[..., Entries], *arguments: Any) -> "Backend":
        """For the entries that such a function gives other values or weights."""
        return self.on(self.total(function, *arguments))

    def keep(self, side: int, array: Floats) -> Any:
        """An argument with a row for each node, which is sent to the blocks only once."""
        return array

    def solve(
        self,
        side: int,
        other: Floats,
        prior: Prior,
        *,
        measure: bool = False,
        keep_covariances: bool = False,
    ) -> Solved:
        """Fit each node of one side to the `other` side's factor, by least squares."""
        return self.solved(side, self.inbox(side, other), prior, measure, keep_covariances)

    def inbox(self, side: int, other: Floats) -> sweep.Inbox:
        """What a side hears if the `other` side's factor is taken as certain."""
        view = self.entries.sides[side]
        vectors = padded(other, view.values.dtype)
        return sweep.Inbox(
            view.starts, view.values, view.weights, view.others, vectors, NO_NUMBERS, 1.0
        )

    def accumulate(self, side: int, inbox: sweep.Inbox, totals: Totals) -> Totals:
        """Add these entries' part to the `totals` of a side that other blocks share."""
        width = totals.array.shape[2]

        def add(first: int, last: int) -> None:
            scratch = padded_zeros(sweep.scratch_rows(width), width)
            sweep.accumulate_nodes(first, last, inbox, totals.rank, totals.array, scratch)

        _run_blocks(
            self.pool, self._cut(side, width * width // 48 + 2, width * width // 8), add, ()
        )
        return totals

    def solved(
        self, side: int, inbox: sweep.Inbox, prior: Prior, measure: bool, keep_covariances: bool
    ) -> Solved:
        rank = len(prior.precision)
        factor = padded_zeros(self.entries.shape[side], rank)
        covariances = _matrices(len(factor), rank) if keep_covariances else NO_MATRICES
        outbox = sweep.Outbox(factor, covariances, _NO_VECTORS, NO_NUMBERS, 0.0, measure)
        sums, _ = self.sweep(side, inbox, prior, outbox)
        return Solved(factor[:, :rank], sums[sweep.SQUARES], covariances)

    def solve_in_turn(
        self, factors: Factors, turns: Indices, priors: tuple[Prior, Prior]
    ) -> Factors:
        """Fit nodes one after another, each to the nodes that had an earlier turn.

        `turns` numbers the rows, then the columns. Nodes of turn 0 are fixed, and those of a
        negative turn are left out.
        """
        entries, n_rows = self.entries, self.entries.shape[ROWS]
        order = np.argsort(turns, kind="stable")
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order))
        ends = places[entries.rows], places[n_rows + entries.cols]
        owners, sources = np.maximum(*ends), np.minimum(*ends)
        used = np.flatnonzero((turns[order[owners]] > 0) & (turns[order[sources]] >= 0))
        used = used[np.argsort(owners[used], kind="stable")]
        starts = np.searchsorted(owners[used], np.arange(len(order) + 1))
        # The kernel writes to the array that it reads, so later nodes see earlier ones.
        stacked = padded(np.vstack(factors)[order])
        heard = entries.values[used], entries.weights[used], sources[used], stacked
        inbox = sweep.Inbox(starts, *heard, NO_NUMBERS, 1.0)
        outbox = sweep.Outbox(stacked, NO_MATRICES, _NO_VECTORS, NO_NUMBERS, 0.0, False)
        packed = [pack_prior(prior) for prior in priors]
        scratch = padded_zeros(sweep.scratch_rows(stacked.shape[1]), factors.rank)
        sides = np.where(turns[order] > 0, order >= n_rows, -1)
        cuts = np.flatnonzero(np.diff(sides, prepend=-1, append=-1)).tolist()
        for first, last in pairwise(cuts):
            precision, pulls = packed[sides[first]]
            sweep.sweep_nodes(
                first, last, inbox, precision, pulls, outbox, NO_NUMBERS, _NO_VECTORS, scratch
            )
        solved = stacked[places, : factors.rank]
        return Factors(solved[:n_rows], solved[n_rows:])

    def leverages(self, side: int, other: Floats, prior: Prior) -> tuple[Floats, Floats]:
        """Each entry's a / (1 - a), in row order, where a is its leverage on its node; and the
        mean of the nodes' covariances."""
        view = self.entries.sides[side]
        factor = padded_zeros(self.entries.shape[side], other.shape[1])
        variances = np.zeros(len(self.entries))
        outbox = sweep.Outbox(factor, NO_MATRICES, _NO_VECTORS, variances, 0.0, False)
        _, covariance = self.sweep(side, self.inbox(side, other), prior, outbox)
        odds = variances * view.weights
        return odds if side == ROWS else odds.take(self.entries.sides[ROWS].twins), covariance

    def sample(self, factors: Factors) -> Floats:
        """The matrix at the observed entries."""
        return _sample(factors, self.entries.rows, self.entries.cols, self.pool)

    def residuals(self, factors: Factors) -> Floats:
        """The observed values less the matrix."""
        return self.entries.values - self.sample(factors)

    def squares(self, residuals: Floats) -> float:
        """A weighted sum of squares."""
        return float((self.entries.weights * residuals) @ residuals)

    def multiply(self, side: int, data: Floats | None, dense: Floats) -> Floats:
        """S @ dense for the rows, or Sᵀ @ dense for the columns; S holds `data` in row order,
        or ones."""
        view = self.entries.sides[side]
        if data is None:
            data = NO_NUMBERS
        elif side == COLS:
            data = data.take(view.twins)
        out = padded_zeros(self.entries.shape[side], dense.shape[1])
        arguments = view.starts, view.others, data, padded(dense), out
        self._by_nodes(side, out.shape[1], products.multiply, arguments)
        return out[:, : dense.shape[1]]

    def linearised(self, factors: Factors) -> Callable[[int, Factors], Floats]:
        """JᵀWJ at `factors`, as a function from a side and a move to that side's product."""
        fixed = [padded(factor) for factor in factors]

        def pull_back(side: int, move: Factors) -> Floats:
            view = self.entries.sides[side]
            out = padded_zeros(*fixed[side].shape)
            own = fixed[side], padded(move[side])
            other = fixed[1 - side], padded(move[1 - side])
            arguments = view.starts, view.others, view.weights, *own, *other, out
            self._by_nodes(side, out.shape[1], products.pull_back, arguments)
            return out[:, : factors.rank]

        return pull_back

    def lottery(self, rng: np.random.Generator) -> Floats:
        """A random number from 0 to 1 for each entry, the same however the entries are held."""
        left, right = (1e3 * (1 + rng.random((size, 1))) for size in self.entries.shape)
        draws = self.sample(Factors(left, right))
        return draws - np.floor(draws)

    def grow(self, known: Flags, least: int) -> Flags:
        """The `known` nodes, rows first, and those that in turn have `least` entries with them."""
        known = known.copy()
        graph.grow(*self.entries.graph, least, known)
        return known

    @staticmethod
    def apply_covariances(solved: Solved, vectors: Floats) -> Floats:
        """Each node's covariance times its vector."""
        out = padded_zeros(*vectors.shape)
        products.transform(solved.covariances, padded(vectors), out)
        return out[:, : vectors.shape[1]]

    def sweep(
        self, side: int, inbox: sweep.Inbox, prior: Prior, outbox: sweep.Outbox
    ) -> tuple[Floats, Floats]:
        """Update one side. Returns the kernel's sums, and the mean of the nodes' covariances."""
        rank, width = len(prior.precision), outbox.factors.shape[1]
        packed = pack_prior(prior)
        cuts = self._cut(side, width * width // 16 + 2, 4 * rank * rank)
        sums = np.zeros((len(cuts) - 1, sweep.N_SUMS))
        covariances = np.zeros((len(sums), rank, width))

        def work(blocks: Iterator[int]) -> None:
            scratch = padded_zeros(sweep.scratch_rows(width), width)
            for k in blocks:
                arguments = inbox, *packed, outbox, sums[k], covariances[k], scratch
                sweep.sweep_nodes(cuts[k], cuts[k + 1], *arguments)

        self.pool.share(len(sums), work)
        return sums.sum(axis=0), covariances.sum(axis=0)[:, :rank] / max(len(outbox.factors), 1)

    def _by_nodes(
        self, side: int, width: int, kernel: Callable[..., None], arguments: tuple[object, ...]
    ) -> None:
        _run_blocks(self.pool, self._cut(side, width // LANES, 0), kernel, arguments)

    def _cut(self, side: int, entry_work: int, node_work: int) -> list[int]:
        """Boundaries of blocks of nodes that hold equal work, counted in rough nanoseconds."""
        key = side, entry_work, node_work
        if key not in self._cuts:
            starts = self.entries.sides[side].starts
            work = entry_work * starts + node_work * np.arange(len(starts))
            inner = np.linspace(0, work[-1], _count_blocks(work[-1]) + 1)[1:-1]
            self._cuts[key] = [0, *np.searchsorted(work, inner).tolist(), len(starts) - 1]
        return self._cuts[key]


def predict(factors: Factors, rows: Indices, cols: Indices) -> Floats:
    """A matrix at validated positions, in O(n_entries * rank). Position -1 is the last."""
    if len(rows) < len(factors.left) + len(factors.right):
        return np.einsum("er,er->e", factors.left[rows], factors.right[cols])
    rows, cols = rows % len(factors.left), cols % len(factors.right)
    return _sample(factors, rows.astype(np.int32), cols.astype(np.int32), Pool())


def _sample(factors: Factors, rows: Indices, cols: Indices, pool: Pool) -> Floats:
    out = np.zeros(len(rows))
    if factors.rank:
        n_blocks = _count_blocks(len(rows) * -(-factors.rank // LANES))
        cuts = [len(rows) * k // n_blocks for k in range(n_blocks + 1)]
        arguments = rows, cols, padded(factors.left), padded(factors.right), out
        _run_blocks(pool, cuts, products.sample, arguments)
    return out


def _matrices(count: int, rank: int) -> Floats:
    rows = padded_zeros(count * rank, rank)
    return rows.reshape(count, rank, rows.shape[1])


def pack_prior(prior: Prior) -> tuple[Floats, Floats]:
    return padded(prior.precision), padded(np.atleast_2d(prior.mean) @ prior.precision)


def _count_blocks(work: int) -> int:
    # A power of two divides evenly among the usual numbers of threads.
    return min(1 << max(int(work // _BLOCK_WORK).bit_length() - 1, 0), _MOST_BLOCKS)


def _run_blocks(
    pool: Pool, cuts: list[int], kernel: Callable[..., None], arguments: tuple[object, ...]
) -> None:
    def work(blocks: Iterator[int]) -> None:
        for k in blocks:
            kernel(cuts[k], cuts[k + 1], *arguments)

    pool.share(len(cuts) - 1, work)
