"""Three ways to write a matrix as min(m, n) terms. Each takes it with zeros where it is missing."""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.optimize import linear_sum_assignment

from rankfill.core.arrays import Flags, Floats
from rankfill.paper.extended_svd_search import diagonalise, remove_overlaps
from rankfill.paper.extended_svd_terms import GradedTerms, Pattern, Terms

# Above what the rounding of the entries for a search adds.
ZERO_SINGULAR_VALUE = 2e-10
NEARLY_FULL = 0.85


class Candidate(NamedTuple):
    """The matrix ``(u * s) @ v.T``, with its terms in any order and of any norm."""

    u: Floats
    s: Floats
    v: Floats


def plain_svd(matrix: Floats) -> Candidate:
    """The answer when nothing is missing."""
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    return Candidate(u, s, vt.T)


def column_by_column(matrix: Floats, observed: Flags) -> Candidate | None:
    """Terms that share no observed entry: exact in all but UᵀU, where it makes no effort.

    It exists whenever no more columns have entries than there are terms, so for every square
    or tall matrix with at least as many entries as terms.
    """
    (n_rows, n_cols), n_terms = matrix.shape, min(matrix.shape)
    counts = observed.sum(axis=0)
    empty = list(np.flatnonzero(counts == 0))
    spare_terms = n_terms - np.count_nonzero(counts)
    if spare_terms < 0:
        return None
    u, s, v = np.zeros((n_rows, n_terms)), np.zeros(n_terms), np.zeros((n_cols, n_terms))
    term = 0
    for col in np.flatnonzero(counts):
        # A column is split into several terms by borrowing empty ones to keep V orthonormal.
        borrowed = [empty.pop() for _ in range(min(spare_terms, counts[col] - 1))]
        spare_terms -= len(borrowed)
        basis = helmert(len(borrowed) + 1, full=True)
        parts = np.array_split(np.flatnonzero(observed[:, col]), len(basis))
        for rows, vector in zip(parts, basis.T, strict=True):
            peak = np.abs(matrix[rows, col]).max()
            u[rows, term] = matrix[rows, col] / peak if peak else 1.0
            s[term] = peak / vector[0]
            v[[col, *borrowed], term] = vector
            term += 1
    return Candidate(u, s, v)


def searches(matrix: Floats, observed: Flags) -> Iterator[Candidate]:
    """An endless, repeatable series of attempts, those that suit most matrices first."""
    rng = np.random.default_rng(0)
    # Lowering UᵀU can lead away from every exact answer when little is missing, so some
    # attempts go without, and there they come sooner.
    attempts = [(Terms, True), (GradedTerms, True), (Terms, False), (GradedTerms, False)]
    if observed.mean() > NEARLY_FULL:
        attempts.insert(1, attempts.pop(2))
    else:
        attempts.insert(0, attempts[0])
    for kind, diagonalised in cycle(attempts):
        fill = _with_noise if diagonalised else _with_spikes
        try:
            terms = _start(kind, fill(matrix, observed, rng), observed, rng)
            yield _completed(remove_overlaps(diagonalise(terms) if diagonalised else terms))
        except np.linalg.LinAlgError:
            # U became singular. The attempt still counts, so that callers can bound their number.
            yield plain_svd(matrix)


def _start(kind: type[Terms], filled: Floats, observed: Flags, rng: np.random.Generator) -> Terms:
    """The non-zero terms of a completion's SVD."""
    u, s, v = plain_svd(filled)
    rank = int(np.count_nonzero(s > ZERO_SINGULAR_VALUE * s[0]))
    terms = kind(Pattern(observed, rank), u[:, :rank] * s[:rank], v[:, :rank])
    if (terms.s > 1e-8 * s[:rank]).all():
        return terms
    # Some term lies on missing entries alone and cannot be normalised: mix the others into it.
    turn = np.linalg.qr(rng.standard_normal((rank, rank))).Q
    return kind(terms.pattern, terms.w @ turn, terms.v @ turn)


def _completed(terms: Terms) -> Candidate:
    """Add terms of size 0 until there are min(m, n)."""
    # No completion has a higher rank than a random one. So a term made of vectors orthogonal to
    # U and V vanishes on the missing entries, and overlaps with no other term.
    spare = min(terms.pattern.mask.shape) - len(terms.s)
    return Candidate(
        _extended(terms.u, spare), np.pad(terms.s, (0, spare)), _extended(terms.v, spare)
    )


def _with_noise(matrix: Floats, observed: Flags, rng: np.random.Generator) -> Floats:
    """Fill with noise that is sized to each row and column, and smaller the more is observed."""
    overall = np.sqrt(np.mean(matrix[observed] ** 2))
    row_sizes, col_sizes = (
        np.sqrt((matrix**2).sum(axis) / np.maximum(observed.sum(axis), 1)) for axis in (1, 0)
    )
    sizes = np.outer(*(np.where(side > 0, side, overall) for side in (row_sizes, col_sizes)))
    noise = rng.standard_normal(matrix.shape) * sizes / overall * max(0.2, 1 - observed.mean())
    return np.where(observed, matrix, noise)


def _with_spikes(matrix: Floats, observed: Flags, rng: np.random.Generator) -> Floats:
    """Fill with large values, one to a row and column, each of which draws a term to itself."""
    # The random part chooses among the largest sets of such places.
    worth = ~observed * (min(matrix.shape) + rng.random(matrix.shape))
    places = linear_sum_assignment(worth, maximize=True)
    spikes = np.zeros_like(matrix)
    heights = rng.uniform(0.3, 0.6, len(places[0])) * rng.choice([-1, 1], len(places[0]))
    spikes[places] = heights * np.linalg.norm(matrix, 2)
    return np.where(observed, matrix, spikes)


def _extended(vectors: Floats, extra: int) -> Floats:
    """Add orthonormal columns that are orthogonal to the given ones."""
    # Householder QR completes the basis with orthonormal columns where the input has zeros.
    basis = np.linalg.qr(np.pad(vectors, ((0, 0), (0, extra)))).Q
    return np.hstack([vectors, basis[:, vectors.shape[1] :]])
