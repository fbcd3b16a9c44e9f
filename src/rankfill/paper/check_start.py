"""The paper's Theorem 1 as printed, beside a test of its conclusion."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.backends.pool import open_pool
from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations
from rankfill.paper.extended_svd import extended_svd, is_too_large
from rankfill.solvers.loop import Run
from rankfill.strategy.starts import rank_one_start
from rankfill.tasks.checks import check_rank, generator
from rankfill.tasks.inputs import as_observations
from rankfill.tasks.scaling import Scaling

_FOLDS = 10
# Once this many entries have been held out, further folds add little.
_ENOUGH_HELD_OUT = 20_000


@dataclass(frozen=True, repr=False)
class StartCheck:
    """Whether the rank-one start X_r is closer to the matrix A than zero is."""

    alpha: float
    """√((1 − p)/p), where p is the share of cells observed."""
    left: float
    """(1 − α)‖A − A_r‖ on Ω, with A_r the truncated extended SVD. NaN if that is out of reach."""
    right: float
    """√(1 + α²)‖A‖ on Ω."""
    held_out: float
    """‖A − X_r‖ / ‖A‖ on entries that the start did not see."""
    distance: float
    """That ratio over the whole matrix, with the held-out entries standing in for the gaps."""

    @property
    def holds(self) -> bool | None:
        """Whether the theorem's condition is met; None if its left side is unknown."""
        return None if math.isnan(self.left) else self.left <= self.right

    @property
    def closer(self) -> bool:
        """Whether the held-out entries bear out the theorem's conclusion."""
        return self.distance < 1

    def __repr__(self) -> str:
        condition = (
            f"its right side is {self.right:.4g}, and its left side needs an extended SVD, which "
            "is out of reach for this input"
            if self.holds is None
            else f"{self.left:.4g} <= {self.right:.4g} {'holds' if self.holds else 'fails'}"
        )
        sentences = (
            f"Theorem 1 with alpha = {self.alpha:.3g}: {condition}. As printed it holds for every "
            "matrix, so it is no evidence.",
            f"The rank-one start is {'' if self.closer else 'not '}closer than zero: its error is "
            f"{self.held_out:.3g} times the data's size on held-out entries, and about "
            f"{self.distance:.3g} times over the whole matrix.",
        )
        return "\n".join(textwrap.fill(sentence, 100) for sentence in sentences)


def check_start(data: Any, rank: int, *, rng: int | np.random.Generator | None = 0) -> StartCheck:
    """Evaluate both sides of Theorem 1, and measure its conclusion on held-out entries.

    Parameters
    ----------
    data : array with NaN, masked array, sparse array, table or Observations
        Of any size, though the theorem's left side is NaN past the limits of `extended_svd`.
        Weights only serve to average repeated entries and, where 0, to drop them.
    rank : int
        How many rank-one terms the start has.
    rng
        A seed or a generator, for the folds.
    """
    entries = Entries.merged(as_observations(data)).with_weights(None)
    if rank is None:
        raise RankfillError("rank is None; the theorem needs the number of rank-one terms")
    check_rank(rank, entries.shape)
    if np.count_nonzero(entries.values) < 2:
        raise RankfillError("the check needs at least two observed entries that are not zero")
    scaling = Scaling.of(entries)
    share = entries.density
    seen, held_out = _cross_validate(scaling.scale(entries), rank, generator(rng))
    alpha = math.sqrt((1 - share) / share)
    return StartCheck(
        alpha=alpha,
        left=(1 - alpha) * _truncation_error(entries, rank),
        right=math.hypot(1, alpha) * scaling.value * math.sqrt(len(entries)),
        held_out=held_out,
        distance=math.sqrt(share * seen**2 + (1 - share) * held_out**2),
    )


def _cross_validate(entries: Entries, rank: int, rng: np.random.Generator) -> tuple[float, float]:
    """The start's relative error on the entries that it saw, and on those that it did not."""
    folds = rng.permutation(len(entries)) % _FOLDS
    n_folds = min(_FOLDS, len(entries), math.ceil(_ENOUGH_HELD_OUT * _FOLDS / len(entries)))
    errors, sizes = np.zeros((2, 2))
    with open_pool() as pool:
        backend = Backend(entries, pool)
        for fold in range(n_folds):
            hidden = folds == fold
            start = rank_one_start(backend.on(entries.select(~hidden)), rank, Run(rng))
            errors += np.bincount(hidden, backend.residuals(start) ** 2)
            sizes += np.bincount(hidden, entries.values**2)
    seen, held_out = np.sqrt(errors / np.maximum(sizes, np.finfo(float).eps))
    return float(seen), float(held_out)


def _truncation_error(entries: Entries, rank: int) -> float:
    if is_too_large(*entries.shape) or len(entries) < min(entries.shape):
        return math.nan
    data = Observations(entries.rows, entries.cols, entries.values, entries.shape)
    terms = extended_svd(data, rank)
    truncated = (terms.u * terms.s @ terms.vt)[entries.rows, entries.cols]
    return math.hypot(*(entries.values - truncated))
