"""The paper's random norms: reweighting moves local minima, while an exact fit stays put."""

from collections.abc import Callable

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Outcome, Run

_SPREAD = 2.0

Descent = Callable[[Backend, Factors, bool], Outcome]
"""Runs a solver from a start; only briefly, if the flag is set."""


def random_norm(entries: Entries, rng: np.random.Generator, spread: float = _SPREAD) -> Entries:
    """The same entries, with each weight multiplied by a log-normal Ψ."""
    weights = entries.weights * rng.lognormal(0.0, spread, len(entries))
    return entries.with_weights(weights / weights.mean())


def restart(backend: Backend, outcome: Outcome, descend: Descent, count: int, run: Run) -> Outcome:
    """Up to `count` times, descend under a random norm and then under the user's own."""
    for _ in range(count):
        if outcome.status == "exact" or run.spent:
            break
        moved = descend(
            backend.on(random_norm(backend.entries, run.rng)), outcome.reached.factors, True
        )
        if run.spent:
            break
        outcome = better(outcome, descend(backend, moved.reached.factors, False))
    return outcome


def better(old: Outcome, new: Outcome) -> Outcome:
    """The lower of two outcomes of one objective. One that ran away is the last resort."""
    return min(old, new, key=lambda outcome: (outcome.status == "diverged", outcome.reached.score))
