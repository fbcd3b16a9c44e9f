"""The paper's extended SVD: an SVD of the observed entries alone."""

import warnings
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypedDict

import numpy as np

from rankfill.backends.pool import open_pool
from rankfill.core.arrays import Flags, Floats
from rankfill.core.entries import Entries
from rankfill.core.errors import RankfillError
from rankfill.core.wording import counted, listed
from rankfill.paper.extended_svd_candidates import Candidate, column_by_column, plain_svd, searches
from rankfill.paper.extended_svd_standard import Standard
from rankfill.paper.extended_svd_terms import off_diagonal
from rankfill.tasks.checks import check_rank
from rankfill.tasks.inputs import as_observations

MAX_TERMS = 64
MAX_CELLS = 10_000
TOLERANCE = 5e-9  # Half the promised 1e-8, so that rounding cannot tip a result over.
MAX_SEARCHES = 20
FEW_SEARCHES = 3
FEW_TERMS = 12


class Defects(TypedDict):
    """How far each of the paper's four properties is from holding, in the Frobenius norm."""

    reconstruction: float
    """‖A − UΣVᵀ‖ over ‖A‖, both on Ω."""
    v_orthonormal: float
    """‖VᵀV − I‖."""
    terms_orthonormal: float
    """‖G − I‖, where G holds the Ω inner products of the terms uₖvₖᵀ."""
    u_diagonal: float
    """The norm of UᵀU off its diagonal. No column of U is shorter than 1."""


@dataclass(frozen=True, eq=False, repr=False)
class ExtendedSVD:
    """``(u * s) @ vt``, with `s` non-negative and in descending order."""

    u: Floats
    s: Floats
    vt: Floats
    defects: Defects
    """Of these factors. After truncation, reconstruction counts the terms that were dropped."""

    def __repr__(self) -> str:
        defects = ", ".join(f"{name} {size:.2g}" for name, size in self.defects.items())
        return (
            f"Extended SVD of a {len(self.u)} x {self.vt.shape[1]} matrix, in "
            f"{counted(len(self.s), 'term')}\nSizes: {listed(self.s, '{:.4g}'.format)}\n"
            f"Defects: {defects}"
        )


def extended_svd(data: Any, rank: int | None = None) -> ExtendedSVD:
    """Write a partly observed m × n matrix as min(m, n) terms that are orthonormal on Ω.

    UΣVᵀ equals the data on the observed entries Ω, VᵀV = I, and the terms uₖvₖᵀ are orthonormal
    under the Ω inner product, each to 1e-8; a warning says if no such terms were found. The
    paper also asks for a diagonal UᵀU, which cannot hold in general and is minimised instead.
    With nothing missing this is the SVD. Otherwise it is one answer of many, which does not
    depend on the data's scale or order.

    Parameters
    ----------
    data : array with NaN, masked array, sparse array, table or Observations
        At most 10,000 cells, with the shorter side at most 64. Weights only serve to average
        repeated entries and, where 0, to drop them.
    rank : int, optional
        Keep only this many of the largest terms. It saves no time.
    """
    matrix, observed = _dense(data)
    check_rank(rank, (len(matrix), matrix.shape[1]))
    # Scaling by a power of two is exact, and keeps squares from overflowing or vanishing.
    _, exponent = np.frexp(np.abs(matrix).max())
    matrix = np.ldexp(matrix, -exponent)
    # A term can vanish on Ω along the way; the resulting NaN rejects that step or candidate.
    with open_pool(1), np.errstate(all="ignore"):
        # Any orthonormal terms describe a matrix of zeros, so borrow those of another.
        full = _best_found(matrix if matrix.any() else observed.astype(np.float64), observed)
        u, s, vt = full.u[:, :rank], full.s[:rank] * matrix.any(), full.vt[:rank]
        result = ExtendedSVD(u, np.ldexp(s, exponent), vt, _defects(matrix, observed, u, s, vt))
    if np.isinf(result.s[0]):
        raise RankfillError("the largest singular value overflows; scale the values down")
    if (shortfall := _shortfall(full.defects)) > TOLERANCE:
        warnings.warn(
            f"no extended SVD was found for this mask: the closest misses by {shortfall:.1e}; "
            "see .defects. The transposed matrix has one.",
            stacklevel=2,
        )
    return result


