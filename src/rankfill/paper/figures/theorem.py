"""Figure 2: where Theorem 1's condition holds, and where the rank-one start really is close."""

from itertools import product

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.paper.check_start import check_start
from rankfill.paper.figures.trials import Mapper, Row, Trial
from rankfill.solvers.loop import Run
from rankfill.strategy.starts import rank_one_start

SIZE = 20


def measure(seed: int, quick: bool, mapper: Mapper) -> list[Row]:
    """One row for each cell. `check_start` is slow, so it sees only the first few trials."""
    percents = range(15, 100, 20) if quick else range(15, 100, 10)
    ranks, n_trials, n_checked = (range(1, 11, 3), 5, 1) if quick else (range(1, 11), 20, 2)
    rows: list[Row] = []
    cells = list(product(percents, ranks))
    trials = [[Trial(seed, SIZE, rank, p, k) for k in range(n_trials)] for p, rank in cells]
    distances = np.reshape(mapper(distance, [t for cell in trials for t in cell]), (-1, n_trials))
    checks = np.reshape(
        mapper(verdicts, [t for cell in trials for t in cell[:n_checked]]), (-1, n_checked, 2)
    )
    for (percent, rank), truth, check in zip(cells, distances, checks, strict=True):
        holds, seems_closer = check.T
        rows.append(
            {"size": SIZE, "p": percent / 100, "rank": rank, "trials": n_trials}
            | {"closer": int((truth < 1).sum()), "median distance": float(np.median(truth))}
            | {"checked": n_checked, "condition holds": int(holds.sum())}
            | {"held-out says closer": int(seems_closer.sum())}
            | {"held-out is right": int((seems_closer == (truth[:n_checked] < 1)).sum())}
        )
    return rows


def distance(trial: Trial) -> float:
    """From the start to the hidden matrix, over the distance from zero."""
    instance = trial.instance()
    backend = Backend(Entries.merged(instance.data))
    return instance.error(rank_one_start(backend, trial.rank, Run(trial.rng())))


def verdicts(trial: Trial) -> tuple[bool, bool]:
    check = check_start(trial.instance().data, trial.rank, rng=trial.rng())
    return bool(check.holds), check.closer


def summary(rows: list[Row]) -> str:
    total = {name: sum(row[name] for row in rows) for name in rows[0]}
    return (
        f"The condition holds on {total['condition holds']} of {total['checked']} instances. "
        f"The start is closer than zero on {total['closer']} of {total['trials']}. "
        f"The held-out check is right on {total['held-out is right']} of {total['checked']}."
    )
