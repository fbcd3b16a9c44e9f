"""Located points, completed distances and wild ranges, as files."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.core.arrays import Floats
from rankfill.files.sheet import TEXT, Texts
from rankfill.files.writing import write_records
from rankfill.tasks.positioning.result import Locations


def write_points(path: str, where: Locations) -> None:
    report, dim = where.report, where.points.shape[1]
    status = np.where(report.groups == 0, "located", "apart").astype(object)
    status[np.isinf(report.uncertainty)], status[report.mirrored] = "flexible", "mirrored"
    status[report.groups < 0], status[where.anchors] = "unplaced", "anchor"
    points = _rounded(where, where.points)
    points[where.anchors] = where.points[where.anchors]
    axes = "xyz"[:dim] if dim <= 3 else [f"x{axis + 1}" for axis in range(dim)]
    columns = [
        _names(where),
        *map(_numbers, points.T),
        _numbers(_rounded(where, report.uncertainty)),
        pa.array(status, TEXT),
        pa.array(report.groups + 1, mask=report.groups < 0),
    ]
    write_records(path, ["name", *axes, "uncertainty", "status", "group"], [columns])


def write_distances(path: str, where: Locations) -> None:
    names, table = _names(where), _rounded(where, where.to_dense())
    write_records(path, ["name", *names.to_pylist()], [[names, *map(_numbers, table)]])


def write_wild(path: str, where: Locations) -> None:
    names, (first, second, measured, fitted, wild) = _names(where), where.ranges
    ends = names.take(first[wild]), names.take(second[wild])
    lengths = _numbers(measured[wild]), _numbers(_rounded(where, fitted[wild]))
    write_records(path, ["from", "to", "distance", "fitted"], [[*ends, *lengths]])


def _names(where: Locations) -> Texts:
    return pa.array(map(str, where.names or range(len(where.points))), TEXT)


def _rounded(where: Locations, values: Floats) -> Floats:
    """To about a thousandth of the misfit, and at most to ten digits of the longest range."""
    step = max(1e-3 * where.report.misfit, 1e-9 * float(where.ranges.measured.max())) or 1.0
    return values.round(-math.floor(math.log10(step))) + 0.0


def _numbers(values: Floats) -> Any:
    return pa.array(values, mask=~np.isfinite(values))
