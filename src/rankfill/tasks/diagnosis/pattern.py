"""What the positions of the observed entries say, whatever their values."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.solvers.loop import Run
from rankfill.strategy.linearisation import MOST_STEPS, Effort, Inconclusive
from rankfill.strategy.rigidity import Framework

# In steps times entries times rank. Ranks that were not asked about get less.
_WORK, _WORK_FOR_OTHER_RANKS = 4_000_000_000, 300_000_000
_FEWEST_STEPS, _STEPS_IF_EASY = 200, 25


class Parts(NamedTuple):
    """Groups of rows and columns with no observed entry between them, largest first."""

    sizes: Indices
    """Each part's number of rows and of columns."""
    of_rows: Indices
    """Each row's part, or -1 if it is empty."""
    of_cols: Indices


def find_parts(entries: Entries) -> Parts:
    n_rows, size = entries.shape[ROWS], sum(entries.shape)
    links = np.ones(len(entries), bool), (entries.rows, n_rows + entries.cols)
    count, labels = connected_components(coo_array(links, shape=(size, size)), directed=False)
    sizes = np.column_stack([np.bincount(p, minlength=count) for p in np.split(labels, [n_rows])])
    order = np.argsort(-sizes.prod(axis=1), kind="stable")[: np.count_nonzero(sizes.all(axis=1))]
    numbers = np.full(count, -1)
    numbers[order] = np.arange(len(order))
    return Parts(sizes[order], numbers[labels[:n_rows]], numbers[labels[n_rows:]])


def observed(entries: Entries, rows: Indices, cols: Indices) -> Flags:
    keys = entries.rows.astype(np.int64) * entries.shape[COLS] + entries.cols
    wanted = rows.astype(np.int64) * entries.shape[COLS] + cols
    return keys.take(np.searchsorted(keys, wanted), mode="clip") == wanted


def affordable(entries: Entries, rank: int) -> Effort:
    return Effort(min(max(_WORK // (len(entries) * rank), _FEWEST_STEPS), MOST_STEPS))


def supported_ranks(backend: Backend, known: int, run: Run) -> tuple[int, int]:
    """Bounds on the highest rank at which no entry is free, empty rows and columns aside.

    They are equal unless the ranks between them are too costly to test. Rank `known` is
    taken to have passed. A mask that supports a rank supports every lower one.
    """
    degrees = list(backend.entries.degrees)
    backend = backend.on(backend.entries.submatrix(degrees[ROWS] > 0, degrees[COLS] > 0))
    entries = backend.entries
    high = min(entries.highest_rank, *(int(counts[counts > 0].min()) for counts in degrees))
    # As many full rows and full columns as the rank fix every other cell.
    full = [own == entries.shape[1 - side] for side, own in enumerate(entries.degrees)]
    low = max(known, min(int(flags.sum()) for flags in full))
    rank = ceiling = min(high, _WORK_FOR_OTHER_RANKS // (_STEPS_IF_EASY * len(entries)))
    while low < ceiling and not run.spent:
        steps = min(_WORK_FOR_OTHER_RANKS // (len(entries) * rank), MOST_STEPS)
        try:
            if Framework(backend, rank, run, Effort(steps)).is_rigid:
                low = rank
            else:
                high = ceiling = rank - 1
        except Inconclusive:
            ceiling = rank - 1
        rank = (low + ceiling + 1) // 2
    return low, max(low, high)
