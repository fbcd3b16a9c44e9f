"""The missing entries most worth measuring, each chosen given those before it."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np

from rankfill.backends.threads import Backend, predict
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.loop import Run
from rankfill.strategy.rigidity import STILL, Framework
from rankfill.strategy.uniqueness import difference
from rankfill.tasks.diagnosis.freedom import Freedom, motions
from rankfill.tasks.diagnosis.pattern import observed
from rankfill.tasks.diagnosis.rivals import Rivals

_MOST_CANDIDATES = 40_000
_INDEPENDENT = 100 * STILL
_RIDGE = 1e-3

Reason = Literal["freedom", "rival", "uncertainty"]


class Suggestion(NamedTuple):
    row: int
    col: int
    reason: Reason
    """It removes a "freedom", tests for a "rival" completion, or has most "uncertainty"."""


def suggest(
    backend: Backend,
    framework: Framework,
    freedom: Freedom | None,
    rivals: Rivals,
    fitted: Factors | None,
    count: int,
    run: Run,
) -> tuple[Suggestion, ...]:
    if freedom is not None and freedom.ways:
        return tuple(_removing_freedom(framework, freedom, count, run))
    # Without a fit, generic factors still show where the mask is thin.
    factors = (fitted or framework.factors).balanced()
    picks = chain(
        _against_rivals(backend.entries, rivals, count, run),
        _least_certain(backend, factors, count, run),
    )
    distinct: dict[tuple[int, int], Suggestion] = {}
    for pick in islice(picks, count + 1):
        distinct.setdefault((pick.row, pick.col), pick)
    return tuple(distinct.values())[:count]


def _removing_freedom(
    framework: Framework, freedom: Freedom, count: int, run: Run
) -> Iterator[Suggestion]:
    """Each removes one freedom that the earlier ones leave, and no entry can remove two.

    The rows and columns nearest to joining the fixed block come first.
    """
    entries, fixed = framework.entries, (freedom.fixed_rows, freedom.fixed_cols)
    links = (
        np.bincount(entries.rows, fixed[COLS][entries.cols], entries.shape[ROWS]),
        np.bincount(entries.cols, fixed[ROWS][entries.rows], entries.shape[COLS]),
    )
    # The fraction breaks ties the same way for all of a node's cells, so that it gets finished.
    urgency = [
        np.where(flags, 0, 1 + linked + run.rng.random(len(flags)))
        for flags, linked in zip(fixed, links, strict=True)
    ]
    rows, cols = _candidates(entries, urgency, count + framework.rank, run)
    joins = fixed[ROWS][rows] | fixed[COLS][cols]
    order = np.lexsort((-urgency[ROWS][rows] - urgency[COLS][cols], ~joins))
    order = order[~freedom.is_still(rows[order], cols[order])]
    rows, cols = rows[order], cols[order]
    wanted = min(count, freedom.ways) if freedom.all_counted else count
    moves = chain(freedom.moves, (framework.draw_move() for _ in range(wanted)))
    changes = motions(freedom.factors, moves, rows, cols).T
    for _ in range(wanted):
        sizes = np.linalg.norm(changes, axis=1)
        if sizes.max(initial=0) < _INDEPENDENT:
            return
        # A pick that barely moves would blur the test of the later ones.
        pick = int(np.argmax(sizes >= max(_INDEPENDENT, sizes.max() / 1000)))
        yield Suggestion(int(rows[pick]), int(cols[pick]), "freedom")
        direction = changes[pick] / sizes[pick]
        changes -= np.outer(changes @ direction, direction)


def _against_rivals(entries: Entries, rivals: Rivals, count: int, run: Run) -> Iterator[Suggestion]:
    """The cell where two completions differ most, or one that ties in the unproven nodes."""
    if rivals.evidence in ("proof", "not run"):
        return
    doubt = [np.where(flags, 0.0, 1.0) for flags in (rivals.proven_rows, rivals.proven_cols)]
    rows, cols = _candidates(entries, doubt, count, run)
    scores = doubt[ROWS][rows] + doubt[COLS][cols]
    if rivals.completions is not None:
        scores = np.abs(predict(difference(*rivals.completions), rows, cols))
    if scores.any():
        yield Suggestion(int(rows[scores.argmax()]), int(cols[scores.argmax()]), "rival")


def _least_certain(
    backend: Backend, factors: Factors, count: int, run: Run
) -> Iterator[Suggestion]:
    """By the variance that a cell has from its row's fit and from its column's."""
    rank = factors.rank
    prior = Prior.ridge(rank, _RIDGE * factors.strengths()[0])
    covariances = [
        backend.solve(side, factors[1 - side], prior, keep_covariances=True).covariances[..., :rank]
        for side in (ROWS, COLS)
    ]
    typical = [
        np.einsum("nij,ij->n", covariances[side], factors[1 - side].T @ factors[1 - side])
        for side in (ROWS, COLS)
    ]
    cells = _candidates(backend.entries, typical, count, run)
    variances = np.zeros((2, len(cells[ROWS])))

    def refresh(side: int, node: int) -> None:
        places = np.flatnonzero(cells[side] == node)
        others = factors[1 - side][cells[1 - side][places]]
        variances[side, places] = np.einsum("er,er->e", others @ covariances[side][node], others)

    for side in (ROWS, COLS):
        for node in np.unique(cells[side]):
            refresh(side, node)
    left: Flags = np.ones(len(cells[ROWS]), bool)
    while left.any():
        pick = int(np.where(left, variances.sum(axis=0), -np.inf).argmax())
        left[pick], at = False, (int(cells[ROWS][pick]), int(cells[COLS][pick]))
        yield Suggestion(*at, "uncertainty")
        for side in (ROWS, COLS):
            gain = covariances[side][at[side]] @ factors[1 - side][at[1 - side]]
            covariances[side][at[side]] -= np.outer(gain, gain) / (1 + variances[side, pick])
            refresh(side, at[side])


def _candidates(
    entries: Entries, urgency: list[Floats], least: int, run: Run
) -> tuple[Indices, Indices]:
    """Every missing cell or, of too many, those among the most urgent and some random nodes."""
    sizes = list(entries.shape)
    if sizes[ROWS] * sizes[COLS] - len(entries) > _MOST_CANDIDATES:
        short = entries.shorter_side
        sizes[short] = max(min(sizes[short], int(_MOST_CANDIDATES**0.5)), 2 * least)
        sizes[1 - short] = max(_MOST_CANDIDATES // sizes[short], 2 * least)
    nodes = []
    for scores, size in zip(urgency, sizes, strict=True):
        shuffled = run.rng.permutation(len(scores))
        ranked = shuffled[np.argsort(-scores[shuffled], kind="stable")]
        rest = run.rng.permutation(ranked[size // 2 :])[: size - size // 2]
        nodes.append(np.concatenate([ranked[: size // 2], rest]))
    rows, cols = (grid.ravel() for grid in np.meshgrid(*nodes, indexing="ij"))
    missing = ~observed(entries, rows, cols)
    return rows[missing], cols[missing]
