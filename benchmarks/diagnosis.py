"""How often `diagnose` reaches a verdict, how good its advice is, and how long it takes."""

from collections import Counter

import numpy as np

import rankfill as rf
from benchmarks.common import run_cases, timed
from rankfill.paper.instances import random_instance


def verdicts(rng):
    """Near the counting limit, where the local and the global answer can differ."""
    for size, rank, oversampling in ((20, 2, 1.1), (20, 5, 1.1)):
        answers, seconds = Counter(), []
        for _ in range(100):
            data = random_instance((size, size), rank, oversampling, rng).data
            found, took = timed(rf.diagnose, data, rank)
            answers[found.rivals.evidence] += 1
            seconds.append(took)
        open_cases = 100 - answers["proof"] - answers["not local"] - answers["second completion"]
        yield (
            f"100 masks, {size}², rank {rank}, oversampling {oversampling}",
            "90 decided",
            f"{dict(answers)}; median {np.median(seconds):.2g} s",
            open_cases <= 10,
        )


def advice(rng):
    """Freedoms left after measuring as many entries as there were freedoms."""
    instance = random_instance((1000, 1000), 5, 1.2, rng, repaired=False)
    full, data = instance.left @ instance.right.T, instance.data
    found = rf.diagnose(data, 5, suggestions=200)
    advised = [cell.row * 1000 + cell.col for cell in found.suggestions]
    known = data.rows * 1000 + data.cols
    random = rng.choice(np.setdiff1d(np.arange(full.size), known), len(advised), replace=False)
    left = []
    for extra in (advised, random):
        rows, cols = np.divmod(np.concatenate([known, extra]), 1000)
        more = rf.Observations(rows, cols, full[rows, cols], full.shape)
        left.append(rf.diagnose(more, 5).freedom.ways)
    yield (
        f"1000², rank 5, {found.freedom.ways} freedoms, {len(advised)} entries measured",
        "none left",
        f"{left[0]} left by suggested entries, {left[1]} by random ones",
        left[0] == 0,
    )


def speed(rng):
    rf.diagnose(random_instance((30, 30), 3, 1.2, rng, repaired=False).data)
    for shape, rank, oversampling, limit in (
        ((1000, 1000), 5, 3.0, 3),
        ((1000, 1000), 5, 1.05, 3),
        ((200_000, 100_000), 2, 2.0, 60),
    ):
        data = random_instance(shape, rank, oversampling, rng, repaired=oversampling < 2).data
        _, seconds = timed(rf.diagnose, data, rank, threads=1)
        title = f"{shape[0]:,} x {shape[1]:,}, rank {rank}, {len(data):,} entries"
        yield title, f"{limit} s", f"{seconds:.2g} s", seconds < limit


if __name__ == "__main__":
    run_cases(__doc__, [verdicts, advice, speed])
