"""What a fit knows about each node: enough to give intervals, and to take in changes locally.

No message or covariance is stored. A node's covariance is rebuilt from its entries when it is
needed, with one number for the uncertainty of each neighbour.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from rankfill.backends.local import hear
from rankfill.core.arrays import Floats, Indices
from rankfill.core.calibration import Calibration
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.node_table import NodeTable
from rankfill.core.prior import Prior
from rankfill.core.store import Line, Lines, Store

MOST_STALENESS = 0.2
"""Past this, a full fit is due. Its cost, spread over the changes, is constant for each."""

# A weight at which an entry only asks a question of its node.
_ASKING = 1e-30
_PAIRS_AT_A_TIME, _ENTRIES_AT_A_TIME = 1_000_000, 30_000


class Nodes(NamedTuple):
    """The states of some of one side's nodes."""

    factor: Floats
    mean: Floats
    """The prior mean under which the factor was fitted."""
    uncertainty: Floats
    """The variance that the node typically adds to a prediction."""
    noise_scale: Floats

    @classmethod
    def unmet(cls, means: Floats, precision: Floats, partners: Floats) -> Self:
        """Nodes without entries, given the factors of the partners that they might get."""
        variance = np.trace(np.linalg.solve(precision, partners.T @ partners)) / len(partners)
        return cls(means, means, np.full(len(means), variance), np.ones(len(means)))

    def packed(self) -> Floats:
        return np.column_stack(self)


class Revision(NamedTuple):
    """What a change does to one side."""

    nodes: Indices
    states: Nodes
    lines: Lines


class News(NamedTuple):
    """Factors, or cavities, each with the variance that it adds to a prediction."""

    vectors: Floats
    variances: Floats


