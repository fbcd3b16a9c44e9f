"""Predict how a column moves from row to row by how the other columns move."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.tasks.tables.columns import column_means
from rankfill.tasks.tables.smoother import interpolated, interpolated_column

_MOST_PARTNERS = 32
# Prior variances, for steps of size 1: of all partners together, of the common move, of the drift.
_PARTNERS_PRIOR, _COMMON_PRIOR, _DRIFT_PRIOR = 0.4, 0.5, 0.1
_LARGEST_STEP, _TAILS = 3.0, 4.0
_FITS, _SWEEPS = 2, 4


class Steps(NamedTuple):
    """One robust regression for each column, on moves in units of a typical step."""

    drifts: Floats
    sizes: Floats
    partners: Indices
    slopes: Floats
    """On each partner, on the mean move of all other columns, and on time."""

    @classmethod
    def fitted(cls, rows: Floats) -> Self:
        seen = ~np.isnan(rows)
        within = np.logical_or.accumulate(seen) & np.logical_or.accumulate(seen[::-1])[::-1]
        moves = np.where(within[1:] & within[:-1], np.diff(interpolated(rows), axis=0), np.nan)
        drifts = column_means(moves)
        sizes = 1.25 * column_means(np.abs(moves - drifts)) + 1e-3 * np.abs(drifts) + 1e-9
        standard = np.nan_to_num((moves - drifts) / sizes).clip(-_LARGEST_STEP, _LARGEST_STEP)
        partners = _partners(standard)
        others = (standard.sum(axis=1, keepdims=True) - standard) / max(len(sizes) - 1, 1)
        prior = np.zeros(partners.shape[1] + 2)
        prior[-2:] = (standard * others).sum() / ((others**2).sum() + 1), np.median(drifts / sizes)
        steps = cls(drifts, sizes, partners, np.zeros((len(sizes), len(prior))))
        steps._sweep(rows, _FITS, prior)
        return steps

    def guide(self, rows: Floats) -> Floats:
        """The path of each column that the others imply, up to a constant."""
        return self._sweep(rows, _SWEEPS, None)

    def _sweep(self, rows: Floats, n_sweeps: int, prior: Floats | None) -> Floats:
        """Fill the columns in turn, each along its guide. With a `prior`, also fit the slopes."""
        columns, time = np.ascontiguousarray(rows.T), np.arange(len(rows), dtype=float)
        trends = np.outer(self.drifts, time)
        paths = (interpolated(rows).T - trends) / self.sizes[:, None]
        total, guides = paths.sum(axis=0), np.empty(columns.shape)
        for _ in range(n_sweeps):
            for col, column in enumerate(columns):
                total -= paths[col]
                terms = np.vstack([paths[self.partners[col]], total / max(len(paths) - 1, 1), time])
                if prior is not None:
                    self.slopes[col] = _slopes(column / self.sizes[col], terms, prior)
                guides[col] = self.sizes[col] * (self.slopes[col] @ terms)
                filled = guides[col] + interpolated_column(column - guides[col])
                paths[col] = (filled - trends[col]) / self.sizes[col]
                total += paths[col]
        return guides.T


def _partners(moves: Floats) -> Indices:
    """For each column, those whose moves are most like its own."""
    n_cols = moves.shape[1]
    unit, chosen = moves / (np.linalg.norm(moves, axis=0) + 1e-9), []
    for cols in np.array_split(np.arange(n_cols), n_cols // 256 + 1):
        likeness = np.abs(unit[:, cols].T @ unit)
        likeness[np.arange(len(cols)), cols] = -1.0
        chosen.append(np.argsort(-likeness, axis=1)[:, : min(_MOST_PARTNERS, n_cols - 1)])
    return np.vstack(chosen)


def _slopes(column: Floats, terms: Floats, prior: Floats) -> Floats:
    """Ridge regression of the moves between observed cells, as for a random walk."""
    times = np.flatnonzero(~np.isnan(column))
    if len(times) < 2:
        return prior
    spans = np.sqrt(np.diff(times))
    moves, causes = np.diff(column[times]) / spans, np.diff(terms[:, times]) / spans
    rest = moves - prior @ causes
    tame = (moves - moves.mean()).clip(-_LARGEST_STEP, _LARGEST_STEP)
    likeness = (causes[:-2] @ tame) ** 2 / ((causes[:-2] ** 2).sum(axis=1) + 1e-9)
    likeness += 0.1 * likeness.sum() / max(len(likeness), 1) + 1e-9
    variances = np.append(
        _PARTNERS_PRIOR * likeness / likeness.sum(), [_COMMON_PRIOR, _DRIFT_PRIOR]
    )
    weights = 2 / np.maximum(1.0, (rest / _LARGEST_STEP) ** 2)
    for _ in range(3):
        weighted = causes * weights
        change = np.linalg.solve(weighted @ causes.T + np.diag(1 / variances), weighted @ rest)
        misses = rest - change @ causes
        noise = (1.4 * np.abs(misses).mean()) ** 2 + 0.01
        weights = (_TAILS + 1) / (_TAILS * noise + misses**2)
    return prior + change
