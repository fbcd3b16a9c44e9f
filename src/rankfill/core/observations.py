"""Known entries as validated triplets: the form that every input is turned into."""

import operator

import numpy as np
from numpy.typing import ArrayLike

from rankfill.core.arrays import Floats, Indices
from rankfill.core.errors import RankfillError

MAX_SIDE = 100_000_000
MAX_ENTRIES = 2**31 - 1


class Observations:
    """The known entries of a matrix.

    Parameters
    ----------
    rows, cols : array-like of shape (n_entries,)
        Zero-based positions. A position may repeat; a fit uses the readings' weighted mean.
    values : array-like of shape (n_entries,)
        Finite numbers. Zero is a value like any other.
    shape : (n_rows, n_cols), optional
        By default the smallest shape that holds every position.
    weights : array-like of shape (n_entries,), optional
        Each entry's factor in the squared error. An entry of weight 0 is ignored.
    """

    def __init__(
        self,
        rows: ArrayLike,
        cols: ArrayLike,
        values: ArrayLike,
        shape: tuple[int, int] | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        self.values = as_floats(values, "values")
        self.weights = None if weights is None else as_floats(weights, "weights")
        limits = (MAX_SIDE, MAX_SIDE) if shape is None else _checked_shape(shape)
        self.rows = as_positions(rows, "rows", limits[0])
        self.cols = as_positions(cols, "cols", limits[1])
        self._check_lengths()
        self._refuse(~np.isfinite(self.values), self.values, "value", "values must be finite")
        if self.weights is not None:
            usable = np.isfinite(self.weights) & (self.weights >= 0)
            self._refuse(~usable, self.weights, "weight", "weights must be finite and not negative")
        self.shape = limits
        if shape is None:
            self.shape = (int(self.rows.max(initial=-1)) + 1, int(self.cols.max(initial=-1)) + 1)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_weighted(self) -> int:
        """How many entries have a weight above 0."""
        return len(self) if self.weights is None else int(np.count_nonzero(self.weights))

    def __repr__(self) -> str:
        return f"Observations({len(self):,} entries of a {self.shape[0]} x {self.shape[1]} matrix)"

    def _check_lengths(self) -> None:
        named = {"rows": self.rows, "cols": self.cols, "values": self.values}
        if self.weights is not None:
            named["weights"] = self.weights
        if self.values.ndim != 1 or any(a.shape != self.values.shape for a in named.values()):
            found = ", ".join(f"{name} {array.shape}" for name, array in named.items())
            raise RankfillError(f"expected flat sequences of the same length, got shapes: {found}")
        check_entry_count(len(self))

    def _refuse(self, bad: np.ndarray, array: Floats, noun: str, rule: str) -> None:
        if bad.any():
            at = int(bad.argmax())
            place = f"row {self.rows[at]}, column {self.cols[at]} (entry {at})"
            raise RankfillError(f"the {noun} at {place} is {array[at]}; {rule}")


def check_entry_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise RankfillError(f"{count:,} entries are past one process's limit of {MAX_ENTRIES:,}")


def as_floats(data: ArrayLike, name: str, copy: bool | None = True) -> Floats:
    """Real numbers as a float64 array; `copy` is as for NumPy. Masked cells become NaN."""
    try:
        if np.iscomplexobj(data) or np.asarray(data).dtype.kind in "mM":
            raise TypeError("complex numbers and dates are not supported")
        if isinstance(data, np.ma.MaskedArray):
            return np.array(np.ma.filled(data.astype(np.float64), np.nan))
        return np.array(data, dtype=np.float64, copy=copy)
    except (TypeError, ValueError, OverflowError) as error:
        raise RankfillError(f"{name} must hold real numbers: {error}") from None


def as_positions(data: ArrayLike, name: str, size: int) -> Indices:
    """Copy whole numbers from 0 to `size` - 1 into an int32 array."""
    positions = np.asarray(data)
    if positions.dtype.kind not in "iuf":
        raise RankfillError(f"{name} must hold whole numbers, not {positions.dtype}")
    valid = (positions >= 0) & (positions < size)
    if positions.dtype.kind == "f":
        valid &= positions == np.floor(positions)
    if not valid.all():
        at = int(valid.argmin())
        raise RankfillError(
            f"{name}[{at}] is {positions.flat[at]}; expected a whole number from 0 to {size - 1}"
        )
    return positions.astype(np.int32)


def _checked_shape(shape: tuple[int, int]) -> tuple[int, int]:
    try:
        n_rows, n_cols = map(operator.index, shape)
    except (TypeError, ValueError):
        raise RankfillError(f"shape must be two whole numbers, not {shape!r}") from None
    if not (0 <= n_rows <= MAX_SIDE and 0 <= n_cols <= MAX_SIDE):
        raise RankfillError(f"shape is {shape}; each side must be from 0 to {MAX_SIDE:,}")
    return n_rows, n_cols
