"""Points and the ranges measured between them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.caching import cached_property
from rankfill.kernels import graph
from rankfill.kernels.ranges import measure


class Adjacency(NamedTuple):
    """Every range twice, once from each end."""

    starts: Indices
    """Point i has the entries from ``starts[i]`` up to ``starts[i + 1]``."""
    others: Indices
    ranges: Indices
    """Each entry's place among the network's ranges."""


@dataclass(frozen=True, eq=False)
class Network:
    """Readings between distinct points. A pair may repeat, and every weight is positive."""

    first: Indices
    second: Indices
    values: Floats
    weights: Floats
    pinned: Flags
    """The points that may not move."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_points(self) -> int:
        return len(self.pinned)

    @cached_property
    def adjacency(self) -> Adjacency:
        ends = np.concatenate([self.first, self.second], dtype=np.int32)
        starts = np.concatenate([[0], self.degrees.cumsum()])
        order, places = np.empty((2, len(ends)), np.int32)
        graph.group(ends, starts, order, places)
        # Unsigned positions spare the kernels a test for negative ones.
        others = np.concatenate([self.second, self.first]).astype(np.uint32).take(order)
        return Adjacency(starts.astype(np.uint32), others, np.tile(np.arange(len(self)), 2)[order])

    @cached_property
    def degrees(self) -> Indices:
        return self.at_points(None).astype(np.int64)

    @cached_property
    def movable(self) -> Indices:
        return np.flatnonzero(~self.pinned & (self.degrees > 0))

    @cached_property
    def incidence(self) -> csr_array:
        """Takes coordinates to each range's first end less its second."""
        ends = np.column_stack([self.first, self.second]).ravel()
        signs, starts = np.tile([1.0, -1.0], len(self)), np.arange(0, len(ends) + 1, 2)
        return csr_array((signs, ends, starts), (len(self), self.n_points))

    @cached_property
    def inner(self) -> Flags:
        """The ranges with neither end pinned."""
        return ~(self.pinned[self.first] | self.pinned[self.second])

    @cached_property
    def parts(self) -> Indices:
        """A label for each point. With the pinned points fixed, parts do not affect each other."""
        return components(self.n_points, self.first[self.inner], self.second[self.inner])

    @cached_property
    def range_parts(self) -> Indices:
        return self.parts[np.where(self.pinned[self.first], self.second, self.first)]

    def at_points(self, amounts: Floats | Flags | None) -> Floats:
        """The sum over each point's ranges."""
        at_first = np.bincount(self.first, amounts, self.n_points)
        return at_first + np.bincount(self.second, amounts, self.n_points).astype(float)

    def offsets(self, points: Floats) -> Floats:
        return points.take(self.first, axis=0) - points.take(self.second, axis=0)

    def lengths(self, points: Floats) -> Floats:
        lengths = np.empty(len(self))
        measure(np.ascontiguousarray(points), self.first, self.second, lengths)
        return lengths

    def with_readings(self, values: Floats, weights: Floats) -> Self:
        """The same graph, with all that is already known about it."""
        network = replace(self, values=values, weights=weights)
        vars(network).update(vars(self) | vars(network))
        return network

    def with_pins(self, pinned: Flags) -> Self:
        return replace(self, pinned=pinned)

    def select(self, kept: Flags | Indices) -> Self:
        """Some of the ranges, among the same points."""
        ends = self.first[kept], self.second[kept]
        return type(self)(*ends, self.values[kept], self.weights[kept], self.pinned)

    def excerpt(self, kept: Flags | Indices) -> tuple[Self, Indices]:
        """Some of the ranges among just their own points, and which points those are."""
        return self.select(kept).compact()

    def compact(self) -> tuple[Self, Indices]:
        """The network without the points that have no range, and which points are left."""
        if len(self) > self.n_points // 8:
            nodes = np.flatnonzero(self.degrees)
            if len(nodes) == self.n_points:
                return self, nodes
            ends = ((self.degrees > 0).cumsum() - 1)[np.array([self.first, self.second])]
        else:
            nodes, ends = np.unique([self.first, self.second], return_inverse=True)
        return replace(self, first=ends[0], second=ends[1], pinned=self.pinned[nodes]), nodes

    def around(self, free: Flags) -> tuple[Self, Indices]:
        """The excerpt that holds the `free` points' ranges, with every other point pinned."""
        return self.with_pins(~free).excerpt(free[self.first] | free[self.second])

    def braced(self, points: Floats) -> Self:
        """The network set free, with new ranges that hold its pinned points to each other."""
        pins = np.flatnonzero(self.pinned)
        first, second = np.triu_indices(min(len(pins), 4 * points.shape[1]), 1, len(pins))
        first, second = pins[first], pins[second]
        return type(self)(
            np.concatenate([self.first, first]),
            np.concatenate([self.second, second]),
            np.concatenate([self.values, norms(points[first] - points[second])]),
            np.concatenate([self.weights, np.full(len(first), self.weights.max())]),
            np.zeros(self.n_points, bool),
        )

    def as_graph(self) -> csr_array:
        """For SciPy's shortest paths."""
        starts, others, ranges = self.adjacency
        arrays = self.values[ranges], others.astype(np.int32), starts.astype(np.int32)
        return csr_array(arrays, (self.n_points, self.n_points))

    def as_links(self) -> csr_array:
        """A 1 for each point's distinct neighbours."""
        links = self.as_graph()
        links.sum_duplicates()
        links.data[:] = 1
        return links

    def spare(self, dim: int) -> int:
        """About how many ranges there are beyond those that the coordinates can absorb."""
        return int(self.spares(dim).sum())

    def spares(self, dim: int) -> Indices:
        """The same, by part label."""
        sizes = np.bincount(self.parts[self.movable], minlength=self.n_points)
        counts = np.bincount(self.range_parts, minlength=self.n_points)
        held = np.bincount(self.range_parts, ~self.inner, self.n_points) > 0
        # The rigid motions of a part cost no range, unless the pins forbid them.
        n_axes = (dim + 1 - held * np.count_nonzero(self.degrees[self.pinned])).clip(0)
        idle = (n_axes - sizes).clip(0)
        motions = (n_axes * (n_axes - 1) - idle * (idle - 1)) // 2
        return (counts - (dim * sizes - motions)).clip(0)


def components(n_points: int, first: Indices, second: Indices) -> Indices:
    links = csr_array((np.ones(len(first), bool), (first, second)), (n_points, n_points))
    return connected_components(links, directed=False)[1]


def norms(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...d,...d->...", vectors, vectors))


def split_by(labels: Indices) -> list[Indices]:
    """The positions of each label that occurs, in the labels' order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
