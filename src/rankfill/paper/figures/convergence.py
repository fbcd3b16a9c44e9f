"""Figure 4: the error step by step at 50 x 50, with ranks 29 and 33."""

import time
from collections import Counter
from functools import cache
from itertools import product
from statistics import median

from rankfill.core.report import Step
from rankfill.paper.figures.trials import METHODS, Mapper, Row, Trial
from rankfill.paper.instances import RECOVERED

SIZE, RANKS = 50, (29, 33)
PERCENT = 90
"""The slides give no share. This one leaves 2% more entries than rank 33 needs."""

_METHODS = [method for method in METHODS if method != "nuclear norm"]


def measure(seed: int, quick: bool, mapper: Mapper) -> list[Row]:
    """One row for each step of each run. Steps that build a start are counted and timed too."""
    numbers = range(1 if quick else 12)
    trials = [Trial(seed, SIZE, rank, PERCENT, number) for rank, number in product(RANKS, numbers)]
    return [row for rows in mapper(trace, list(product(trials, _METHODS))) for row in rows]


def trace(job: tuple[Trial, str]) -> list[Row]:
    trial, method = job
    _load_kernels()
    steps: list[tuple[Step, float]] = []
    started = time.process_time()
    error = trial.error(method, lambda step: steps.append((step, time.process_time() - started)))
    return [
        {"rank": trial.rank, "method": method, "trial": trial.number, "iteration": number}
        | {"in rank-one start": step.rank < trial.rank}
        | {"seconds": seconds, "error": step.error, "recovered": error < RECOVERED}
        for number, (step, seconds) in enumerate(steps, start=1)
    ]


@cache
def _load_kernels() -> None:
    """So that no run is charged for compiling."""
    for method in _METHODS:
        Trial(0, 12, 6, 90, 0).error(method)


def summary(rows: list[Row]) -> str:
    ends = {(row["rank"], row["method"], row["trial"]): row for row in rows}.values()
    early = Counter(
        (row["rank"], row["method"], row["trial"]) for row in rows if row["in rank-one start"]
    )
    lines = []
    for rank, method in product(RANKS, _METHODS):
        runs = [end for end in ends if (end["rank"], end["method"]) == (rank, method)]
        good = [end for end in runs if end["recovered"]]
        line = f"Rank {rank}, {method}: {len(good)} of {len(runs)} recovered"
        if good:
            steps, seconds = (median(end[key] for end in good) for key in ("iteration", "seconds"))
            line += f", in a median of {steps:.0f} steps and {seconds:.3f} s"
            if first := median(early[rank, method, end["trial"]] for end in good):
                line += f" ({first:.0f} steps for the start)"
        lines.append(f"{line}.")
    return "\n".join(lines)
