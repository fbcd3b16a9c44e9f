"""Which points the ranges hold in place.

Most are proven by trilateration from the anchors or from a clique. The rest get two randomised
tests: the rigidity matrix shows what can flex, and the kernel of a random equilibrium stress
shows what has a second place (Connelly 2005; Gortler, Healy and Thurston 2010).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import splu

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.kernels.ranges import trilaterate
from rankfill.tasks.positioning.network import Network, norms
from rankfill.tasks.positioning.stiffness import Springs, Stiffness, directions

_THICKNESS = 1e-4
_SEEDS = 8
# The tests are for typical positions, and a fit may have come to rest in a special one.
_JITTER = 0.05
# Moves are drawn with standard normal entries, so a real one is hardly ever this small.
_STILL = 1e-5
_SHIFT = 1e-9


class Rigidity(NamedTuple):
    fixed: Flags
    """The points with one place only, given the pins or else the largest such set."""
    flexible: Flags
    tested: bool = True
    """False if the network was too large for the tests, so that only ranges were counted."""


def rigidity(network: Network, points: Floats, rng: np.random.Generator) -> Rigidity:
    body = _closure(network, points, network.pinned)
    if not body.any():
        body = _largest_by_trilateration(network, points)
        if 2 * body.sum() <= len(body):
            body = max(body, _largest_by_stress(network, points, rng), key=np.count_nonzero)
    return _beyond(network, points, body, rng)


def _beyond(network: Network, points: Floats, body: Flags, rng: np.random.Generator) -> Rigidity:
    """Test the points outside a `body` that is known to be fixed."""
    body = _closure(network, points, body)
    fixed, flexible = body.copy(), ~body & (network.degrees == 0)
    rest, nodes = network.around(~body)
    if len(rest) == 0:
        return Rigidity(fixed, flexible)
    frame = _Framework(rest, points[nodes], rng)
    if not frame.springs.direct:
        core = _core(network, body, points.shape[1] + 1)
        if core.sum() > body.sum():
            return _beyond(network, points, core, rng)._replace(tested=False)
        return Rigidity(fixed, ~_core(network, body, points.shape[1]), tested=False)
    flexible[nodes] = norms(frame.flex()) > _STILL
    fixed[nodes] = (norms(frame.stress_kernel()) < _STILL) & ~flexible[nodes]
    return Rigidity(_closure(network, points, fixed), flexible)


class _Framework:
    """The network as bars and joints, near the given points."""

    def __init__(self, network: Network, points: Floats, rng: np.random.Generator) -> None:
        self._network, self._rng = network, rng
        self.points = points + _JITTER * self._draw(points.shape[1])
        self.springs = Springs(network, self.points)
        self._units, self._lengths = directions(network, self.points)
        blocks = self.springs.blocks(self._units, np.ones(len(network)), 0.0)
        self._stiffness = Stiffness(self.springs, blocks)

    def flex(self) -> Floats:
        """A random motion that changes no length."""
        moves = self._draw(self.points.shape[1])
        for _ in range(2):
            moves -= self._following(self._stretches(moves))
        return moves

    def stress_kernel(self) -> Floats:
        """Random vectors from a space that holds the coordinates of every equivalent layout."""
        network, free = self._network, self._network.movable
        tensions = self._rng.standard_normal(len(network))
        for _ in range(3):
            tensions -= self._stretches(self._following(tensions))
        ends = network.incidence[:, free]
        stress = ends.T @ diags_array(tensions / self._lengths) @ ends
        factor = splu((stress + _SHIFT * eye_array(len(free))).tocsc())
        vectors = self._draw(3)
        for _ in range(4):
            vectors[free] = _SHIFT * factor.solve(vectors[free])
        return vectors

    def _draw(self, width: int) -> Floats:
        pinned = self._network.pinned
        return self._rng.standard_normal((len(pinned), width)) * ~pinned[:, None]

    def _stretches(self, moves: Floats) -> Floats:
        return np.einsum("ed,ed->e", self._units, self._network.offsets(moves))

    def _following(self, stretches: Floats) -> Floats:
        """The motion that comes closest to making these stretches."""
        return self._stiffness.solve(self._network.incidence.T @ (self._units * stretches[:, None]))


def _largest_by_trilateration(network: Network, points: Floats) -> Flags:
    best, met = np.zeros((2, network.n_points), bool)
    for _ in range(_SEEDS):
        seed = int(np.where(met, -1, network.degrees).argmax())
        body = _closure(network, points, _clique(network, points, seed))
        best, met = max(best, body, key=np.count_nonzero), met | body
        if 2 * best.sum() > len(best) or met.all():
            break
    return best


def _largest_by_stress(network: Network, points: Floats, rng: np.random.Generator) -> Flags:
    """The largest set on which the stress's kernel is a mere affine function of position."""
    dim, best = points.shape[1], np.zeros(network.n_points, bool)
    core = _core(network, best, dim + 1)
    if core.sum() <= dim + 1:
        return best
    inner, nodes = network.excerpt(core[network.first] & core[network.second])
    frame = _Framework(inner, points[nodes], rng)
    if not frame.springs.direct:
        return best
    vectors = frame.stress_kernel()
    affine = np.column_stack([frame.points, np.ones(len(nodes))])
    for seed in rng.permutation(len(nodes))[: 4 * _SEEDS]:
        some = [seed, *rng.permutation(_neighbours(inner, seed))[: dim + 1]]
        strays = vectors - affine @ np.linalg.lstsq(affine[some], vectors[some])[0]
        body = nodes[norms(strays) < _STILL / 10]
        if len(body) > max(best.sum(), dim + 1):
            best = np.isin(np.arange(len(best)), body)
    return best


def _neighbours(network: Network, node: int) -> Indices:
    starts, others, _ = network.adjacency
    return np.unique(others[starts[node] : starts[node + 1]]).astype(np.int64)


def _clique(network: Network, points: Floats, seed: int) -> Flags:
    """Mutually measured points around `seed`, as many and as spread out as come easily."""
    members, candidates = [seed], _neighbours(network, seed)
    while len(candidates) and len(members) <= points.shape[1] + 2:
        linked = [
            np.intersect1d(candidates, _neighbours(network, node), assume_unique=True)
            for node in candidates[:: len(candidates) // 8 + 1]
        ]
        choice = int(np.argmax([len(common) for common in linked]))
        members.append(candidates[:: len(candidates) // 8 + 1][choice])
        candidates = linked[choice]
    clique = np.zeros(network.n_points, bool)
    clique[members] = True
    return clique


def _closure(network: Network, points: Floats, known: Flags) -> Flags:
    known = known.copy()
    starts, others, _ = network.adjacency
    trilaterate(points, starts, others, _THICKNESS, known, np.argsort(~known, kind="stable"))
    return known


def _core(network: Network, body: Flags, least: int) -> Flags:
    """What is left when points outside `body` with under `least` neighbours are peeled away."""
    links, kept = network.as_links(), np.ones(network.n_points, bool)
    while (thin := kept & ~body & (links @ kept < least)).any():
        kept &= ~thin
    return kept
