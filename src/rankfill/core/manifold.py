"""The manifold of matrices of one rank, embedded in all matrices (Vandereycken 2013)."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.factors import Factors
from rankfill.core.svd import thin_svd


class Tangent(NamedTuple):
    """At the point U s Vᵀ, the matrix ``left @ V.T + U @ right.T``, with ``V.T @ right = 0``."""

    left: Floats
    right: Floats

    def inner(self, other: "Tangent") -> float:
        return float(np.vdot(self.left, other.left) + np.vdot(self.right, other.right))

    def scaled(self, factor: float) -> Self:
        return type(self)(factor * self.left, factor * self.right)

    def minus(self, other: "Tangent") -> Self:
        return type(self)(self.left - other.left, self.right - other.right)


class Point(NamedTuple):
    """The matrix ``u * s @ v.T``, with orthonormal `u` and `v`."""

    u: Floats
    s: Floats
    v: Floats

    @property
    def factors(self) -> Factors:
        return Factors(self.u * self.s, self.v)

    def project(self, times_v: Floats, transposed_times_u: Floats) -> Tangent:
        """The tangent vector nearest to a matrix Z, given Z V and Zᵀ U."""
        return Tangent(times_v, transposed_times_u - self.v @ (self.v.T @ transposed_times_u))

    def embed(self, tangent: Tangent) -> Factors:
        """A tangent vector as a matrix of twice the rank."""
        return Factors(tangent.left, self.v).plus(Factors(self.u, tangent.right))

    def transport(self, matrix: Factors) -> Tangent:
        """The tangent vector here that is nearest to another point's embedded one."""
        left, right = matrix
        return self.project(left @ (right.T @ self.v), right @ (left.T @ self.u))

    def retraction(self, tangent: Tangent) -> Callable[[float], "Point"]:
        """The curve of points nearest to this one plus a multiple of `tangent`."""
        rank = len(self.s)
        # Factorising U together with the move stays right when twice the rank exceeds a side.
        left = np.linalg.qr(np.hstack([self.u, tangent.left]))
        right = np.linalg.qr(np.hstack([self.v, tangent.right]))
        here = left.R[:, :rank] * self.s @ right.R[:, :rank].T
        move = left.R[:, rank:] @ right.R[:, :rank].T + left.R[:, :rank] @ right.R[:, rank:].T

        def at(step: float) -> Point:
            u, s, vt = thin_svd(here + step * move)
            return Point(left.Q @ u[:, :rank], s[:rank], right.Q @ vt[:rank].T)

        return at