def _dense(data: Any) -> tuple[Floats, Flags]:
    """The matrix with zeros where it is missing, and its mask."""
    # Where the shape is at hand, refuse before reading any entry.
    if isinstance(shape := getattr(data, "shape", None), tuple) and len(shape) == 2:
        _check_size(*shape)
    observations = as_observations(data)
    _check_size(*observations.shape)
    entries = Entries.merged(observations)
    if len(entries) < (n_terms := min(entries.shape)):
        raise RankfillError(
            f"an extended SVD of a {entries.shape[0]} x {entries.shape[1]} matrix has {n_terms} "
            f"orthonormal terms, which takes at least {n_terms} observed entries, not "
            f"{len(entries)}; drop the empty rows and columns"
        )
    matrix, observed = np.zeros(entries.shape), np.zeros(entries.shape, np.bool_)
    matrix[entries.rows, entries.cols] = entries.values
    observed[entries.rows, entries.cols] = True
    return matrix, observed


def is_too_large(n_rows: int, n_cols: int) -> bool:
    return min(n_rows, n_cols) > MAX_TERMS or n_rows * n_cols > MAX_CELLS


def _check_size(n_rows: int, n_cols: int) -> None:
    if is_too_large(n_rows, n_cols):
        raise RankfillError(
            f"a {n_rows} x {n_cols} matrix is too large for the extended SVD, whose cost grows as "
            f"the fourth power of the size: the limit is {MAX_CELLS:,} cells, with the shorter "
            f"side at most {MAX_TERMS}"
        )


def _best_found(matrix: Floats, observed: Flags) -> ExtendedSVD:
    plain = _measured(plain_svd(matrix), matrix, observed)
    if _shortfall(plain.defects) == TOLERANCE:
        return plain
    standard = Standard.of(matrix, observed)

    def restored(candidate: Candidate) -> ExtendedSVD:
        return _measured(standard.restored(candidate), matrix, observed)

    found, attempts, series = [plain], MAX_SEARCHES, searches(standard.matrix, standard.observed)
    if (fallback := column_by_column(standard.matrix, standard.observed)) is not None:
        found.append(restored(fallback))
        attempts = FEW_SEARCHES
    # Where attempts are cheap and there are unknowns enough, a few more often win all four.
    n_terms = min(matrix.shape)
    hopeful = n_terms <= FEW_TERMS and (~observed).sum() >= n_terms * (n_terms - 1) / 2
    for count, candidate in enumerate(islice(series, attempts), start=1):
        found.append(restored(candidate))
        exact = [each for each in found[-count:] if _shortfall(each.defects) == TOLERANCE]
        retry = hopeful and count < FEW_SEARCHES
        if any(not retry or each.defects["u_diagonal"] < TOLERANCE for each in exact):
            break
    return min(found, key=lambda each: (_shortfall(each.defects), each.defects["u_diagonal"]))


def _measured(candidate: Candidate, matrix: Floats, observed: Flags) -> ExtendedSVD:
    """Give each term an Ω norm of 1, sort them, and measure the defects."""
    u, s, v = candidate
    norms = np.sqrt((u**2 * (observed @ v**2)).sum(axis=0))
    u, s = u / np.where(norms > 0, norms, 1.0), s * norms
    order = np.argsort(-s, kind="stable")
    u, s, vt = u[:, order], s[order], v.T[order]
    return ExtendedSVD(u, s, vt, _defects(matrix, observed, u, s, vt))


def _defects(matrix: Floats, observed: Flags, u: Floats, s: Floats, vt: Floats) -> Defects:
    rows, cols = np.nonzero(observed)
    terms, values = u[rows] * vt.T[cols], matrix[rows, cols]
    identity, norm = np.eye(len(s)), np.linalg.norm
    return Defects(
        reconstruction=float(norm(terms @ s - values) / (norm(values) or 1.0)),
        v_orthonormal=float(norm(vt @ vt.T - identity)),
        terms_orthonormal=float(norm(terms.T @ terms - identity)),
        u_diagonal=float(norm(off_diagonal(u.T @ u))),
    )


def _shortfall(defects: Defects) -> float:
    """The worst of the three defects that should vanish, or the tolerance if all are within it."""
    required = defects["reconstruction"], defects["v_orthonormal"], defects["terms_orthonormal"]
    return float(np.nan_to_num(np.max([*required, TOLERANCE]), nan=np.inf))
