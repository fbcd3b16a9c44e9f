"""Find the right basin: try starts in turn, and keep the best for each part of the network."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, cycle, islice

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.positioning.dense import from_table
from rankfill.tasks.positioning.descent import Layout, part_losses
from rankfill.tasks.positioning.geometry import Flat
from rankfill.tasks.positioning.mending import FINEST
from rankfill.tasks.positioning.network import Network, split_by
from rankfill.tasks.positioning.noise import FAINTEST, SUSPECT, knots, rough_noise, shortcuts
from rankfill.tasks.positioning.placement import CAP, Reach, best_spots
from rankfill.tasks.positioning.settling import settle
from rankfill.tasks.positioning.starts import (
    brought_to_pins,
    from_chance,
    from_low_rank,
    from_paths,
    shaken,
)
from rankfill.tasks.positioning.stiffness import Springs
from rankfill.tasks.positioning.unfolding import from_patches

_SMALL_PART, _MOST_SEPARATE = 60, 8
_MOST_STARTS, _FEWEST_STARTS = 48, 4
# In starts times ranges.
_BUDGET, _BUDGET_IF_NOISY = 20_000, 2500
_FEW_HITS, _MANY_HITS, _FEWEST_IF_FULL = 2, 12, 7
# Spare ranges for each coordinate.
_THIN = 1.2
# In variances: two layouts whose costs differ by less are the same.
_TIE = 2.0
_NEARLY_FLAT = 0.05
_MOST_TO_RESTART, _PRECISE = 200, 1e-6

_Start = Callable[..., Floats | None]


def search(network: Network, pins: Floats, rng: np.random.Generator) -> Floats:
    """Coordinates near the best robust fit. Every point must have a range."""
    points = np.where(network.pinned[:, None], pins, np.nan)
    sizes = np.bincount(network.parts)[network.parts]
    lone = np.flatnonzero((sizes == 1) & ~network.pinned)
    noise = 0.02 * math.sqrt(network.weights.mean())
    points[lone] = best_spots(network, points, lone, noise, CAP, rng).places[:, 0]
    for ranges in _bundles(network):
        part, nodes = network.excerpt(ranges)
        points[nodes] = _flat_if_better(part, _best_of_starts(part, pins[nodes], rng), rng)
    return points


def _bundles(network: Network) -> Iterator[Indices]:
    """The ranges of each part with several points. Many small parts go together, for speed."""
    sizes = np.bincount(network.parts)
    small = (sizes > 1) & (sizes <= _SMALL_PART)
    labels = network.range_parts
    kept = np.flatnonzero(sizes[labels] > 1)
    if small.sum() > _MOST_SEPARATE:
        held = np.bincount(labels, ~network.inner, len(sizes)) > 0
        labels = np.where(small[labels], -1 - held[labels], labels)
    return (kept[places] for places in split_by(labels[kept]))


def _best_of_starts(network: Network, pins: Floats, rng: np.random.Generator) -> Floats:
    labels = np.unique(network.parts[network.movable])
    if (tabled := from_table(network, pins.shape[1], rng)) is not None:
        return _settled(network, brought_to_pins(network, tabled, pins), rng).points
    # Patches are checked and mended as they are made.
    stitched = from_patches(network, pins, rng) if len(labels) == 1 else None
    budget = _BUDGET if stitched is None else _budget_after_patches(network, stitched, rng)
    if stitched is not None and budget == 0:
        return stitched
    small = network.n_points <= _SMALL_PART * len(labels)
    tricky = (small and not _is_full(network)) or _is_thin(network, pins.shape[1])
    best = _Best(network, pins.shape[1])
    # Extra dimensions lead to much the same place each time, which is usually but not always best.
    chances: list[_Start] = [partial(from_chance, extra=extra) for extra in (2, 1)]
    if small:
        chances += [partial(from_chance, extra=0)] * 2
    if tricky:
        chances += [lambda *_: shaken(network, best.points, rng)] * 2
    informed: list[_Start] = [from_low_rank, from_paths] if len(labels) == 1 else []
    if stitched is not None:
        informed = [lambda *_: stitched, from_patches, from_patches, *informed]
    kinds: Iterator[_Start] = chain(informed, cycle(chances))
    starts = (points for kind in kinds if (points := kind(network, pins, rng)) is not None)
    n_starts = np.clip(budget // len(network), _FEWEST_STARTS * (1 + small), _MOST_STARTS)
    springs: Springs | None = None
    for points in islice(starts, int(n_starts)):
        # The first start is the least tangled, so its order of elimination serves the others too.
        springs = springs or Springs(network, points)
        best.offer(settle(network, springs, Layout(points), rng))
        if best.is_sure(_MANY_HITS if tricky else _FEW_HITS)[labels].all():
            break
    return best.points


class _Best:
    """The best layout so far of each part, and how often its cost has been reached."""

    def __init__(self, network: Network, dim: int) -> None:
        self.points = np.full((network.n_points, dim), np.nan)
        self._network, self._hits, self._noise = network, np.zeros(network.n_points), math.inf
        self._reach: Reach | None = None

    def offer(self, layout: Layout) -> None:
        network = self._network
        self._noise = min(self._noise, rough_noise(network, layout))
        costs = part_losses(network, layout, self._noise)
        if self._reach is None:
            self._reach, leads = Reach.of(network, layout.points), np.full(len(costs), math.inf)
        else:
            leads = part_losses(network, Layout(self.points), self._noise) - costs
            leads += self._crowding(self._reach, self.points)
            leads -= self._crowding(self._reach, layout.points)
        ties = _TIE + 0.01 * costs
        self._hits = np.where(leads > ties, 1, self._hits + (leads > -ties))
        taken = (leads > 0)[network.parts] | network.pinned
        self.points = np.where(taken[:, None], layout.points, self.points)

    def is_sure(self, hits: int) -> Flags:
        """By part label: whether the fit is exact, or has recurred this often."""
        exact = part_losses(self._network, Layout(self.points), 100 * FAINTEST) < 1
        return exact | (self._hits >= hits)

    def _crowding(self, reach: Reach, points: Floats) -> Floats:
        network, nodes = self._network, self._network.movable
        costs = reach.crowding(network, points, nodes, points[nodes])
        return np.bincount(network.parts[nodes], costs, network.n_points) / 2


def _is_full(network: Network) -> bool:
    size = network.n_points
    return bool(np.diff(network.as_links().indptr).min() == size - 1 >= _FEWEST_IF_FULL)


def _is_thin(network: Network, dim: int) -> bool:
    """Whether there are so few ranges to spare that local minima abound."""
    return network.spare(dim) < _THIN * dim * len(network.movable)


def _settled(network: Network, points: Floats, rng: np.random.Generator) -> Layout:
    return settle(network, Springs(network, points), Layout(points), rng)


def _budget_after_patches(network: Network, points: Floats, rng: np.random.Generator) -> int:
    """Further starts times ranges, which is 0 unless the misfit may come from a fold."""
    if len(network) > _BUDGET:
        return 0
    layout = Layout(points)
    if network.n_points <= _MOST_TO_RESTART:
        layout = _settled(network, points, rng)
        inexact = abs(layout.residuals(network)).max() > _PRECISE
        # Among exact ranges, the few that do not fit are seldom wild.
        if inexact and rough_noise(network, layout) < _PRECISE:
            return _BUDGET
        if inexact and _is_thin(network, points.shape[1]):
            return _BUDGET_IF_NOISY
    noise, residuals = max(rough_noise(network, layout), FINEST), layout.residuals(network)
    wild = np.sqrt(network.weights) * abs(residuals) > SUSPECT * noise
    bent = shortcuts(network, residuals, noise).any()
    return _BUDGET_IF_NOISY if bent or len(knots(network.first, network.second, wild)) else 0


def _flat_if_better(network: Network, points: Floats, rng: np.random.Generator) -> Floats:
    """Points that need fewer dimensions than they are given creep towards flatness very slowly."""
    flat = Flat.through(points, _NEARLY_FLAT * np.ptp(points, axis=0).max())
    if network.pinned.any() or len(flat.normals) == 0:
        return points
    pressed = Layout(points - flat.heights(points) @ flat.normals)
    rivals = Layout(points), settle(network, Springs(network, points), pressed, rng)
    noise = rough_noise(network, rivals[0])
    return min(rivals, key=lambda rival: part_losses(network, rival, noise).sum()).points
