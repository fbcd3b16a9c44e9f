"""Sums of rank-one terms that equal A on Ω and have VᵀV = I, and how to move among them.

A step has two parts: an angle for each pair of terms, which turns W = UΣ and V together, and a
change to each missing entry. Neither disturbs the observed entries or VᵀV. What is left to the
search is the terms' overlaps (their Ω inner products) and the off-diagonal part of UᵀU.
"""

from typing import Self

import numpy as np
from scipy.sparse import csr_array

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.caching import cached_property

# How much further a missing entry moves than its first-order effect on U and V suggests.
FILL_STRIDE = 3.0


class Pattern:
    """The mask, and the index sets that every step of one search shares."""

    def __init__(self, observed: Flags, n_terms: int) -> None:
        self.mask = observed.astype(np.float64)
        self.missing = np.nonzero(~observed)
        self.pairs = np.triu_indices(n_terms, 1)
        # With VᵀV = I two terms are orthogonal over the whole matrix, so their overlap is minus
        # their inner product over the missing entries. Sum over whichever set is smaller.
        sparse = observed.mean() < 0.5
        self.sign = 1.0 if sparse else -1.0
        self.rows, self.cols = np.nonzero(observed) if sparse else self.missing
        self.sum_by_row = _summing(self.rows, observed.shape[0])
        self.sum_by_col = _summing(self.cols, observed.shape[1])


class Terms:
    """The terms of ``w @ v.T``, where `w` has independent columns and `v` orthonormal ones.

    Building one, moving and taking a gradient each cost O(mn k²) for k terms.
    """

    def __init__(self, pattern: Pattern, w: Floats, v: Floats) -> None:
        self.pattern, self.w, self.v = pattern, w, v
        self._row_shares = pattern.mask @ v**2
        self.s = np.sqrt((self._row_shares * w**2).sum(axis=0))
        self.u = w / self.s
        self._u_entries, self._v_entries = self.u[pattern.rows], v[pattern.cols]
        self._entries = self._u_entries * self._v_entries
        self.overlaps = pattern.sign * off_diagonal(self._entries.T @ self._entries)
        self.u_products = off_diagonal(self.u.T @ self.u)
        self._v_is_square = v.shape[0] == v.shape[1]

    def moved(self, step: Floats) -> Self:
        """Take a step: the angles in the order of ``pattern.pairs``, then the missing entries."""
        pairs, identity = self.pattern.pairs, np.eye(len(self.s))
        half_turn, change = np.zeros_like(identity), np.zeros_like(self.pattern.mask)
        half_turn[pairs] = step[: len(pairs[0])] / 2
        half_turn -= half_turn.T
        change[self.pattern.missing] = step[len(pairs[0]) :]
        within = change @ self.v
        w, v = self.w + within, self.v
        if not self._v_is_square:
            # Part of the change lies outside V's span, so the span must follow it.
            tilted = v + (change - within @ v.T).T @ _left_inverse(w).T
            lower = np.linalg.cholesky(tilted.T @ tilted)
            w, v = w @ lower, np.linalg.solve(lower, tilted.T).T
        cayley = np.linalg.solve(identity - half_turn, identity + half_turn)
        turn = self._whole_turn(w, np.asarray(cayley, np.float64))
        return type(self)(self.pattern, w @ turn, v @ turn)

    def step_units(self) -> Floats:
        """For each coordinate of a step, a length that changes U or V by about 1."""
        first, second = self.pattern.pairs
        ratios = self.s[first] / self.s[second]
        fills = FILL_STRIDE / np.sqrt(self._fill_effects()[self.pattern.missing])
        return np.concatenate([1 / (ratios + 1 / ratios), fills])

    def gradient(self, on_overlaps: Floats, on_u_products: Floats) -> Floats:
        """Of the two quantities' sums over pairs, under symmetric weights with zero diagonal."""
        pattern, u, v = self.pattern, self.u, self.v
        by_entry = self._entries @ (pattern.sign * on_overlaps)
        by_u = pattern.sum_by_row @ (by_entry * self._v_entries) + u @ on_u_products
        by_v = pattern.sum_by_col @ (by_entry * self._u_entries)
        # U is rescaled after each step, to keep every term's Ω norm at 1.
        stretch = (by_u * u).sum(axis=0)
        by_w = (by_u - stretch * u * self._row_shares) / self.s
        by_v -= stretch * v * (pattern.mask.T @ u**2)
        by_turn = self.w.T @ by_w + v.T @ by_v
        by_turn -= by_turn.T
        by_fill = by_w @ v.T
        if not self._v_is_square:
            by_fill += self._w_inverse.T @ self._outside_span(by_v).T
        return self._by_step(by_turn, by_fill[pattern.missing])

    def overlap_jacobian(self) -> Floats:
        """One row for each pair's overlap, with Σ held fixed: exact where the overlaps are 0."""
        mask, (first, second), u, v = self.pattern.mask, self.pattern.pairs, self.u, self.v
        return self._jacobian(
            mask @ (v[:, first] * v[:, second]), mask.T @ (u[:, first] * u[:, second])
        )

    def u_product_jacobian(self) -> Floats:
        """The same for each pair's entry of UᵀU."""
        return self._jacobian(1.0, 0.0)

    def _jacobian(self, row_sums: Floats | float, col_sums: Floats | float) -> Floats:
        """Of a quantity whose derivative by one term's u, or v, is the other's times these sums."""
        (first, second), (rows, cols) = self.pattern.pairs, self.pattern.missing
        u, v = self.u, self.v
        by_turn = np.zeros((len(first), len(self.s), len(self.s)))
        by_fill = np.zeros((len(rows), len(first)))
        for term, other in ((first, second), (second, first)):
            by_w, by_v = row_sums * u[:, other] / self.s[term], col_sums * v[:, other]
            by_turn[np.arange(len(first)), :, term] = by_w.T @ self.w + by_v.T @ v
            by_fill += by_w[rows] * v[:, term][cols]
            if not self._v_is_square:
                by_fill += self._w_inverse.T[:, term][rows] * self._outside_span(by_v)[cols]
        by_turn -= by_turn.mT
        return self._by_step(by_turn, by_fill.T)

    def _whole_turn(self, changed_w: Floats, turn: Floats) -> Floats:
        return turn

    def _by_step(self, by_turn: Floats, by_fill: Floats) -> Floats:
        first, second = self.pattern.pairs
        return np.concatenate([by_turn[..., first, second], by_fill], axis=-1)

    def _fill_effects(self) -> Floats:
        """For each cell, the squared change of the unit vectors when the cell changes by 1."""
        return np.broadcast_to(self.v**2 @ self.s**-2, self.pattern.mask.shape)

    @cached_property
    def _w_inverse(self) -> Floats:
        return _left_inverse(self.w)

    def _outside_span(self, vectors: Floats) -> Floats:
        return vectors - self.v @ (self.v.T @ vectors)


