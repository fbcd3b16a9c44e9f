"""A picture of a diagnosis: the mask, and the held-out error by rank."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS
from rankfill.plots.lettering import legible
from rankfill.tasks.diagnosis.held_out import HeldOut
from rankfill.tasks.diagnosis.result import Diagnosis
from rankfill.tasks.diagnosis.wording import Namer, headline

_OBSERVED, _DETERMINED, _FREE, _UNTESTED = "#1f3b5c", "#cfe3f5", "#f2a65a", "#dddddd"
_SUGGESTED = "#c2185b"
_MOST_PIXELS = 400
_MOST_NAMES = 30


def plot_diagnosis(
    found: Diagnosis,
    held_out: HeldOut | None = None,
    *,
    row_name: Namer | None = None,
    col_name: Namer | None = None,
    units: str = "the data's units",
) -> Figure:
    """Draw both panels. The errors are measured here unless `held_out` gives them."""
    figure = Figure(figsize=(12, 5.6), dpi=130, layout="constrained")
    figure.suptitle(headline(found))
    mask, errors = figure.subplots(1, 2, width_ratios=(6, 5))
    rows, cols = found.labels
    _draw_mask(mask, found)
    _name_ticks(mask, ROWS, found, row_name or (rows.__getitem__ if rows else str))
    _name_ticks(mask, COLS, found, col_name or (cols.__getitem__ if cols else str))
    _draw_errors(errors, held_out or found.held_out_errors(), found.rank, units)
    return figure


def mask_image(found: Diagnosis) -> Floats:
    """RGB pixels. Where one covers many cells, it is darker the more of them are observed."""
    entries, size = found.entries, [min(length, _MOST_PIXELS) for length in found.shape]
    edges = [
        -(-np.arange(n + 1) * length // n) for n, length in zip(size, found.shape, strict=True)
    ]
    pixels = [
        np.searchsorted(edge, nodes, "right") - 1
        for edge, nodes in zip(edges, (entries.rows, entries.cols), strict=True)
    ]
    counts = np.bincount(np.ravel_multi_index(pixels, size), minlength=size[0] * size[1])
    shares = counts.reshape(size) / np.outer(*map(np.diff, edges))
    if tuple(size) != found.shape:
        shares *= 0.7 / shares.max()
    gaps = np.broadcast_to(to_rgb(_UNTESTED), (*size, 3))
    if found.freedom is not None:
        # A pixel shows one of its cells: that of an undetermined row and column, if it has any.
        fixed = found.freedom.fixed_rows, found.freedom.fixed_cols
        rows, cols = (
            np.minimum.reduceat(np.arange(len(flags)) + len(flags) * flags, edge[:-1]) % len(flags)
            for flags, edge in zip(fixed, edges, strict=True)
        )
        still = found.determined(rows[:, None], cols)
        gaps = np.where(still[..., None], to_rgb(_DETERMINED), to_rgb(_FREE))
    return gaps + shares[..., None] * (to_rgb(_OBSERVED) - gaps)


def _draw_mask(axes: Axes, found: Diagnosis) -> None:
    n_rows, n_cols = found.shape
    extent = (-0.5, n_cols - 0.5, n_rows - 0.5, -0.5)
    axes.imshow(mask_image(found), extent=extent, aspect="auto", interpolation="nearest")
    colours = {"observed": _OBSERVED, "missing, not tested": _UNTESTED}
    if found.freedom is not None:
        colours = {"observed": _OBSERVED, "locally determined": _DETERMINED, "free": _FREE}
    keys: list[Patch | Line2D] = [Patch(color=c, label=name) for name, c in colours.items()]
    if found.suggestions:
        rows, cols, _ = zip(*found.suggestions, strict=True)
        style = {"markerfacecolor": "white", "markeredgewidth": 2, "clip_on": False}
        keys += axes.plot(cols, rows, "o", color=_SUGGESTED, label="measure next", **style)  # type: ignore[arg-type]
    axes.figure.legend(handles=keys, loc="outside lower left", ncols=4, frameon=False)
    merged = " (a pixel covers several cells)" * (max(found.shape) > _MOST_PIXELS)
    axes.set_title(f"The {n_rows:,} x {n_cols:,} cells{merged}")


def _name_ticks(axes: Axes, side: int, found: Diagnosis, name: Namer) -> None:
    axis, length = axes.xaxis if side == COLS else axes.yaxis, found.shape[side]
    ticks = np.arange(length)
    if length > _MOST_NAMES:
        ticks = np.asarray(MaxNLocator(8, integer=True).tick_values(0, length - 1), int)
    ticks = ticks[(ticks >= 0) & (ticks < length)]
    names, families = legible((str(name(tick)) for tick in ticks.tolist()), ticks.tolist())
    slanted = side == COLS and sum(len(text) + 1 for text in names) > 60
    axis.set_ticks(
        ticks, names, fontsize=8, family=families, rotation=90 * slanted, parse_math=False
    )


def _draw_errors(axes: Axes, held_out: HeldOut, rank: int, units: str) -> None:
    if not held_out.n_hidden:
        axes.text(0.5, 0.5, "Too few entries to hide any", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
        return
    floor = 1e-12 * (max(held_out.baseline, held_out.errors.max()) or 1.0)
    errors, training = np.maximum([held_out.errors, held_out.training_errors], floor)
    axes.plot(held_out.ranks, errors, "o-", color=_SUGGESTED, label="hidden entries")
    axes.plot(held_out.ranks, training, ".--", color=_OBSERVED, label="entries used in the fit")
    baseline = max(held_out.baseline, floor)
    axes.axhline(baseline, color="grey", linestyle=":", label="guessing the column's mean")
    axes.axvline(rank, color=_DETERMINED, linewidth=8, zorder=0, label="rank diagnosed")
    if max(errors.max(), baseline) > 100 * errors.min():
        axes.set_yscale("log")
    else:
        axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="rank", ylabel=f"root mean square error, in {units}")
    axes.set_title(f"Error by rank, with {held_out.n_hidden:,} of the entries hidden")
    axes.legend()
