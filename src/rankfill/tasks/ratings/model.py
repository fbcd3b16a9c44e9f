"""Everything that a fitted recommender remembers, and how a change reaches it."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from rankfill.backends.threads import Backend, predict
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import ROWS, Entries
from rankfill.core.errors import RankfillError
from rankfill.core.node_table import NodeTable
from rankfill.core.store import Lines
from rankfill.solvers.posterior import Posterior
from rankfill.solvers.revision import revise
from rankfill.tasks.ratings.habits import Habits, as_features
from rankfill.tasks.ratings.report import RatingsReport
from rankfill.tasks.vocabulary import UNKNOWN, Vocabulary

N_OFFSETS = 2
"""The leading coordinates of a factor, which carry the user's and the item's offset."""
# In standard deviations from the mean.
_WILD = 20.0


class RatingScale(NamedTuple):
    """Between the user's ratings and values of mean 0 and variance 1."""

    mean: float
    spread: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, backend: Backend) -> tuple[Self, float]:
        """The scale of some ratings, and their mean weight."""
        ends, weight = backend.total(_extent)
        lowest, highest = float(min(ends)), float(max(ends))
        if lowest == highest:
            raise RankfillError(
                f"every rating is {lowest:g}. This model learns from the differences between "
                "ratings, and clicks or purchases alone have none; use a model for implicit "
                "feedback"
            )
        # A power of two keeps squares from overflowing, and rounds nothing.
        size = math.ldexp(0.5, math.frexp(max(-lowest, highest))[1])
        mean = backend.total(_moment, size, 0.0, 1, weight)
        variance = backend.total(_moment, size, mean, 2, weight)
        scale = cls(float(size * mean), float(size * variance**0.5), lowest, highest)
        return scale, float(weight) / len(backend.entries)

    def inward(self, ratings: Floats) -> Floats:
        return (ratings - self.mean) / self.spread

    def outward(self, values: Floats) -> Floats:
        return self.mean + self.spread * values

    def clip(self, ratings: Floats) -> Floats:
        return np.clip(ratings, self.lowest, self.highest)


def _extent(backend: Backend) -> tuple[list[float], float]:
    values = backend.entries.values
    return [values.min(), values.max()] if len(values) else [], backend.entries.weights.sum()


def _moment(backend: Backend, size: float, centre: float, power: int, weight: float) -> float:
    terms = backend.entries.values / size
    terms -= centre
    terms **= power
    terms *= backend.entries.weights
    return terms.sum() / weight


@dataclass
class RatingsModel:
    """Users are rows and items are columns. Positions may be UNKNOWN."""

    vocabularies: list[Vocabulary]
    scale: RatingScale
    posterior: Posterior
    habits: Habits
    node_habits: list[NodeTable]
    extras: list[NodeTable]
    coefficients: list[Floats]
    """For each side, from `as_features` to the prior mean."""
    report: RatingsReport

    def predict(self, users: Indices, items: Indices) -> Floats:
        values = predict(self.posterior.factors(), users, items)
        values[(users == UNKNOWN) & (items == UNKNOWN)] = 0.0
        return self.scale.clip(self.scale.outward(values))

    def after(
        self,
        change: Entries,
        newcomers: Sequence[list[Hashable]],
        forgetting: float,
        erased_users: Indices | None,
    ) -> tuple[Entries, list[Vocabulary], list[Floats]]:
        """The ratings, ids and features that a change leaves, for a fit from scratch."""
        ratings = self.posterior.remembered(forgetting)
        labels = [
            [*old.labels, *new] for old, new in zip(self.vocabularies, newcomers, strict=True)
        ]
        kept = [np.array([label is not None for label in own]) for own in labels]
        if erased_users is not None:
            kept[ROWS][erased_users] = False
        return (
            ratings.revised(change).submatrix(*kept),
            [
                Vocabulary(list(compress(own, flags)))
                for own, flags in zip(labels, kept, strict=True)
            ],
            [
                table.take(np.flatnonzero(flags))
                for table, flags in zip(self.extras, kept, strict=True)
            ],
        )

    def upsets_scale(self, change: Entries) -> bool:
        """Whether a change brings a wild rating, or takes the last at one end of the range."""
        given = change.values[change.weights > 0]
        if (np.abs(given - self.scale.mean) > _WILD * self.scale.spread).any():
            return True
        store, (rows, owners) = self.posterior.store, np.unique(change.rows, return_inverse=True)
        lines = store.lines(ROWS, rows)
        going = np.zeros(len(lines.others), bool)
        going[lines.find(owners, change.cols)] = True
        lost = np.False_
        for end in (self.scale.lowest, self.scale.highest):
            at_end = lines.values == end
            if at_end[going].any() and not (at_end[~going].any() or end in given):
                lost |= np.count_nonzero(store.entries().values == end) == at_end.sum()
        return bool(lost)

    def prior_means(
        self, side: int, nodes: Indices, lines: Lines, noted: dict[int, Floats] | None = None
    ) -> Floats:
        """The nodes' habits are left in `noted`, under their side."""
        habits, degrees = self.habits.of(side, lines), np.diff(lines.starts)
        if noted is not None:
            noted[side] = habits
        return as_features(habits, degrees, self.extras[side].take(nodes)) @ self.coefficients[side]

    def prepare(
        self, change: Entries, newcomers: Sequence[list[Hashable]], forgetting: float
    ) -> Callable[[ExitStack], None]:
        """Work out what a change in the user's units does. The function returned makes it so."""
        given = change.values[change.weights > 0]
        scale = self.scale._replace(
            lowest=float(given.min(initial=self.scale.lowest)),
            highest=float(given.max(initial=self.scale.highest)),
        )
        habits: dict[int, Floats] = {}
        means = partial(self.prior_means, noted=habits)
        revisions = revise(self.posterior.forgetful(forgetting), change, means)

        def commit(undo: ExitStack) -> None:
            undo.callback(setattr, self, "scale", self.scale)
            self.scale = scale
            self.posterior.commit(change, revisions, forgetting, undo)
            for side, vocabulary in enumerate(self.vocabularies):
                self.node_habits[side].put(revisions[side].nodes, habits[side], undo)
                undo.callback(vocabulary.truncate, len(vocabulary))
                for label in newcomers[side]:
                    vocabulary.rewrite(len(vocabulary), label)

        return commit

    def erase(self, side: int, nodes: Indices, undo: ExitStack) -> None:
        """Wipe the ids of nodes whose entries are gone, and all that was learned about them."""
        for table in (self.posterior.states[side], self.node_habits[side], self.extras[side]):
            table.put(nodes, table.array[UNKNOWN], undo)
        basis = self.habits.bases[side]
        charted = nodes[nodes < len(basis)]
        undo.callback(basis.__setitem__, charted, basis[charted])
        basis[charted] = 0.0
        vocabulary = self.vocabularies[side]
        for node in nodes.tolist():
            undo.callback(vocabulary.rewrite, node, vocabulary.labels[node])
            vocabulary.rewrite(node, None)

    def informed(self, side: int, nodes: Indices) -> Flags:
        """Which nodes have ratings or features."""
        distinct, places = np.unique(nodes, return_inverse=True)
        rated = [len(line.others) > 0 for line in self.posterior.store.each(side, distinct)]
        return (np.array(rated, bool) | self.extras[side].take(distinct).any(axis=1))[places]
