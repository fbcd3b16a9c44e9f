"""Locate points from some of the distances between them."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rankfill.backends.pool import open_pool
from rankfill.core.arrays import Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.tasks.checks import check_count, generator
from rankfill.tasks.positioning.inputs import read_inputs
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.readings import LARGEST, Readings
from rankfill.tasks.positioning.result import Frame, LocationReport, Locations, Ranges, WildRange
from rankfill.tasks.positioning.solving import Solved, solve
from rankfill.tasks.positioning.wording import describe

# In typical ranges: whole numbers may be exact, so no coarser rounding than this is assumed.
_COARSEST_ROUNDING = 0.005
# In typical ranges, and as a share of the heaviest: past these, products overflow.
_WIDEST, _FAINTEST_WEIGHT = 1e50, 1e-40


def locate(
    distances: Any,
    dim: int | None = None,
    anchors: Any = None,
    robust: bool = True,
    *,
    weights: Any = None,
    bias: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> Locations:
    """Find coordinates whose distances match the measured ones, by least squares.

    Parameters
    ----------
    distances
        A square table in any form that `complete` takes, in which a pair may be given once, both
        ways or repeatedly. Or named pairs: a list or table of (name, name, distance), with a
        weight if wanted, or a mapping from pairs of names to distances.
    dim
        By default that of the anchors, or else 2.
    anchors
        Points that stay put, as {index or name: coordinates}. Or an array with a row for each
        anchor: then `distances` has a row for each tag or time step and a column for each anchor,
        and the result holds the tags first, then the anchors.
    robust
        Whether to find wild ranges and leave them out.
    weights
        Each distance's factor in the squared error, in the shape of `distances`.
    bias
        Whether to estimate a constant by which every range is too long.
    rng
        A seed or a generator.
    """
    started, random = time.perf_counter(), generator(rng)
    check_count("dim", dim, 1)
    readings, pins = read_inputs(distances, weights, anchors, dim)
    units = _Units.of(readings, pins)
    network, nodes = Network(
        readings.first.astype(np.int64, copy=False),
        readings.second.astype(np.int64, copy=False),
        readings.values / units.length,
        np.maximum(readings.weights, _FAINTEST_WEIGHT * readings.weights.max()) / units.weight,
        ~np.isnan(pins[:, 0]),
    ).compact()
    rounding = min(_rounding(readings.values) / units.length, _COARSEST_ROUNDING)
    scaled = np.nan_to_num(pins[nodes] - units.origin) / units.length

    with open_pool(1):
        solved = solve(
            network, scaled, robust=bool(robust), fit_bias=bool(bias), rounding=rounding, rng=random
        )

    where, found = _located(readings, pins, network, nodes, units, solved), solved.found
    span = None if found.missing_axes is None else pins.shape[1] - found.missing_axes
    message, seconds = describe(where, span, found.tested), time.perf_counter() - started
    return replace(where, report=replace(where.report, message=message, seconds=seconds))


class _Units(NamedTuple):
    """The numerics work near the origin, with a typical range and a typical weight of 1."""

    origin: Floats
    length: float
    weight: float

    @classmethod
    def of(cls, readings: Readings, pins: Floats) -> "_Units":
        anchors, positive = pins[~np.isnan(pins[:, 0])], readings.values[readings.values > 0]
        origin = np.median(anchors, axis=0) if len(anchors) else np.zeros(pins.shape[1])
        length = float(np.median(positive)) if len(positive) else 1.0
        extent = max(readings.values.max(), abs(anchors - origin).max(initial=0))
        if length < max(1 / LARGEST, extent / _WIDEST):
            raise RankfillError(
                f"a typical distance of {length:g} is too small: the limit is {1 / LARGEST:g}, and "
                f"{1 / _WIDEST:g} of the longest distance or the anchors' extent, here {extent:g}"
            )
        heaviest = float(readings.weights.max())
        middling = max(float(np.median(readings.weights / heaviest)), _FAINTEST_WEIGHT)
        return cls(origin, length, middling * heaviest)


def _rounding(values: Floats) -> float:
    """The last decimal place that the values use, or 0."""
    some = values[:: len(values) // 1000 + 1]
    for step in 10.0 ** -np.arange(10):
        if abs(some / step - np.round(some / step)).max() < 1e-4:
            return float(step)
    return 0.0


def _located(
    readings: Readings,
    pins: Floats,
    network: Network,
    nodes: Indices,
    units: _Units,
    solved: Solved,
) -> Locations:
    """Back in the user's units, with the points that have no range put back among `nodes`."""
    anchored, (layout, wild, noise, groups, found) = ~np.isnan(pins[:, 0]), solved
    points, labels = pins.copy(), np.where(anchored, 0, -1)
    points[nodes] = layout.points * units.length + units.origin
    points[anchored] = pins[anchored]
    labels[nodes] = groups.labels + (anchored.any() and found.missing_axes is None)
    uncertainty = np.where(anchored, 0, math.inf)
    uncertainty[nodes] = found.spread.points * units.length

    lengths = (network.lengths(layout.points) + layout.bias) * units.length
    ranges = Ranges(readings.first, readings.second, readings.values, lengths, wild)
    errors = abs(lengths - readings.values)
    worst = np.flatnonzero(wild)[np.argsort(-errors[wild], kind="stable")]
    frames: dict[int | None, Frame] = {None: "free", 0: "fixed", 1: "mirror"}
    report = LocationReport(
        message="",
        converged=layout.converged,
        frame=frames.get(found.missing_axes, "rotation"),
        groups=labels,
        flexible=nodes[found.flexible],
        mirrored=nodes[found.mirrored],
        alternatives=found.alternatives[found.mirrored] * units.length + units.origin,
        uncertainty=uncertainty,
        wild=tuple(
            WildRange(readings.name(first), readings.name(second), measured, length)
            for first, second, measured, length in zip(
                *(column[worst].tolist() for column in ranges[:4]), strict=True
            )
        ),
        misfit=float(np.sqrt(np.mean((errors[~wild] / units.length) ** 2))) * units.length,
        noise=noise * units.length * math.sqrt(units.weight),
        bias=layout.bias * units.length,
        bias_uncertainty=found.spread.bias * units.length,
        seconds=0.0,
    )
    return Locations(points, readings.names, np.flatnonzero(anchored), ranges, report)
