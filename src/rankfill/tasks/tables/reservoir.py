"""The rows that a model learns from, and keeps for updates: all of them, up to a limit."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.tasks.tables.ensemble import FOLDS

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 4_000_000, 2000, 30_000
# Beyond the limit, rows are still kept until every column has this many observed cells.
_CELLS_PER_COLUMN = 500


def row_limit(n_cols: int) -> int:
    return min(max(_MOST_CELLS // n_cols, _FEWEST_ROWS), _MOST_ROWS)


class Reservoir(NamedTuple):
    """A uniform sample of the rows seen so far, in their order: those of the lowest keys."""

    rows: Floats
    keys: Floats
    folds: Indices
    n_seen: int
    recent: Floats
    """The last rows, with none left out, for learning how rows follow each other."""

    @classmethod
    def empty(cls, n_cols: int) -> Self:
        rows, folds = np.empty((0, n_cols)), np.empty(0, np.int64)
        return cls(rows, np.empty(0), folds, 0, rows)

    def widened(self, n_new: int) -> "Reservoir":
        rows, recent = (
            np.pad(old, [(0, 0), (0, n_new)], constant_values=np.nan)
            for old in (self.rows, self.recent)
        )
        return self._replace(rows=rows, recent=recent)

    def plus(self, rows: Floats, rng: np.random.Generator) -> "Reservoir":
        keys = np.append(self.keys, rng.random(len(rows)))
        new_folds = (self.n_seen + rng.permutation(len(rows))) % FOLDS
        folds = np.append(self.folds, new_folds)
        order, limit = np.argsort(keys), row_limit(rows.shape[1])
        kept = np.zeros(len(keys), bool)
        kept[order[:limit]] = True
        if len(keys) > limit:
            seen = ~np.vstack([np.isnan(self.rows), np.isnan(rows)])
            for col in np.flatnonzero(seen[kept].sum(axis=0) < _CELLS_PER_COLUMN):
                kept[order[seen[order, col]][:_CELLS_PER_COLUMN]] = True
        both = np.vstack([self.rows[kept[: len(self.rows)]], rows[kept[len(self.rows) :]]])
        n_seen, last = self.n_seen + len(rows), slice(-(limit // 2), None)
        recent = both[last] if len(both) == n_seen else np.vstack([self.recent, rows[last]])[last]
        return Reservoir(both, keys[kept], folds[kept], n_seen, recent)
