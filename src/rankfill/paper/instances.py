"""Random completion problems with known answers, for figures, benchmarks and tests."""

from dataclasses import dataclass

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.core.counts import degrees_of_freedom
from rankfill.core.factors import Factors
from rankfill.core.observations import Observations

RECOVERED = 1e-4
"""A matrix counts as recovered below this relative Frobenius error."""


@dataclass(frozen=True)
class Instance:
    """The matrix ``left @ right.T``, and what a solver gets to see of it."""

    left: Floats
    right: Floats
    data: Observations

    def error(self, factors: tuple[Floats, Floats]) -> float:
        """The relative Frobenius error of ``factors[0] @ factors[1].T`` over the whole matrix."""
        difference = Factors(self.left, self.right).plus(Factors(-factors[0], factors[1]))
        return _root_mean_square(*difference) / _root_mean_square(self.left, self.right)


def random_instance(
    shape: tuple[int, int],
    rank: int,
    oversampling: float,
    rng: np.random.Generator | int,
    *,
    condition: float | None = None,
    noise: float = 0.0,
    repaired: bool = True,
) -> Instance:
    """Draw a matrix and a mask with `oversampling` entries per degree of freedom.

    The factors are standard normal or, given a `condition` number, orthonormal with
    geometrically spaced singular values. `noise` is relative to the matrix's root mean square.
    A repaired mask has rank + 1 entries or more in every row and column; otherwise each entry
    is kept independently.
    """
    rng = np.random.default_rng(rng)
    left, right = (rng.standard_normal((size, rank)) for size in shape)
    if condition is not None:
        left = np.linalg.qr(left).Q * np.geomspace(condition, 1, rank)
        right = np.linalg.qr(right).Q
    size = shape[0] * shape[1]
    share = min(oversampling * degrees_of_freedom(shape, rank) / size, 1.0)
    count = round(share * size) if repaired else rng.binomial(size, share)
    rows, cols = np.divmod(rng.choice(size, count, replace=False), shape[1])
    if repaired:
        _repair(rows, cols, shape[0], rank + 1, rng)
        _repair(cols, rows, shape[1], rank + 1, rng)
    values = np.einsum("er,er->e", left[rows], right[cols])
    values += noise * _root_mean_square(left, right) * rng.standard_normal(count)
    return Instance(left, right, Observations(rows, cols, values, shape))


def _root_mean_square(left: Floats, right: Floats) -> float:
    return float(np.linalg.norm(Factors(left, right).strengths()))


def _repair(
    nodes: Indices, others: Indices, size: int, least: int, rng: np.random.Generator
) -> None:
    """Move random entries to thin nodes. They keep their other node, so its count stands."""
    if len(nodes) < size * least:
        raise ValueError(f"{len(nodes)} entries cannot give {size} rows or columns {least} each")
    degrees = np.bincount(nodes, minlength=size)
    for node in np.flatnonzero(degrees < least):
        while degrees[node] < least:
            movable = (degrees[nodes] > least) & ~np.isin(others, others[nodes == node])
            entry = rng.choice(np.flatnonzero(movable))
            degrees[nodes[entry]] -= 1
            degrees[node] += 1
            nodes[entry] = node
