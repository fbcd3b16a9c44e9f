"""First layouts, each for its own kind of network.

In `pins`, only the rows of the pinned points count.
"""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from rankfill.core.arrays import Floats
from rankfill.core.observations import Observations
from rankfill.tasks.positioning.descent import relax
from rankfill.tasks.positioning.geometry import aligned, principal_axes, scaled_from_landmarks
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.placement import extend
from rankfill.tasks.positioning.stiffness import Springs, Stiffness, directions

_LANDMARKS = 64
_EXTRA_DIMENSIONS = 2
_MOST_SWEEPS_OF_COMPLETION = 1500


def from_paths(network: Network, pins: Floats, rng: np.random.Generator) -> Floats:
    """Classical scaling of shortest paths to a few landmarks: for compact regions."""
    dim, free = pins.shape[1], network.braced(pins)
    landmarks = rng.permutation(network.n_points)[:_LANDMARKS]
    paths = dijkstra(free.as_graph(), indices=landmarks)
    lifted = scaled_from_landmarks(paths, landmarks, dim + _EXTRA_DIMENSIONS)
    if abs(free.lengths(lifted[:, :dim]) - free.values).max() > 1e-9:
        lifted += 1e-3 * rng.standard_normal(lifted.shape)
        lifted = _flattened(free, lifted, dim)
    return brought_to_pins(network, lifted[:, :dim].copy(), pins)


def from_low_rank(network: Network, pins: Floats, rng: np.random.Generator) -> Floats | None:
    """Complete the squared distances, which have rank dim + 2. None unless pairs are scattered."""
    from rankfill.tasks.complete import complete

    dim, free, every = pins.shape[1], network.braced(pins), np.arange(network.n_points)
    # Completion needs more pairs than the coordinates do, and has nothing to add to a full table.
    if not (dim + 2) * len(every) <= len(free) <= len(every) ** 2 / 20:
        return None
    squares = Observations(
        np.concatenate([free.first, free.second, every]),
        np.concatenate([free.second, free.first, every]),
        np.concatenate([free.values**2, free.values**2, np.zeros(len(every))]),
    )
    fit = complete(squares, dim + 2, max_iter=_MOST_SWEEPS_OF_COMPLETION, threads=1, rng=rng)
    core = np.setdiff1d(
        every, np.union1d(fit.report.undetermined_rows, fit.report.undetermined_cols)
    )
    if len(core) < len(every) / 2:
        return None
    # Classical scaling, on the factors.
    left, right = (factor[core] - factor[core].mean(axis=0) for factor in fit.factors)
    basis = np.linalg.qr(np.hstack([left, right])).Q
    gram = -0.25 * (basis.T @ left) @ (right.T @ basis)
    spreads, axes = np.linalg.eigh(gram + gram.T)
    points = np.full(pins.shape, np.nan)
    points[core] = basis @ axes[:, -dim:] * np.sqrt(spreads[-dim:].clip(0))
    return brought_to_pins(network, extend(free, points, rng), pins)


def from_chance(network: Network, pins: Floats, rng: np.random.Generator, extra: int) -> Floats:
    """A random layout in `extra` dimensions, where parts can pass each other, pressed flat."""
    dim = pins.shape[1]
    lifted = 0.5 * rng.standard_normal((network.n_points, dim + extra))
    if network.pinned.any():
        lifted[network.pinned] = 0
        lifted[:, :dim] += np.where(network.pinned[:, None], pins, _centres(network, pins))
    return _flattened(network, lifted, dim)[:, :dim].copy()


def shaken(network: Network, points: Floats, rng: np.random.Generator) -> Floats:
    """A layout near `points`: those around a strained one are thrown about in extra dimensions."""
    size, dim = points.shape
    strains = network.at_points(network.weights * (network.lengths(points) - network.values) ** 2)
    centre = int((strains * ~network.pinned * rng.exponential(size=size)).argmax())
    hops = dijkstra(network.as_graph(), indices=[centre], unweighted=True)[0] + rng.random(size)
    thrown = (hops <= np.quantile(hops, rng.uniform(0.1, 0.7), method="lower")) & ~network.pinned
    lifted = np.pad(points, ((0, 0), (0, _EXTRA_DIMENSIONS)))
    lifted[thrown] += rng.standard_normal(lifted[thrown].shape)
    return _flattened(network, lifted, dim)[:, :dim].copy()


def _centres(network: Network, pins: Floats) -> Floats:
    """For each point, the mean of the pins that its part has ranges to."""
    outer = ~network.inner
    ends = np.where(network.pinned[network.first], network.first, network.second)[outer]
    parts, size = network.range_parts[outer], network.n_points
    sums = np.column_stack([np.bincount(parts, axis, size) for axis in pins[ends].T])
    return (sums / np.bincount(parts, minlength=size).clip(1)[:, None])[network.parts]


def _flattened(network: Network, lifted: Floats, dim: int) -> Floats:
    cutoff = float(np.sqrt(np.median(network.weights)) * np.median(network.values)) or 1.0
    relax(network, lifted, 0.5 * cutoff, dim, np.zeros(40))
    if not network.pinned.any():
        lifted = (lifted - lifted.mean(axis=0)) @ principal_axes(lifted).T
    relax(network, lifted, 0.3 * cutoff, dim, np.geomspace(2e-3, 0.3, 120))
    return lifted


def brought_to_pins(network: Network, points: Floats, pins: Floats) -> Floats:
    """Move a layout in a frame of its own onto the pins, bending it as little as possible."""
    pinned = network.pinned
    if not pinned.any():
        return points
    free = network.with_pins(np.zeros(len(pinned), bool))
    springs, dim = Springs(free, points), pins.shape[1]
    points = aligned(points, points[pinned], pins[pinned])
    grounding = np.outer(1e3 * free.at_points(free.weights) * pinned, np.ones(dim))
    blocks = springs.blocks(directions(free, points)[0], free.weights, 0.01 * free.weights)
    gaps = np.where(pinned[:, None], pins - points, 0)
    points = points + Stiffness(springs, blocks, grounding).solve(grounding * gaps, 1e-6)
    return np.where(pinned[:, None], pins, points)
