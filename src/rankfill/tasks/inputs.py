"""Turn each form of input into observations, and a complete array back into that form."""

import sys
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations, as_floats


def as_observations(data: Any) -> Observations:
    """The known entries of an array with NaN, a masked or sparse array, a table or triplets."""
    return form_of(data).read(data)


def form_of(data: Any) -> "Form":
    if isinstance(data, Observations):
        return _Triplets()
    if _belongs(data, "scipy.sparse", "sparray") or _belongs(data, "scipy.sparse", "spmatrix"):
        return _Sparse(type(data))
    if _belongs(data, "pandas", "DataFrame"):
        return _Pandas(data.copy())
    if _belongs(data, "polars", "DataFrame"):
        return _Polars(data.clone())
    return Form(_float_type(getattr(data, "dtype", None)), isinstance(data, np.ma.MaskedArray))


def _belongs(data: Any, module: str, name: str) -> bool:
    # These imports are slow or optional, and whoever holds such an object has made them.
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _float_type(dtype: Any) -> type[np.floating[Any]]:
    return np.float32 if dtype == np.float32 else np.float64


@dataclass
class Form:
    """A dense array, and the base of the other forms."""

    dtype: type[np.floating[Any]] = np.float64
    masked: bool = False

    def read(self, data: Any) -> Observations:
        array = as_floats(data, "the matrix")
        if array.ndim != 2:
            raise RankfillError(f"expected a matrix with two dimensions, got shape {array.shape}")
        places = np.flatnonzero(array == array)
        rows, cols = np.divmod(places, max(array.shape[1], 1))
        return Observations(rows, cols, array.take(places), (array.shape[0], array.shape[1]))

    def write(self, full: Floats) -> Any:
        array = full.astype(self.dtype, copy=False)
        return np.ma.MaskedArray(array, mask=False) if self.masked else array


class _Triplets(Form):
    def read(self, data: Any) -> Observations:
        return data

    def write(self, full: Floats) -> Any:
        return super().read(full)


class _Sparse(Form):
    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def read(self, data: Any) -> Observations:
        if data.ndim != 2:
            raise RankfillError(f"expected a matrix with two dimensions, got shape {data.shape}")
        if data.format == "dia":  # Its conversions drop stored zeros, so convert their places.
            places = np.arange(1, data.data.size + 1).reshape(data.data.shape)
            triplets = self._kind((places, data.offsets), data.shape).tocoo()
            values = data.data.take(triplets.data - 1)
        else:
            triplets = data.tocoo()
            values = triplets.data
        known = values == values
        return Observations(triplets.row[known], triplets.col[known], values[known], data.shape)

    def write(self, full: Floats) -> Any:
        from scipy.sparse import coo_array

        every = super().read(full)
        return self._kind(coo_array((every.values, (every.rows, every.cols)), full.shape))


class _Pandas(Form):
    def __init__(self, table: Any) -> None:
        self._table = table

    def read(self, data: Any) -> Observations:
        table = data.infer_objects()
        for place, (name, dtype) in enumerate(table.dtypes.items()):
            if dtype.kind not in "biuf":
                cells = table.iloc[:, place].dropna()
                if not all(isinstance(cell, Number) for cell in cells):
                    raise _not_numbers(name, dtype)
                table.isetitem(place, table.iloc[:, place].astype("Float64"))
        return super().read(table.to_numpy(np.float64, na_value=np.nan))

    def write(self, full: Floats) -> Any:
        table = self._table.copy()
        for place in np.flatnonzero(table.isna().any()):
            dtype = table.iloc[:, place].dtype
            column = sys.modules["pandas"].Series(full[:, place], table.index)
            table.isetitem(place, column.astype(dtype) if dtype.kind == "f" else column)
        return table


class _Polars(Form):
    def __init__(self, table: Any) -> None:
        self._table = table

    def read(self, data: Any) -> Observations:
        polars = sys.modules["polars"]
        for name, dtype in data.schema.items():
            if not (dtype.is_numeric() or dtype in (polars.Boolean, polars.Null)):
                raise _not_numbers(name, dtype)
        return super().read(data.cast(polars.Float64).to_numpy())

    def write(self, full: Floats) -> Any:
        series = sys.modules["polars"].Series
        return self._table.with_columns(
            series(old.name, new, old.dtype if old.dtype.is_float() else None)
            for old, new in zip(self._table, full.T, strict=True)
            if old.dtype.is_float() or old.has_nulls()
        )


def _not_numbers(name: Any, dtype: Any) -> RankfillError:
    return RankfillError(f"column {name!r} holds {dtype}, not numbers; leave it out of the table")
