"""Tables for the imputer's benchmark, and ways to hide their cells."""

import csv

import numpy as np
from scipy.signal import lfilter

from benchmarks.common import data_folder


def public_tables():
    """Four tables that come with scikit-learn, and three more if RANKFILL_DATA is set."""
    from sklearn import datasets

    tables = {
        "wine": datasets.load_wine().data,
        "diabetes": datasets.load_diabetes().data,
        "breast cancer": datasets.load_breast_cancer().data,
        "digits": datasets.load_digits().data,
    }
    if folder := data_folder():
        tables["GDP"] = np.log(gdp())
        for name in ("tecator", "tissue genes"):
            path = folder / f"{name.replace(' ', '-')}.csv"
            tables[name] = np.loadtxt(path, delimiter=",", skiprows=1)
    return tables


def gdp():
    """Countries by years, with the publisher's own gaps."""
    with open(data_folder() / "gdp.csv", newline="", encoding="utf-8") as file:
        _, codes, years, values = zip(*list(csv.reader(file))[1:], strict=True)
    rows, cols = (np.unique(labels, return_inverse=True)[1] for labels in (codes, years))
    table = np.full((rows.max() + 1, cols.max() + 1), np.nan)
    table[rows, cols] = np.array(values, float)
    return table


def sensor_log(rng, n_rows=2000, n_sensors=12):
    """Sensors that mix a daily cycle with three slow causes, each with its own drift and noise."""

    def wandering(n_series, memory):
        shocks = rng.normal(size=(n_rows, n_series)) * np.sqrt(1 - memory**2)
        return lfilter([1], [1, -memory], shocks, axis=0)

    day = 2 * np.pi * np.arange(n_rows) / 96
    causes = np.column_stack([np.sin(day), np.cos(day), wandering(3, 0.97)])
    readings = causes @ rng.normal(size=(5, n_sensors)) + 0.5 * wandering(n_sensors, 0.99)
    readings += rng.uniform(0.1, 0.3, n_sensors) * rng.normal(size=readings.shape)
    return readings * rng.lognormal(size=n_sensors) + rng.normal(20, 10, n_sensors)


def large_table(rng, n_rows=100_000, n_cols=50, rank=8):
    """Low rank plus noise, with units and a noise level for each column."""
    table = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_cols))
    table += rng.uniform(0.3, 1.5, n_cols) * rng.normal(size=table.shape)
    return table * rng.lognormal(size=n_cols) + rng.normal(0, 10, n_cols)


def lost_walks(rng, n_rows=300, n_cols=8):
    """Random walks, and gaps: a third of the columns stop about halfway."""
    hidden = scattered(rng, (n_rows, n_cols), 0.03)
    for col in range(n_cols // 3):
        hidden[int(n_rows * rng.uniform(0.4, 0.7)) :, col] = True
    return rng.normal(size=hidden.shape).cumsum(axis=0), hidden


def scattered(rng, shape, share=0.3):
    return rng.random(shape) < share


def blocks(rng, shape, share=0.3):
    """Rectangles of up to a tenth of the rows by a quarter of the columns."""
    return _rectangles(rng, shape, share, max(shape[0] // 10, 2), max(shape[1] // 4, 2))


def runs(rng, shape, share=0.3):
    """Stretches of one column, up to 20 rows or an eighth of the table long."""
    return _rectangles(rng, shape, share, min(max(shape[0] // 8, 2), 20), 1)


def _rectangles(rng, shape, share, tallest, widest):
    hidden = np.zeros(shape, bool)
    while hidden.mean() < share:
        height, width = rng.integers(1, [tallest, widest], endpoint=True)
        top, left = rng.integers([1 - height, 1 - width], shape)
        hidden[max(top, 0) : top + height, max(left, 0) : left + width] = True
    return hidden


PATTERNS = {
    "30%": scattered,
    "10%": lambda rng, shape: scattered(rng, shape, 0.1),
    "60%": lambda rng, shape: scattered(rng, shape, 0.6),
    "blocks": blocks,
    "runs": runs,
}


def scored(table, hidden):
    """The hidden cells that count: with a true value, in columns that vary and keep a cell."""
    known = ~np.isnan(table)
    return hidden & known & (np.nanstd(table, axis=0) > 0) & (known & ~hidden).any(axis=0)


def error(filled, table, hidden):
    """Root mean square error on the hidden cells, in column standard deviations."""
    rows, cols = np.nonzero(scored(table, hidden))
    misses = (filled[rows, cols] - table[rows, cols]) / np.nanstd(table, axis=0)[cols]
    return float(np.sqrt(np.mean(misses**2)))
