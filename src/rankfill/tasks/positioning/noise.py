"""How large the errors are, how they grow with range, and which readings are wild."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rankfill.core.arrays import Flags, Floats
from rankfill.tasks.positioning.descent import Layout
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.stiffness import Springs, directions, invert

FAINTEST = 1e-9
"""The least noise that is ever assumed, where a typical range is 1."""
# The share of the variance at a typical range that grows with the range's square.
_GROWTHS = (0.0, 0.3, 0.6, 0.8, 0.92)
_EVIDENCE_FOR_GROWTH = 10.0
_FALSE_ALARMS = 0.02
_LIMIT_IF_THIN = 12.0
# In typical ranges: an error that needs no statistics.
_GROSS = 1.5


def rough_noise(network: Network, layout: Layout) -> float:
    """The deviation at weight 1, from a middling residual among those that had no way to vanish."""
    sizes = np.sqrt(network.weights) * abs(layout.residuals(network))
    spare = max(network.spare(layout.points.shape[1]), 1)
    place = len(sizes) - 1 - int(0.6 * spare)
    return max(1.6 * float(np.partition(sizes, place)[place]), FAINTEST)


def graded(network: Network, layout: Layout) -> Network:
    """The network with less weight on its long ranges, if those are clearly noisier."""
    lengths = network.lengths(layout.points)
    squares = network.weights * layout.residuals(network) ** 2
    usual = squares < (5 * rough_noise(network, layout)) ** 2
    shape = _shape(_growth(squares[usual], lengths[usual]), lengths)
    return network.with_readings(network.values, network.weights / shape)


class Verdict(NamedTuple):
    weights: Floats
    """The given weights, lowered on long ranges if those are noisier."""
    wild: Flags


def judge(
    network: Network, springs: Springs, layout: Layout, last: Verdict, rounding: float
) -> Verdict:
    """Test each reading against the others, after a least-squares fit under the `last` verdict.

    No error within the readings' `rounding` is wild.
    """
    units, lengths = directions(network, layout.points)
    residuals, used = layout.residuals(network), ~last.wild
    leverages = _leverages(network, springs, units, last)
    # The fit leans towards the readings that it used, and adds its own error to the others.
    spreads = np.where(used, (1 - leverages).clip(1e-3), 1 + leverages)
    squares = network.weights * residuals**2 / spreads
    growth = _growth(squares[used & (spreads > 0.2)], lengths[used & (spreads > 0.2)])
    shape = _shape(growth, lengths)
    squares /= shape

    spare = network.spare(units.shape[1]) - int(last.wild.sum()) - used
    total = float((squares * spreads)[used].sum())
    variances = (total - squares * used).clip(0.01 * total) / spare.clip(1)
    # Benjamini and Hochberg's rule: where many readings are wild, one more is less surprising.
    chance = _FALSE_ALARMS * (1 + last.wild.sum()) / (2 * len(network))
    fewest = max(int(spare.min()), 1)
    limits = stdtrit([fewest, fewest + 1], min(chance, 0.005))[(spare > fewest).astype(int)]
    # An end with no other range to spare may simply have come to rest on the wrong side.
    others = np.where(network.pinned, np.inf, network.at_points(used))
    thin = np.minimum(others[network.first], others[network.second]) - used <= units.shape[1]
    limits = np.where(thin, np.maximum(limits, _LIMIT_IF_THIN), limits)
    wild = (squares > limits**2 * variances) & (spare > 0)
    gross = last.wild & (abs(residuals) > _GROSS) & (squares > 25 * variances)
    wild = (wild | gross) & (abs(residuals) > max(rounding, 100 * FAINTEST))
    # One wild reading strains its neighbours too, so each point gives up one at a time.
    new, worst = wild & used, np.zeros(network.n_points)
    for ends in (network.first, network.second):
        np.maximum.at(worst, ends[new], squares[new])
    worst[network.pinned] = 0
    wild &= last.wild | (squares >= np.maximum(worst[network.first], worst[network.second]))
    return Verdict(network.weights / shape, wild)


def _leverages(network: Network, springs: Springs, units: Floats, last: Verdict) -> Floats:
    """How much of each reading's variance its two ends could absorb, with all others held."""
    slack = 1e-6 * network.weights
    own = springs.own_blocks(springs.blocks(units, network.weights * ~last.wild + slack, slack))
    inverses = invert(own) * ~network.pinned[:, None, None]
    first, second = (
        network.weights
        * np.einsum("ei,ei->e", units, np.einsum("eij,ej->ei", inverses[ends], units))
        for ends in (network.first, network.second)
    )
    # A used reading holds both its ends, so their freedoms add only once it is taken out.
    odds = sum(end / (1 - end).clip(1e-9) for end in (first, second))
    return np.where(last.wild, first + second, odds / (1 + odds))


def _shape(growth: float, lengths: Floats) -> Floats:
    return 1 - growth + growth * lengths**2


def _growth(squares: Floats, lengths: Floats) -> float:
    """The likeliest growth of the variance with range, if the residuals clearly show one."""
    if len(squares) < 30 or squares.mean() < FAINTEST**2:
        return 0.0
    stride = len(squares) // 20_000 + 1
    squares, shapes = squares[::stride], [_shape(growth, lengths[::stride]) for growth in _GROWTHS]
    costs = [len(s) * math.log((squares / s).mean() + 1e-300) + np.log(s).sum() for s in shapes]
    best = int(np.argmin(costs))
    return _GROWTHS[best] if costs[best] < costs[0] - _EVIDENCE_FOR_GROWTH else 0.0
