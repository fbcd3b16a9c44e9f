"""One form for a matrix, whatever its scale and the order of its rows and columns.

The search for an extended SVD has many answers, and a change in the last bit leads to another.
"""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.paper.extended_svd_candidates import Candidate

# This costs the reconstruction 1e-10, and hides the rounding error of rescaling.
_BITS = 32


class Standard(NamedTuple):
    matrix: Floats
    observed: Flags
    scale: float
    rows: Indices
    cols: Indices
    """Like `rows`, the original position of each."""

    @classmethod
    def of(cls, matrix: Floats, observed: Flags) -> Self:
        scale = float(abs(matrix).max())
        fractions, exponents = np.frexp(matrix / scale)
        matrix = np.ldexp(np.round(np.ldexp(fractions, _BITS)), exponents - _BITS) + 0.0  # No -0.
        marked = np.where(observed, matrix, np.inf)
        rows, cols = (np.lexsort(np.sort(lines).T) for lines in (marked, marked.T))
        cells = np.ix_(rows, cols)
        return cls(matrix[cells], observed[cells], scale, rows, cols)

    def restored(self, candidate: Candidate) -> Candidate:
        """Terms of the standard matrix as terms of the original."""
        u, s, v = candidate
        return Candidate(u[np.argsort(self.rows)], s * self.scale, v[np.argsort(self.cols)])
