"""Place single points against their neighbours, wherever they were before."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.kernels.ranges import find_spots
from rankfill.tasks.positioning.network import Network, norms, split_by

CAP = 25.0
"""In variances: the most that one range can add to a robust cost."""
_SAMPLE = 200
_MOST_PER_INTRUDER = 4.0
# In variances: a lead that no amount of crowding overturns.
_DECISIVE = 40.0
_WORTH_A_JUMP = 4.0


class Spots(NamedTuple):
    """The two best separate places for each of some points, the others being held."""

    places: Floats
    """Of shape (n, 2, dim)."""
    costs: Floats
    """Of shape (n, 2), and infinite where there is no such place."""
    present: Floats
    """The cost of staying."""


def best_spots(
    network: Network,
    points: Floats,
    nodes: Indices,
    noise: float,
    cap: float,
    rng: np.random.Generator,
) -> Spots:
    """Costs are in variances, `noise` being the deviation at weight 1. NaN points are ignored."""
    dim = points.shape[1]
    starts, others, ranges = network.adjacency
    readings = network.values[ranges], network.weights[ranges] / noise**2
    places, costs = np.full((len(nodes), 2, dim), np.nan), np.full((len(nodes), 3), np.inf)
    draws = rng.random((min(len(nodes), 61), 5 * dim, 3 * dim))
    known = ~np.isnan(points[:, 0])
    find_spots(points, known, nodes, starts, others, *readings, cap, draws, places, costs)
    return Spots(places, costs[:, :2], costs[:, 2])


def extend(network: Network, points: Floats, rng: np.random.Generator) -> Floats:
    """Place the points that are NaN, working outwards from the rest."""
    missing = np.isnan(points[:, 0])
    if not missing.any():
        return points
    points, nodes = points.copy(), np.flatnonzero(missing)
    sources = np.flatnonzero(~missing)
    hops = dijkstra(network.as_graph(), indices=sources, unweighted=True, min_only=True)
    noise = 0.05 * float(np.sqrt(np.median(network.weights)))
    for ring in split_by(hops[nodes].astype(np.int64)):
        points[nodes[ring]] = best_spots(network, points, nodes[ring], noise, CAP, rng).places[:, 0]
    return points


class Reach(NamedTuple):
    """What a missing range says. Where nearly all close pairs are measured, it says "far apart".

    This only chooses between layouts that fit about equally well.
    """

    radius: float
    cost: float
    """In variances, for an unmeasured pair within the radius."""

    @classmethod
    def of(cls, network: Network, points: Floats) -> Self:
        if network.inner.sum() < _SAMPLE:
            return cls(0.0, 0.0)
        lengths = network.lengths(points)
        # On a grid many pairs tie at the quantile, and rounding must not split them.
        radius = (1 - 1e-6) * float(np.quantile(lengths[network.inner], 0.8))
        sample = network.movable[:: max(len(network.movable) // _SAMPLE, 1)]
        near, strangers = _company(network, points, sample, points[sample], radius)
        cost = -2 * np.log((strangers.sum() + 1) / (near.sum() + 1))
        return cls(radius, min(float(cost), _MOST_PER_INTRUDER) if cost > 1 else 0.0)

    def crowding(self, network: Network, points: Floats, nodes: Indices, places: Floats) -> Floats:
        """The cost of the unmeasured pairs that each of `nodes` would make at its place."""
        if self.cost == 0 or len(nodes) == 0:
            return np.zeros(len(nodes))
        return self.cost * _company(network, points, nodes, places, self.radius)[1].astype(float)


def _company(
    network: Network, points: Floats, nodes: Indices, places: Floats, radius: float
) -> tuple[Indices, Indices]:
    """How many other points are near each place, and how many of them its node has no range to."""
    tree = KDTree(points, balanced_tree=False)
    near = np.asarray(tree.query_ball_point(places, radius, return_length=True))
    near -= norms(points[nodes] - places) <= radius
    links = network.as_graph()[nodes]
    links.sum_duplicates()
    owners = np.repeat(np.arange(len(nodes)), np.diff(links.indptr))
    close = norms(points[links.indices] - places[owners]) <= radius
    return near, (near - np.bincount(owners[close], minlength=len(nodes))).clip(0)


def relocate(
    network: Network,
    points: Floats,
    noise: float,
    cap: float,
    reach: Reach,
    rng: np.random.Generator,
) -> tuple[Floats, Flags]:
    """Let each point jump to a better minimum. Returns the points, and which of them jumped."""
    nodes = network.movable
    spots = best_spots(network, points, nodes, noise, cap, rng)
    places, costs = spots.places, spots.costs.copy()
    torn = np.flatnonzero(costs[:, 1] < costs[:, 0] + _DECISIVE)
    twice, both = np.repeat(nodes[torn], 2), places[torn].reshape(-1, points.shape[1])
    costs[torn] += reach.crowding(network, points, twice, both).reshape(-1, 2)

    each = np.arange(len(nodes))
    nearer = np.where(np.isinf(costs[:, 1]), 0, norms(places - points[nodes, None]).argmin(axis=1))
    # Where two places tie, the point stays.
    choice = np.where(costs[each, 1 - nearer] < costs[each, nearer] - 0.1, 1 - nearer, nearer)
    gains = np.zeros(len(points))
    # A point may also be stuck in a poor minimum that is neither of the two.
    escapes = spots.present - spots.costs[each, choice]
    escapes[escapes < _WORTH_A_JUMP] = 0
    gains[nodes] = np.where(choice != nearer, costs[each, nearer] - costs[each, choice], escapes)
    # Of two neighbours that each count on the other to stay, the one with more to gain goes.
    jumps = gains > 0
    clash = jumps[network.first] & jumps[network.second]
    first, second = network.first[clash], network.second[clash]
    jumps[np.where(gains[first] < gains[second], first, second)] = False
    moved = points.copy()
    moved[nodes[jumps[nodes]]] = places[each, choice][jumps[nodes]]
    return moved, jumps
