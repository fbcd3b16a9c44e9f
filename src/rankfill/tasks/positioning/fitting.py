"""Finish on the measured ranges: least squares on all that are not wild."""

import math
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.tasks.positioning.descent import Layout, descend
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.noise import FAINTEST, SUSPECT, Verdict, graded, judge, rough_noise
from rankfill.tasks.positioning.placement import CAP, Reach, relocate
from rankfill.tasks.positioning.search import search
from rankfill.tasks.positioning.settling import settle
from rankfill.tasks.positioning.stiffness import Springs

_MOST_ROUNDS = 8
_FEW_RANGES = 2000


class Fitted(NamedTuple):
    layout: Layout
    network: Network
    """Every reading, less the bias."""
    springs: Springs
    verdict: Verdict
    noise: float
    """The deviation at weight 1. NaN if no range is spare."""


def fit_ranges(
    network: Network,
    pins: Floats,
    *,
    robust: bool,
    fit_bias: bool,
    rounding: float,
    rng: np.random.Generator,
) -> Fitted:
    layout = Layout(search(network, pins, rng))
    springs = Springs(network, layout.points)
    if fit_bias or len(springs.lone):
        layout = settle(network, springs, layout, rng, fit_bias=fit_bias)
    even = graded(network, layout)
    sizes = np.sqrt(even.weights) * abs(layout.residuals(network))
    suspects = (sizes > SUSPECT * rough_noise(even, layout)) & robust
    verdict, reach = Verdict(network.weights, suspects), Reach.of(network, layout.points)
    spare = network.spare(pins.shape[1]) - fit_bias

    def refit(layout: Layout, gain: float, steps: int) -> tuple[Layout, float]:
        used = network.with_readings(network.values, network.weights * ~verdict.wild)
        layout = descend(used, springs, layout, fit_bias=fit_bias, gain=gain, steps=steps)
        total, count = used.weights @ layout.residuals(used) ** 2, spare - verdict.wild.sum()
        # A misfit shows that some ranges are spare, whatever the count says.
        known = count > 0 or total > len(used) * FAINTEST**2
        return layout, math.sqrt(total / max(count, 1)) if known else math.nan

    small = len(network) <= _FEW_RANGES
    for _ in range(_MOST_ROUNDS):
        layout, noise = refit(layout, *((1e-6, 30) if small else (1e-2, 6)))
        last, cap = verdict, CAP if robust else math.inf
        if robust:
            verdict = judge(network, springs, layout, last, rounding)
        changes = int((verdict.wild != last.wild).sum())
        if not math.isnan(noise):
            noise = min(noise, verdict.most_noise)
            every = network.with_readings(network.values - layout.bias, verdict.weights)
            points, jumped = relocate(every, layout.points, max(noise, FAINTEST), cap, reach, rng)
            layout = layout._replace(points=points)
            if robust:
                stirred = jumped[network.first] | jumped[network.second]
                sizes = np.sqrt(verdict.weights) * abs(layout.residuals(network))
                verdict.wild[stirred] = sizes[stirred] > SUSPECT * max(noise, FAINTEST)
            changes += int(jumped.sum())
        if changes <= len(network) // 4000:
            break
    layout, noise = refit(layout, *((1e-12, 200) if small else (2e-5, 40)))
    unbiased = network.with_readings(network.values - layout.bias, network.weights)
    return Fitted(layout, unbiased, springs, verdict, noise)
