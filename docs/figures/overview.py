"""Draw the README's picture: ``python docs/figures/overview.py``."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

import rankfill as rf

SIDE, RANK = 200, 4
SHARES = (0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.1)
SHOWN = 0.08
TOLERANCE = 1e-6


def ripples():
    """Two sets of rings. Each is cos(a + b), with a from the row and b from the column: rank 2."""
    y, x = np.ogrid[0 : 1 : SIDE * 1j, 0 : 1 : SIDE * 1j]
    strong = np.cos(45 * ((x - 0.35) ** 2 + (y - 0.4) ** 2))
    return strong + 0.6 * np.cos(23 * ((x - 0.9) ** 2 + (y - 0.85) ** 2))


def draw(truth, given, fits):
    # An opaque ground keeps it legible on dark pages.
    figure = Figure(figsize=(9, 3.2), dpi=100, layout="constrained", facecolor="white")
    before, after, curve = figure.subplots(1, 3, width_ratios=(1, 1, 1.15))
    filled = fits[SHOWN].filled()
    error = np.abs(filled - truth).max()
    style = {"cmap": colormaps["viridis"].with_extremes(bad="0.94"), "interpolation": "nearest"}
    for axes, cells, title, note in (
        (before, given[SHOWN], f"Given: {SHOWN:.0%} of the cells", f"{SIDE} × {SIDE}, at random"),
        (after, filled, "Completed", f"rank {fits[SHOWN].rank} found, worst error {error:.0e}"),
    ):
        axes.imshow(cells, vmin=truth.min(), vmax=truth.max(), **style)
        axes.set(title=title, xlabel=note, xticks=[], yticks=[])

    exact = [
        np.mean(np.abs(fits[share].filled() - truth)[np.isnan(given[share])] < TOLERANCE)
        for share in SHARES
    ]
    limit = RANK * (2 * SIDE - RANK) / SIDE**2
    curve.axvspan(0, limit, color="0.9")
    curve.text(limit / 2, 0.5, "too few\nfor any\nmethod", ha="center", va="center")
    curve.plot(SHARES, exact, "o-", color="#21708e")
    curve.set(title="Gaps filled exactly", xlabel="cells given", xlim=(0, 1.05 * max(SHARES)))
    curve.spines[["top", "right"]].set_visible(False)
    for axis in (curve.xaxis, curve.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


if __name__ == "__main__":
    truth = ripples()
    order = np.random.default_rng(0).permutation(truth.size).reshape(truth.shape)
    given = {share: np.where(order < share * truth.size, truth, np.nan) for share in SHARES}
    fits = {share: rf.complete(cells) for share, cells in given.items()}
    path = Path(__file__).with_suffix(".png")
    draw(truth, given, fits).savefig(path)
    Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)
