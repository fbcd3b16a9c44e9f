"""The global test: prove that there is no distant second completion, or find one."""

from typing import Literal, NamedTuple

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags
from rankfill.core.factors import Factors
from rankfill.core.wording import counted
from rankfill.solvers.loop import Run
from rankfill.strategy.linearisation import Effort, Inconclusive
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.rigidity import Framework
from rankfill.strategy.uniqueness import (
    affordable_attempts,
    exact_fits,
    proven_part,
    second_completion,
)

Evidence = Literal[
    "proof", "not local", "second completion", "second for other values", "none found",
    "not searched", "not run",
]  # fmt: skip


class Rivals(NamedTuple):
    """What is known about completions other than the nearby ones."""

    evidence: Evidence
    proven_rows: Flags
    proven_cols: Flags
    """With `proven_rows`, a block on which all completions of a generic matrix agree."""
    completions: tuple[Factors, Factors] | None = None
    """Two different exact fits, in the units of the scaled entries."""

    def __repr__(self) -> str:
        rows, cols = (
            counted(self.proven_rows.sum(), "row"),
            counted(self.proven_cols.sum(), "column"),
        )
        return f"Rivals({self.evidence!r}; proven: {rows}, {cols})"


def find_rivals(
    backend: Backend, generic: Framework, rigid: bool, exact: Factors | None, run: Run
) -> Rivals:
    """`rigid` is the local test's answer, and `exact` an exact fit of the framework's rank."""
    nothing = np.zeros_like(generic.kept)
    try:
        proven = proven_part(generic, run)
        if rigid and not proven.all() and affordable_attempts(backend, generic.rank):
            # Unlucky factors can drown a proof in rounding error, and any one proof will do.
            again = Framework(backend, generic.rank, run, Effort())
            proven = max(proven, proven_part(again, run), key=np.count_nonzero)
    except Inconclusive:
        return Rivals("not run" if rigid else "not local", *generic.split(nothing))
    block = generic.split(proven)
    if not rigid or proven.all():
        return Rivals("proof" if rigid else "not local", *block)
    if not affordable_attempts(generic.core if generic.kept.any() else backend, generic.rank):
        return Rivals("not searched", *block)
    if not generic.kept.any():
        return Rivals("none found", *block)
    first = (
        generic.restrict(exact)
        if exact
        else next(exact_fits(generic.core, generic.rank, run), None)
    )
    evidence: Evidence = "second completion"
    if first is None:  # No matrix of this rank seems to have these values, so take one that has.
        first, evidence = generic.factors.times(generic.rank**-0.5), "second for other values"
        backend = backend.on(backend.entries.with_values(backend.sample(first)))
        first = generic.restrict(first)
    peeling = Peeling(backend, generic.rank)
    second = second_completion(peeling.core, first, proven[peeling.kept], run)
    if second is None:
        return Rivals("not searched" if run.spent else "none found", *block)
    return Rivals(evidence, *block, (peeling.extend(first), peeling.extend(second)))
