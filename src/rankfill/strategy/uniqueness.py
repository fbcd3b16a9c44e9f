"""Whether a matrix that cannot bend could still jump to a distant second completion.

The proof is Singer and Cucuringu's global test. Every completion of a generic matrix has the
same stresses, so its factors lie in the kernel of each. Where that kernel holds nothing but the
known factors, they are the only ones. The test is sufficient, not necessary; where it fails,
only finding a second completion settles the matter.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Run
from rankfill.strategy.least_squares import HOPEFUL, polish
from rankfill.strategy.linearisation import MOST_STEPS, refine
from rankfill.strategy.rigidity import Framework, following
from rankfill.strategy.starts import random_start

# Several stresses together have a smaller and better conditioned kernel than one.
_STRESSES = 3
# The preconditioner must not magnify a node whose stress is mere rounding error.
_FAINT = 1e-5
# Two solves' rounding error is in the kernel. A free node comes this close once in 1e10.
_TIED = 1e-5
_MOST_LOOSE_UNKNOWNS, _NEWTON_STARTS, _NEWTON_STEPS = 48, 48, 40
_MOST_ATTEMPTS, _MOST_SEARCH_STEPS = 24, 600
# In entries times rank.
_WORK_FOR_ATTEMPTS = 100_000
# As shares of the matrix's size. Past the upper one, a fit may be exact only in the limit.
_DISTINCT, _FINITE = 1e-3, 1e3


def proven_part(framework: Framework, run: Run) -> Flags:
    """The largest set of nodes found on which every completion of a generic matrix agrees."""
    if framework.body.any() and (framework.grown == framework.body).all():
        return framework.grown
    side = framework.core.entries.shorter_side
    factor = framework.factors[side]
    unstressed = run.rng.standard_normal((len(factor), 2))
    if framework.kept.any():
        in_core = framework.split(framework.kept)[side]
        unstressed[in_core] = _into_kernel(framework, side, unstressed[in_core], run)

    def proven_with(seed: Indices) -> Flags:
        known = np.zeros_like(framework.kept)
        tied = framework.split(known)[side]
        tied[:] = following(factor, unstressed, seed, _TIED)[0]
        return framework.reach(known)

    return framework.largest(proven_with, side, np.zeros_like(framework.kept))


def _into_kernel(framework: Framework, side: int, vectors: Floats, run: Run) -> Floats:
    """Remove from vectors over one side of the core whatever a stress would notice."""
    core = framework.core
    stresses = [framework.equations.stress() for _ in range(_STRESSES)]
    ones = np.ones((core.entries.shape[1 - side], 1))
    diagonal = core.multiply(side, np.square(stresses).sum(axis=0), ones) + _FAINT

    def times(dense: Floats) -> Floats:
        pulls = [core.multiply(side, s, core.multiply(1 - side, s, dense)) for s in stresses]
        return np.sum(pulls, axis=0)

    for removed in refine(times, lambda rest: rest / diagonal, times(vectors), MOST_STEPS, run):  # noqa: B007
        pass
    return vectors - removed


def affordable_attempts(backend: Backend, rank: int) -> int:
    """How many starts a search for exact fits may use. 0 if the problem is too large."""
    return min(_WORK_FOR_ATTEMPTS // max(len(backend.entries) * rank, 1), _MOST_ATTEMPTS)


def exact_fits(
    backend: Backend, rank: int, run: Run, anchor: tuple[Factors, Flags] | None = None
) -> Iterator[Factors]:
    """Exact fits from random starts, in which the flagged nodes of an `anchor` are kept."""
    run = replace(run.aside(), max_iter=_MOST_SEARCH_STEPS)
    for attempt in range(affordable_attempts(backend, rank)):
        if run.spent:
            return
        start = random_start(backend, rank, run)
        if anchor is not None and attempt % 4 < 3:
            stacked = np.where(anchor[1][:, None], np.vstack(anchor[0]), np.vstack(start))
            start = Factors(*np.split(stacked, [len(start.left)]))
        outcome = polish(backend, start, run, HOPEFUL)
        if outcome.status == "exact" and outcome.reached.factors.mean_square() < _FINITE**2:
            yield outcome.reached.factors


def second_completion(backend: Backend, first: Factors, proven: Flags, run: Run) -> Factors | None:
    """Another exact fit to entries that `first` fits exactly, if a search finds one."""
    anchor = first.balanced(), proven
    for other in chain(_roots(backend, *anchor, run), exact_fits(backend, first.rank, run, anchor)):
        if difference(first, other).mean_square() > _DISTINCT**2 * first.mean_square():
            return other
    return None


def _roots(backend: Backend, first: Factors, proven: Flags, run: Run) -> Iterator[Factors]:
    """Exact fits that move a few unproven nodes only, by Newton's method from many starts at once.

    Descent tends to slide back to the first fit, where Newton's long steps reach distant roots.
    """
    entries, rank, loose = backend.entries, first.rank, np.flatnonzero(~proven)
    if not proven.any() or len(loose) * rank > _MOST_LOOSE_UNKNOWNS:
        return
    ends = np.stack([entries.rows, len(first.left) + entries.cols])
    touched = ~proven[ends].all(axis=0)
    nodes, places = np.unique(ends[:, touched], return_inverse=True)
    places, moving = places.reshape(2, -1), ~proven[nodes]
    owners = places[:, :, None] == np.flatnonzero(moving)
    stacked = np.vstack(first)
    points = np.tile(stacked[nodes], (_NEWTON_STARTS, 1, 1))
    sizes = run.rng.lognormal(0, 1.5, (_NEWTON_STARTS, len(loose), 1))
    points[:, moving] = sizes * run.rng.standard_normal(points[:, moving].shape)
    for _ in range(_NEWTON_STEPS):
        misfit = entries.values[touched] - points[:, places].prod(axis=1).sum(axis=-1)
        slopes = np.einsum("sen,kser->kenr", owners, points[:, places[::-1]])
        steps = np.linalg.pinv(slopes.reshape(*misfit.shape, -1)) @ misfit[..., None]
        moved = points[:, moving] + steps.reshape(_NEWTON_STARTS, -1, rank)
        points[:, moving] = moved.clip(-_FINITE, _FINITE)
    for point in points:
        stacked[nodes] = point
        fit = Factors(*np.split(stacked.copy(), [len(first.left)]))
        if backend.squares(backend.residuals(fit)) < len(entries) * (10 * run.tol) ** 2:
            yield fit


def difference(first: Factors, second: Factors) -> Factors:
    return first.plus(Factors(-second.left, second.right))
