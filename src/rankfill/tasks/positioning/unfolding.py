"""Lay out a network of short ranges, in a region of any shape."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from rankfill.core.arrays import Floats
from rankfill.tasks.positioning.descent import Layout
from rankfill.tasks.positioning.mending import Mender
from rankfill.tasks.positioning.network import Network, components
from rankfill.tasks.positioning.noise import graded, rough_noise
from rankfill.tasks.positioning.patches import Patches, batches, cover, patch_size, trusted
from rankfill.tasks.positioning.placement import extend
from rankfill.tasks.positioning.settling import settle
from rankfill.tasks.positioning.starts import brought_to_pins
from rankfill.tasks.positioning.stiffness import Springs
from rankfill.tasks.positioning.stitching import stitch

_FEWEST_HOPS = 4
# Below this noise, the rough fits of mending would pass for wild ranges.
_PRECISE = 0.03
_MOST_RESHUFFLES, _RANGES_FOR_RESHUFFLES, _RANGES_FOR_STITCHES = 70, 2_000_000, 1_000_000
_LEAST_TRUSTED = 0.4
# The sizes of patch with which to mend, as multiples of the usual one.
_MENDING_SIZES = (1.0, 2.0, 1.0, 3.0, 1.5, 1.0)


def from_patches(network: Network, pins: Floats, rng: np.random.Generator) -> Floats | None:
    """Stitch patches, and mend the folds. None if the ranges are not short."""
    dim = pins.shape[1]
    size = patch_size(network, dim)
    if network.n_points < 2 * size:
        return None
    # Pins that hear from afar would hide how many hops the region spans.
    graph = (network if network.inner.all() else network.select(network.inner)).as_graph()
    hops = dijkstra(graph, indices=network.movable[0], unweighted=True)
    if hops[np.isfinite(hops)].max() < _FEWEST_HOPS:
        return None
    kept = trusted(network)
    labels = components(network.n_points, network.first[kept], network.second[kept])
    kept &= labels[network.first] == np.bincount(labels).argmax()
    weights = network.weights / np.median(network.weights)
    free = Network(network.first, network.second, network.values, weights, network.pinned & False)
    core, nodes = free.excerpt(kept)
    if kept.mean() < _LEAST_TRUSTED or len(nodes) < size:
        return None

    members = cover(core, rng.permutation(len(nodes)), size)
    shapes = np.vstack([Patches(core, members[batch], dim).quick() for batch in batches(members)])
    points = np.full(pins.shape, np.nan)
    points[nodes] = stitch(members, shapes, np.ones(len(members)), len(nodes))
    return brought_to_pins(network, _unfolded(free, extend(free, points, rng), size, rng), pins)


def _unfolded(network: Network, points: Floats, size: int, rng: np.random.Generator) -> Floats:
    springs, dim = Springs(network, points), points.shape[1]
    layout = settle(network, springs, Layout(points), rng)
    network = graded(network, layout)
    mender = Mender(network, layout.points, rng)
    mender.reshuffle()
    stitches, failures = max(_RANGES_FOR_STITCHES // len(network), 2), 0
    for multiple in _MENDING_SIZES:
        if not mender.doubts.any() or failures == 2 or stitches == 0:
            break
        start = mender.restitched(min(int(multiple * size), network.n_points))
        failures = failures + 1 if start is None else 0
        if start is not None:
            mender.offer(settle(network, springs, Layout(start), rng).points)
            stitches -= 1
    # In space, a clump can be the wrong way round and show no strain at all.
    for _ in range(min(_RANGES_FOR_RESHUFFLES // len(network), _MOST_RESHUFFLES)):
        if dim > 2 or (mender.doubts > 1).any():
            mender.reshuffle()
    if mender.points is not layout.points and rough_noise(network, layout) < _PRECISE:
        return settle(network, springs, Layout(mender.points), rng).points
    return mender.points
