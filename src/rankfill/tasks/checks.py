"""Refuse bad settings before any work starts. None passes wherever it means a default."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from rankfill.core.errors import RankfillError


def check_choice(name: str, value: Any, choices: Sequence[str | None]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        shown = repr(value) if isinstance(value, str) else f"a {type(value).__name__}"
        raise RankfillError(f"{name} is {shown}; expected one of {', '.join(map(repr, choices))}")


def check_count(name: str, value: Any, least: int) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if value is not None and not (whole and value >= least):
        raise RankfillError(f"{name} is {value!r}; expected a whole number of {least} or more")


def check_size(name: str, value: Any) -> None:
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise RankfillError(f"{name} is {value!r}; expected a finite number of 0 or more")


def check_rank(rank: Any, shape: tuple[int, int]) -> None:
    check_count("rank", rank, 1)
    if rank is not None and rank > min(shape):
        raise RankfillError(
            f"rank {rank} is too high: the limit for a {shape[0]} x {shape[1]} matrix is "
            f"{min(shape)}"
        )


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise RankfillError(
            f"rng is {rng!r}; expected a seed of 0 or more, or a generator"
        ) from None


def check_forgetting(value: Any) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise RankfillError(f"forgetting is {value!r}; expected a share from 0 up to, but not, 1")
