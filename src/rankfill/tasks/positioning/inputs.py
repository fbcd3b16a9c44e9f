"""Turn each form of distances and anchors into readings between numbered points."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from operator import length_hint
from typing import Any

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations, as_floats
from rankfill.tasks.frames import library_of, numbers
from rankfill.tasks.inputs import as_observations
from rankfill.tasks.positioning.readings import COPY, LARGEST, MAX_DIM, check_limits, measurements
from rankfill.tasks.positioning.readings import Readings as Readings
from rankfill.tasks.vocabulary import coded


def read_inputs(
    distances: Any, weights: Any, anchors: Any, dim: int | None
) -> tuple[Readings, Floats]:
    """Checked readings, and a row of coordinates for each point: NaN unless it is an anchor."""
    if library_of(anchors) == "pandas":
        anchors = dict(zip(anchors.index, numbers(anchors), strict=True))
    if anchors is None or isinstance(anchors, Mapping):
        readings, anchors = _readings(distances, weights, anchors or {}), anchors or {}
    else:
        readings, anchors = _tags(distances, weights, as_floats(anchors, "anchors"))
    return _with_anchors(measurements(readings), anchors, dim)


def _readings(distances: Any, weights: Any, anchors: Mapping[Any, Any]) -> Readings:
    if isinstance(distances, Readings):
        return distances
    if (columns := _pair_columns(distances, anchors)) is not None:
        if weights is not None and len(columns) > 3:
            raise RankfillError("weights are given twice: with the pairs, and as an argument")
        return _from_pairs(*[*columns, weights][:4])
    distances, rows, cols = _without_labels(distances)
    for labels, noun in ((rows, "row"), (cols, "column")):
        if labels is not None and len(set(labels)) < len(labels):
            raise RankfillError(f"a {noun} label repeats; give repeated readings as pairs")
    if weights is None and rows == cols and (upper := _upper_triangle(distances)) is not None:
        return replace(upper, names=rows and coded(rows, "the table's labels")[0])
    known, weights = _entries(distances, weights)
    if rows is None or cols is None:
        if known.shape[0] != known.shape[1] and not isinstance(distances, Observations):
            raise RankfillError(
                f"expected a square table of distances, got shape {known.shape}. For numbered "
                "pairs use Observations; for a row of ranges per tag, give anchors as an array"
            )
        return Readings(known.rows, known.cols, known.values, weights, max(known.shape))
    names, codes = coded(rows + cols, "the table's labels")
    first, second = codes[: len(rows)][known.rows], codes[len(rows) :][known.cols]
    return Readings(first, second, known.values, weights, len(names), names)


def _upper_triangle(table: Any) -> Readings | None:
    """The readings of a symmetric array, which spares the search for copies among them."""
    if type(table) is not np.ndarray or table.dtype.kind != "f" or table.ndim != 2:
        return None
    if table.shape[0] != table.shape[1] or len(table) < 2:
        return None
    known = table == table
    # Before any copy is made. Each pair may be there twice, and each point on the diagonal.
    check_limits(len(table), (int(np.count_nonzero(known)) - len(table)) // 2)
    if np.nan_to_num(table.diagonal()).any() or not np.array_equal(known, known.T):
        return None
    first, second = np.divmod(np.flatnonzero(np.triu(known, 1)), len(table))
    values, copies = table[first, second], table[second, first]
    if not (np.array_equal(values, copies) or np.allclose(values, copies, COPY, 0)):
        return None
    return Readings(first, second, np.asarray(values, float), np.ones(len(values)), len(table))


def _without_labels(table: Any) -> tuple[Any, list[Hashable] | None, list[Hashable] | None]:
    """A table's numbers, row labels and column labels. A square needs only one set."""
    if library_of(table) is None:
        return table, None, None
    rows, cols = _row_labels(table), list(table.columns)
    if _has_text(_first_record(table)[:1]):
        table, cols = table[cols[1:]], cols[1:]
    values = numbers(table)
    counting = [labels == list(range(len(labels))) for labels in (rows, cols)]
    if all(counting):
        return values, None, None
    if any(counting) and _is_hollow_square(values):
        rows = cols = cols if counting[0] else rows
    # A table read from a file has text above its columns, whatever its index holds.
    as_text = {str(row): row for row in rows}
    return values, rows, [as_text.get(str(col), col) for col in cols]


def _row_labels(table: Any) -> list[Hashable]:
    if _has_text(_first_record(table)[:1]):
        return list(table[table.columns[0]].to_numpy())
    return list(getattr(table, "index", range(len(table))))


def _first_record(table: Any) -> list[Any]:
    return table.head(1).to_numpy().ravel().tolist()


def _is_hollow_square(values: Floats) -> bool:
    return values.shape[0] == values.shape[1] and not np.nan_to_num(values.diagonal()).any()


