"""Read what callers hand to the imputer: tables, bounds and the names of new columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from rankfill.core.errors import RankfillError
from rankfill.core.observations import as_floats
from rankfill.tasks import frames
from rankfill.tasks.table import check_finite


class NotNumbersError(RankfillError, TypeError):
    """scikit-learn's rules ask for a TypeError where a cell is no number at all."""


def as_array(table: Any) -> NDArray[Any]:
    """In single or double precision, with NaN in the gaps."""
    if issparse(table):
        raise RankfillError("sparse input is not supported; use complete(), or mark gaps with NaN")
    try:
        array = check_array(
            _numbers(table), dtype=(np.float64, np.float32), ensure_all_finite=False
        )
    except TypeError as error:
        raise NotNumbersError(f"the table must hold real numbers: {error}") from None
    except (ValueError, OverflowError) as error:
        raise RankfillError(str(error)) from None
    check_finite(array)
    return array


def _numbers(table: Any) -> Any:
    """Deal first with what scikit-learn would misread: masks, dates, and text in one column."""
    if frames.library_of(table):
        return frames.numbers(table)
    if isinstance(table, list | tuple):
        # Unlike np.asarray, this keeps the masks of rows that have them.
        masked = any(isinstance(row, np.ma.MaskedArray) for row in table)
        table = np.ma.array(table) if masked else np.asarray(table)
    table = frames.without_nulls(table)
    if isinstance(table, np.ma.MaskedArray) or (
        isinstance(table, np.ndarray) and table.dtype.kind in "mM"
    ):
        return as_floats(table, "the table")
    return table


def bounds_on_all(bounds: Any) -> Any:
    """Those ends of `bounds` that apply to every column."""
    if bounds is None or isinstance(bounds, Mapping):
        return None
    return tuple(end if np.ndim(end) == 0 else None for end in bounds)


def with_names(names: NDArray[np.object_], more: Any) -> NDArray[np.object_]:
    more = list(more) if isinstance(more, Iterable) and not isinstance(more, str) else [more]
    if not more or not all(isinstance(name, str) for name in more):
        raise RankfillError(f"the columns have names, so name the new ones too; got {more}")
    if len(set(more) - set(names)) < len(more):
        raise RankfillError(f"the new columns {more} repeat a name")
    return np.array([*names, *more], object)


def bounds_by_position(bounds: Any, names: Any, n_cols: int) -> Any:
    if not isinstance(bounds, Mapping):
        return bounds
    places: dict[Any, int] = dict(zip([] if names is None else names, range(n_cols), strict=False))
    places |= {col: col for col in range(n_cols)}
    ends: list[Any] = [(None, None)] * n_cols
    for column, pair in bounds.items():
        if column not in places:
            raise RankfillError(f"bounds names the column {column!r}, which the table lacks")
        if np.shape(pair) != (2,):
            raise RankfillError(f"bounds for {column!r} is {pair!r}; expected (low, high)")
        ends[places[column]] = pair
    return tuple(zip(*ends, strict=True))
