"""Small overlapping patches of a network of short ranges, solved many at a time.

Within a patch, paths are nearly straight however the whole region bends.
"""

from collections.abc import Iterator

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.caching import cached_property
from rankfill.kernels import patches as kernels
from rankfill.tasks.positioning.descent import relax
from rankfill.tasks.positioning.network import Network

_CELLS_PER_BATCH = 1_000_000
_EXTRA_DIMENSIONS = 2
# A reading this many times as long as a detour is wild.
_DETOUR = 1.3


def patch_size(network: Network, dim: int) -> int:
    """Wider than one point's neighbourhood, but not so wide as to follow a bend of the region."""
    usual, neighbours = 20 * max(dim, 2), 2 * len(network) // network.n_points
    wanted = np.clip(2 * neighbours, usual, 3 * usual)
    return int(max(min(wanted, network.n_points // 3), usual // 2))


def trusted(network: Network) -> Flags:
    """The ranges that sound triangles vouch for. A false shortcut would bend every path near it."""
    starts, others, ranges = network.adjacency
    vouched, marked = np.zeros(len(others), bool), np.zeros(len(network), bool)
    kernels.vouch(starts, others, network.values[ranges], vouched)
    marked[ranges[vouched]] = True
    return marked


def cover(network: Network, seeds: Indices, size: int) -> Indices:
    """Rows of `size` points around enough of the `seeds`, in order, to have each near a centre.

    The network must be connected, with at least `size` points.
    """
    starts, others, ranges = network.adjacency
    members = np.empty((len(seeds), size), np.int32)
    count = kernels.cover(seeds, starts, others, network.values[ranges], size // 3, members)
    return members[:count].copy()


def batches(members: Indices) -> Iterator[slice]:
    step = _CELLS_PER_BATCH // members.shape[1] ** 2 + 1
    return (slice(first, first + step) for first in range(0, len(members), step))


class Patches:
    """A batch of patches. Their shapes are arrays of shape (n_patches, size, dim)."""

    def __init__(self, network: Network, members: Indices, dim: int) -> None:
        self._dim, size = dim, members.shape[1]
        starts, others, ranges = network.adjacency
        self._paths = np.full((len(members), size, size), np.inf)
        entries = np.full(self._paths.shape, -1)
        kernels.fill_tables(members, starts, others, network.values[ranges], entries, self._paths)
        upper = ~np.tri(size, dtype=bool)
        self.unmeasured: Flags = (entries < 0) & upper
        places = np.flatnonzero((entries >= 0) & upper)
        which = ranges[entries.take(places)]
        sound = network.values[which] <= _DETOUR * self._paths.take(places)
        places, which = places[sound], which[sound]
        first = places // size
        second = first - first % size + places % size
        readings = network.values[which], network.weights[which]
        self.union = Network(first, second, *readings, np.zeros(members.size, bool))
        """All the patches side by side, as one network."""

    @cached_property
    def _scaled(self) -> Floats:
        """Classical scaling of the shortest paths, with extra dimensions."""
        gram = -0.5 * self._paths**2
        gram -= gram.mean(axis=1, keepdims=True)
        gram -= gram.mean(axis=2, keepdims=True)
        # Squared distances have low rank, so a few subspace iterations find the axes.
        some = np.linspace(0, gram.shape[1] - 1, self._dim + _EXTRA_DIMENSIONS + 2).astype(int)
        basis = np.linalg.qr(gram @ (gram @ gram[:, :, some])).Q
        spreads, axes = np.linalg.eigh(basis.mT @ gram @ basis)
        return (basis @ axes * np.sqrt(spreads.clip(0))[:, None, :])[:, :, :1:-1]

    def quick(self) -> Floats:
        return self.relaxed(self._scaled[:, :, : self._dim], 0.2, np.zeros(10))

    def shaken(self, rng: np.random.Generator) -> Floats:
        """Other shapes at each call: a shake in extra dimensions, and then a slow pressing flat."""
        shapes = self._scaled + 0.4 * rng.standard_normal(self._scaled.shape)
        return self.relaxed(shapes, 0.3, np.geomspace(1e-3, 0.3, 60))

    def relaxed(self, shapes: Floats, cutoff: float, squeezes: Floats) -> Floats:
        points = shapes.reshape(-1, shapes.shape[2]).copy()
        relax(self.union, points, cutoff, self._dim, squeezes)
        return points.reshape(shapes.shape)[:, :, : self._dim].copy()
