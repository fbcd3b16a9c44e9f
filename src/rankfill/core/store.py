"""Entries that can change, at a cost in proportion to the rows and columns touched."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.entries import ROWS, Entries, position_keys


class Line(NamedTuple):
    """One node's entries, sorted by their node on the other side."""

    others: Indices
    values: Floats
    weights: Floats


class Lines(NamedTuple):
    """Several nodes' entries, one node after another."""

    starts: Indices
    others: Indices
    values: Floats
    weights: Floats

    @classmethod
    def joined(cls, lines: list[Line]) -> Self:
        starts = np.cumsum([0, *(len(line.others) for line in lines)])
        return cls(starts, *(np.concatenate(parts) for parts in zip(_EMPTY, *lines, strict=True)))

    @property
    def owners(self) -> Indices:
        """Each entry's node, as its place among these nodes."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def find(self, owners: Indices, others: Indices) -> Indices:
        """The places, ascending, of those among some positions that hold an entry."""
        keys, wanted = position_keys(self.owners, self.others), position_keys(owners, others)
        places = np.searchsorted(keys, wanted)
        return np.sort(places[np.append(keys, -1)[places] == wanted])

    def of(self, nodes: Indices) -> Self:
        """The entries of some of these nodes, which ascend."""
        kept = np.isin(self.owners, nodes)
        starts = np.append(0, np.diff(self.starts)[nodes].cumsum())
        return type(self)(starts, self.others[kept], self.values[kept], self.weights[kept])

    def blocks(self, size: int) -> Iterable[tuple[slice, Self]]:
        """Runs of nodes that hold about `size` entries each."""
        cuts = np.searchsorted(self.starts, np.arange(size, self.starts[-1], size)).tolist()
        for first, last in pairwise(sorted({0, *cuts, len(self.starts) - 1})):
            span, starts = (
                slice(self.starts[first], self.starts[last]),
                self.starts[first : last + 1],
            )
            arrays = self.others[span], self.values[span], self.weights[span]
            yield slice(first, last), type(self)(starts - starts[0], *arrays)

    def split(self) -> Iterable[Line]:
        for begin, end in zip(self.starts[:-1].tolist(), self.starts[1:].tolist(), strict=True):
            # Copies, so that one surviving line does not keep a whole batch in memory.
            span = slice(begin, end)
            yield Line(
                self.others[span].copy(), self.values[span].copy(), self.weights[span].copy()
            )

    def with_added(self, owners: Indices, added: Line) -> tuple[Self, Indices]:
        """These entries and some more, in sorted order; and where the added ones went."""
        every_owner = np.concatenate([self.owners, owners])
        others = np.concatenate([self.others, added.others])
        values, weights = (
            np.append(self.values, added.values),
            np.append(self.weights, added.weights),
        )
        order = np.argsort(position_keys(every_owner, others), kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        starts = np.searchsorted(every_owner[order], np.arange(len(self.starts)))
        merged = type(self)(starts, others[order], values[order], weights[order])
        return merged, places[len(self.others) :]

    def without(self, places: Indices) -> Self:
        """These entries, less those at some ascending places."""
        if len(places) == 0:
            return self
        starts = self.starts - np.searchsorted(places, self.starts)
        kept = np.delete(np.arange(len(self.others)), places)
        return type(self)(starts, self.others[kept], self.values[kept], self.weights[kept])


_EMPTY = Line(np.empty(0, np.int32), np.empty(0), np.empty(0))


def _line(entries: Entries, side: int, node: int) -> Line:
    if not 0 <= node < entries.shape[side]:
        return _EMPTY
    span = slice(*entries.starts[side][node : node + 2])
    if side == ROWS:
        return Line(entries.cols[span], entries.values[span], entries.weights[span])
    places = entries.by_column[0][span]
    return Line(entries.rows[places], entries.values[places], entries.weights[places])


@dataclass
class Store:
    """A fixed base of entries, and whole replacement lines for the nodes that have changed."""

    base: Entries
    shape: tuple[int, int]
    changed: tuple[dict[int, Line], dict[int, Line]] = field(default_factory=lambda: ({}, {}))

    def each(self, side: int, nodes: Indices) -> list[Line]:
        """Some nodes' entries. Nodes that the store has not met have none."""
        changed, base = self.changed[side], self.base
        if not base.is_whole:
            flags = [np.zeros(size, bool) for size in base.shape]
            flags[side][nodes[(nodes >= 0) & (nodes < base.shape[side])]] = True
            base = base.around(*flags)
        return [changed.get(node) or _line(base, side, node) for node in nodes.tolist()]

    def lines(self, side: int, nodes: Indices) -> Lines:
        return Lines.joined(self.each(side, nodes))

    def degrees(self, side: int, nodes: Indices) -> Indices:
        """In O(size of the side)."""
        every = np.zeros(self.shape[side] + 1, np.int64)
        every[: self.base.shape[side]] = self.base.degrees[side]
        for node, line in self.changed[side].items():
            every[min(node, self.shape[side])] = len(line.others)
        return every[nodes]

    def put(self, side: int, nodes: Indices, lines: Lines, undo: ExitStack) -> None:
        """Replace some nodes' entries. Closing `undo` takes the change back."""
        changed, listed = self.changed[side], nodes.tolist()
        undo.callback(changed.update, dict(zip(listed, self.each(side, nodes), strict=True)))
        changed.update(zip(listed, lines.split(), strict=True))

    def __getstate__(self) -> dict[str, object]:
        # The base may still hold entries that have been removed. They must not be saved.
        untouched = not self.changed[ROWS] and self.shape == self.base.shape
        base = self.base.in_pieces() if untouched else self.entries()
        return {"base": base, "shape": self.shape, "changed": ({}, {})}

    def entries(self) -> Entries:
        """All the entries as they stand, in O(n_entries)."""
        base, shape = self.base.whole(), self.shape
        if not self.changed[ROWS] and shape == base.shape:
            return base
        nodes = np.fromiter(self.changed[ROWS], np.int32)
        lines, kept = self.lines(ROWS, nodes), ~np.isin(base.rows, nodes)
        rows = np.concatenate([base.rows[kept], nodes[lines.owners]])
        order = np.argsort(rows, kind="stable")
        cols = np.append(base.cols[kept], lines.others)[order]
        values = np.append(base.values[kept], lines.values)[order]
        weights = np.append(base.weights[kept], lines.weights)[order]
        return Entries(rows[order], cols, values, weights, shape)
