"""A report on located points, in words."""

import math
import textwrap
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.wording import counted, listed
from rankfill.tasks.positioning.network import split_by
from rankfill.tasks.positioning.noise import knots
from rankfill.tasks.positioning.result import Locations

_LARGE_MISFIT, _MANY_WILD = 0.2, 0.15
_FLATS = ("at one point", "on one line", "on one plane")


def describe(where: Locations, span: int | None, tested: bool) -> str:
    """`span` is the dimension of the anchors' flat, if there are anchors."""
    report, (n_points, dim) = where.report, where.points.shape

    def name(point: int) -> Hashable:
        return point if where.names is None else where.names[point]

    def named(points: Indices) -> str:
        return listed(points, lambda point: str(name(point)))

    anchored = f", {counted(len(where.anchors), 'anchor')} among them," * (len(where.anchors) > 0)
    lines = [
        f"Located {counted(n_points, 'point')}{anchored} in {counted(dim, 'dimension')} from "
        f"{counted(len(where.ranges.wild), 'range')}."
        + ("" if report.unique else " The answer is not unique."),
        *_fit(where, name),
        *_frame(where, span, named),
        *_groups(where, named),
        *_open_points(where, name, named),
    ]
    if not tested:
        lines.append(
            "The network is too large to test for rigidity, so a point was judged by its count of "
            "ranges and by a search for its own second place."
        )
    if not report.converged:
        lines.append("Warning: the fit was still improving when it reached its limit of steps.")
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)


def _fit(where: Locations, name: Callable[[int], Hashable]) -> Iterator[str]:
    report, ranges = where.report, where.ranges
    errors = np.where(ranges.wild, 0, abs(ranges.measured - ranges.fitted))
    worst, typical = int(errors.argmax()), float(np.median(ranges.measured))
    if errors[worst] <= 1e-8 * typical:
        yield f"The ranges {'that are not wild ' * bool(report.wild)}fit exactly."
    else:
        ends = name(int(ranges.first[worst])), name(int(ranges.second[worst]))
        yield (
            f"Misfit: {report.misfit:.3g} as a root mean square, and at most {errors[worst]:.3g}, "
            f"between {ends[0]} and {ends[1]}."
        )
        if report.misfit > _LARGE_MISFIT * typical:
            yield (
                f"Warning: that misfit is large beside a typical range of {typical:.3g}. Some "
                "ranges or anchors are wrong, or the points need more dimensions."
            )
        known = np.delete(report.uncertainty, where.anchors)
        if len(known := known[np.isfinite(known)]):
            usual, most = np.median(known), known.max()
            yield f"Uncertainty of a point: typically {usual:.2g}, at most {most:.2g}."
    if math.isnan(report.noise):
        yield "No range is spare, so errors cannot show and the uncertainty is unknown (NaN)."
    if math.isinf(report.bias_uncertainty):
        yield "The ranges cannot tell a bias from a move of the points, so neither is determined."
    elif report.bias:
        yield f"Range bias: {report.bias:.4g} ± {report.bias_uncertainty:.2g}."
    if wild := report.wild:
        yield (
            f"Left out as wild, {counted(len(wild), 'range')}: "
            + listed(
                np.arange(len(wild)),
                lambda k: "{} to {} ({:.6g}, fitted {:.6g})".format(*wild[k]),
            )
            + "."
        )
    if len(wild) > max(_MANY_WILD * len(errors), 3):
        yield "Warning: so many wild ranges may mean wrong anchors, or too few dimensions."
    elif wild and len(knotted := knots(ranges.first, ranges.second, ranges.wild)):
        yield (
            f"Warning: wild ranges gather at {listed(knotted, lambda k: str(name(int(k))))}. "
            "Either those points measure badly, or the map is folded there."
        )


def _frame(where: Locations, span: int | None, named: Callable[[Indices], str]) -> Iterator[str]:
    if span is None:
        yield "With no anchors, the shift, rotation and mirroring of the map are arbitrary."
    elif where.report.frame != "fixed":
        flat = _FLATS[span] if span < len(_FLATS) else f"in {span} dimensions"
        choice = "the mirror image in it fits equally well"
        if where.report.frame == "rotation":
            choice = "rotation and mirroring about it are arbitrary"
        yield f"The anchors in use lie {flat}, to within the noise, so {choice}."
    heard = np.zeros(len(where.points), bool)
    heard[where.ranges.first] = heard[where.ranges.second] = True
    if len(unheard := where.anchors[~heard[where.anchors]]):
        yield f"Anchors with no range: {named(unheard)}."


def _groups(where: Locations, named: Callable[[Indices], str]) -> Iterator[str]:
    labels = where.report.groups
    if len(unplaced := np.flatnonzero(labels < 0)):
        yield f"With no range, and so no coordinates (NaN): {named(unplaced)}."
    if labels.max() > 0:
        members = split_by(labels)[len(unplaced) > 0 :]
        shown = listed(np.arange(len(members)), lambda k: f"[{named(members[k])}]")
        yield (
            f"No range links these {len(members):,} groups: {shown}. Each was solved by itself "
            "and set beside the last. Distances between them are unknown (NaN)."
        )


def _open_points(
    where: Locations, name: Callable[[int], Hashable], named: Callable[[Indices], str]
) -> Iterator[str]:
    report = where.report
    if len(report.flexible):
        yield f"Can flex, {counted(len(report.flexible), 'point')}: {named(report.flexible)}."
    unit = float(np.max(where.ranges.fitted)) or 1.0

    def spelled(point: Floats) -> str:
        rounded = point.round(5 - math.floor(math.log10(unit))) + 0.0
        return f"({', '.join(f'{axis:.12g}' for axis in rounded)})"

    def both(k: int) -> str:
        point, other = int(report.mirrored[k]), report.alternatives[k]
        places = f" at {spelled(where.points[point])} or {spelled(other)}"
        return f"{name(point)}{'' if np.isnan(other[0]) else places}"

    if count := len(report.mirrored):
        shown = listed(np.arange(count), both)
        yield f"Can mirror and fit as well, {counted(count, 'point')}: {shown}."
