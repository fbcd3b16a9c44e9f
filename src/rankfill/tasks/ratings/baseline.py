"""The error to beat: that of the mean plus a shrunken offset for each user and item."""

import math

import numpy as np

from rankfill.backends.arguments import PerNode
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.kernels.offsets import fit_offsets

_SHRINKAGE = 5.0
_ROUNDS = 4


def baseline_error(backend: Backend, bounds: Floats) -> float:
    """Leave-one-out. The longer side is fitted within each block, which has its nodes whole."""
    short = backend.entries.shorter_side
    heard = np.tile([0.0, np.inf], (backend.entries.shape[short], 1))
    for _ in range(_ROUNDS):
        squares, sums = backend.total(_round, short, bounds, heard)
        totals = sums[:, 1] + _SHRINKAGE
        heard = np.column_stack([sums[:, 0] / totals, totals])
    return math.sqrt(squares / len(backend.entries))


def _round(backend: Backend, short: int, bounds: Floats, heard: Floats) -> tuple[float, PerNode]:
    view, sums = backend.entries.sides[1 - short], np.zeros(heard.shape)
    arrays = view.starts, view.others, view.values, view.weights
    return fit_offsets(*arrays, _SHRINKAGE, bounds.copy(), heard.copy(), sums), PerNode(short, sums)
