"""How large the errors are, how they grow with range, and which readings are wild."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, stdtrit

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.positioning.descent import Layout
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.stiffness import Springs, directions, invert

FAINTEST = 1e-9
"""The least noise that is ever assumed, where a typical range is 1."""
SUSPECT = 4.0
"""In deviations: a residual that is taken for wild without a finer test."""
# The share of the variance at a typical range that grows with the range's square.
_GROWTHS = (0.0, 0.3, 0.6, 0.8, 0.92)
_EVIDENCE_FOR_GROWTH = 10.0
_FALSE_ALARMS = 0.02
_SAMPLE = 20_000
_LIMIT_IF_THIN = 12.0
# In typical ranges: an error that needs no statistics.
_GROSS = 1.5
_SHORT, _MANY_SHORT = 0.3, 0.01
_FEWEST_IN_A_KNOT = 4
_FEWEST_PARTS, _TIMES_THE_MIDDLING = 10, 9.0


def rough_noise(network: Network, layout: Layout) -> float:
    """The deviation at weight 1, from a middling residual among those that had no way to vanish."""
    sizes = np.sqrt(network.weights) * abs(layout.residuals(network))
    spare = max(network.spare(layout.points.shape[1]), 1)
    place = len(sizes) - 1 - int(0.6 * spare)
    return max(1.6 * float(np.partition(sizes, place)[place]), FAINTEST)


def shortcuts(network: Network, residuals: Floats, noise: float) -> Flags:
    """The readings that are far too short. Each would bend every path that can use it."""
    strained = np.sqrt(network.weights) * residuals > SUSPECT * noise
    short = strained & (residuals > _SHORT * network.values)
    # A mere few are as likely good ranges across a tear, and all that holds it together.
    return short & bool(short.mean() > _MANY_SHORT)


def knots(first: Indices, second: Indices, wild: Flags) -> Indices:
    """The points with more wild ranges than chance explains. A fold often leaves such a knot."""
    counts = np.bincount(np.concatenate([first[wild], second[wild]]))
    points = np.flatnonzero(counts >= _FEWEST_IN_A_KNOT)
    degrees = np.bincount(np.concatenate([first, second]))
    chances = bdtrc(counts[points] - 1, degrees[points], wild.mean())
    return points[chances < _FALSE_ALARMS / len(degrees)]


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
    most_noise: float = math.inf
    """A bound on the deviation at weight 1, which wild readings yet to be found do not raise."""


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

    parts, size = network.range_parts, network.n_points
    spares = network.spares(units.shape[1]) - np.bincount(parts[last.wild], minlength=size)
    totals = np.bincount(parts, squares * spreads * used, size).astype(float)
    spare, total = spares.sum() - used, totals.sum()
    variances = (total - squares * used).clip(0.01 * total) / spare.clip(1)
    most_noise = math.sqrt(_most_variance(totals, spares))
    variances = variances.clip(max=most_noise**2)
    fewest = max(int(spare.min()), 1)
    limits = np.where(spare > fewest, _limit(fewest + 1, last.wild), _limit(fewest, last.wild))
    # An end with no other range to spare may simply have come to rest on the wrong side.
    others = np.where(network.pinned, np.inf, network.at_points(used))
    thin = np.minimum(others[network.first], others[network.second]) - used <= units.shape[1]
    limits = np.where(thin, np.maximum(limits, _LIMIT_IF_THIN), limits)
    # To first order a tag with few ranges is free to meet one more, but it has been searched for
    # such a place in vain.
    tagged = (np.bincount(network.parts) == 1)[parts]
    far = network.weights * residuals**2 / shape > (SUSPECT * most_noise) ** 2
    wild = ((squares > limits**2 * variances) | (last.wild & tagged & far)) & (spare > 0)
    gross = last.wild & (abs(residuals) > _GROSS) & (squares > 25 * variances)
    wild = (wild | gross) & (abs(residuals) > max(rounding, 100 * FAINTEST))
    # One wild reading strains its neighbours too, so each point gives up one at a time.
    # With one range to spare they all look equally wild, and echoes make ranges too long.
    squares = squares * np.where(thin & (residuals < 0), 2, 1)
    new, worst = wild & used, np.zeros(network.n_points)
    for ends in (network.first, network.second):
        np.maximum.at(worst, ends[new], squares[new])
    worst[network.pinned] = 0
    wild &= last.wild | (squares >= np.maximum(worst[network.first], worst[network.second]))
    return Verdict(network.weights / shape, wild, most_noise)


def judge_evenly(
    network: Network, points: Floats, wild: Flags, spare: int, rounding: float
) -> Flags:
    """`judge` where each point has so many ranges that all have about the same, small leverage."""
    lengths = network.lengths(points)
    residuals = lengths - network.values
    squares, spare = network.weights * residuals * residuals, spare - int(np.count_nonzero(wild))
    some = np.flatnonzero(~wild[:: (stride := len(network) // _SAMPLE + 1)]) * stride
    if growth := _growth(squares[some], lengths[some]):
        squares /= _shape(growth, lengths)
    # Every reading is judged as if left out of the fit, which then adds its own error.
    leverage = 1 - spare / len(network)
    bound = _limit(spare, wild) ** 2 * (squares.sum() - squares[wild].sum()) / max(spare, 1)
    found = squares > bound * (1 + leverage)
    found[found] = abs(residuals[found]) > max(rounding, 100 * FAINTEST)
    return found


def _limit(spare: int, wild: Flags) -> float:
    """In deviations, by Benjamini and Hochberg: among many wild, one more is less surprising."""
    chance = _FALSE_ALARMS * (1 + np.count_nonzero(wild)) / (2 * len(wild))
    return -float(stdtrit(max(spare, 1), min(chance, 0.005)))


def _most_variance(totals: Floats, spares: Indices) -> float:
    """A bound from the middling part, given each part's squared error and its spare ranges.

    A tag with few ranges spreads a wild one over them all. Many such tags would hide each other.
    """
    totals, spares = totals[spares > 0], spares[spares > 0]
    if len(spares) < _FEWEST_PARTS:
        return math.inf
    # Wilson and Hilferty's median of a chi-squared variable.
    variances = totals / (spares * (1 - 2 / (9 * spares)) ** 3)
    middling = np.quantile(variances, 0.5, weights=spares, method="inverted_cdf")
    return _TIMES_THE_MIDDLING * float(middling)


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
    stride = len(squares) // _SAMPLE + 1
    squares, shapes = squares[::stride], [_shape(growth, lengths[::stride]) for growth in _GROWTHS]
    costs = [len(s) * math.log((squares / s).mean() + 1e-300) + np.log(s).sum() for s in shapes]
    best = int(np.argmin(costs))
    return _GROWTHS[best] if costs[best] < costs[0] - _EVIDENCE_FOR_GROWTH else 0.0