class GradedTerms(Terms):
    """Terms whose sizes span many orders of magnitude.

    A term of size 1e-6 would hold every change of a missing entry to about 1e-6. So each change
    comes with the rotation that mixes no term's u into a smaller term. This needs U far from
    singular, and otherwise does worse than plain terms.
    """

    def _whole_turn(self, changed_w: Floats, turn: Floats) -> Floats:
        order = np.argsort(-self.s)
        descending = np.ix_(order, order)
        basis, triangle = np.linalg.qr((self._w_inverse @ changed_w)[descending].T)
        shield = np.empty_like(turn)
        shield[descending] = basis * np.copysign(1.0, triangle.diagonal())
        return shield @ turn

    def _by_step(self, by_turn: Floats, by_fill: Floats) -> Floats:
        rows, cols = self.pattern.missing
        by_shield = self._w_inverse.T @ (by_turn * np.greater.outer(self.s, self.s)) @ self.v.T
        return super()._by_step(by_turn, by_fill - by_shield[..., rows, cols])

    def _fill_effects(self) -> Floats:
        u_weights, v_weights = (self._w_inverse.T * self.s) ** 2, self.v**2
        effects = u_weights @ np.maximum.outer(self.s, self.s) ** -2 @ v_weights.T
        if len(self.u) > len(self.s):
            outside_u = np.maximum(1 - (self.w * self._w_inverse.T).sum(axis=1), 0)
            effects += np.outer(outside_u, v_weights @ self.s**-2)
        if not self._v_is_square:
            outside_v = np.maximum(1 - v_weights.sum(axis=1), 0)
            effects += np.outer(u_weights @ self.s**-2, outside_v)
        return effects


def off_diagonal(square: Floats) -> Floats:
    """A copy with zeros on the diagonal."""
    rest = square.copy()
    np.fill_diagonal(rest, 0.0)
    return rest


def _left_inverse(matrix: Floats) -> Floats:
    if matrix.shape[0] == matrix.shape[1]:
        return np.asarray(np.linalg.inv(matrix), np.float64)
    basis, triangle = np.linalg.qr(matrix)
    return np.linalg.solve(triangle, basis.T)


def _summing(nodes: Indices, n_nodes: int) -> "csr_array[np.float64]":
    places = np.arange(len(nodes))
    return csr_array((np.ones(len(nodes)), (nodes, places)), shape=(n_nodes, len(nodes)))
