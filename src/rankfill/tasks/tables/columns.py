"""What each column's observed cells say about the values that it can take."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices

# A spread this small beside a column's size is rounding error.
_CONSTANT = 1e-12
# In a positive column, no noisy fill is below this share of the smallest observed value.
_LEAST_SHARE = 0.01


class Columns(NamedTuple):
    counts: Indices
    lowest: Floats
    highest: Floats
    """Both are NaN for an empty column."""
    integral: Flags
    """Whether no observed cell has a fraction."""

    @classmethod
    def of(cls, values: Floats) -> Self:
        gaps = np.isnan(values)
        integral = (gaps | (values == np.rint(values))).all(axis=0)
        return cls((~gaps).sum(axis=0), np.fmin.reduce(values), np.fmax.reduce(values), integral)

    def merged(self, other: "Columns") -> "Columns":
        return Columns(
            self.counts + other.counts,
            np.fmin(self.lowest, other.lowest),
            np.fmax(self.highest, other.highest),
            self.integral & other.integral,
        )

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

    def limits(self) -> tuple[Floats, Floats]:
        """The range of a noisy fill: amounts keep their sign, and 0/1 columns stay within both."""
        floor = np.where(self.lowest >= 0, self.lowest * _LEAST_SHARE, -np.inf)
        binary = self.integral & (self.lowest == 0) & (self.highest == 1)
        return floor, np.where(binary, 1.0, np.inf)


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
