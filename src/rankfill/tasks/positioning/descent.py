"""Lower the misfit of the ranges from a given layout."""

import math
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.kernels import ranges as kernels
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.stiffness import Springs, Stiffness, directions

EXACT = 1e-13
"""A residual at the level of rounding, where a typical range is 1."""
CUTOFF = 3.0
"""In deviations: where Cauchy's loss halves a range's pull."""
_LEAST_DAMPING = 1e-10


class Layout(NamedTuple):
    points: Floats
    bias: float = 0.0
    """What every reading has on top of its distance."""
    converged: bool = False

    def residuals(self, network: Network) -> Floats:
        return network.lengths(self.points) + self.bias - network.values


def losses(network: Network, layout: Layout, noise: float) -> Floats:
    """Cauchy's loss on each range, in variances."""
    squares = network.weights * (layout.residuals(network) / (CUTOFF * noise)) ** 2
    return CUTOFF**2 * np.log1p(squares)


def part_losses(network: Network, layout: Layout, noise: float) -> Floats:
    """The same, summed by part label."""
    sums = np.bincount(network.range_parts, losses(network, layout, noise), network.n_points)
    return sums.astype(float)


def relax(network: Network, points: Floats, cutoff: float, dim: int, squeezes: Floats) -> None:
    """Move the points one at a time, in place. This is cheap, and quick on local strain.

    Residuals past `cutoff` lose their pull. Coordinates past the first `dim` are pushed towards
    zero, in one sweep for each of `squeezes`.
    """
    starts, others, ranges = network.adjacency
    readings = network.values[ranges], network.weights[ranges]
    kernels.relax(points, network.movable, starts, others, *readings, cutoff**-2, dim, squeezes)


def descend(
    network: Network,
    springs: Springs,
    layout: Layout,
    *,
    cutoff: float = math.inf,
    fit_bias: bool = False,
    gain: float,
    steps: int,
) -> Layout:
    """Levenberg-Marquardt on Cauchy's loss, until a step gains less than `gain` of the cost.

    The damping resists each range's turning, not each point's moving, so a long arm can swing
    into place in one step. An infinite `cutoff` is plain least squares.
    """

    def cost_of(layout: Layout) -> float:
        squares = network.weights * layout.residuals(network) ** 2
        if math.isfinite(cutoff):
            squares = cutoff**2 * np.log1p(squares / cutoff**2)
        return float(squares.sum())

    cost, damping, dim = cost_of(layout), 1e-4, layout.points.shape[1]
    floor = EXACT**2 * float(network.weights.sum())
    for _ in range(steps):
        if cost <= floor:
            return layout._replace(converged=True)
        trial = _step(network, springs, layout, cutoff, damping, fit_bias)
        unbiased = network.with_readings(network.values - trial.bias, network.weights)
        # This mends the few points for which the linear step was too long.
        relax(unbiased, trial.points, cutoff, dim, np.zeros(2))
        gained = cost - cost_of(trial)
        if gained > 0:
            layout, cost = trial, cost - gained
        if abs(gained) <= gain * cost or damping > 1:
            return layout._replace(converged=True)
        damping = max(damping / 10, _LEAST_DAMPING) if gained > 0 else max(damping * 30, 1e-4)
    return layout._replace(converged=cost <= floor)


def _step(
    network: Network, springs: Springs, layout: Layout, cutoff: float, damping: float, bias: bool
) -> Layout:
    units, lengths = directions(network, layout.points)
    residuals = lengths + layout.bias - network.values
    weights = network.weights / (1 + network.weights * (residuals / cutoff) ** 2)
    # A taut range also resists sideways moves. Cubed, this counts only where it is large.
    tension = ((residuals + 1e-30) / (lengths + 1e-30)).clip(0, 1)
    across = weights * (tension * tension * tension + damping)
    stiffness = Stiffness(springs, springs.blocks(units, weights, across))

    def response(pulls: Floats) -> tuple[Floats, Floats]:
        forces = network.incidence.T @ (units * pulls[:, None])
        return forces, stiffness.solve(forces, 1e-3)

    moves, change = response(-weights * residuals)[1], 0.0
    if bias:
        coupling, following = response(weights)
        curvature = weights.sum() * (1 + 1e-9) - np.vdot(coupling, following)
        change = float(-(weights @ residuals + np.vdot(coupling, moves)) / curvature)
        moves = moves - change * following
    return Layout(layout.points + moves, layout.bias + change)
