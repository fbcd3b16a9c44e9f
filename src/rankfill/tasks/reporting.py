"""Say truthfully how a fit went, in the user's units."""

import math

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.core.report import FINISHED, Report, Status
from rankfill.core.wording import counted, listed
from rankfill.solvers.loop import Run
from rankfill.strategy.masks import WELL_SAMPLED
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.rigidity import undetermined, undetermined_when_short
from rankfill.strategy.solution import Solution
from rankfill.strategy.wild import without_cells
from rankfill.tasks.scaling import Scaling

_ADVICE: dict[Status, str] = {
    "exact": "The fit matches every observed entry that can test it.",
    "converged": "The fit converged, with a misfit that it takes for noise.",
    "stalled": "The solver stalled before it converged. Try a lower rank, a penalty, another "
    "solver or another seed.",
    "diverged": "The fit ran away: it grew huge in the gaps. Try learned shrinkage (penalty=None), "
    "a larger penalty or a lower rank.",
    "max_iter": "The iteration limit came before convergence. Raise max_iter.",
    "time_limit": "The time limit came before convergence. Allow more time, or lower the rank.",
}


def build_report(
    backend: Backend, solution: Solution, rank: int, scaling: Scaling, repeats: int, run: Run
) -> Report:
    """Report on a solution at the `rank` that was asked for or learned."""
    wild_cells = solution.wild_cells
    backend = without_cells(backend, wild_cells)
    entries, factors = backend.entries, solution.factors
    too_few = entries.spare(rank) < 0
    exact = solution.status == "exact" and not too_few and entries.values.any()
    used = rank if too_few else factors.rank
    if too_few:
        loose = undetermined_when_short(backend, used, run)
    else:
        loose = solution.loose or undetermined(backend, used, run, factors if exact else None)
    rows, cols = (np.flatnonzero(flags) for flags in loose)
    status, advice = solution.status, solution.note or _ADVICE[solution.status]
    if too_few or _ambiguous(backend, used) or all(flags.all() for flags in loose):
        status, sentences = "underdetermined", [_shortage(entries, rank)]
        if solution.note or solution.status not in FINISHED:
            sentences.append(advice)
    else:
        sentences = [advice, *_caveats(entries, solution, len(rows), len(cols))]
    if solution.status == "exact" and factors.rank < rank:
        sentences.append(f"Rank {factors.rank} is enough to match the entries.")
    if wild_cells:
        sentences.append(
            f"The fit ignores {counted(len(wild_cells), 'wild cell')}, far larger than the rest "
            f"can explain, at (row, column) {listed(wild_cells)}."
        )
    misfit = backend.squares(backend.residuals(factors)) / len(entries)
    return Report(
        status=status,
        message=" ".join(sentences),
        rank=rank,
        oversampling=entries.oversampling(rank),
        estimated_error=scaling.value * math.sqrt(solution.held_out),
        training_error=scaling.value * math.sqrt(misfit),
        noise=scaling.value * math.sqrt(solution.noise * scaling.weight),
        penalty=scaling.penalty * solution.penalty,
        undetermined_rows=rows,
        undetermined_cols=cols,
        repeats=repeats,
        history=tuple(run.history),
        seconds=run.seconds,
        wild_cells=wild_cells,
    )


def _ambiguous(backend: Backend, rank: int) -> bool:
    """With as many equations as unknowns there are several solutions, unless they are linear."""
    return backend.entries.spare(rank) == 0 and bool(Peeling(backend, rank).kept.any())


def _shortage(entries: Entries, rank: int) -> str:
    needed, highest = len(entries) - entries.spare(rank), entries.highest_rank
    cause = (
        f"Too few entries for rank {rank}: it takes at least {needed:,} and there are "
        f"{len(entries):,}"
        if needed > len(entries)
        else f"The entries do not pin down a matrix of rank {rank}"
    )
    lower = min(highest, rank - 1)
    remedy = f", or use rank {lower} or lower" if lower else ""
    return f"{cause}, so the filled values are guesses. Observe more entries{remedy}."


def _caveats(entries: Entries, solution: Solution, n_rows: int, n_cols: int) -> list[str]:
    caveats, rank = [], solution.factors.rank
    if entries.spare(rank) == 0:
        caveats.append("No entry is spare, so any values would have fitted and nothing checks it.")
    elif solution.status == "converged" and entries.oversampling(rank) < WELL_SAMPLED:
        caveats.append(
            "If the data should be exact, the rank is too low or this is a local minimum; "
            "more entries help most."
        )
    if n_rows or n_cols:
        caveats.append(
            f"The entries leave {n_rows:,} of the rows and {n_cols:,} of the columns undetermined "
            "(too few entries, or too few links to the rest); their filled values are guesses."
        )
    return caveats
