"""Iterated SVD, for a nearly full matrix whose entries all weigh the same."""

import math

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.entries import Entries
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Iterate


class Filling:
    """Fill the gaps from the fit, and take a power step on the filled matrix.

    A step costs O(m * n * rank) in dense products. It scores the mean square error.
    """

    name = "filling"

    def __init__(self, entries: Entries, right: Floats) -> None:
        self._entries = entries
        self._filled = np.full(entries.shape, np.nan)
        self._filled[entries.rows, entries.cols] = entries.values
        self._gaps = np.flatnonzero(np.isnan(self._filled))
        self._filled.put(self._gaps, 0.0)
        self._left = self._filled @ right
        self._misses = np.empty(entries.shape)

    def step(self) -> Iterate:
        filled, gaps, misses = self._filled, self._gaps, self._misses
        right = np.linalg.qr((self._left.T @ filled).T).Q
        self._left = left = filled @ right
        np.subtract(np.matmul(left, right.T, out=misses), filled, out=misses)
        # Going further makes up for the share of the fit that the old fills held back.
        filled.reshape(-1)[gaps] += misses.take(gaps) / self._entries.density
        misses.put(gaps, 0.0)
        score = float(np.vdot(misses, misses)) / len(self._entries)
        return Iterate(Factors(left, right), math.sqrt(score), score)
