"""What a fit leaves open: the frame, the groups, and the points that can flex or mirror."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.positioning.fitting import Fitted
from rankfill.tasks.positioning.geometry import Flat, principal_axes
from rankfill.tasks.positioning.network import Network, components, norms, split_by
from rankfill.tasks.positioning.noise import FAINTEST
from rankfill.tasks.positioning.placement import CAP, best_spots
from rankfill.tasks.positioning.rigidity import Rigidity, rigidity
from rankfill.tasks.positioning.uncertainty import Gauge, Spread, spread

# In variances: a second place that is worse by less than this cannot be ruled out.
_PLAUSIBLE = 9.0
# In deviations: two shapes whose distances all differ by less are the same.
_ALIKE = 4.0
_COINCIDENT = 1e-6
_THIN = 0.02


class Groups(NamedTuple):
    labels: Indices
    """Group 0 has the anchors or, without any, the most points. The others follow by size."""
    members: list[Indices]

    @classmethod
    def of(cls, network: Network) -> "Groups":
        pins = np.flatnonzero(network.pinned)
        first, second = np.append(network.first, pins[1:]), np.append(network.second, pins[:-1])
        labels = components(network.n_points, first, second)
        sizes = np.bincount(labels)
        sizes[labels[pins[:1]]] += network.n_points
        labels = np.argsort(np.argsort(-sizes, kind="stable"))[labels]
        return cls(labels, split_by(labels))


def _anchors_flat(pins: Floats, noise: float | None = None) -> Flat | None:
    """The point, line, plane or space of the anchors, exactly or to within the `noise`."""
    if len(pins) == 0:
        return None
    flat = Flat.through(pins, _COINCIDENT)
    if noise is not None and len(flat.normals) == 0:
        thickness = min(np.nan_to_num(noise), _THIN * np.ptp(pins, axis=0).max())
        return Flat(flat.centre, Flat.through(pins, thickness).normals[-1:])
    return flat


def arranged(network: Network, points: Floats, groups: Groups) -> Floats:
    """Make the choices that the ranges leave free, the same way whatever the start was."""
    points, flat = points.copy(), _anchors_flat(points[network.pinned])
    if flat is not None and len(flat.normals) == 1:
        sides = np.bincount(network.parts, flat.heights(points)[:, 0])[network.parts]
        below = (sides < 0) & ~network.pinned
        points[below] = flat.mirrored(points[below])
    edge = None if flat is None else points[groups.members[0], 0].max()
    for nodes in groups.members[flat is not None :]:
        group = (points[nodes] - points[nodes].mean(axis=0)) @ principal_axes(points[nodes]).T
        group *= np.where((group * group * group).sum(axis=0) < 0, -1, 1)
        if edge is not None:
            group[:, 0] += edge + 1 - group[:, 0].min()
        points[nodes], edge = group, group[:, 0].max()
    return points


@dataclass(frozen=True)
class Assessment:
    missing_axes: int | None
    """How many directions the anchors do not span. None without anchors."""
    flexible: Flags
    mirrored: Flags
    alternatives: Floats
    """A second place for each mirrored point, or NaN where none is known."""
    spread: Spread
    tested: bool


def assess(
    fitted: Fitted, groups: Groups, *, robust: bool, fit_bias: bool, rng: np.random.Generator
) -> Assessment:
    points, pinned = fitted.layout.points, fitted.network.pinned
    found, gauges = _by_group(fitted, groups, _anchors_flat(points[pinned]), rng)
    alternatives = _second_places(fitted, CAP if robust else math.inf, rng)
    for nodes in groups.members:
        # Among anchors, an image that differs by no more than the noise is still another place.
        slack = 0.0 if pinned[nodes].any() else _ALIKE * np.nan_to_num(fitted.noise)
        _forget_frame_images(points, nodes[found.fixed[nodes]], alternatives, slack)
    flat = _anchors_flat(points[pinned], fitted.noise)
    if flat is not None and len(flat.normals) == 1:
        images = flat.mirrored(points)
        off = (norms(images - points) > 100 * _COINCIDENT) & (groups.labels == 0) & ~pinned
        alternatives[off] = images[off]
    flexible = found.flexible & ~found.fixed & ~pinned
    mirrored = (~found.fixed | ~np.isnan(alternatives[:, 0])) & ~flexible & ~pinned
    errors = spread(fitted, gauges, fit_bias, rng)
    errors.points[flexible] = math.inf
    missing_axes = None if flat is None else len(flat.normals)
    return Assessment(missing_axes, flexible, mirrored, alternatives, errors, found.tested)


def _by_group(
    fitted: Fitted, groups: Groups, flat: Flat | None, rng: np.random.Generator
) -> tuple[Rigidity, list[Gauge]]:
    network, points = fitted.network, fitted.layout.points
    dim, (fixed, flexible) = points.shape[1], np.zeros((2, len(points)), bool)
    gauges, tested = [], True
    for label, ranges in enumerate(split_by(groups.labels[network.first])):
        group = network.excerpt(ranges)[0] if len(groups.members) > 1 else network
        nodes = groups.members[label]
        if (wild := fitted.verdict.wild[ranges]).any():
            group = group.select(~wild)
        own = points[nodes]
        if label == 0 and flat is not None:
            motions = flat.turns(own)
            group = group.braced(own) if motions else group
        else:
            shifts = [np.broadcast_to(axis, own.shape) for axis in np.eye(dim)]
            motions = shifts + Flat(own.mean(axis=0), np.eye(dim)).turns(own)
        found = rigidity(group, own, rng)
        fixed[nodes], flexible[nodes], tested = found.fixed, found.flexible, tested & found.tested
        if motions:
            gauges.append(Gauge(nodes, np.stack(motions, axis=2), found.fixed))
    return Rigidity(fixed, flexible, tested), gauges


def _second_places(fitted: Fitted, cap: float, rng: np.random.Generator) -> Floats:
    """Where each point could also be, within the noise, if all the others stayed."""
    network, points = fitted.network, fitted.layout.points
    network = network.with_readings(network.values, fitted.verdict.weights)
    nodes, noise = network.movable, max(np.nan_to_num(fitted.noise), FAINTEST)
    spots = best_spots(network, points, nodes, noise, cap, rng)
    torn = spots.costs[:, 1] < spots.costs[:, 0] + _PLAUSIBLE
    nodes, places = nodes[torn], spots.places[torn]
    alternatives = np.full(points.shape, np.nan)
    farther = norms(places - points[nodes, None]).argmax(axis=1)
    alternatives[nodes] = places[np.arange(len(nodes)), farther]
    return alternatives


def _forget_frame_images(points: Floats, body: Indices, alternatives: Floats, slack: float) -> None:
    """If the rest of a small body lies on a point's mirror, its image is the same shape."""
    for node in body if len(body) <= 4 * points.shape[1] else ():
        others = points[body[body != node]]
        changes = norms(others - points[node]) - norms(others - alternatives[node])
        if (abs(changes) < 100 * _COINCIDENT + slack).all():
            alternatives[node] = np.nan
