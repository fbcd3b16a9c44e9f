"""Take a change into a posterior, by sweeping only the nodes that it touches."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.store import Line, Lines
from rankfill.solvers.posterior import News, Nodes, Posterior, Revision

PriorMeans = Callable[[int, Indices, Lines], Floats]
"""From a side, some nodes and their entries, to those nodes' prior means."""


class _Cleared(NamedTuple):
    """One side's touched nodes, without their old entries at the changed positions."""

    nodes: Indices
    owners: Indices
    """For each entry of the change, its node's place in `nodes`."""
    states: Nodes
    lines: Lines


def revise(
    posterior: Posterior, change: Entries, means: PriorMeans | None = None
) -> tuple[Revision, Revision]:
    """Sweep the rows that a change touches, then its columns. The posterior stays as it is.

    The change's entries replace those at their positions; weight 0 only removes. Its weights
    are as the user gave them.
    """
    cols = _cleared(posterior, COLS, change)
    by_row, news = _swept_rows(posterior, cols, change, means)
    return by_row, _added(posterior, COLS, cols, change, news, means)[0]


def revise_rows(posterior: Posterior, change: Entries, means: PriorMeans | None = None) -> Revision:
    """The first half of `revise`, for a change that will not be kept."""
    return _swept_rows(posterior, _cleared(posterior, COLS, change), change, means)[0]


def _swept_rows(
    posterior: Posterior, cols: _Cleared, change: Entries, means: PriorMeans | None
) -> tuple[Revision, News]:
    partners = cols.owners[change.weights > 0]
    news = News(cols.states.factor[partners], cols.states.uncertainty[partners])
    return _added(posterior, ROWS, _cleared(posterior, ROWS, change), change, news, means)


def _cleared(posterior: Posterior, side: int, change: Entries) -> _Cleared:
    nodes, owners = np.unique(change.nodes(side), return_inverse=True)
    lines, states = posterior.store.lines(side, nodes), posterior.lookup(side, nodes)
    dropped = lines.find(owners, change.nodes(1 - side))
    if len(dropped):
        # An entry's pull cannot be subtracted reliably, so these nodes are solved afresh.
        losers, lines = np.unique(lines.owners[dropped]), lines.without(dropped)
        own = Nodes(*(array[losers] for array in states))
        fresh, _ = posterior.hear(side, own, lines.of(losers), own.mean)
        states.factor[losers], states.uncertainty[losers] = fresh
    return _Cleared(nodes, owners, states, lines)


def _added(
    posterior: Posterior,
    side: int,
    cleared: _Cleared,
    change: Entries,
    news: News,
    means: PriorMeans | None,
) -> tuple[Revision, News]:
    """One side's revision, and its cavities for the added entries."""
    adding, own = change.weights > 0, cleared.states
    weights = change.weights[adding] * posterior.fresh_weight
    added = Line(change.nodes(1 - side)[adding], change.values[adding], weights)
    lines, places = cleared.lines.with_added(cleared.owners[adding], added)
    mean = own.mean if means is None else means(side, cleared.nodes, lines)
    beliefs, cavities = posterior.hear(side, own, lines, own.factor + mean - own.mean, places, news)
    states = Nodes(beliefs.vectors, mean, beliefs.variances, own.noise_scale)
    return Revision(cleared.nodes, states, lines), cavities
