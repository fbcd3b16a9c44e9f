"""Undo folds that no single point can jump out of."""

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.tasks.positioning.descent import CUTOFF, Layout, losses, part_losses, relax
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.noise import SUSPECT, rough_noise, shortcuts
from rankfill.tasks.positioning.patches import Patches, batches, cover
from rankfill.tasks.positioning.placement import CAP, Reach, extend, relocate
from rankfill.tasks.positioning.stitching import stitch

_SHAKES = 5
# In variances: a smaller gain on a patch is no reason to stitch again.
_WORTHWHILE = 10.0
# Patches and clumps are relaxed too briefly to tell finer errors apart.
FINEST = 0.01


class Mender:
    """Holds the best layout so far of a connected network without pins."""

    def __init__(self, network: Network, points: Floats, rng: np.random.Generator) -> None:
        self._network, self._rng = network, rng
        self._every = np.arange(network.n_points)
        self._adopt(points)

    def offer(self, points: Floats) -> None:
        """Take another layout if it fits better, counting what the missing ranges say."""
        old, new = (
            losses(self._network, Layout(rival), self._noise).sum()
            + self._reach.crowding(self._network, rival, self._every, rival).sum() / 2
            for rival in (self.points, points)
        )
        if new < old:
            self._adopt(points)

    def restitched(self, size: int) -> Floats | None:
        """A new start, or None if no patch of `size` points around a doubt has a better shape.

        Stitching everything again lets one better patch turn over an entire arm.
        """
        network = self._network
        seeds = np.argsort(-self.doubts)[: np.count_nonzero(self.doubts)]
        members = cover(self._mended, seeds, size)
        shapes, gains = self._improved(members)
        if not (gains > _WORTHWHILE).any():
            return None
        seeds = np.concatenate([seeds, self._rng.permutation(network.n_points)])
        rest = cover(self._mended, seeds, size)[len(members) :]
        # An old shape that straddles a fold would vote for keeping it.
        folded = np.zeros(network.n_points, bool)
        folded[members[gains > _WORTHWHILE]] = True
        straddling = (folded & (self.doubts > 0))[rest].any(axis=1)
        more_shapes, more_gains = self._improved(rest[straddling])
        credit = 0.1 + np.concatenate([gains, more_gains]).clip(0, 100) / _WORTHWHILE
        start = stitch(
            np.vstack([members, rest[straddling], rest[~straddling]]),
            np.vstack([shapes, more_shapes, self.points[rest[~straddling]]]),
            np.concatenate([credit, np.ones((~straddling).sum())]),
            network.n_points,
        )
        return extend(network, start, self._rng)

    def reshuffle(self) -> None:
        """Solve small clumps afresh with the rest held, and keep those that come out better.

        The clumps are drawn around the points in doubt, and those with the fewest ranges.
        """
        network, rng, (n_points, dim) = self._network, self._rng, self.points.shape
        size = min(int(rng.integers(4 * dim, 8 * dim**2)), n_points // 2)
        firmness = network.degrees * rng.lognormal(0, 0.4, n_points)
        firmness[self.doubts > 0] /= 3
        members = cover(network, np.argsort(firmness)[: n_points // (5 * size) + 1], size)
        free, shaken = np.zeros((2, n_points), bool)
        # The rim is not shaken, but it may give way: it has grown used to the old shape.
        free[members], shaken[members[:, : 2 * size // 5]] = True, True
        clumps, nodes = network.around(free)
        hearts = self._mended.around(free)[0].with_pins(~shaken[nodes])
        loose, whole = clumps.movable, self.points.copy()

        def finished(places: Floats) -> tuple[Floats, Floats]:
            relax(clumps, places, CUTOFF * self._noise, dim, np.zeros(15 * dim))
            whole[nodes] = places
            crowding = self._reach.crowding(network, whole, nodes[loose], places[loose])
            costs = part_losses(clumps, Layout(places), self._noise)
            return places, costs + np.bincount(clumps.parts[loose], crowding, len(nodes))

        best, lowest = self.points[nodes], finished(self.points[nodes])[1]
        for shake in range(_SHAKES):
            lifted = np.hstack([self.points[nodes], np.zeros((len(nodes), shake % 2))])
            lifted[hearts.movable] += 0.7 * rng.standard_normal(lifted[hearts.movable].shape)
            relax(hearts, lifted, 1.0, dim, np.geomspace(0.01, 0.3, 30))
            places, costs = finished(lifted[:, :dim].copy())
            better = costs < lowest - 1
            best = np.where(better[clumps.parts, None], places, best)
            lowest = np.where(better, costs, lowest)
        if (best != self.points[nodes]).any():
            whole[nodes] = best
            self._adopt(whole)

    def _adopt(self, points: Floats) -> None:
        network, self.points = self._network, points
        self._noise = max(rough_noise(network, Layout(points)), FINEST)
        self._reach = reach = Reach.of(network, points)
        residuals = Layout(points).residuals(network)
        strained = network.weights * residuals**2 > (SUSPECT * self._noise) ** 2
        # Patches are cut and shaped as if the shortcuts had their fitted lengths.
        short = shortcuts(network, residuals, self._noise)
        self._mended = network.with_readings(
            network.values + residuals * short, np.where(short, 0.01, 1) * network.weights
        )
        # A reading far too long is more likely wild, and if a fold causes it, that also crowds.
        self.doubts = network.at_points(strained & (residuals > -0.45 * network.values))
        """For each point, its badly fitting ranges and its excess of close points with no range."""
        if reach.cost > 0:
            strangers = reach.crowding(network, points, self._every, points) / reach.cost
            usual = strangers.mean()
            self.doubts += np.floor(strangers - usual - 4 * np.sqrt(usual)).clip(0)

    def _improved(self, members: Indices) -> tuple[Floats, Floats]:
        """Each patch's best shape, and by how much it beats the present one."""
        best, gains = self.points[members], np.zeros(len(members))
        for batch in batches(members):
            patches = Patches(self._mended, members[batch], self.points.shape[1])
            best[batch], before = self._finished(patches, best[batch] - best[batch, :1])
            for _ in range(_SHAKES):
                shapes, costs = self._finished(patches, patches.shaken(self._rng))
                best[batch] = np.where(
                    (before - costs > gains[batch])[:, None, None], shapes, best[batch]
                )
                gains[batch] = np.maximum(before - costs, gains[batch])
        return best, gains

    def _finished(self, patches: Patches, shapes: Floats) -> tuple[Floats, Floats]:
        (n_patches, size, dim), union, noise = shapes.shape, patches.union, self._noise
        points = relocate(union, shapes.reshape(-1, dim), noise, CAP, Reach(0, 0), self._rng)[0]
        shapes = patches.relaxed(points.reshape(shapes.shape), CUTOFF * noise, np.zeros(20))
        misfits = losses(union, Layout(shapes.reshape(-1, dim)), noise)
        squares = (shapes**2).sum(axis=2)
        squares = squares[:, None] + squares[..., None] - 2 * shapes @ shapes.mT
        strangers = ((squares < self._reach.radius**2) & patches.unmeasured).sum(axis=(1, 2))
        return shapes, np.bincount(
            union.first // size, misfits, n_patches
        ) + self._reach.cost * strangers
