"""A table before and after its gaps are filled."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from rankfill.core.arrays import Floats, Indices
from rankfill.plots.lettering import legible

_MOST_SHOWN = 400
_MOST_NAMES = 32


def plot_filling(
    before: Floats, after: Floats, row_name: Callable[[int], str], col_names: Sequence[str]
) -> Figure:
    """Colour each cell by its place among its column's observed values, so units do not matter.

    Of a large table, evenly spaced rows and columns are shown.
    """
    rows, cols = (_evenly_spaced(length, _MOST_SHOWN) for length in before.shape)
    shades = np.column_stack([_percentiles(after[rows, col], before[:, col]) for col in cols])
    gaps = np.isnan(before)
    figure = Figure(figsize=(12, 6.5), dpi=130, layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = f"Before: {gaps.sum():,} of {gaps.size:,} cells missing, in white", "After"
    images = np.where(gaps[np.ix_(rows, cols)], np.nan, shades), shades
    colours = colormaps["viridis"].with_extremes(bad="white")
    for axes, title, image in zip(panels, titles, images, strict=True):
        drawn = axes.imshow(
            image, colours, vmin=0, vmax=100, aspect="auto", interpolation="nearest"
        )
        axes.set_title(title)
        _name_ticks(axes.xaxis, cols, col_names.__getitem__, rotation=90)
    _name_ticks(panels[0].yaxis, rows, row_name, rotation=0)
    figure.colorbar(drawn, ax=panels, label="percentile of the column's observed values", aspect=40)
    if shades.shape != before.shape:
        figure.supxlabel(
            f"{len(rows):,} of {len(before):,} rows and "
            f"{len(cols):,} of {len(col_names):,} columns are shown",
            fontsize=9,
        )
    return figure


def _evenly_spaced(length: int, most: int) -> Indices:
    return np.arange(0, length, -(-length // most))


def _percentiles(values: Floats, column: Floats) -> Floats:
    observed = np.sort(column[~np.isnan(column)])
    ranks = np.searchsorted(observed, values, "left") + np.searchsorted(observed, values, "right")
    return 50 * ranks / len(observed)


def _name_ticks(axis: Axis, shown: Indices, name: Callable[[int], str], rotation: int) -> None:
    ticks = _evenly_spaced(len(shown), _MOST_NAMES)
    places = shown[ticks].tolist()
    names, families = legible(map(name, places), places)
    axis.set_ticks(ticks, names, fontsize=8, family=families, rotation=rotation, parse_math=False)
