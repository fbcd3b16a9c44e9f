"""A map of located points."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rankfill.core.arrays import Floats
from rankfill.plots.lettering import legible
from rankfill.tasks.positioning.result import Locations

_POINT, _RANGE, _HALO = "#1f3b5c", "#c9ced6", "#9ecbf0"
_WILD, _ANCHOR, _FLEXIBLE, _MIRRORED, _APART = "#d62728", "#1a8a4a", "#e08a00", "#8e44ad", "#888888"
_MOST_LINES, _MOST_HALOS, _MOST_NAMES = 30_000, 3000, 60
_FRAMES = {
    "fixed": "",
    "mirror": "; the mirror image fits equally",
    "rotation": "; rotation and mirroring are arbitrary",
    "free": "; shift, rotation and mirroring are arbitrary",
}


def plot_positions(where: Locations) -> Figure:
    """One panel for a line or a plane; else three views of the first three axes."""
    n_points, dim = where.points.shape
    views = list(combinations(range(min(max(dim, 2), 3)), 2))
    figure = Figure(figsize=(8, 7.5) if dim < 3 else (15, 6), dpi=130, layout="constrained")
    n_ranges = len(where.ranges.wild)
    figure.suptitle(f"{n_points:,} points from {n_ranges:,} ranges{_FRAMES[where.report.frame]}")
    for axes, view in zip(figure.subplots(1, len(views), squeeze=False)[0], views, strict=True):
        _draw_ranges(axes, where, _seen(where.points, view))
        _draw_points(axes, where, view)
        axes.set(xlabel="xyz"[view[0]], ylabel="xyz"[view[1]] * (dim > 1))
        axes.set_aspect("equal", adjustable="datalim")
    handles = figure.axes[0].get_legend_handles_labels()[0]
    if _draw_halos(figure.axes, where, views):
        handles.append(Patch(color=_HALO, label="uncertainty"))
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _seen(points: Floats, view: tuple[int, int]) -> Floats:
    return np.pad(points, ((0, 0), (0, 1)))[:, view]


def _draw_ranges(axes: Axes, where: Locations, points: Floats) -> None:
    first, second, _, _, wild = where.ranges
    for chosen, colour, width, label in (
        (~wild, _RANGE, 0.5, "range"),
        (wild, _WILD, 0.9, "wild range"),
    ):
        if 0 < chosen.sum() <= _MOST_LINES:
            ends = np.stack([points[first[chosen]], points[second[chosen]]], axis=1)
            lines = LineCollection(
                list(ends), colors=colour, linewidths=width, label=label, zorder=width
            )
            axes.add_collection(lines)


def _draw_points(axes: Axes, where: Locations, view: tuple[int, int]) -> None:
    report, points = where.report, _seen(where.points, view)
    size = float(np.clip(6000 / len(points), 0.6, 30))
    plain = report.groups == 0
    plain[where.anchors] = plain[report.flexible] = plain[report.mirrored] = False
    others = _seen(report.alternatives[~np.isnan(report.alternatives[:, 0])], view)
    rare = float(np.clip(6000 / (1 + len(report.undetermined)), 0.6, 30))
    for chosen, marker, area, face, edge, label in (
        (points[plain], "o", size, _POINT, "none", "located"),
        (points[report.groups > 0], "o", rare, _APART, "none", "in a separate group"),
        (points[report.flexible], "s", rare, _FLEXIBLE, "none", "can flex"),
        (points[report.mirrored], "D", rare, _MIRRORED, "none", "can mirror"),
        (others, "D", rare, "none", _MIRRORED, "its other place"),
        (points[where.anchors], "^", 70, _ANCHOR, "white", "anchor"),
    ):
        if len(chosen):
            dots = axes.scatter(chosen[:, 0], chosen[:, 1], area, marker=marker, label=label)
            dots.set(facecolor=face, edgecolor=edge, zorder=3, rasterized=len(chosen) > _MOST_HALOS)
    few = range(len(points)) if len(points) <= _MOST_NAMES else where.anchors[:_MOST_NAMES].tolist()
    names, families = legible((str(k if where.names is None else where.names[k]) for k in few), few)
    style: dict[str, Any] = {"size": 8, "family": families, "parse_math": False}
    for point, name in zip(few, names, strict=True):
        if report.groups[point] >= 0:
            axes.annotate(name, tuple(points[point]), (5, 4), textcoords="offset points", **style)
    axes.margins(0.1)


def _draw_halos(panels: list[Axes], where: Locations, views: list[tuple[int, int]]) -> bool:
    """A disc around each point, as wide as its uncertainty. Returns whether any would show."""
    radii = where.report.uncertainty
    extent = (np.nanmax(where.points, axis=0) - np.nanmin(where.points, axis=0)).max()
    shown = (radii > extent / 150) & (radii < extent / 2)
    if not 0 < shown.sum() <= _MOST_HALOS:
        return False
    for axes, view in zip(panels, views, strict=True):
        widths, centres = 2 * radii[shown], _seen(where.points, view)[shown]
        halos = EllipseCollection(widths, widths, 0, units="xy", offsets=centres, zorder=0.7)
        halos.set(offset_transform=axes.transData, facecolor=_HALO, alpha=0.6)
        axes.add_collection(halos, autolim=False)
    return True
