"""Exact linear structure: a flat on which some columns of every row lie."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.tables import packed

# The pull towards the earlier guess, which settles whatever the observed cells leave open.
_PULL = 1e-10
_REFINEMENTS = 4
_SETTLED = 1e-4
# A row lies on the flat if it misses it by this little, in column standard deviations or as a
# share of its own size.
_MISS, _RELATIVE_MISS = 1e-6, 1e-8
_NO_DIRECTION = 1e-9


class Subspace(NamedTuple):
    columns: Indices
    offset: Floats
    basis: Floats
    """Orthonormal, with a row for each of the columns."""

    @classmethod
    def spanned(cls, columns: Indices, offset: Floats, vectors: Floats, size: float) -> Self:
        """From the columns of `vectors`, less directions that are rounding error beside `size`."""
        directions, strengths, _ = np.linalg.svd(vectors, full_matrices=False)
        rank = max(int((strengths > _NO_DIRECTION * size).sum()), 1)
        return cls(columns, offset, directions[:, :rank])

    def project(self, filled: Floats, gaps: Flags) -> tuple[Flags, Flags]:
        """Move the fills, in place, onto the flat.

        Returns the gaps that it determines, and the rows whose observed cells lie on it. The
        other rows are left alone.
        """
        rows, seen = filled[:, self.columns] - self.offset, ~gaps[:, self.columns]
        rank = self.basis.shape[1]
        inverses = seen @ packed.outer(self.basis) + _PULL * packed.diagonal(rank)
        packed.solve(inverses, np.zeros((len(rows), rank)))
        squares, fitted = packed.unpack(inverses, rank), rows @ self.basis @ self.basis.T
        for _ in range(_REFINEMENTS):
            pulls = (seen * (rows - fitted)) @ self.basis
            fitted += (squares @ pulls[:, :, None])[:, :, 0] @ self.basis.T
        allowed = _MISS + _RELATIVE_MISS * np.abs(seen * filled[:, self.columns]).max(axis=1)
        on_flat = np.abs(seen * (rows - fitted)).max(axis=1) <= allowed
        moved = ~seen & on_flat[:, None]
        filled[:, self.columns] = np.where(moved, fitted + self.offset, filled[:, self.columns])
        open_share = _PULL * packed.forms(inverses, self.basis)
        determined = np.zeros(gaps.shape, bool)
        determined[:, self.columns] = moved & (open_share <= _SETTLED * (self.basis**2).sum(axis=1))
        return determined, on_flat
