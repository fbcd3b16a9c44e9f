"""Rank items by the chance that a user picks them next and likes them.

Predicted ratings alone put obscure items first, because people choose what they rate.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankfill.backends.pool import Pool
from rankfill.core.arrays import Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.observations import Observations
from rankfill.core.store import Lines
from rankfill.kernels.lanes import padded
from rankfill.kernels.ranking import keep_best
from rankfill.solvers.revision import revise_rows
from rankfill.tasks.ratings.habits import TEMPERING
from rankfill.tasks.ratings.model import N_OFFSETS, RatingsModel
from rankfill.tasks.vocabulary import UNKNOWN

# An item is liked if it is rated this many standard deviations above the mean.
_LIKED = 0.25
# The share of picks that follow popularity, whatever the user's habits are.
_WANDERING = 0.1
# The logistic function with this slope is closest to the normal distribution's.
_LOGISTIC_SLOPE = 1.7
_USERS_AT_A_TIME = 128
_FIRST_BLOCK, _LARGEST_BLOCK = 512, 2048
# With this many ratings, an item's likeness to others is trusted halfway.
_TRUSTED = 5.0


class Audience(NamedTuple):
    """Users to rank for."""

    factor: Floats
    habits: Floats
    rated: Lines


def visitor(model: RatingsModel, items: Indices, ratings: Floats) -> Audience:
    """A user who is not in the model, fitted to some ratings."""
    posterior, nobody = model.posterior, np.array([UNKNOWN])
    factor, rated = posterior.lookup(ROWS, nobody).factor, posterior.store.lines(ROWS, nobody)
    if len(items):
        stranger = np.full(len(items), posterior.store.shape[ROWS])
        change = Entries.merged(Observations(stranger, items, ratings))
        revision = revise_rows(posterior, change, model.prior_means)
        factor, rated = revision.states.factor, revision.lines
    return Audience(factor, model.habits.of(ROWS, rated), rated)


class Catalogue:
    """Items, sorted so that a user's search can stop once no later one could make the list."""

    def __init__(self, model: RatingsModel, positions: Indices) -> None:
        posterior = model.posterior
        degrees = posterior.store.degrees(COLS, positions)
        weights = degrees[:, None] ** TEMPERING * model.habits.strengths
        self._used = model.habits.strengths > 0
        pulls = (model.node_habits[COLS].take(positions) * weights)[:, self._used]
        sizes = np.linalg.norm(pulls, axis=1)
        self.order = np.argsort(-sizes, kind="stable")
        self._positions = positions[self.order]
        self._pulls = pulls[self.order].astype(np.float32)
        self._sizes = 1.001 * sizes[self.order]  # Room for rounding.
        floors = _WANDERING * (degrees[self.order] + 0.5) / max(posterior.count, 1)
        self._floors = floors.astype(np.float32)
        self._later_floors = np.maximum.accumulate(self._floors[::-1])[::-1]
        slope = _LOGISTIC_SLOPE / model.report.estimated_error * model.scale.spread
        self._factors = padded(slope * posterior.lookup(COLS, self._positions).factor)
        self._threshold = slope * _LIKED

    def best(self, audience: Audience, n: int, pool: Pool) -> tuple[Indices, Floats]:
        """Each user's best `n` as places among the given positions, best first; then scores.

        Where a user has fewer unrated items, the scores end in -1.
        """
        degrees = np.maximum(np.diff(audience.rated.starts), 1)[:, None]
        habits = (audience.habits[:, self._used] * degrees ** (TEMPERING - 1)).astype(np.float32)
        reach, factors = np.linalg.norm(habits, axis=1), padded(audience.factor)
        scores = np.full((len(habits), min(n, len(self._positions))), -1.0)
        items = np.zeros(scores.shape, np.int64)
        fixed = self._floors, factors, self._factors, self._threshold, self._positions
        rated = audience.rated.starts, audience.rated.others

        def work(blocks: Iterator[int]) -> None:
            for block in blocks:
                users = np.arange(block * _USERS_AT_A_TIME, len(habits))[:_USERS_AT_A_TIME]
                first, count = 0, _FIRST_BLOCK
                while first < len(self._positions):
                    bound = np.maximum(reach[users] * self._sizes[first], self._later_floors[first])
                    users = users[scores[users, 0] < bound]
                    if len(users) == 0:
                        break
                    attention = habits[users] @ self._pulls[first : first + count].T
                    keep_best(users, first, attention, *fixed, *rated, scores, items)
                    first, count = first + count, min(2 * count, _LARGEST_BLOCK)

        pool.share(-(-len(habits) // _USERS_AT_A_TIME), work)
        places = self.order[items]
        ranks = np.lexsort((places, -scores))
        return np.take_along_axis(places, ranks, 1), np.take_along_axis(scores, ranks, 1)


def likeness(model: RatingsModel, item: int, positions: Indices) -> Floats:
    """From -1 to 1: how far items are rated by the same people as `item`, and rated alike."""
    posterior, both = model.posterior, np.append(positions, item)
    # Under this metric a cosine is the correlation of two items' ratings over users.
    tastes = posterior.factors().left[: posterior.store.shape[ROWS], N_OFFSETS:]
    sizes, axes = np.linalg.eigh(np.atleast_2d(np.cov(tastes, rowvar=False, bias=True)))
    views = (
        posterior.lookup(COLS, both).factor[:, N_OFFSETS:] @ (axes * np.sqrt(np.abs(sizes))),
        model.node_habits[COLS].take(both) * model.habits.strengths,
    )
    cosines = np.zeros(len(positions))
    for view in views:
        view = view / np.maximum(np.linalg.norm(view, axis=1, keepdims=True), 1e-30)
        cosines += view[:-1] @ view[-1] / len(views)
    degrees = posterior.store.degrees(COLS, positions)
    return cosines * degrees / (degrees + _TRUSTED)
