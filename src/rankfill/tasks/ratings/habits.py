"""Who rated what, whatever the ratings were. It hints at tastes, and it predicts attention."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats, Indices
from rankfill.core.entries import COLS, ROWS
from rankfill.core.store import Lines

# Each entry is divided by this power of its two degrees, which tempers the busiest nodes.
TEMPERING = 0.25
_EXTRA_DIRECTIONS = 8
_POWER_STEPS = 4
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
        """The directions, and each side's habits: its coordinates along them."""
        entries, short = backend.entries, backend.entries.shorter_side
        tempers = [side.degrees**-TEMPERING for side in entries.sides]
        data = tempers[ROWS][entries.rows] * tempers[COLS][entries.cols]
        width = min(count + _EXTRA_DIRECTIONS, entries.shape[short])
        long = rng.standard_normal((entries.shape[1 - short], width))
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(backend.multiply(short, data, long)).Q
            long = backend.multiply(1 - short, data, basis)
        squares, rotation = np.linalg.eigh(long.T @ long)
        kept = np.flatnonzero(squares > 1e-10 * squares[-1])[::-1][:count]
        values = np.sqrt(squares[kept])
        vectors = [basis @ rotation[:, kept], long @ rotation[:, kept] / values]
        vectors = vectors if short == ROWS else vectors[::-1]
        # Both sides are made as a later node would be, so that the two kinds can be compared.
        habits = [backend.multiply(side, data, vectors[1 - side]) / values for side in (ROWS, COLS)]
        bases = [
            own * temper[:, None] / values for own, temper in zip(vectors, tempers, strict=True)
        ]

        # A direction is real as far as it predicts an entry without that entry's help.
        some = slice(None, None, 1 + len(entries) // _SAMPLE)
        left, right = habits[ROWS][entries.rows[some]], habits[COLS][entries.cols[some]]
        share = data[some, None] / values
        unaided = data[some] @ ((left - share * right) * (right - share * left))
        strengths = values * np.clip(unaided / (data[some] @ (left * right)), 0, 1)
        return cls(bases, strengths), habits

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


def as_features(habits: Floats, degrees: Floats | Indices, extra: Floats) -> Floats:
    """What a node's prior mean is regressed on. A node is at least about to get one rating."""
    activity = np.log1p(np.maximum(degrees, 1))[:, None]
    return np.hstack([np.ones_like(activity), activity, activity**2, habits, extra])
