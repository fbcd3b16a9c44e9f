"""Entries in blocks along the longer side: for the cache, and for a cluster's workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any, Self

import numpy as np

from rankfill.backends.arguments import PerBlock, PerNode, both, unpacked
from rankfill.backends.blocks import Blocks, Job, Layout
from rankfill.backends.per_entry import PerEntry, formulas
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Indices, Pieces
from rankfill.core.caching import cached_property
from rankfill.core.counts import Counts, shorter_side
from rankfill.core.entries import COLS, ROWS, Entries, ones
from rankfill.core.memory import require_memory

# Large enough that the other side's sums are visited rarely, and small enough to be reused.
_BLOCK_ENTRIES, _ENTRIES_PER_PARTNER = 1 << 20, 32
# Solving a node takes about as long as this many of its entries.
_ENTRIES_PER_NODE = 20
_GATHERED_BYTES = 64


def lay_out(degrees: Sequence[Indices], n_places: int) -> Layout:
    """Blocks of about equal work, along the side that has more nodes with entries."""
    n_rows, n_cols = (int(np.count_nonzero(own)) for own in degrees)
    side = 1 - shorter_side((n_rows, n_cols))
    size = max(_BLOCK_ENTRIES, _ENTRIES_PER_PARTNER * len(degrees[1 - side]))
    count = 1 << int(degrees[side].sum() // size).bit_length()
    if count < 4 * n_places:
        count = -(-count // n_places) * n_places
    work = np.append(0, (degrees[side] + _ENTRIES_PER_NODE * (degrees[side] > 0)).cumsum())
    inner = np.searchsorted(work, np.arange(1, count) * (work[-1] / count))
    return Layout(side, [0, *inner.tolist(), len(degrees[side])])


def cut(entries: Entries, layout: Layout, in_order: bool = True) -> list[Entries]:
    """Blocks of entries that one process holds."""
    nodes = entries.nodes(layout.side)
    if layout.side == ROWS and in_order:
        ends = np.searchsorted(nodes, np.array(layout.cuts, nodes.dtype))
    else:
        numbers = np.arange(layout.n_blocks, dtype=np.min_scalar_type(layout.n_blocks))
        owners = numbers.repeat(np.diff(layout.cuts))[nodes]
        order = np.argsort(owners, kind="stable")
        ends = np.searchsorted(owners[order], np.arange(layout.n_blocks + 1))
        entries = entries.take(order)
    spans = (slice(*span) for span in pairwise(ends))
    return [
        _renumbered(entries.take(span), layout.side, *nodes)
        for span, nodes in zip(spans, pairwise(layout.cuts), strict=True)
    ]


def _renumbered(entries: Entries, side: int, first: int, last: int) -> Entries:
    if side == ROWS:
        return replace(
            entries, rows=entries.rows - first, shape=(last - first, entries.shape[COLS])
        )
    return replace(entries, cols=entries.cols - first, shape=(entries.shape[ROWS], last - first))


@dataclass(frozen=True, eq=False)
class Spread(Counts):
    """Stands in for `Entries` wherever no code needs them all in one array."""

    home: Blocks
    blocks: PerBlock
    layout: Layout
    shape: tuple[int, int]

    is_whole = False

    @classmethod
    def of(cls, entries: Entries, home: Blocks) -> Self:
        layout = lay_out(entries.degrees, home.n_places)
        spread = cls(home, home.place(cut(entries, layout)), layout, entries.shape)
        vars(spread)["degrees"] = entries.degrees
        return spread

    def map(self, function: Callable[..., Any], *arguments: Any) -> PerBlock:
        """A function's result for each block, left beside it."""
        return self.home.map(Job(self.layout, function, formulas(arguments)))

    def start(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A handle on the blocks' merged results."""
        return self.home.total(Job(self.layout, function, formulas(arguments)))

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The blocks' merged results."""
        return unpacked(self.home.fetch(self.start(function, *arguments)))

    def derived(self, function: Callable[..., Entries], *arguments: Any) -> Self:
        """The entries that ``function(backend, *arguments)`` makes of each block."""
        return replace(self, blocks=self.map(function, self.blocks, *arguments))

    def revalued(self, function: Callable[..., Entries], *arguments: Any) -> Self:
        """The same for a function that keeps every position."""
        changed = self.derived(function, *arguments)
        vars(changed)["degrees"] = self.degrees
        return changed

    def __len__(self) -> int:
        return int(self.degrees[self.shorter_side].sum())

    @cached_property
    def degrees(self) -> tuple[Indices, Indices]:
        return self.total(_degrees, self.blocks)

    @cached_property
    def numbers(self) -> PerBlock:
        """Tells each block which it is."""
        return self.home.place(range(self.layout.n_blocks))

    @property
    def values(self) -> PerEntry:
        return PerEntry(self, attrgetter("entries.values"), self.blocks)

    @property
    def weights(self) -> PerEntry:
        return PerEntry(self, attrgetter("entries.weights"), self.blocks)

    def with_values(self, values: PerEntry) -> Self:
        return self.revalued(_applied, Entries.with_values, values)

    def with_weights(self, weights: PerEntry | None) -> Self:
        return self.revalued(_applied, Entries.with_weights, weights)

    def rescaled(self, origin: float, unit: float, weight: float, dtype: type) -> Self:
        return self.revalued(_applied, Entries.rescaled, origin, unit, weight, dtype)

    def select(self, kept: PerEntry) -> Self:
        return self.derived(_applied, Entries.select, kept)

    def submatrix(self, kept_rows: Flags, kept_cols: Flags) -> Self:
        if kept_rows.all() and kept_cols.all():
            return self
        kept, side = (kept_rows, kept_cols), self.layout.side
        cuts = np.append(0, kept[side].cumsum())[self.layout.cuts].tolist()
        part = self.derived(_applied, Entries.submatrix, *both(kept))
        shape = int(kept_rows.sum()), int(kept_cols.sum())
        return replace(part, layout=Layout(side, cuts), shape=shape)

    def around(self, rows: Flags, cols: Flags) -> Entries:
        """The entries of some rows and of some columns, brought to this process."""
        count = self.degrees[ROWS][rows].sum() + self.degrees[COLS][cols].sum()
        require_memory(
            _GATHERED_BYTES * min(int(count), len(self)),
            "bringing these entries together from the workers",
            "Ask for less at a time, or use a machine with more memory",
        )
        places = PerNode(self.layout.side, np.arange(self.shape[self.layout.side], dtype=np.int32))
        pieces = self.total(_around, self.blocks, self.layout.side, places, *both((rows, cols)))
        joined = replace(Entries.joined(pieces), shape=self.shape)
        if self.layout.side == ROWS:
            return joined
        return joined.take(np.argsort(joined.rows, kind="stable"))

    def whole(self) -> Entries:
        return self.around(np.ones(self.shape[ROWS], bool), np.zeros(self.shape[COLS], bool))

    def in_pieces(self) -> Entries:
        """For saving: arrays that pass through this process a few rows at a time."""
        numbers = self.degrees[ROWS].cumsum() // (4 * _BLOCK_ENTRIES)

        def parts(field: int) -> Iterator[np.ndarray]:
            for rows in (numbers == number for number in np.unique(numbers)):
                yield self.around(rows, np.zeros(self.shape[COLS], bool)).arrays[field]

        kinds = enumerate((np.int32, np.int32, np.float64, np.float64))
        arrays: list[Any] = [
            Pieces(kind, len(self), partial(parts, field)) for field, kind in kinds
        ]
        if not (self.weights != 1).any():
            arrays[-1] = ones(len(self))
        return Entries(arrays[0], arrays[1], arrays[2], arrays[3], self.shape)


def _applied(backend: Backend, method: Callable[..., Entries], *arguments: Any) -> Entries:
    return method(backend.entries, *arguments)


def _degrees(backend: Backend) -> tuple[PerNode, PerNode]:
    return both(backend.entries.degrees)


def _around(
    backend: Backend, side: int, places: Indices, rows: Flags, cols: Flags
) -> list[Entries]:
    entries = backend.entries
    touched = rows.any() or cols.any()
    kept = rows[entries.rows] | cols[entries.cols] if touched else np.zeros(len(entries), bool)
    some = entries.select(kept)
    nodes = places[some.nodes(side)]
    return [replace(some, rows=nodes) if side == ROWS else replace(some, cols=nodes)]
