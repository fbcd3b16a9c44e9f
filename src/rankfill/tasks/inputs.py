"""Turn each form of input into observations, and a complete array back into that form."""

import sys
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Self

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations, as_floats
from rankfill.tasks import frames


def as_observations(data: Any) -> Observations:
    """The known entries of an array with NaN, a masked or sparse array, a table or triplets."""
    if isinstance(data, Observations):
        return data
    if _is_sparse(data):
        return _from_sparse(data)
    return _from_dense(frames.numbers(data) if frames.library_of(data) else data)


@dataclass(frozen=True)
class Form:
    """The type that the input had."""

    kind: str
    """One of "float32", "float64", "masked", "triplets" and "table", or a sparse class's name."""
    table: Any = None

    @classmethod
    def of(cls, data: Any) -> Self:
        if isinstance(data, Observations):
            return cls("triplets")
        if _is_sparse(data):
            suffix = "array" if isinstance(data, sys.modules["scipy.sparse"].sparray) else "matrix"
            return cls(f"{data.format}_{suffix}")
        if frames.library_of(data):
            return cls("table", frames.copy(data))
        if isinstance(data, np.ma.MaskedArray):
            return cls("masked")
        return cls("float32" if getattr(data, "dtype", None) == np.float32 else "float64")

    @property
    def bytes_per_cell(self) -> int:
        """At the peak of `write`, with the array that it is given."""
        return {"float64": 8, "masked": 9, "float32": 12, "table": 32}.get(self.kind, 72)

    def write(self, full: Floats) -> Any:
        """A complete array in this form."""
        match self.kind:
            case "float32" | "float64":
                return full.astype(self.kind, copy=False)
            case "masked":
                return np.ma.MaskedArray(full, mask=False)
            case "table":
                return frames.filled(self.table, full)
            case "triplets":
                return _from_dense(full)
        every, (layout, suffix) = _from_dense(full), self.kind.split("_")
        sparse = import_module("scipy.sparse")
        triplets = sparse.coo_matrix if suffix == "matrix" else sparse.coo_array
        return triplets((every.values, (every.rows, every.cols)), full.shape).asformat(layout)

    def blank(self, shape: tuple[int, int] | None = None) -> Self:
        """This form at a shape no smaller, holding none of the input's values."""
        if self.table is None:
            return self
        return replace(self, table=frames.blank(self.table, shape or self.table.shape))

    def read_update(self, data: Any, shape: tuple[int, int]) -> tuple[Observations, Self]:
        """New entries at their places in the grown matrix, and that matrix's form.

        A pandas table is matched to an earlier one by its labels; all else by position.
        """
        form = self
        if self.table is not None and frames.library_of(data):
            data = frames.aligned(data, self.table)
            form = replace(self, table=data)
        new = as_observations(data)
        if not isinstance(data, Observations) and np.less(new.shape, shape).any():
            raise RankfillError(
                f"the fit has {shape[0]} rows and {shape[1]} columns, but the update has "
                f"{new.shape[0]} and {new.shape[1]}; give a matrix at least as large, with NaN "
                "where nothing is new, or Observations"
            )
        shape = max(shape[0], new.shape[0]), max(shape[1], new.shape[1])
        return Observations(new.rows, new.cols, new.values, shape, new.weights), form.blank(shape)


def _is_sparse(data: Any) -> bool:
    # Importing it is slow, and whoever holds a sparse array has done so already.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def _check_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise RankfillError(f"expected a matrix with two dimensions, got shape {shape}")


def _from_dense(data: Any) -> Observations:
    array = as_floats(data, "the matrix")
    _check_matrix(array.shape)
    places = np.flatnonzero(array == array)
    rows, cols = np.divmod(places, max(array.shape[1], 1))
    return Observations(rows, cols, array.take(places), (array.shape[0], array.shape[1]))


def _from_sparse(data: Any) -> Observations:
    _check_matrix(data.shape)
    if data.format == "dia":  # Its conversions drop stored zeros, so convert their places.
        places = np.arange(1, data.data.size + 1).reshape(data.data.shape)
        triplets = type(data)((places, data.offsets), data.shape).tocoo()
        values = data.data.take(triplets.data - 1)
    else:
        triplets = data.tocoo()
        values = triplets.data
    known = values == values
    return Observations(triplets.row[known], triplets.col[known], values[known], data.shape)