def _is_list(table: Any, anchors: Mapping[Any, Any]) -> bool:
    """Whether a table's records are pairs. Else its columns are points."""
    if table.shape[1] not in (3, 4) or len(table) == 0:
        return False
    if _has_text(_first_record(table)[1:2]):
        return True
    points = {str(name) for name in [*_row_labels(table[: table.shape[1]]), *anchors]}
    whole = table[table.columns[1]].to_numpy().dtype.kind in "iu"
    if not whole or any(str(name) in points for name in list(table.columns)[1:]):
        return False
    return _has_text(_first_record(table)) or not _is_hollow_square(numbers(table))


def _pair_columns(distances: Any, anchors: Mapping[Any, Any]) -> list[Any] | None:
    """The first ends, second ends, distances and perhaps weights, if this is a list of pairs."""
    if isinstance(distances, Mapping):
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in distances):
            raise RankfillError("a mapping of distances needs pairs of names as its keys")
        return [[a for a, _ in distances], [b for _, b in distances], list(distances.values())]
    if library_of(distances) is not None:
        if _is_list(distances, anchors):
            return [distances[name].to_numpy() for name in distances.columns]
    elif isinstance(distances, list | tuple) and distances:
        head = distances[0]
        if isinstance(head, list | tuple) and len(head) > 2 and _has_text(head[:2]):
            if len(head) > 4 or any(length_hint(record) != len(head) for record in distances):
                raise RankfillError("each pair needs two names, a distance and perhaps a weight")
            return list(zip(*distances, strict=True))
    return None


def _has_text(cells: Any) -> bool:
    return any(isinstance(cell, str) for cell in cells)


def _from_pairs(first: Any, second: Any, values: Any, weights: Any) -> Readings:
    names, codes = coded(
        [name for pair in zip(first, second, strict=True) for name in pair], "name"
    )
    values = as_floats(values, "distances")
    return Readings(
        codes[::2], codes[1::2], values, _weights(weights, values.shape), len(names), names
    )


def _entries(table: Any, weights: Any) -> tuple[Observations, Floats]:
    known = as_observations(table)
    if weights is None:
        return known, np.ones(len(known)) if known.weights is None else known.weights
    if known.weights is not None:
        raise RankfillError("weights are given twice: in the Observations, and as an argument")
    if isinstance(table, Observations):
        return known, _weights(weights, known.values.shape)
    return known, _weights(weights, known.shape)[known.rows, known.cols]


def _weights(weights: Any, shape: tuple[int, ...]) -> Floats:
    weights = np.ones(shape) if weights is None else as_floats(weights, "weights")
    if weights.shape != shape:
        raise RankfillError(f"weights have shape {weights.shape}, and the distances {shape}")
    return weights


def _tags(ranges: Any, weights: Any, anchors: Floats) -> tuple[Readings, dict[int, Floats]]:
    """A row of ranges for each tag, and a column for each anchor. The tags are numbered first."""
    known, weights = _entries(ranges, weights)
    n_tags, n_anchors = known.shape
    if anchors.ndim != 2 or len(anchors) != n_anchors:
        raise RankfillError(
            f"an array of anchors needs a row for each of the {n_anchors} columns of ranges, but "
            f"has shape {anchors.shape}. With a square table, give anchors as {{index: point}}"
        )
    readings = Readings(known.rows, known.cols + n_tags, known.values, weights, sum(known.shape))
    return readings, dict(enumerate(anchors, n_tags))


def _with_anchors(
    readings: Readings, anchors: Mapping[Any, Any], dim: int | None
) -> tuple[Readings, Floats]:
    """Named anchors that no distance mentions are added as points."""
    if readings.names is None:
        places = {key: key for key in anchors if _is_position(key, readings.n_points)}
    else:
        places = {name: place for place, name in enumerate(readings.names)}
        if any(key in places for key in anchors):
            names = readings.names + [key for key in anchors if key not in places]
            readings = replace(readings, names=names, n_points=len(names))
            places = {name: place for place, name in enumerate(names)}
    given = {
        key: np.atleast_1d(as_floats(point, f"anchor {key!r}")) for key, point in anchors.items()
    }
    dim = dim or next((len(point) for point in given.values()), 2)
    if not 1 <= dim <= MAX_DIM:
        raise RankfillError(f"dim is {dim}; expected 1 to {MAX_DIM}")
    pins = np.full((readings.n_points, dim), np.nan)
    for key, point in given.items():
        if key not in places:
            raise RankfillError(
                f"anchor {key!r} is not among the points, which run from {readings.name(0)!r} "
                f"to {readings.name(readings.n_points - 1)!r}"
            )
        if point.shape != (dim,) or not (abs(point) <= LARGEST).all():
            raise RankfillError(
                f"anchor {key!r} is {point.tolist()}; expected {dim} finite numbers, of size "
                f"{LARGEST:g} at most"
            )
        pins[places[key]] = point
    return readings, pins


def _is_position(key: Any, n_points: int) -> bool:
    whole = isinstance(key, int | np.integer) and not isinstance(key, bool)
    return whole and 0 <= key < n_points