@dataclass
class Posterior:
    """The entries, and beliefs about the nodes. Only `commit` changes them."""

    store: Store
    states: list[NodeTable]
    precisions: list[Floats]
    """Of each side's prior."""
    noise: float
    """The variance of the noise on an entry of weight 1."""
    typical_noise: float
    """The same for an entry of average weight, whatever has been forgotten."""
    fresh_weight: float
    """The stored weight of a new entry that the user gives weight 1."""
    calibration: Calibration
    n_fitted: int
    """How many entries the last full fit had."""
    origin: float = 0.0
    unit: float = 1.0
    """The factors fit (stored value - origin) / unit, so that values can be stored as given."""
    staleness: float = 0.0
    """How much has changed since, as a share of those."""
    count: int = field(init=False)
    """How many entries there are."""

    def __post_init__(self) -> None:
        self.count = len(self.store.base)

    def check_whole(self) -> None:
        """Refuse parts that do not fit together, as in a damaged file."""
        rank = len(self.precisions[ROWS])
        for size, table, precision in zip(
            self.store.shape, self.states, self.precisions, strict=True
        ):
            rows, width = table.array.shape
            if rows <= size or width != 2 * rank + 2 or precision.shape != (rank, rank):
                raise ValueError("the factors do not fit the entries")

    def lookup(self, side: int, nodes: Indices) -> Nodes:
        """A copy of the states of nodes, known or not."""
        packed, rank = self.states[side].take(nodes), len(self.precisions[side])
        return Nodes(packed[:, :rank], packed[:, rank:-2], packed[:, -2], packed[:, -1])

    def factors(self) -> Factors:
        """A view of every node's factor, and at place -1 that of an unknown node."""
        left, right = (table.array[:, : len(self.precisions[ROWS])] for table in self.states)
        return Factors(left, right)

    def remembered(self, forgetting: float) -> Entries:
        """The entries, with weights on the user's scale, less a share."""
        held = self.store.entries()
        return replace(held, weights=held.weights * ((1 - forgetting) / self.fresh_weight))

    def staleness_after(self, change: Entries, forgetting: float) -> float:
        return self.staleness + len(change) / self.n_fitted + forgetting

    def commit(
        self, change: Entries, revisions: Iterable[Revision], forgetting: float, undo: ExitStack
    ) -> None:
        """Take in the revisions that a change led to. Closing `undo` takes them back."""
        undo.callback(vars(self).update, dict(vars(self)))
        undo.callback(setattr, self.store, "shape", self.store.shape)
        self.store.shape = change.shape
        for side, revision in enumerate(revisions):
            if side == ROWS:
                before = (len(line.others) for line in self.store.each(side, revision.nodes))
                self.count += len(revision.lines.others) - sum(before)
            self.store.put(side, revision.nodes, revision.lines, undo)
            self.states[side].reserve(change.shape[side])
            self.states[side].put(revision.nodes, revision.states.packed(), undo)
        self.staleness = self.staleness_after(change, forgetting)
        self.noise /= 1 - forgetting
        self.fresh_weight /= 1 - forgetting

    def forgetful(self, forgetting: float) -> Self:
        """A view in which the old entries count for less beside new ones, and the prior."""
        view = copy(self)
        view.noise /= 1 - forgetting
        view.fresh_weight /= 1 - forgetting
        return view

    def variances(self, rows: Indices, cols: Indices) -> Floats:
        """The predicted variance of a new observation, of average weight, at each position."""
        pairs, variances = (rows, cols), np.full(len(rows), self.typical_noise)
        for side in (ROWS, COLS):
            variances *= self.states[side].array[pairs[side], -1]
        for side, first in product((ROWS, COLS), range(0, len(rows), _PAIRS_AT_A_TIME)):
            some = slice(first, first + _PAIRS_AT_A_TIME)
            nodes, owners = np.unique(pairs[side][some], return_inverse=True)
            asking = np.full(len(owners), _ASKING)
            questions = Line(pairs[1 - side][some], asking, asking)
            lines, asked = self.store.lines(side, nodes).with_added(owners, questions)
            own = self.lookup(side, nodes)
            variances[some] += self.hear(side, own, lines, own.factor, asked)[1].variances
        return variances

    def hear(
        self,
        side: int,
        own: Nodes,
        lines: Lines,
        centres: Floats,
        new: Indices | None = None,
        news: News | None = None,
    ) -> tuple[News, News]:
        """Solve nodes under priors with these `centres`; also give the cavities of `new` entries.

        If some entries are marked `new`, the rest are already in the nodes' factors. They then
        bring no residual, and only say how firmly a node is held. `news` is what the new
        entries' other nodes say, if not their stored states.
        """
        beliefs = News(np.empty(centres.shape), np.empty(len(centres)))
        places = np.empty(0, int) if new is None else new
        cavities = News(np.empty((len(places), centres.shape[1])), np.empty(len(places)))
        for nodes, part in lines.blocks(_ENTRIES_AT_A_TIME):
            begin, owners = lines.starts[nodes.start], part.owners
            which = np.flatnonzero((places >= begin) & (places < lines.starts[nodes.stop]))
            at, other = places[which] - begin, self.lookup(1 - side, part.others)
            values = given = (part.values - self.origin) / self.unit
            if news is not None:
                other.factor[at], other.uncertainty[at] = news.vectors[which], news.variances[which]
            if new is not None:
                values = np.einsum("er,er->e", own.factor[nodes][owners], other.factor)
                values[at] = given[at]
            noises = self.noise * own.noise_scale[nodes][owners] * other.noise_scale
            precisions = part.weights / (noises + part.weights * other.uncertainty)
            prior = Prior(centres[nodes], self.precisions[side])
            heard = hear(part.starts, values, precisions, other.factor, prior)
            beliefs.vectors[nodes], degrees = heard.factor, np.diff(part.starts)
            totals = np.bincount(owners, heard.variances, len(degrees))
            unknown = self.states[side].array[-1, -2]
            beliefs.variances[nodes] = np.where(
                degrees > 0, totals / np.maximum(degrees, 1), unknown
            )
            cavities.vectors[which], cavities.variances[which] = (
                heard.cavities[at],
                heard.variances[at],
            )
        return beliefs, cavities
