"""Cells that vouch for each other: together they fill a block of rows and columns."""

from collections.abc import Sequence

import numpy as np

from rankfill.backends.arguments import both
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Indices
from rankfill.core.entries import COLS, ROWS

# A block holds at most this many times the entries that its nodes' degrees suggest.
_CHANCE = 3.0


def in_a_block(backend: Backend, flags: Flags) -> Flags:
    """The entries among rows and columns that the few flagged ones link up, where those are more
    than a direction of their own needs, and most of what is observed there."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    entries = backend.entries
    cells, n_rows = entries.select(flags).whole(), entries.shape[ROWS]
    links = coo_array(
        (np.ones(len(cells)), (cells.rows, n_rows + cells.cols)), (sum(entries.shape),) * 2
    )
    n_parts, parts = connected_components(links, directed=False)
    labels = np.split(parts, [n_rows])
    flagged = np.bincount(labels[ROWS][cells.rows], minlength=n_parts)
    observed = backend.total(_count_within, both(labels), n_parts)
    by_row, by_col = (
        np.bincount(*each, n_parts) for each in zip(labels, entries.degrees, strict=True)
    )
    # Scattered cells can form a long ring, with next to nothing else observed around it.
    dense = flagged <= _CHANCE * by_row * by_col / len(entries)
    blocks = (flagged >= np.bincount(parts)) & (2 * flagged > observed) & dense
    marks = [np.where(blocks[own], own, -1 - side) for side, own in enumerate(labels)]
    return backend.per_entry(_is_within, both(marks))


def _is_within(block: Backend, labels: Sequence[Indices]) -> Flags:
    return labels[ROWS][block.entries.rows] == labels[COLS][block.entries.cols]


def _count_within(block: Backend, labels: Sequence[Indices], n_parts: int) -> Indices:
    rows = block.entries.rows[_is_within(block, labels)]
    return np.bincount(labels[ROWS][rows], minlength=n_parts)
