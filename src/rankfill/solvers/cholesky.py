"""Sparse Cholesky factorisation for unknowns that sit at points in space.

Nested dissection cuts space in halves, and LAPACK factors one dense front for each cut. Unlike
SciPy's sparse LU, this uses symmetry, reuses its ordering, and gives the inverse's diagonal.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dsyrk, dtrsm
from scipy.linalg.lapack import dpotrf, dtrtri

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.kernels.fronts import add_blocks, add_upper

_LEAF = 48


class Front(NamedTuple):
    """Nodes that are eliminated together, and the later nodes that this couples."""

    own: Indices
    later: Indices
    """Like `own`, positions among the unknowns."""
    children: list[tuple[int, Indices]]
    """Earlier fronts, each with the places of its `later` unknowns in this one."""
    blocks: tuple[Indices, Indices, Indices]
    """Which blocks of the matrix enter here, and in which block row and column."""


class Dissection:
    """An order of elimination for a symmetric matrix of dim x dim blocks.

    Block i is node i's own, and block ``n_nodes + k`` couples ``first[k]`` with ``second[k]``.
    Nodes with different `labels` are never coupled.
    """

    def __init__(self, points: Floats, labels: Indices, first: Indices, second: Indices) -> None:
        self.dim = points.shape[1]
        self._points, self._labels, self._ends = points, labels, np.array([first, second])
        self._places = np.zeros(len(points), np.int64)
        self._cuts: list[tuple[Indices, list[int]]] = []
        by_label = np.argsort(labels, kind="stable")
        self._dissect(by_label, np.argsort(by_label)[self._ends])
        self.fronts = self._connect()
        own, later = np.array([(len(f.own), len(f.later)) for f in self.fronts], float).T
        self.flops = float((own**3 / 3 + own**2 * later + own * later**2).sum())
        self.entries = float((own * (own + later)).sum() + 2 * ((own + later) ** 2).max())

    def _dissect(self, nodes: Indices, ends: Indices) -> list[int]:
        """Record the cuts of `nodes`, whose links `ends` gives as positions among them."""
        if len(nodes) == 0:
            return []
        children, separator = [], np.ones(len(nodes), bool)
        if len(nodes) > _LEAF and ends.shape[1] < len(nodes) ** 2 / 4:
            upper = self._halve(nodes)
            crossing = ends.compress(upper[ends[0]] != upper[ends[1]], axis=1)
            # Of each link across, the end with more such links: that keeps the cut thin.
            counts = np.bincount(crossing.ravel(), minlength=len(nodes))[crossing]
            separator[:] = False
            separator[np.where(counts[0] >= counts[1], *crossing)] = True
            for half in (upper & ~separator, ~upper & ~separator):
                inside = ends.compress(half[ends[0]] & half[ends[1]], axis=1)
                children += self._dissect(nodes[half], (half.cumsum() - 1)[inside])
        if not separator.any():
            return children
        self._cuts.append((nodes[separator], children))
        return [len(self._cuts) - 1]

    def _halve(self, nodes: Indices) -> Flags:
        labels = self._labels[nodes]
        if labels[0] != labels[-1]:
            return labels >= max(labels[len(nodes) // 2], labels[0] + 1)
        points = self._points[nodes]
        upper = np.zeros(len(nodes), bool)
        upper[np.argsort(points[:, np.ptp(points, axis=0).argmax()])[len(nodes) // 2 :]] = True
        return upper

    def _connect(self) -> list[Front]:
        order = np.concatenate([nodes for nodes, _ in self._cuts])
        turns = np.argsort(order)
        ends = np.hstack([[turns, turns], turns[self._ends]])
        early, late = np.minimum(*ends), np.maximum(*ends)
        by_turn = np.argsort(early)
        bounds = np.cumsum([0] + [len(nodes) for nodes, _ in self._cuts])
        spans = np.searchsorted(early[by_turn], bounds)
        fronts: list[Front] = []
        borders: list[Indices] = []
        for number, (nodes, children) in enumerate(self._cuts):
            which = by_turn[spans[number] : spans[number + 1]]
            met = np.sort(np.concatenate([late[which], *(borders[child] for child in children)]))
            met = met[np.concatenate([[True], met[1:] != met[:-1]])]
            self._places[met] = np.arange(len(met))
            borders.append(met[len(nodes) :])
            fronts.append(
                Front(
                    self._unknowns(nodes),
                    self._unknowns(order[borders[-1]]),
                    [(child, self._unknowns(self._places[borders[child]])) for child in children],
                    (which, self._places[early[which]], self._places[late[which]]),
                )
            )
        return fronts

    def _unknowns(self, nodes: Indices) -> Indices:
        return (nodes[:, None] * self.dim + np.arange(self.dim)).ravel()


class Cholesky:
    """The factor of a positive definite matrix with symmetric `blocks`, ordered by `plan`."""

    def __init__(self, plan: Dissection, blocks: Floats) -> None:
        self._plan = plan
        self._factors: list[tuple[Floats, Floats]] = []
        updates: dict[int, Floats] = {}
        for number, front in enumerate(plan.fronts):
            n_own = len(front.own)
            dense = np.zeros((n_own + len(front.later),) * 2)
            add_blocks(dense, blocks, *front.blocks)
            for child, places in front.children:
                if len(places):
                    add_upper(dense, updates.pop(child), places)
            # LAPACK sees the transpose, in which the filled triangle is the lower one.
            lower, failed = dpotrf(dense.T[:n_own, :n_own], lower=1)
            if failed:
                raise np.linalg.LinAlgError("the matrix is not positive definite")
            below = dense.T[n_own:, :n_own]
            if len(front.later):
                below = dtrsm(1.0, lower, below, side=1, lower=1, trans_a=1)
                updates[number] = dsyrk(-1.0, below, 1.0, dense.T[n_own:, n_own:], lower=1).T
            self._factors.append((lower, np.asfortranarray(below)))

    def solve(self, targets: Floats) -> Floats:
        """Solve for right-hand sides of shape (n_unknowns, any)."""
        solution = targets.copy()
        steps = list(zip(self._plan.fronts, self._factors, strict=True))
        for front, (lower, below) in steps:
            solution[front.own] = part = dtrsm(1.0, lower, solution[front.own], lower=1)
            solution[front.later] -= below @ part
        for front, (lower, below) in reversed(steps):
            part = solution[front.own] - below.T @ solution[front.later]
            solution[front.own] = dtrsm(1.0, lower, part, lower=1, trans_a=1)
        return solution

    def inverse_diagonal(self) -> Floats:
        """By Takahashi's recurrence, for about twice the cost of the factorisation."""
        fronts = self._plan.fronts
        diagonal = np.empty(sum(len(front.own) for front in fronts))
        borders: dict[int, Floats] = {}
        for number in reversed(range(len(fronts))):
            front, (lower, below) = fronts[number], self._factors[number]
            border = borders.pop(number, np.zeros((0, 0)))
            inverse = dtrtri(lower, lower=1)[0]
            coupling = below @ inverse
            across = -border @ coupling
            own = inverse.T @ inverse - coupling.T @ across
            diagonal[front.own] = own.diagonal()
            if front.children:
                whole = np.block([[own, across.T], [across, border]])
                for child, places in front.children:
                    borders[child] = whole[places][:, places]
        return diagonal
