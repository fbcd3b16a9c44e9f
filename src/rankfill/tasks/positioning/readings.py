"""Distances between numbered points: their limits, and which of them are measurements."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.errors import RankfillError

MAX_POINTS, MAX_READINGS, MAX_DIM = 2_000_000, 20_000_000, 10
LARGEST = 1e150
"""The limit on a distance or a coordinate, whose square must not overflow."""
# Two readings that differ by less than this share are one.
COPY = 1e-12
_WEIGHT_RULE = "weights must be finite and not negative"


@dataclass(frozen=True)
class Readings:
    """Distances as they were given. NaN is a gap."""

    first: Indices
    second: Indices
    values: Floats
    weights: Floats
    n_points: int
    names: list[Hashable] | None = None
    """None if the points go by their positions."""

    def name(self, point: Any) -> Hashable:
        return int(point) if self.names is None else self.names[point]

    def select(self, kept: Flags) -> "Readings":
        if kept.all():
            return self
        first, second, values = self.first[kept], self.second[kept], self.values[kept]
        return replace(self, first=first, second=second, values=values, weights=self.weights[kept])


def measurements(readings: Readings) -> Readings:
    """Checked readings, without gaps, padding or copies."""
    check_limits(readings.n_points, len(readings.values))
    return _without_copies(_without_padding(_checked(readings)))


def check_limits(n_points: int, n_readings: int) -> None:
    for count, limit, noun in (
        (n_points, MAX_POINTS, "points"),
        (n_readings, MAX_READINGS, "distances"),
    ):
        if count > limit:
            raise RankfillError(f"{count:,} {noun} are past the limit of {limit:,}")


def _checked(readings: Readings) -> Readings:
    values, weights, given = readings.values, readings.weights, ~np.isnan(readings.values)
    own = readings.first == readings.second
    rounding = 1e-6 * np.max(values, where=given, initial=0)
    for bad, amounts, noun, rule in (
        (np.isinf(values), values, "distance", "mark a gap with NaN"),
        (values > LARGEST, values, "distance", f"the limit is {LARGEST:g}"),
        (values < 0, values, "distance", "distances cannot be negative"),
        (own & (values > rounding), values, "distance", "a point is at distance 0 from itself"),
        (given & ~own & ~(np.isfinite(weights) & (weights >= 0)), weights, "weight", _WEIGHT_RULE),
    ):
        if bad.any():
            at = int(bad.argmax())
            ends = readings.name(readings.first[at]), readings.name(readings.second[at])
            raise RankfillError(
                f"the {noun} between {ends[0]!r} and {ends[1]!r} is {amounts[at]:g}; {rule}"
            )
    readings = readings.select(given & ~own & (weights > 0))
    if len(readings.values) == 0:
        raise RankfillError("no distance between two points is given with a weight above 0")
    return readings


def _without_padding(readings: Readings) -> Readings:
    """Zeros that fill the whole of one triangle, opposite distances, are not measurements."""
    forward, zero = readings.first < readings.second, readings.values == 0
    n_pairs = readings.n_points * (readings.n_points - 1) // 2
    for side in (forward, ~forward):
        if side.sum() == n_pairs > 1 and zero[side].all() and not zero[~side].all():
            return readings.select(~side)
    return readings


def _without_copies(readings: Readings) -> Readings:
    """A symmetric table holds each reading twice, and a copy would pass for a confirmation.

    If most pairs that are given both ways differ, the others are taken to agree by chance.
    """
    first, second, values = readings.first, readings.second, readings.values
    forward = first < second
    if forward.all() or not forward.any():
        return readings
    pairs = np.minimum(first, second).astype(np.int64) * readings.n_points + np.maximum(
        first, second
    )
    order = np.lexsort((forward, pairs))
    pairs = np.concatenate([[-1], pairs[order], [-1]])
    # Pairs with more than two readings were measured repeatedly, not mirrored.
    twice = (pairs[1:-2] == pairs[2:-1]) & (pairs[1:-2] != pairs[:-3]) & (pairs[2:-1] != pairs[3:])
    twice &= forward[order[1:]] & ~forward[order[:-1]]
    copies, originals = order[:-1][twice], order[1:][twice]
    equal = np.isclose(values[copies], values[originals], rtol=COPY, atol=0)
    if 2 * equal.sum() <= len(equal):
        return readings
    weights, kept = readings.weights.copy(), np.ones(len(values), bool)
    weights[originals[equal]] = (weights[originals[equal]] + weights[copies[equal]]) / 2
    kept[copies[equal]] = False
    return replace(readings, weights=weights).select(kept)
