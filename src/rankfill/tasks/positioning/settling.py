"""From a start to the bottom of its basin, with wild ranges discounted."""

import numpy as np

from rankfill.tasks.positioning.descent import CUTOFF, Layout, descend
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.noise import rough_noise
from rankfill.tasks.positioning.placement import CAP, Reach, relocate
from rankfill.tasks.positioning.stiffness import Springs

_MOST_ROUNDS = 16
_FIRST_SCALE, _FASTEST_FALL = 0.03, 8.0


def settle(
    network: Network,
    springs: Springs,
    layout: Layout,
    rng: np.random.Generator,
    *,
    fit_bias: bool = False,
) -> Layout:
    """Descend a robust loss whose scale follows the residuals down, while stuck points jump."""
    noise, reach = _next_scale(network, layout, _FIRST_SCALE), None
    for _ in range(_MOST_ROUNDS):
        layout = descend(
            network, springs, layout, cutoff=CUTOFF * noise, fit_bias=fit_bias, gain=3e-3, steps=8
        )
        last, noise = noise, _next_scale(network, layout, noise / _FASTEST_FALL)
        reach = reach or Reach.of(network, layout.points)
        unbiased = network.with_readings(network.values - layout.bias, network.weights)
        points, jumped = relocate(unbiased, layout.points, noise, CAP, reach, rng)
        layout = layout._replace(points=points)
        if noise > 0.6 * last and jumped.sum() <= 0.002 * len(points):
            break
    return layout


def _next_scale(network: Network, layout: Layout, least: float) -> float:
    """The noise, held up to `least` while any range lags: a sudden fall would abandon it."""
    largest = float((np.sqrt(network.weights) * abs(layout.residuals(network))).max())
    return max(rough_noise(network, layout), min(least, largest / 10))
