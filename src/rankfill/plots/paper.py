"""The paper's figures, drawn from rows of numbers."""

from collections.abc import Sequence
from itertools import groupby, product
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from rankfill.core.arrays import Floats

Rows = Sequence[dict[str, Any]]

_MARK = "#d55e00"
_LINES: tuple[dict[str, Any], ...] = (
    {"color": "#888888"},
    {"color": "#56b4e9"},
    {"color": "#002b66", "linestyle": ":"},  # It follows the last until it first restarts.
    {"color": "#009e73"},
    {"color": _MARK},
)


def plot_recovery(rows: Rows) -> Figure:
    """A panel for each column that follows "possible"."""
    names, size = list(rows[0]), rows[0]["size"]
    methods = names[names.index("possible") + 1 :]
    figure = _figure(10, 6.2, f"Recovery of a {size} x {size} matrix")
    panels = figure.subplots(2, -(-len(methods) // 2), sharex=True, sharey=True)
    for axes, method in zip(panels.flat, methods, strict=False):
        mesh = _draw_shares(axes, rows, method, "trials")
        axes.set_title(f"{method}: {sum(row[method] for row in rows)} recovered", fontsize=9.5)
    panels[0, 0].legend(loc="upper left", frameon=False)
    figure.colorbar(mesh, ax=panels, shrink=0.6, label=f"share of {rows[0]['trials']} trials")
    return figure


def plot_theorem(rows: Rows) -> Figure:
    size = rows[0]["size"]
    figure = _figure(10, 3.7, f"Theorem 1 on a {size} x {size} matrix")
    panels = figure.subplots(1, 3, sharey=True)
    shown = (
        ("The condition holds", "condition holds", "checked"),
        ("The start is closer than zero", "closer", "trials"),
        ("Held-out entries say so", "held-out says closer", "checked"),
    )
    for axes, (title, count, total) in zip(panels, shown, strict=True):
        mesh = _draw_shares(axes, rows, count, total)
        axes.set_title(f"{title}\n(trials in a cell: {rows[0][total]})", fontsize=11)
    panels[0].legend(loc="upper left")
    figure.colorbar(mesh, ax=panels, label="share of trials")
    return figure


def plot_landscape(rows: Rows) -> Figure:
    norms = {name: list(points) for name, points in groupby(rows, itemgetter("norm"))}
    figure = _figure(8.4, 6.2, "One plane of column spaces, under four norms")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    levels = np.linspace(0, np.quantile([row["error"] for row in rows], 0.7) ** 0.5, 19)
    for axes, (name, points) in zip(panels.flat, norms.items(), strict=True):
        xs, ys, errors = _grid(points, "x", "y", "error")
        filled = axes.contourf(xs, ys, np.sqrt(errors), levels, cmap="Blues_r", extend="max")
        axes.contour(filled, colors="white", linewidths=0.3)
        axes.set(xlabel="towards the local minimum", ylabel="as Ψ1 pushes it")
        axes.label_outer()
        minima = [(at["x"], at["y"]) for at in points if at["minimum"] and (at["x"] or at["y"])]
        axes.plot(0, 0, "*", color="gold", markersize=13, label="hidden matrix")
        axes.plot(1, 0, "ko", fillstyle="none", markersize=12, label="local minimum under Ω")
        axes.plot(*np.reshape(minima, (-1, 2)).T, "o", color=_MARK, label="minimum in the plane")
        axes.set_title("Ω: even weights" if name == "Ω" else f"{name}: random weights", fontsize=11)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.colorbar(
        filled, ax=panels, shrink=0.7, format="%.2f", label="relative error in the norm"
    )
    return figure


def plot_convergence(rows: Rows) -> Figure:
    ranks = sorted({row["rank"] for row in rows})
    styles = dict(zip(dict.fromkeys(row["method"] for row in rows), _LINES, strict=True))
    figure = _figure(10, 6.4, "Convergence at 50 x 50, the start included (a line for each run)")
    panels = figure.subplots(len(ranks), 2, sharex="col", sharey=True, squeeze=False)
    for (rank, method, _), run in groupby(rows, itemgetter("rank", "method", "trial")):
        steps = list(run)
        for axes, key in zip(panels[ranks.index(rank)], ("iteration", "seconds"), strict=True):
            points = [step[key] for step in steps], [step["error"] for step in steps]
            axes.loglog(*points, linewidth=0.9, **styles[method])
    for axes, (rank, label) in zip(
        panels.flat, product(ranks, ("iterations", "seconds of one core")), strict=True
    ):
        axes.set(xlabel=label, ylabel="relative error on Ω", ylim=(1e-10, 3))
        axes.set_title(f"Rank {rank}, by {label}", fontsize=11)
        axes.label_outer()
    keys = [Line2D([], [], label=method, **style) for method, style in styles.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    return figure


def _figure(width: float, height: float, title: str) -> Figure:
    figure = Figure(figsize=(width, height), dpi=90, layout="constrained")
    figure.suptitle(title)
    return figure


def _draw_shares(axes: Axes, rows: Rows, count: str, total: str) -> QuadMesh:
    """One column over another, by share observed and rank, under the counting limit."""
    shares, ranks, counts = _grid(rows, "p", "rank", count)
    mesh = axes.pcolormesh(shares, ranks, counts / rows[0][total], cmap="Blues", vmin=0, vmax=1)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), xlabel="share observed, p", ylabel="rank")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    fine = np.linspace(0, 1, 400)
    axes.plot(fine, rows[0]["size"] * (1 - np.sqrt(1 - fine)), color=_MARK, label="counting limit")
    axes.label_outer()
    return mesh


def _grid(rows: Rows, across: str, up: str, value: str) -> tuple[Floats, Floats, Floats]:
    (xs, cols), (ys, lines) = (
        np.unique([row[key] for row in rows], return_inverse=True) for key in (across, up)
    )
    values = np.full((len(ys), len(xs)), np.nan)
    values[lines, cols] = [row[value] for row in rows]
    return xs, ys, values
