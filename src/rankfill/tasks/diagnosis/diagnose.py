"""Tell whether a matrix can be completed."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from rankfill.backends.pool import open_pool
from rankfill.backends.threads import Backend
from rankfill.core.counts import degrees_of_freedom
from rankfill.core.entries import Entries
from rankfill.core.errors import RankfillError
from rankfill.core.factors import Factors
from rankfill.core.report import Progress
from rankfill.solvers.loop import Run
from rankfill.strategy.linearisation import Inconclusive
from rankfill.strategy.rigidity import Framework
from rankfill.tasks.checks import check_count, check_rank, check_size, generator
from rankfill.tasks.complete import complete
from rankfill.tasks.diagnosis.freedom import Freedom, at_values, find_freedom
from rankfill.tasks.diagnosis.pattern import affordable, find_parts, supported_ranks
from rankfill.tasks.diagnosis.result import Diagnosis
from rankfill.tasks.diagnosis.rivals import Rivals, find_rivals
from rankfill.tasks.diagnosis.suggestions import Suggestion, suggest
from rankfill.tasks.inputs import as_observations
from rankfill.tasks.scaling import Scaling

MOST_SUGGESTIONS = 200
# At a given rank the fit only adds to what the mask says, so a hard one is cut short.
_MOST_ITERATIONS = 600


def diagnose(
    data: Any,
    rank: int | None = None,
    *,
    suggestions: int = 10,
    time_limit: float | None = None,
    threads: int | None = None,
    rng: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> Diagnosis:
    """Find out which missing entries the observed ones settle, and what to measure next.

    Parameters
    ----------
    data
        Anything that `complete` takes. Sparse input stays sparse.
    rank
        None uses the rank that `complete` learns.
    suggestions
        The most entries to suggest measuring, up to 200.
    time_limit
        In seconds, half of them for the fit. The result says which tests did not finish.
    threads, rng, progress
        As for `complete`.
    """
    run = Run(generator(rng))
    check_count("suggestions", suggestions, 0)
    check_count("threads", threads, 1)
    check_size("time_limit", time_limit)
    if suggestions is None or suggestions > MOST_SUGGESTIONS:
        raise RankfillError(f"suggestions is {suggestions}; the limit is {MOST_SUGGESTIONS}")
    run.time_limit = math.inf if time_limit is None else time_limit
    observations = as_observations(data)
    entries = Entries.merged(observations)
    check_rank(rank, entries.shape)
    scaling, learned = Scaling.of(entries), rank is None

    report, fitted, exact_rank = None, None, None
    if rank is None or entries.spare(rank) >= 0:
        fit = complete(
            observations,
            rank,
            max_iter=None if learned else _MOST_ITERATIONS,
            time_limit=time_limit and time_limit / 2,
            threads=threads,
            rng=run.rng,
            progress=progress,
        )
        rank, report = fit.rank, fit.report
        used = int(np.count_nonzero(fit.factors.left.any(axis=0)))
        fitted = fit.factors.times(1 / scaling.value).balanced(used) if used else None
        exact_rank = used if report.status == "exact" and not report.wild_cells else None
    rank = int(rank)

    with open_pool(threads) as pool:
        backend = Backend(scaling.scale(entries), pool)
        exact = fitted if exact_rank == rank else None
        freedom, rivals, advice = _test(backend, rank, exact, fitted, suggestions, run)
        passed = freedom is not None and freedom.ways == 0
        highest, limit = supported_ranks(backend, rank if passed else 0, run)
    if rivals.completions is not None:
        first, second = (factors.times(scaling.value) for factors in rivals.completions)
        rivals = rivals._replace(completions=(first, second))
    return Diagnosis(
        entries=entries,
        rank=rank,
        rank_learned=learned,
        highest_rank=highest,
        rank_limit=limit,
        parts=find_parts(entries),
        freedom=freedom,
        rivals=rivals,
        suggestions=advice,
        report=report,
        exact_rank=exact_rank,
        labels=(_labels(data, "index"), _labels(data, "columns")),
    )


def _test(
    backend: Backend, rank: int, exact: Factors | None, fitted: Factors | None, count: int, run: Run
) -> tuple[Freedom | None, Rivals, tuple[Suggestion, ...]]:
    """The local test, the global test and the suggestions, as far as each can be finished."""
    entries = backend.entries
    framework = generic = Framework(backend, rank, run, affordable(entries, rank))
    short = len(entries) < degrees_of_freedom(entries.shape, rank) or any(
        degrees.min() < rank for degrees in entries.degrees
    )
    freedom = None
    advice: tuple[Suggestion, ...] = ()
    rivals = unknown = Rivals(
        "not local" if short else "not run", *generic.split(np.zeros_like(generic.kept))
    )
    with suppress(Inconclusive):
        freedom = find_freedom(generic, from_values=False)
        rivals = find_rivals(backend, generic, freedom.ways == 0, exact, run)
        if rivals.evidence == "second completion" and rivals.completions is not None:
            exact = rivals.completions[0]
        if exact is not None and (special := at_values(generic, backend, exact, run)):
            framework, freedom = special, find_freedom(special, from_values=True)
            # The proof is for generic values, and these are not.
            found = rivals.evidence == "second completion"
            rivals = unknown._replace(
                evidence=rivals.evidence if found else "not local", completions=rivals.completions
            )
    with suppress(Inconclusive):
        advice = suggest(backend, framework, freedom, rivals, fitted, count, run)
    return freedom, rivals, advice


def _labels(data: Any, axis: str) -> list[str] | None:
    """A pandas or Polars table's names along one axis."""
    names = getattr(data, axis, None) if hasattr(data, "columns") else None
    return None if names is None else [str(name) for name in names]
