"""Figure 1: how often each method recovers the matrix, by rank and share observed."""

from itertools import product

import numpy as np

from rankfill.core.entries import Entries
from rankfill.paper.figures.trials import METHODS, Mapper, Row, Trial
from rankfill.paper.instances import RECOVERED

SIZE = 30


def measure(seed: int, quick: bool, mapper: Mapper) -> list[Row]:
    """One row for each cell, with each method's count of recoveries."""
    percents = range(15, 100, 10) if quick else range(10, 100, 5)
    ranks, n_trials = (range(1, 24, 2), 2) if quick else (range(1, 24), 6)
    cells = list(product(percents, ranks))
    trials = [
        Trial(seed, SIZE, rank, percent, k) for percent, rank in cells for k in range(n_trials)
    ]
    counts = np.reshape(mapper(recoveries, trials), (len(cells), n_trials, -1)).sum(axis=1)
    return [
        {"size": SIZE, "p": percent / 100, "rank": rank, "trials": n_trials}
        | dict(zip(("possible", *METHODS), cell.tolist(), strict=True))
        for (percent, rank), cell in zip(cells, counts, strict=True)
    ]


def recoveries(trial: Trial) -> list[bool]:
    """Whether counting allows a recovery, then whether each method makes one."""
    entries = Entries.merged(trial.instance().data)
    thinnest = min(degrees.min() for degrees in entries.degrees)
    if entries.spare(trial.rank) < 0 or thinnest < trial.rank:
        # Infinitely many matrices of this rank match, so no method is run.
        return [False] * (1 + len(METHODS))
    return [True, *(trial.error(method) < RECOVERED for method in METHODS)]


def summary(rows: list[Row]) -> str:
    totals = {name: sum(row[name] for row in rows) for name in ("possible", *METHODS)}
    behind = [row for row in rows if row["auto"] < max(row[name] for name in METHODS)]
    return (
        f"Of {totals.pop('possible')} instances that counting allows, recovered: "
        f"{', '.join(f'{name} {count}' for name, count in totals.items())}. "
        f"Cells where another method recovers and auto never does: "
        f"{sum(not row['auto'] for row in behind)}; where one recovers more often: {len(behind)}."
    )
