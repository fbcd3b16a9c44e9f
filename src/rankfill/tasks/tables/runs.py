"""Gaps in ordered rows: how far they are from data, and how to hide more cells like them."""

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.tables.columns import column_means

SHORT, MEDIUM, LONG, AT_AN_END, WHOLE_COLUMN = range(5)
FAR = 3.0
"""The distance from data at which a gap is long."""
_HIDDEN_SHARE, _MOST_TRIES = 0.12, 30
_FEWEST_RUNS = 5


def looks_ordered(rows: Floats) -> bool:
    """Whether neighbouring rows are alike enough for the held-out runs to be worth their time."""
    centred = rows - column_means(rows)
    products = centred[1:] * centred[:-1]
    likeness = column_means(products) / (column_means(centred**2) + 1e-300)
    evidence = likeness * np.sqrt((~np.isnan(products)).sum(axis=0))
    overall = likeness.mean() > 0.1 and evidence.sum() > 3 * len(evidence) ** 0.5
    return bool(overall or ((likeness > 0.2) & (evidence > 4)).any())


def gap_distances(gaps: Flags) -> tuple[Floats, Indices]:
    """For each gap, in row order: how far it is from data, and on how many sides there is none.

    The distance is the variance of a random walk that is pinned at the column's observed cells.
    """
    time = np.arange(len(gaps), dtype=float)[:, None]
    above = (time - np.maximum.accumulate(np.where(gaps, -np.inf, time)))[gaps]
    below = (np.minimum.accumulate(np.where(gaps, np.inf, time)[::-1])[::-1] - time)[gaps]
    distances = np.minimum(1 / (1 / above + 1 / below + 1e-9), len(gaps))
    return distances, np.isinf(above).astype(int) + np.isinf(below)


def gap_kinds(gaps: Flags) -> Indices:
    distances, open_ends = gap_distances(gaps)
    return np.where(open_ends > 0, LONG + open_ends, np.digitize(distances, [1.1, FAR]))


def hide_runs(gaps: Flags, rng: np.random.Generator) -> Flags:
    """Choose observed cells to hide: some of the real runs of gaps, moved to other rows."""
    n_rows, n_cols = gaps.shape
    edges = np.diff(gaps.T.astype(np.int8), prepend=0, append=0)
    (cols, firsts), lasts = np.nonzero(edges == 1), np.nonzero(edges == -1)[1]
    if len(cols) < _FEWEST_RUNS:  # Nothing to imitate, so try runs of many lengths.
        cols, firsts = rng.integers([[n_cols], [n_rows]], size=(2, gaps.size // 30 + 5))
        lasts = (
            firsts
            + np.geomspace(1, n_rows // 20 + 2, 100).astype(int)[rng.integers(100, size=len(cols))]
        )
    # An outage of several columns is moved as one; so are long runs that start and end together.
    together = (lasts - firsts > 2) | (gaps[firsts].mean(axis=1) > 0.9)
    labels = np.where(together, firsts * (2 * n_rows + 2) + lasts, -1 - np.arange(len(cols)))
    events = np.unique(labels, return_inverse=True)[1]
    at_an_end = ((firsts == 0) | (lasts == n_rows)) & (n_cols > 1)
    chance = _HIDDEN_SHARE * gaps.size / (lasts - firsts).sum()
    marks = np.zeros((2 * n_rows + 3, n_cols), int)
    for _ in range(min(int(chance) + 1, _MOST_TRIES)):
        chosen = (rng.random(len(cols)) < chance / (int(chance) + 1))[events]
        starts = (firsts + rng.integers(n_rows, size=len(cols))[events]) % n_rows
        # A late start or an early end stays one, in another column.
        starts = np.where(at_an_end, firsts, starts)[chosen]
        targets = ((cols + at_an_end * rng.integers(n_cols, size=len(cols))) % n_cols)[chosen]
        np.add.at(marks, (starts, targets), 1)
        np.add.at(marks, (starts + (lasts - firsts)[chosen], targets), -1)
    covered = np.cumsum(marks, axis=0) > 0
    return (covered[:n_rows] | covered[n_rows : 2 * n_rows]) & ~gaps
