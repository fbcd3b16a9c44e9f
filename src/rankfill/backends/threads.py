"""The operations that solvers are made of, run on this machine's threads."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rankfill.backends.messages import Messages
from rankfill.backends.pool import Pool
from rankfill.core.arrays import Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.kernels import products, sweep
from rankfill.kernels.lanes import LANES, padded, padded_zeros

# A block of work is about a quarter of a millisecond, or it is not worth waking a thread.
_BLOCK_WORK = 250_000
_MOST_BLOCKS = 64
_NO_NUMBERS, _NO_VECTORS, _NO_MATRICES = np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0))


class Solved(NamedTuple):
    """One side's factor, fitted to the other's."""

    factor: Floats
    squares: float
    """The weighted sum of squared residuals, if measured."""
    covariances: Floats
    """Each node's, for `apply_covariances`, if kept."""


class Beliefs(NamedTuple):
    """One side after it has heard the other's messages."""

    factor: Floats
    covariance: Floats
    """The mean of the nodes' covariances."""
    held_out: float
    """The weighted mean square of the leave-one-out residuals."""
    perplexity: float
    """The variance of a normal distribution that finds those residuals as likely as their
    predicted variances do. Unlike their mean square, a few wild entries cannot hold it up."""
    surprise: float
    """How large those residuals are against their predicted variance: 1 if the noise is right."""


class Backend:
    """Operations on one set of entries.

    Work is cut into blocks that depend on the problem alone, and sums are added in block
    order, so the number of threads does not change a result.
    """

    def __init__(self, entries: Entries, pool: Pool | None = None) -> None:
        self.entries = entries
        self._pool = pool or Pool()
        self._cuts: dict[tuple[int, int, int], list[int]] = {}

    def on(self, entries: Entries) -> "Backend":
        """The same threads, for other entries."""
        return self if entries is self.entries else Backend(entries, self._pool)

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
        view, rank = self.entries.sides[side], other.shape[1]
        factor = padded_zeros(self.entries.shape[side], rank)
        covariances = _matrices(len(factor), rank) if keep_covariances else _NO_MATRICES
        inbox = sweep.Inbox(
            view.starts, view.values, view.weights, view.others, padded(other), _NO_NUMBERS, 1.0
        )
        outbox = sweep.Outbox(factor, covariances, _NO_VECTORS, _NO_NUMBERS, 0.0, measure)
        sums, _ = self._sweep(side, inbox, prior, outbox)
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
        inbox = sweep.Inbox(starts, *heard, _NO_NUMBERS, 1.0)
        outbox = sweep.Outbox(stacked, _NO_MATRICES, _NO_VECTORS, _NO_NUMBERS, 0.0, False)
        packed = [pack_prior(prior) for prior in priors]
        scratch = padded_zeros(sweep.scratch_rows(stacked.shape[1]), factors.rank)
        sides = np.where(turns[order] > 0, order >= n_rows, -1)
        cuts = np.flatnonzero(np.diff(sides, prepend=-1, append=-1)).tolist()
        for first, last in pairwise(cuts):
            precision, pulls = packed[sides[first]]
            sweep.sweep_nodes(
                first, last, inbox, precision, pulls, outbox, _NO_NUMBERS, _NO_VECTORS, scratch
            )
        solved = stacked[places, : factors.rank]
        return Factors(solved[:n_rows], solved[n_rows:])

    def leverages(self, side: int, other: Floats, prior: Prior) -> tuple[Floats, Floats]:
        """Each entry's a / (1 - a), in row order, where a is its leverage on its node; and the
        mean of the nodes' covariances."""
        view = self.entries.sides[side]
        factor = padded_zeros(self.entries.shape[side], other.shape[1])
        variances = np.zeros(len(self.entries))
        inbox = sweep.Inbox(
            view.starts, view.values, view.weights, view.others, padded(other), _NO_NUMBERS, 1.0
        )
        outbox = sweep.Outbox(factor, _NO_MATRICES, _NO_VECTORS, variances, 0.0, False)
        _, covariance = self._sweep(side, inbox, prior, outbox)
        odds = variances * view.weights
        return odds if side == ROWS else odds.take(self.entries.sides[ROWS].twins), covariance

    def pass_messages(
        self,
        side: int,
        messages: Messages,
        prior: Prior,
        noise: float,
        damping: float,
    ) -> Beliefs:
        """Let one side hear the other's messages, and replace its own."""
        view, rank = self.entries.sides[side], len(prior.precision)
        factor = padded_zeros(self.entries.shape[side], rank)
        heard = messages.vectors[1 - side], messages.variances[1 - side]
        inbox = sweep.Inbox(view.starts, view.values, view.weights, view.twins, *heard, noise)
        said = messages.vectors[side], messages.variances[side]
        outbox = sweep.Outbox(factor, _NO_MATRICES, *said, damping, False)
        sums, covariance = self._sweep(side, inbox, prior, outbox)
        return Beliefs(
            factor[:, :rank],
            covariance,
            sums[sweep.HELD_OUT_SQUARES] / len(self.entries),
            np.exp(sums[sweep.DEVIANCE] / len(self.entries) - 1),
            sums[sweep.SURPRISE] / sums[sweep.CONFIDENCE],
        )

    def leave_one_out(self, messages: Messages) -> tuple[Floats, Floats, Floats]:
        """Each entry's residual without it, and the variance that its row and its column add."""
        twins, predictions = self.entries.sides[ROWS].twins, np.empty(len(self.entries))
        places = np.arange(len(twins), dtype=np.int32)
        left, right = messages.vectors
        products.sample(0, len(twins), places, twins, left, right, predictions)
        by_row, by_col = messages.variances
        return self.entries.values - predictions, by_row, by_col.take(twins)

    def sample(self, factors: Factors) -> Floats:
        """The matrix at the observed entries."""
        return _sample(factors, self.entries.rows, self.entries.cols, self._pool)

    def residuals(self, factors: Factors) -> Floats:
        """The observed values less the matrix."""
        return self.entries.values - self.sample(factors)

    def squares(self, residuals: Floats) -> float:
        """A weighted sum of squares."""
        return float((self.entries.weights * residuals) @ residuals)

    def multiply(self, side: int, data: Floats, dense: Floats) -> Floats:
        """S @ dense for the rows, or Sᵀ @ dense for the columns; S holds `data` in row order."""
        view = self.entries.sides[side]
        if side == COLS:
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

    @staticmethod
    def apply_covariances(solved: Solved, vectors: Floats) -> Floats:
        """Each node's covariance times its vector."""
        out = padded_zeros(*vectors.shape)
        products.transform(solved.covariances, padded(vectors), out)
        return out[:, : vectors.shape[1]]

    def _sweep(
        self, side: int, inbox: sweep.Inbox, prior: Prior, outbox: sweep.Outbox
    ) -> tuple[Floats, Floats]:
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

        self._pool.share(len(sums), work)
        return sums.sum(axis=0), covariances.sum(axis=0)[:, :rank] / len(outbox.factors)

    def _by_nodes(
        self, side: int, width: int, kernel: Callable[..., None], arguments: tuple[object, ...]
    ) -> None:
        _run_blocks(self._pool, self._cut(side, width // LANES, 0), kernel, arguments)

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
