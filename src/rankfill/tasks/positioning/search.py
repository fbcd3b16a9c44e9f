"""Find the right basin: try starts in turn, and keep the best for each part of the network."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, cycle, islice

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.tasks.positioning.descent import Layout, part_losses
from rankfill.tasks.positioning.geometry import Flat
from rankfill.tasks.positioning.network import Network, split_by
from rankfill.tasks.positioning.noise import FAINTEST, rough_noise
from rankfill.tasks.positioning.placement import CAP, best_spots
from rankfill.tasks.positioning.settling import settle
from rankfill.tasks.positioning.starts import from_chance, from_low_rank, from_paths
from rankfill.tasks.positioning.stiffness import Springs
from rankfill.tasks.positioning.unfolding import from_patches

_SMALL_PART, _MOST_SEPARATE = 60, 8
_MOST_STARTS, _FEWEST_STARTS, _RANGES_FOR_STARTS = 32, 4, 20_000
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
    # Patches are checked and mended as they are made.
    stitched = from_patches(network, pins, rng) if len(labels) == 1 else None
    if stitched is not None and not _worth_more_starts(network, stitched, rng):
        return stitched
    small = network.n_points <= _SMALL_PART * len(labels)
    # Extra dimensions lead to much the same place each time, which is usually but not always best.
    chances = [partial(from_chance, extra=extra) for extra in ((2, 1, 0, 0) if small else (2, 1))]
    informed: list[_Start] = [from_low_rank, from_paths] if len(labels) == 1 else []
    if stitched is not None:
        informed = [lambda *_: stitched, from_patches, from_patches, *informed]
    kinds: Iterator[_Start] = chain(informed, cycle(chances))
    starts = (points for kind in kinds if (points := kind(network, pins, rng)) is not None)
    n_starts = np.clip(
        _RANGES_FOR_STARTS // len(network), _FEWEST_STARTS * (1 + small), _MOST_STARTS
    )
    enough = 8 if small else 2
    best, hits, noise = np.full(pins.shape, np.nan), np.zeros(network.n_points), math.inf
    springs: Springs | None = None
    for points in islice(starts, int(n_starts)):
        # The first start is the least tangled, so its order of elimination serves the others too.
        springs = springs or Springs(network, points)
        layout = settle(network, springs, Layout(points), rng)
        noise = min(noise, rough_noise(network, layout))
        costs = part_losses(network, layout, noise)
        leads = np.nan_to_num(part_losses(network, Layout(best), noise) - costs, nan=math.inf)
        ties = _TIE + 0.01 * costs
        hits = np.where(leads > ties, 1, hits + (leads > -ties))
        best = np.where(((leads > 0)[network.parts] | network.pinned)[:, None], layout.points, best)
        exact = part_losses(network, Layout(best), 100 * FAINTEST) < 1
        if (exact | (hits >= enough))[labels].all():
            break
    return best


def _worth_more_starts(network: Network, points: Floats, rng: np.random.Generator) -> bool:
    """Among exact ranges, the few that do not fit are more likely a fold than wild."""
    if network.n_points > _MOST_TO_RESTART:
        return False
    layout = settle(network, Springs(network, points), Layout(points), rng)
    return bool(rough_noise(network, layout) < _PRECISE < abs(layout.residuals(network)).max())


def _flat_if_better(network: Network, points: Floats, rng: np.random.Generator) -> Floats:
    """Points that need fewer dimensions than they are given creep towards flatness very slowly."""
    flat = Flat.through(points, _NEARLY_FLAT * np.ptp(points, axis=0).max())
    if network.pinned.any() or len(flat.normals) == 0:
        return points
    pressed = Layout(points - flat.heights(points) @ flat.normals)
    rivals = Layout(points), settle(network, Springs(network, points), pressed, rng)
    noise = rough_noise(network, rivals[0])
    return min(rivals, key=lambda rival: part_losses(network, rival, noise).sum()).points
