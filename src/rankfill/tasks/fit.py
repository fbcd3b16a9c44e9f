"""The result of a completion."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rankfill.backends.threads import predict
from rankfill.core.arrays import Floats
from rankfill.core.entries import Entries
from rankfill.core.errors import RankfillError
from rankfill.core.factors import Factors
from rankfill.core.observations import as_positions
from rankfill.core.report import Report
from rankfill.tasks.inputs import Form

MAX_DENSE_CELLS = 2_000_000_000


class Fit:
    """A low-rank estimate of a matrix.

    Attributes
    ----------
    factors : (left, right)
        The estimate is ``left @ right.T``. Columns are orthogonal, strongest first.
    report : Report
        How the fit ended, how far to trust it, and what the data leaves open.
    """

    def __init__(self, factors: Factors, report: Report, entries: Entries, form: Form) -> None:
        self.factors = factors
        self.report = report
        self._entries = entries
        self._form = form

    @property
    def rank(self) -> int:
        return self.factors.rank

    @property
    def shape(self) -> tuple[int, int]:
        return self._entries.shape

    def predict(self, rows: ArrayLike, cols: ArrayLike) -> Floats:
        """The estimate at zero-based positions, which broadcast against each other."""
        at = as_positions(rows, "rows", self.shape[0]), as_positions(cols, "cols", self.shape[1])
        try:
            shape = np.broadcast_shapes(at[0].shape, at[1].shape)
        except ValueError:
            raise RankfillError(
                f"rows and cols must have the same length, got {at[0].shape} and {at[1].shape}"
            ) from None
        flat_rows, flat_cols = (np.broadcast_to(nodes, shape).flatten() for nodes in at)
        return predict(self.factors, flat_rows, flat_cols).reshape(shape)[()]

    def to_dense(self) -> Floats:
        """The estimate in every cell, the observed ones included."""
        if self.shape[0] * self.shape[1] > MAX_DENSE_CELLS:
            raise RankfillError(
                f"a dense {self.shape[0]:,} x {self.shape[1]:,} matrix is past the limit of "
                f"{MAX_DENSE_CELLS:,} cells; use predict() or factors"
            )
        return self.factors.left @ self.factors.right.T

    def filled(self) -> Any:
        """The input in its own type, with its observed cells untouched and its gaps filled."""
        full = self.to_dense()
        full[self._entries.rows, self._entries.cols] = self._entries.values
        return self._form.write(full)

    def __repr__(self) -> str:
        return f"Fit of a {self.shape[0]} x {self.shape[1]} matrix\n{self.report!r}"
