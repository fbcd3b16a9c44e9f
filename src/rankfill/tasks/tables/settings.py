"""What the user has asked of a table model."""

from typing import Any, NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.core.observations import as_floats
from rankfill.tasks.checks import check_count, check_size, generator


class Settings(NamedTuple):
    rank: int | None
    penalty: float | None
    lower: Floats
    upper: Floats
    """Hard limits on each column's fills."""
    ordered: bool | None
    whole: bool
    """Whether to round the fills of a column that holds only whole numbers."""
    seed: int

    @classmethod
    def checked(
        cls,
        n_cols: int,
        *,
        rank: int | None = None,
        penalty: float | None = None,
        bounds: Any = None,
        ordered: bool | None = False,
        whole: bool = True,
        rng: Any = 0,
    ) -> Self:
        check_count("rank", rank, 1)
        check_size("penalty", penalty)
        if not isinstance(ordered, bool | np.bool_ | None):
            raise RankfillError(f"ordered is {ordered!r}; expected True, False or None")
        if not isinstance(whole, bool | np.bool_):
            raise RankfillError(f"whole is {whole!r}; expected True or False")
        lower, upper = _limits(bounds, n_cols)
        return cls(
            None if rank is None else int(rank),
            None if penalty is None else float(penalty),
            lower,
            upper,
            None if ordered is None else bool(ordered),
            bool(whole),
            int(generator(rng).integers(2**62)),
        )

    def generator(self, n_seen: int) -> np.random.Generator:
        """For the fit or the update that follows `n_seen` rows."""
        return np.random.default_rng([self.seed, n_seen])


def _limits(bounds: Any, n_cols: int) -> tuple[Floats, Floats]:
    try:
        low, high = (np.nan, np.nan) if bounds is None else bounds
        lower, upper = (np.broadcast_to(as_floats(end, "bounds"), n_cols) for end in (low, high))
    except (TypeError, ValueError):
        raise RankfillError(
            f"bounds is {bounds!r}; expected (low, high), each None, a number or {n_cols} numbers"
        ) from None
    # None has become NaN.
    lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)
    for col in np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        raise RankfillError(f"bounds leave no value for column {col}: {lower[col]} to {upper[col]}")
    return lower, upper
