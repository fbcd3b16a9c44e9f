"""What each column's observed cells say about the values that it can take."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices

ENOUGH_CELLS = 8
"""With fewer observed cells, a column's spread and sign may be far from what they seem."""
# A spread this small beside a column's size is rounding error.
_CONSTANT = 1e-12
# In a positive column, no noisy fill is below this share of the smallest observed value.
_LEAST_SHARE = 0.01
# A rating or a percentage has reached the top of its scale if so many cells pile up there.
_TOP_RATING, _TOP_PERCENTAGE, _PILE_CELLS, _PILE_SHARE = 10, 100, 5, 0.03


class Columns(NamedTuple):
    counts: Indices
    lowest: Floats
    highest: Floats
    """Both are NaN for an empty column."""
    integral: Flags
    """Whether no observed cell has a fraction."""
    n_highest: Indices
    """How many cells hold the highest value."""

    @classmethod
    def of(cls, values: Floats) -> Self:
        gaps = np.isnan(values)
        integral = (gaps | (values == np.rint(values))).all(axis=0)
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        return cls((~gaps).sum(axis=0), lowest, highest, integral, (values == highest).sum(axis=0))

    def merged(self, other: "Columns") -> "Columns":
        highest = np.fmax(self.highest, other.highest)
        return Columns(
            self.counts + other.counts,
            np.fmin(self.lowest, other.lowest),
            highest,
            self.integral & other.integral,
            self.n_highest * (self.highest == highest)
            + other.n_highest * (other.highest == highest),
        )

    def without_wild_cells(self, fenced: Flags, tame: Floats) -> "Columns":
        """One -9999 must not cost a column its sign or its top. `tame` rows have gaps for them."""
        seen = Columns.of(tame)
        # Fences may have fallen since their cells were left out.
        lowest, highest = np.fmin(self.lowest, seen.lowest), np.fmax(self.highest, seen.highest)
        every = self._replace(lowest=lowest, highest=highest)
        return Columns(
            self.counts,
            *(np.where(fenced, *both) for both in zip(seen[1:], every[1:], strict=True)),
        )

    def widened(self, n_new: int) -> "Columns":
        empty = Columns.of(np.full((1, n_new), np.nan))
        return Columns._make(map(np.append, self, empty))

    @property
    def empty(self) -> Flags:
        return self.counts == 0

    @property
    def constant(self) -> Flags:
        return self.lowest == self.highest

    @property
    def varying(self) -> Flags:
        return self.lowest < self.highest

    @property
    def whole(self) -> Flags:
        return self.integral & ~self.empty

    def limits(self, sure: bool = False) -> tuple[Floats, Floats]:
        """The range of a noisy fill: amounts keep their sign, and scales keep their top.

        To be `sure` of a sign takes enough cells, or a table with no negative number at all.
        """
        amounts = self.lowest >= 0
        if sure and (self.lowest < 0).any():
            amounts &= self.counts >= ENOUGH_CELLS
        floor = np.where(amounts, self.lowest * _LEAST_SHARE, -np.inf)
        binary = self.integral & (self.lowest == 0) & (self.highest == 1)
        rating = self.integral & (self.highest <= _TOP_RATING)
        scale = self.varying & (self.lowest >= 0) & (rating | (self.highest == _TOP_PERCENTAGE))
        piled = self.n_highest >= np.maximum(_PILE_CELLS, _PILE_SHARE * self.counts)
        return floor, np.where(binary | (scale & piled), self.highest, np.inf)


def column_means(values: Floats) -> Floats:
    """Over the observed cells; 0 for an empty column."""
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


def column_spreads(values: Floats) -> Floats:
    """The standard deviation of the observed cells; 0 for an empty column."""
    return np.sqrt(column_means((values - column_means(values)) ** 2))


def column_units(values: Floats) -> Floats:
    """Each column's standard deviation or, for a constant column, its size."""
    sizes = np.fmax.reduce(np.abs(values))
    sizes[~(sizes > 0)] = 1.0
    spreads = column_spreads(values / sizes)
    return sizes * np.where(spreads > _CONSTANT, spreads, 1.0)
