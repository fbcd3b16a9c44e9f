"""A low-rank matrix, kept as two thin factors."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.svd import thin_svd


class Factors(NamedTuple):
    """The matrix ``left @ right.T``. Nothing here builds it; costs are O((m + n) rank²)."""

    left: Floats
    right: Floats

    @classmethod
    def zeros(cls, shape: tuple[int, int], rank: int = 0) -> Self:
        return cls(np.zeros((shape[0], rank)), np.zeros((shape[1], rank)))

    @property
    def rank(self) -> int:
        return self.left.shape[1]

    def gathered(self) -> Self:
        """With a factor that has stayed on a cluster's workers brought here."""
        return type(self)(np.asarray(self.left), np.asarray(self.right))

    def mean_square(self) -> float:
        """Over every cell of the matrix."""
        grams = (self.left.T @ self.left) * (self.right.T @ self.right)
        return float(grams.sum()) / (len(self.left) * len(self.right))

    def svd(self) -> tuple[Floats, Floats, Floats]:
        """Orthonormal U, descending s and orthonormal V, with ``U * s @ V.T`` the matrix."""
        left, right = np.linalg.qr(self.left), np.linalg.qr(self.right)
        u, s, vt = thin_svd(left.R @ right.R.T)
        return left.Q @ u, s, right.Q @ vt.T

    def strengths(self) -> Floats:
        """The root mean square of each singular direction over all cells, strongest first."""
        left, right = (np.asarray(np.linalg.qr(factor, "r")) for factor in self)
        return np.linalg.svdvals(left @ right.T) / np.sqrt(len(self.left) * len(self.right))

    def balanced(self, rank: int | None = None) -> Self:
        """The factors of least ‖U‖² + ‖V‖², strongest direction first, cut to `rank`."""
        u, s, v = self.svd()
        roots = np.sqrt(s[:rank])
        return type(self)(u[:, :rank] * roots, v[:, :rank] * roots)

    def plus(self, other: "Factors") -> Self:
        """The sum of two matrices. Their ranks add."""
        return type(self)(np.hstack([self.left, other.left]), np.hstack([self.right, other.right]))

    def times(self, number: float) -> Self:
        """The matrix times a positive number, which the two factors share."""
        return type(self)(self.left * number**0.5, self.right * number**0.5)

    def replacing(self, side: int, factor: Floats) -> Self:
        return type(self)(self.left, factor) if side else type(self)(factor, self.right)
