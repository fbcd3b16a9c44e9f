"""Located points, and what their report says about them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.caching import cached_property
from rankfill.core.errors import RankfillError
from rankfill.core.memory import require_memory
from rankfill.core.observations import as_positions
from rankfill.tasks.positioning.network import norms

Frame = Literal["fixed", "mirror", "rotation", "free"]


class Ranges(NamedTuple):
    """The readings that were fitted, in the order given."""

    first: Indices
    second: Indices
    measured: Floats
    fitted: Floats
    """The distance on the map, plus the bias."""
    wild: Flags


class WildRange(NamedTuple):
    first: Hashable
    second: Hashable
    """Like `first`, a name if the points have names, else a position."""
    measured: float
    fitted: float


@dataclass(frozen=True, repr=False, eq=False)
class LocationReport:
    """How far to trust a map, and what the ranges leave open. Arrays of points hold positions."""

    message: str
    """All of the following, in words."""
    converged: bool
    frame: Frame
    """What the anchors leave open: nothing, a mirror image, rotations too, or shifts too."""
    groups: Indices
    """Each point's group, or -1 without a range. Group 0 has the anchors, or else most points."""
    flexible: Indices
    """The points that can move without changing any range."""
    mirrored: Indices
    """The points for which a second, separate place cannot be ruled out."""
    alternatives: Floats
    """That place for each of `mirrored`. NaN where it takes several points to move together."""
    uncertainty: Floats
    """Each point's expected distance from its true place, as a root mean square."""
    wild: tuple[WildRange, ...]
    """The readings that were left out, the worst first."""
    misfit: float
    """The root mean square error on the other readings."""
    noise: float
    """The estimated standard deviation of a reading of weight 1. NaN if no reading is spare."""
    bias: float
    bias_uncertainty: float
    seconds: float

    @property
    def undetermined(self) -> Indices:
        """Every point that can flex or mirror, or that lies outside group 0."""
        doubtful = self.groups != 0
        doubtful[self.flexible] = doubtful[self.mirrored] = True
        return np.flatnonzero(doubtful | np.isinf(self.uncertainty))

    @property
    def unique(self) -> bool:
        """Whether the ranges allow one shape only. Its frame may still be open."""
        return len(self.undetermined) == 0

    def __repr__(self) -> str:
        return self.message


@dataclass(frozen=True, repr=False, eq=False)
class Locations:
    """Coordinates for every point. Points go by their `names`, or else by their positions."""

    points: Floats
    """Of shape (n_points, dim). NaN for a point that has no range."""
    names: list[Hashable] | None
    anchors: Indices
    ranges: Ranges
    report: LocationReport

    def __getitem__(self, point: Any) -> Floats:
        return self.points[self._positions(point)]

    def distance(self, first: Any, second: Any) -> Floats:
        """The distance on the map between points, or between arrays of them, which broadcast.

        It is NaN between separate groups, about which the ranges say nothing.
        """
        given = self._positions(first), self._positions(second)
        try:
            ends = np.broadcast_arrays(*given)
        except ValueError:
            raise RankfillError("first and second must have the same length") from None
        count, dim = ends[0].size, self.points.shape[1]
        require_memory(count * (24 * dim + 24), f"finding {count:,} distances", "Ask for fewer.")
        linked = self.report.groups[ends[0]] == self.report.groups[ends[1]]
        return np.where(linked, norms(self.points[ends[0]] - self.points[ends[1]]), np.nan)[()]

    def to_dense(self) -> Floats:
        """The square table of every `distance`."""
        from scipy.spatial.distance import cdist

        size = len(self.points)
        require_memory(
            9 * size**2, f"a table for {size:,} points", "Ask distance() for some pairs."
        )
        table, groups = cdist(self.points, self.points), self.report.groups
        table[groups[:, None] != groups] = np.nan
        np.fill_diagonal(table, 0)
        return table

    def __repr__(self) -> str:
        return repr(self.report)

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {name: place for place, name in enumerate(self.names or ())}

    def _positions(self, points: Any) -> Indices:
        if self.names is None:
            return as_positions(points, "points", len(self.points))
        if isinstance(points, Hashable) and points in self._places:
            return np.array(self._places[points])
        labels = np.asarray(points, object)
        try:
            return np.array([self._places[name] for name in labels.flat], int).reshape(labels.shape)
        except KeyError as error:
            raise RankfillError(f"no point is named {error}") from None
