"""pandas and Polars tables of numbers. Neither library is imported: a table's owner has done so."""

import sys
from itertools import count, islice
from numbers import Number
from typing import Any

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError


def library_of(data: Any) -> str | None:
    """The name of the library whose table this is, if it is one."""
    for name in ("pandas", "polars"):
        if isinstance(data, getattr(sys.modules.get(name), "DataFrame", ())):
            return name
    return None


def copy(table: Any) -> Any:
    return table.copy() if library_of(table) == "pandas" else table.clone()


def numbers(table: Any) -> Floats:
    """The cells, with NaN in the gaps."""
    if library_of(table) == "polars":
        polars = sys.modules["polars"]
        for name, dtype in table.schema.items():
            if not (dtype.is_numeric() or dtype in (polars.Boolean, polars.Null)):
                raise _not_numbers(name, dtype)
        return table.cast(polars.Float64).to_numpy()
    table = table.copy(deep=False)
    for place, (name, dtype) in enumerate(table.dtypes.items()):
        if dtype.kind not in "biuf":
            column = table.iloc[:, place].astype(object)
            if not all(isinstance(cell, Number) and cell.imag == 0 for cell in column.dropna()):  # type: ignore[attr-defined]
                raise _not_numbers(name, dtype)
            table.isetitem(place, column.where(column.notna(), np.nan).astype(float))
    return table.to_numpy(np.float64, na_value=np.nan)


def without_nulls(data: Any) -> Any:
    """An array of objects with NaN for pandas' NA, which has no float. Other data is left alone."""
    if "pandas" in sys.modules and isinstance(data, np.ndarray) and data.dtype == object:
        gaps = sys.modules["pandas"].isna(np.asarray(data)) | np.ma.getmaskarray(data)
        return np.where(gaps, np.nan, data)
    return data


def filled(table: Any, full: Floats) -> Any:
    """The table with its gaps taken from `full`. Columns without gaps keep their type."""
    if library_of(table) == "polars":
        series = sys.modules["polars"].Series
        return table.with_columns(
            series(old.name, new, old.dtype if old.dtype.is_float() else None)
            for old, new in zip(table, full.T, strict=True)
            if old.dtype.is_float() or old.has_nulls()
        )
    if (table.dtypes == np.float64).all():  # One column at a time is slow in a wide table.
        return table.where(table.notna(), full)
    table = table.copy()
    for place in np.flatnonzero(table.isna().any()):
        dtype = table.iloc[:, place].dtype
        column = sys.modules["pandas"].Series(full[:, place], table.index)
        table.isetitem(place, column.astype(dtype) if dtype.kind == "f" else column)
    return table


def blank(table: Any, shape: tuple[int, int]) -> Any:
    """A table of gaps with the same labels. Rows and columns beyond them are numbered."""
    gaps = np.full(shape, np.nan)
    if library_of(table) == "polars":
        more = (name for k in count(table.width) if (name := f"column_{k}") not in table.columns)
        return type(table)(
            gaps, [*table.columns, *islice(more, shape[1] - table.width)], orient="row"
        )
    index, columns = (_lengthened(*axis) for axis in zip(table.axes, shape, strict=True))
    return type(table)(gaps, index, columns)


def _lengthened(labels: Any, size: int) -> Any:
    if size == len(labels):
        return labels
    numbers = labels.dtype.kind in "iu"
    more = (
        count(labels.max() + 1)
        if numbers
        else (str(k) for k in count(len(labels)) if str(k) not in labels)
    )
    return labels.append(sys.modules["pandas"].Index(list(islice(more, size - len(labels)))))


def aligned(table: Any, earlier: Any) -> Any:
    """A table laid out as an earlier one is, with its new labels at the end."""
    if library_of(table) != library_of(earlier):
        raise RankfillError(f"the fit is of a {library_of(earlier)} table; update it with one too")
    if library_of(table) == "polars":
        absent = [name for name in earlier.columns if name not in table.columns]
        table = table.with_columns(sys.modules["polars"].lit(None).alias(name) for name in absent)
        return table.select(*dict.fromkeys([*earlier.columns, *table.columns]))
    for axis, (new, old) in enumerate(zip(table.axes, earlier.axes, strict=True)):
        if not new.equals(old):
            if not (new.is_unique and old.is_unique):
                raise RankfillError("labels repeat, so the update cannot be matched to the fit")
            table = table.reindex(old.append(new.difference(old, sort=False)), axis=axis)
    return table


def _not_numbers(name: Any, dtype: Any) -> RankfillError:
    return RankfillError(f"column {name!r} holds {dtype}, not numbers; leave it out of the table")
