"""Who rated what, whatever the ratings were. It hints at tastes, and it predicts attention."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rankfill.backends.arguments import PerNode, both
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import COLS, ROWS
from rankfill.core.store import Lines

# Each entry is divided by this power of its two degrees, which tempers the busiest nodes.
TEMPERING = 0.25
_EXTRA_DIRECTIONS = 8
_POWER_STEPS, _FEW_POWER_STEPS, _MANY = 5, 3, 3_000_000
_SAMPLE = 100_000


@dataclass
class Habits:
    """The leading singular directions of the tempered pattern of ratings."""

    bases: list[Floats]
    """For each side, what each of its nodes adds to the habits of a node that it is linked to."""
    strengths: Floats
    """The singular values, less the part that is only chance."""

    @classmethod
    def learned(
        cls, backend: Backend, count: int, rng: np.random.Generator
    ) -> tuple[Self, list[Floats]]:
        """The directions, and each side's habits: its coordinates along them. No node is empty."""
        entries, short = backend.entries, backend.entries.shorter_side
        tempers = [degrees[:, None] ** -TEMPERING for degrees in entries.degrees]
        pattern = short, *both(tempers)
        width = min(count + _EXTRA_DIRECTIONS, entries.shape[short])
        image = rng.standard_normal((entries.shape[short], width))
        # More entries set the directions further apart, so fewer steps find them.
        for _ in range(_POWER_STEPS if len(entries) < _MANY else _FEW_POWER_STEPS):
            basis = np.linalg.qr(image).Q
            image = backend.total(_round_trip, *pattern, PerNode(short, basis))
        squares, rotation = np.linalg.eigh(basis.T @ image)
        kept = np.flatnonzero(squares > 1e-10 * squares[-1])[::-1][:count]
        rotation = rotation[:, kept]
        values, vectors = np.sqrt(squares[kept]), basis @ rotation
        # Both sides are made as a later node would be, so that the two kinds can be compared.
        own = image @ rotation / values**2
        stride = 1 + len(entries) // _SAMPLE
        sampled = PerNode(1 - short, np.arange(entries.shape[1 - short]) % stride == 0)
        given = PerNode(short, vectors), PerNode(short, own), values, sampled
        long, unaided, aided = backend.total(_longer_side, *pattern, *given)
        habits = [own, long] if short == ROWS else [long, own]
        bases = [habits[side] * (tempers[side] / values) for side in (ROWS, COLS)]
        bases[short] = vectors * (tempers[short] / values)
        return cls(bases, values * np.clip(unaided / aided, 0, 1)), habits

    def of(self, side: int, lines: Lines) -> Floats:
        """The habits of nodes with these entries."""
        basis, degrees = self.bases[1 - side], np.diff(lines.starts)
        totals = np.zeros((len(degrees), basis.shape[1]))
        for nodes, part in lines.blocks(_SAMPLE // 4):
            charted = part.others < len(basis)
            sums = np.zeros((len(charted) + 1, basis.shape[1]))
            sums[1:][charted] = basis[part.others[charted]]
            totals[nodes] = np.diff(sums.cumsum(axis=0)[part.starts], axis=0)
        return totals * np.maximum(degrees, 1)[:, None] ** -TEMPERING


def _round_trip(
    backend: Backend, short: int, by_row: Floats, by_col: Floats, basis: Floats
) -> PerNode:
    """Multiply by the tempered pattern, and by its transpose."""
    tempers = by_row, by_col
    long = backend.multiply(1 - short, None, tempers[short] * basis)
    long *= tempers[1 - short] ** 2
    return PerNode(short, tempers[short] * backend.multiply(short, None, long))


def _longer_side(
    backend: Backend,
    short: int,
    by_row: Floats,
    by_col: Floats,
    vectors: Floats,
    short_habits: Floats,
    values: Floats,
    sampled: Flags,
) -> tuple[PerNode, Floats, Floats]:
    """Its habits; and how well each direction predicts the entries of the `sampled` nodes,
    without their own help and with it. A direction is real as far as it needs none."""
    entries, tempers = backend.entries, (by_row, by_col)
    habits = backend.multiply(1 - short, None, tempers[short] * vectors / values)
    habits *= tempers[1 - short]
    some = entries.select(entries.at_entries(1 - short, sampled))
    data = by_row[some.rows, 0] * by_col[some.cols, 0]
    left, right = habits[some.nodes(1 - short)], short_habits[some.nodes(short)]
    share = data[:, None] / values
    unaided = data @ ((left - share * right) * (right - share * left))
    return PerNode(1 - short, habits), unaided, data @ (left * right)


def as_features(habits: Floats, degrees: Floats | Indices, extra: Floats) -> Floats:
    """What a node's prior mean is regressed on. A node is at least about to get one rating."""
    activity = np.log1p(np.maximum(degrees, 1))[:, None]
    return np.hstack([np.ones_like(activity), activity, activity**2, habits, extra])
