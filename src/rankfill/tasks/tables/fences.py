"""Wild cells, such as a slipped decimal mark or an undeclared -9999, which no model should see."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats

# A column's core is its distinct values, less this share at each end, and at least two.
_TRIMMED_SHARE, _FEWEST_TRIMMED, _FEWEST_DISTINCT = 0.02, 2, 20
# Distances from the core, in its widths. Real measurements do stray by several.
_WILD, _UNUSUAL = 10.0, 0.25
# Among few distinct values, as in ratings, only the customary codes for a gap can be told apart.
_CODES, _FEWEST_OTHERS = 10.0 ** np.arange(2, 10) - 1, 8


class Fences(NamedTuple):
    """Cells beyond them are wild. They are infinite in a column that has shown no such cell."""

    low: Floats
    high: Floats

    @classmethod
    def none(cls, n_cols: int) -> Self:
        return cls(np.full(n_cols, -np.inf), np.full(n_cols, np.inf))

    @classmethod
    def of(cls, rows: Floats) -> Self:
        fences = cls.none(rows.shape[1])
        least, most, trusted = _cores(rows)
        coded = np.isin(np.abs(rows), _CODES) & ~trusted
        for col in np.flatnonzero(coded.any(axis=0)):
            others = rows[~coded[:, col] & ~np.isnan(rows[:, col]), col]
            if len(others) >= _FEWEST_OTHERS and others.min() < others.max():
                least[col], most[col], trusted[col] = others.min(), others.max(), True
        with np.errstate(all="ignore"):
            low, high = -_reach(-most, -least), _reach(least, most)
            margin = _UNUSUAL * (most - least)
            unusual = ((rows < least - margin) | (rows > most + margin)) & trusted
        far = cls(low, high).wild(rows) & trusted
        for col in np.flatnonzero(far.any(axis=0)):
            own = far[:, col]
            # A giant is large in other columns too. Copies of one sentinel are no such sign.
            borne_out = (unusual[own] & (rows[own] != rows[own, col, None])).any(axis=1)
            alone = (~np.isnan(rows[own])).sum(axis=1) == 1
            if borne_out.sum() < (~borne_out & ~alone).sum():
                fences.low[col], fences.high[col] = low[col], high[col]
        return fences

    @property
    def standing(self) -> Flags:
        return np.isfinite(self.low) | np.isfinite(self.high)

    def wild(self, rows: Floats) -> Flags:
        return (rows < self.low) | (rows > self.high)

    def tamed(self, rows: Floats) -> Floats:
        """With gaps in place of the wild cells."""
        return np.where(self.wild(rows), np.nan, rows) if self.standing.any() else rows


def _cores(rows: Floats) -> tuple[Floats, Floats, Flags]:
    """The ends of each column's core, and whether it has values enough to judge by."""
    rising = np.sort(rows, axis=0)
    ranks = np.zeros(rows.shape, np.int32)
    np.cumsum(rising[1:] > rising[:-1], axis=0, out=ranks[1:])
    trimmed = np.maximum((_TRIMMED_SHARE * ranks[-1]).astype(int), _FEWEST_TRIMMED)
    least, most = (
        rising[(ranks >= rank).argmax(axis=0), np.arange(rows.shape[1])]
        for rank in (trimmed, ranks[-1] - trimmed)
    )
    return least, most, ranks[-1] + 1 >= _FEWEST_DISTINCT


def _reach(least: Floats, most: Floats) -> Floats:
    """The upper fence. Amounts have long tails, so theirs is far off on the log scale too."""
    return np.maximum(most + _WILD * (most - least), np.where(least > 0, most / least * most, most))
