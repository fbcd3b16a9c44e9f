"""Networks in which every point has ranges to most others, such as a full table of distances.

These are rigid and do not fold, and a point hardly feels a move of any one other. So they need
no search and no factorisation: a few sweeps from classical scaling finish the fit.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.kernels.range_tables import sweep_table, tabulate
from rankfill.tasks.positioning.descent import CUTOFF, EXACT, Layout
from rankfill.tasks.positioning.geometry import scaled_from_landmarks
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.noise import FAINTEST, SUSPECT, judge_evenly
from rankfill.tasks.positioning.stiffness import invert

_RANGES_PER_AXIS, _LANDMARKS, _SAMPLE = 10, 24, 200
_MOST_ROUGH_SWEEPS, _MOST_SWEEPS, _MOST_ROUNDS = 40, 300, 8
# What a last sweep may still gain, as a share of the cost. `_FINISHED` is of one point's part.
_SETTLED, _FINISHED = 5e-3, 1e-5
# The gain and the sweeps for rough data, whose layout creeps along a shallow valley.
_PATIENCE_IF_ROUGH = 2e-6, 1500
# In typical ranges. Noise this large may be a wrong start, or data with no one best layout.
_ROUGH = 0.12
_MOST_TO_SEARCH, _FEW_WILD = 100, 0.01
# Points that a few heavy ranges tie together do not move one at a time.
_MOST_UNEVEN = 100.0
# In deviations: how far a point's neighbours must stand off any plane, summed in squares.
_THICK = 10.0
# Width over length. A more slender layout bends as a whole, which no single point shows.
_SLENDER = 0.05


class DenseFit(NamedTuple):
    points: Floats
    wild: Flags
    noise: float
    uncertainty: Floats


class _Table(NamedTuple):
    values: Floats
    weights: Floats

    @classmethod
    def of(cls, network: Network, weights: Floats, dim: int) -> Self | None:
        """None unless the ranges of positive weight are dense."""
        size = network.n_points
        if 4 * len(network) < size**2 or size <= _RANGES_PER_AXIS * dim:
            return None
        table = cls(*np.zeros((2, size, size)))
        tabulate(network.first, network.second, network.values, weights, *table)
        fewest = int(np.count_nonzero(table.weights, axis=1).min())
        # It takes this many points to cut the graph, and dim·(dim + 1) prove global rigidity.
        return table if 2 * fewest - size + 2 >= dim * (dim + 1) else None


def from_table(network: Network, dim: int, rng: np.random.Generator) -> Floats | None:
    """A layout in a frame of its own, near the best robust fit. None unless ranges are dense."""
    if (table := _Table.of(network, np.ones(len(network)), dim)) is None:
        return None
    axes, noise = _rough_layout(table, dim, rng)
    return axes.T.copy() if noise < _ROUGH else None


def fit_dense(
    network: Network, dim: int, *, robust: bool, rounding: float, rng: np.random.Generator
) -> DenseFit | None:
    """The whole fit of a network without pins. None unless every point is surely in place."""
    if network.pinned.any() or network.weights.max() > _MOST_UNEVEN * network.weights.min():
        return None
    if (table := _Table.of(network, network.weights, dim)) is None:
        return None
    axes, noise = _rough_layout(table, dim, rng)
    if (rough := noise > _ROUGH) and network.n_points <= _MOST_TO_SEARCH:
        return None

    spare = len(network) - axes.size + dim * (dim + 1) // 2
    patience = _PATIENCE_IF_ROUGH if rough else (_FINISHED / network.n_points, _MOST_SWEEPS)
    wild = left_out = np.zeros(len(network), bool)
    blocks = np.empty((network.n_points, dim, dim))
    if robust:
        squares = network.weights * Layout(axes.T).residuals(network) ** 2
        wild = judge_evenly(network, axes.T, squares > (SUSPECT * noise) ** 2, spare, rounding)
    for _ in range(_MOST_ROUNDS):
        if (wild != left_out).any():
            table, left_out = _Table.of(network, network.weights * ~wild, dim), wild
        if table is None or not _least_squares(table, axes, blocks, *patience):
            return None
        if robust:
            wild = judge_evenly(network, axes.T, left_out, spare, rounding)
        if np.count_nonzero(wild != left_out) <= np.count_nonzero(wild) // 1000:
            break
    points, spare = axes.T.copy(), spare - int(np.count_nonzero(left_out))
    residuals = Layout(points).residuals(network)
    residuals[left_out] = 0
    noise = math.sqrt(network.weights * residuals @ residuals / spare)
    # Amid rough data, the wild ranges that were found suggest others that were not.
    if (rough and left_out.mean() > _FEW_WILD) or _may_mirror(table, points, noise):
        return None
    return DenseFit(points, left_out, noise, noise * np.sqrt(np.einsum("nii->n", invert(blocks))))


def _rough_layout(table: _Table, dim: int, rng: np.random.Generator) -> tuple[Floats, float]:
    """Coordinates of shape (dim, n_points) near the best robust fit, and their noise."""
    landmarks = rng.permutation(len(table.values))[: _LANDMARKS + 2 * dim]
    rows = _Table(table.values[landmarks], table.weights[landmarks])
    direct = np.where(rows.weights > 0, rows.values, np.inf)
    direct[np.arange(len(landmarks)), landmarks] = 0
    longest = 2 * float(np.quantile(rows.values[rows.weights > 0], 0.8))

    def detours() -> Floats:
        return np.array([(row[landmarks, None] + direct).min(axis=0) for row in direct])

    def settled(distances: Floats) -> tuple[Floats, float]:
        axes = scaled_from_landmarks(distances, landmarks, dim).T.copy()
        blocks, noise = np.empty((axes.shape[1], dim, dim)), _noise(rows, axes, landmarks)
        for _ in range(_MOST_ROUGH_SWEEPS if noise > FAINTEST else 0):
            cost, gain = sweep_table(axes, *table, (CUTOFF * noise) ** -2, blocks)
            noise = _noise(rows, axes, landmarks)
            if gain < _SETTLED * cost or noise == FAINTEST:
                break
        return axes, noise

    filled = direct if np.isfinite(direct).all() else np.where(rows.weights > 0, direct, detours())
    first = settled(np.where(np.isfinite(filled), filled, longest))
    if first[1] < _ROUGH:
        return first
    # Wild ranges may have swamped the scaling, and few of them survive a shortcut.
    return min(first, settled(detours().clip(max=longest)), key=lambda layout: layout[1])


def _noise(rows: _Table, axes: Floats, landmarks: Indices) -> float:
    """The deviation at weight 1, from a middling residual among the landmarks' ranges."""
    stride = axes.shape[1] // _SAMPLE + 1
    values, weights = (part[:, ::stride] for part in rows)
    lengths = np.sqrt(sum((axis[landmarks, None] - axis[::stride]) ** 2 for axis in axes))
    squares = (weights * (lengths - values) ** 2)[weights > 0]
    return max(
        1.6 * math.sqrt(np.partition(squares, middle := len(squares) // 2)[middle]), FAINTEST
    )


def _least_squares(
    table: _Table, axes: Floats, blocks: Floats, least_gain: float, most_sweeps: int
) -> bool:
    """Finish `axes` in place, with each point's stiffness in `blocks`. False if that is slow."""
    floor = (EXACT * len(blocks)) ** 2
    for _ in range(most_sweeps):
        cost, gain = sweep_table(axes, *table, 0.0, blocks)
        if gain <= max(least_gain * cost, floor):
            return True
    return False


def _may_mirror(table: _Table, points: Floats, noise: float) -> bool:
    """Whether some point's neighbours lie so nearly on a plane that its image in it might fit."""
    ones = np.column_stack([points - points.mean(axis=0), np.ones(len(points))])
    moments = table.weights @ (ones[:, :, None] * ones[:, None, :]).reshape(len(ones), -1)
    moments = moments.reshape(len(ones), ones.shape[1], -1)
    sums = moments[:, :-1, -1:]
    spreads = np.linalg.eigvalsh(moments[:, :-1, :-1] - sums * sums.mT / moments[:, -1:, -1:])
    return bool((spreads[:, 0] < (_THICK * noise) ** 2 + _SLENDER**2 * spreads[:, -1]).any())
