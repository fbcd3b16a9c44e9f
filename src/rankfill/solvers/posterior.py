"""What a fit knows about each node: enough to give intervals, and to take in changes locally.

No message or covariance is stored. A node's covariance is rebuilt from its entries when it is
needed, with one number for the uncertainty of each neighbour.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from rankfill.backends.local import Heard, hear
from rankfill.core.arrays import Floats, Indices
from rankfill.core.calibration import Calibration
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.node_table import NodeTable
from rankfill.core.prior import Prior
from rankfill.core.store import Line, Lines, Store

MOST_STALENESS = 0.4
"""Past this, a full fit is due. Its cost, spread over the changes, is constant for each."""

# A weight at which an entry only asks a question of its node.
_ASKING = 1e-30
_PAIRS_AT_A_TIME = 50_000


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


PriorMeans = Callable[[int, Indices, Lines], Floats]
"""From a side, some nodes and their entries, to those nodes' prior means."""


@dataclass
class Posterior:
    """The entries, and beliefs about the nodes. Only `commit` changes them."""

    store: Store
    states: list[NodeTable]
    precisions: list[Floats]
    """Of each side's prior."""
    noise: float
    """The variance of the noise on an entry of weight 1."""
    fresh_weight: float
    """The stored weight of a new entry that the user gives weight 1."""
    calibration: Calibration
    n_fitted: int
    """How many entries the last full fit had."""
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
                before = (
                    len(self.store.line(side, node).others) for node in revision.nodes.tolist()
                )
                self.count += len(revision.lines.others) - sum(before)
            self.store.put(side, revision.nodes, revision.lines, undo)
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
        """The predicted variance of a new observation at each position."""
        pairs = rows, cols
        variances = np.full(len(rows), self.noise / self.fresh_weight)
        for side in (ROWS, COLS):
            variances *= self.states[side].array[pairs[side], -1]
        for side in (ROWS, COLS):
            order = np.argsort(pairs[side], kind="stable")
            for first in range(0, len(order), _PAIRS_AT_A_TIME):
                some = order[first : first + _PAIRS_AT_A_TIME]
                nodes, owners = np.unique(pairs[side][some], return_inverse=True)
                questions = Line(
                    pairs[1 - side][some], np.zeros(len(some)), np.full(len(some), _ASKING)
                )
                lines, asked = self.store.lines(side, nodes).with_added(owners, questions)
                own, other = self.lookup(side, nodes), self.lookup(1 - side, lines.others)
                precisions = self._precisions(own, other, lines)
                prior = Prior(own.mean, self.precisions[side])
                heard = hear(lines.starts, lines.values, precisions, other.factor, prior)
                variances[some] += heard.variances[asked]
        return variances

    def revise(self, change: Entries, means: PriorMeans | None = None) -> tuple[Revision, Revision]:
        """Sweep the rows that a change touches, then its columns.

        The change's entries replace those at their positions; weight 0 only removes. Its
        weights are as the user gave them.
        """
        rows, news = self.revise_side(ROWS, change, means)
        return rows, self.revise_side(COLS, change, means, news)[0]

    def revise_side(
        self,
        side: int,
        change: Entries,
        means: PriorMeans | None = None,
        news: tuple[Floats, Floats] | None = None,
    ) -> tuple[Revision, tuple[Floats, Floats]]:
        """One side's revision, and its cavities and their variances for the added entries.

        A node's old entries are already in its factor, so they enter with no residual and only
        say how firmly it is held. `news` is the other side's cavities, if it has gone first.
        """
        nodes, owners = np.unique(change.nodes(side), return_inverse=True)
        partners, adding = change.nodes(1 - side), change.weights > 0
        before, own = self.store.lines(side, nodes), self.lookup(side, nodes)
        keys = before.owners << 32 | before.others
        dropped = np.flatnonzero(np.isin(keys, owners << 32 | partners, kind="sort"))
        added = Line(
            partners[adding], change.values[adding], change.weights[adding] * self.fresh_weight
        )
        lines, places = before.without(dropped).with_added(owners[adding], added)

        mean = own.mean if means is None else means(side, nodes, lines)
        centre = own.factor + mean - own.mean
        if len(dropped):
            centre -= self._pull_of(side, own, before, dropped)
        other = self.lookup(1 - side, lines.others)
        if news is not None:
            other.factor[places], other.uncertainty[places] = news
        values = np.einsum("er,er->e", own.factor[lines.owners], other.factor)
        values[places] = added.values
        precisions = self._precisions(own, other, lines)
        heard = hear(
            lines.starts, values, precisions, other.factor, Prior(centre, self.precisions[side])
        )
        states = Nodes(heard.factor, mean, _mean_variances(heard, lines, own), own.noise_scale)
        bare = np.diff(lines.starts) == 0
        states.factor[bare] = mean[bare]
        return Revision(nodes, states, lines), (heard.cavities[places], heard.variances[places])

    def _precisions(self, own: Nodes, other: Nodes, lines: Lines) -> Floats:
        noise = self.noise * own.noise_scale[lines.owners] * other.noise_scale
        return lines.weights / (noise + lines.weights * other.uncertainty)

    def _pull_of(self, side: int, own: Nodes, lines: Lines, places: Indices) -> Floats:
        """The shift of prior mean that would pull on the nodes as some of their entries do."""
        other, owners = self.lookup(1 - side, lines.others[places]), lines.owners[places]
        residuals = lines.values[places] - np.einsum("er,er->e", own.factor[owners], other.factor)
        # At a fixed point, the residual over the noise is the pull, whatever the uncertainty.
        slopes = (
            residuals
            * lines.weights[places]
            / (self.noise * own.noise_scale[owners] * other.noise_scale)
        )
        pulls = np.zeros(own.factor.shape)
        np.add.at(pulls, owners, slopes[:, None] * other.factor)
        return np.asarray(np.linalg.solve(self.precisions[side], pulls.T).T, np.float64)


def _mean_variances(heard: Heard, lines: Lines, own: Nodes) -> Floats:
    degrees = np.diff(lines.starts)
    totals = np.bincount(lines.owners, heard.variances, len(degrees))
    return np.where(degrees > 0, totals / np.maximum(degrees, 1), own.uncertainty)
