"""The search for the best use of random norms (Ψ), and of refitting earlier rank-one terms.

Each recipe gets the same instances and the same processor time for each. It descends from a
first start and then, until the fit is exact or time is up, from one further start after another.
`search` compares many recipes on one set of seeds. `report` runs a few, fixed beforehand, on
another.
"""

import argparse
import secrets
import time
from functools import cache, partial
from itertools import count, repeat
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.paper.instances import RECOVERED, random_instance
from rankfill.solvers.loop import Patience, Run, iterate
from rankfill.solvers.random_norms import random_norm
from rankfill.solvers.riemannian import Riemannian
from rankfill.strategy.least_squares import HOPEFUL, fresh_starts, polish
from rankfill.strategy.starts import (
    anneal,
    random_norm_start,
    random_start,
    rank_one_start,
    refitted_start,
    spectral_start,
)
from rankfill.tasks.scaling import Scaling


class Timed(Run):
    """A run on processor time, which other programs do not disturb."""

    @property
    def seconds(self):
        return time.process_time() - self.started


def conjugate_gradients(backend, start, run, steps=5000):
    return iterate(Riemannian(backend, start), run, Patience(steps, window=20, gain=0.05))


def gauss_newton(backend, start, run, steps=HOPEFUL.steps):
    return polish(backend, start, run, HOPEFUL._replace(steps=steps))


def log_normal(spread):
    return partial(random_norm, spread=spread)


def drawn(draw):
    def norm(entries, rng):
        weights = draw(rng, len(entries))
        return entries.with_weights(weights / weights.mean())

    return norm


UNIFORM = drawn(lambda rng, size: 1 - rng.random(size))
EXPONENTIAL = drawn(lambda rng, size: rng.exponential(size=size))
DROPOUT = drawn(lambda rng, size: np.where(rng.random(size) < 0.2, 1e-3, 1.0))


# A further start is a function of the back end, the last fit, the run and the descent.
def go_on(backend, last, run, descend):
    return last


def afresh(start, norm=None):
    def further(backend, last, run, descend):
        weighted = backend.on(norm(backend.entries, run.rng)) if norm else backend
        return start(weighted, last.rank, run)

    return further


def in_place(norm, steps, draws=1):
    def further(backend, last, run, descend):
        for _ in range(draws):
            weighted = backend.on(norm(backend.entries, run.rng))
            last = descend(weighted, last, run, steps).reached.factors
        return last

    return further


def redrawn(norm, every=1, sweeps=60):
    def further(backend, last, run, descend):
        draws = (norm(backend.entries, run.rng) for _ in count())
        norms = (held for draw in draws for held in repeat(draw, every))
        return random_norm_start(backend, last.rank, run, norms, sweeps)

    return further


def annealed(backend, rank, run):
    return anneal(backend, rank, run).reached.factors


def usual(backend, rank, run):
    return next(fresh_starts(backend, rank, run))


def more_usual(backend, last, run, descend):
    if not hasattr(run, "starts"):
        run.starts = (start for _ in count() for start in fresh_starts(backend, last.rank, run))
    return next(run.starts)


FURTHER = {
    "no Ψ: go on": go_on,
    "no Ψ: random starts": afresh(random_start),
    "no Ψ: annealed starts": afresh(annealed),
    "no Ψ: the starts of auto": more_usual,
    "no Ψ: the sweeps below, evenly weighted": redrawn(log_normal(0)),
    "in place, spread 1": in_place(log_normal(1), 100),
    "in place, spread 2": in_place(log_normal(2), 100),
    "in place, uniform": in_place(UNIFORM, 100),
    "in place, dropout": in_place(DROPOUT, 30),
    "in place, spread 2, redrawn every 5 steps": in_place(log_normal(2), 5, 10),
    "rank-one stage again, spread 0.5": afresh(rank_one_start, log_normal(0.5)),
    "rank-one stage again, spread 1": afresh(rank_one_start, log_normal(1)),
    "refitted stage again, spread 1": afresh(refitted_start, log_normal(1)),
    "sweeps, one Ψ, spread 2": redrawn(log_normal(2), every=60),
    "sweeps, new Ψ every 10, spread 2": redrawn(log_normal(2), every=10),
    "sweeps, new Ψ each, spread 1": redrawn(log_normal(1)),
    "sweeps, new Ψ each, spread 2": afresh(random_norm_start),
    "sweeps, new Ψ each, spread 3": redrawn(log_normal(3)),
    "sweeps, new Ψ each, exponential": redrawn(EXPONENTIAL),
    "sweeps, new Ψ each, dropout": redrawn(DROPOUT),
    "20 sweeps, new Ψ each, spread 2": redrawn(log_normal(2), sweeps=20),
    "150 sweeps, new Ψ each, spread 2": redrawn(log_normal(2), sweeps=150),
}
FIRST = {
    "random": random_start,
    "spectral": spectral_start,
    "rank-one": rank_one_start,
    "refitted without shrinkage": partial(refitted_start, firmness=0),
    "refitted": refitted_start,
    "refitted in 10 sweeps": partial(refitted_start, sweeps=10),
    "auto's": usual,
}
CONTROL = "no Ψ: the starts of auto"
REPORTED_FIRST = [
    "random",
    "spectral",
    "rank-one",
    "refitted without shrinkage",
    "refitted",
    "auto's",
]
REPORTED_FURTHER = [
    "no Ψ: go on",
    CONTROL,
    "in place, spread 2",
    "rank-one stage again, spread 0.5",
    "sweeps, new Ψ each, spread 2",
]


class Contest(NamedTuple):
    descend: object
    first: str
    oversampling: tuple[float, float]
    seconds: float


CONTESTS = {
    "riemannian": Contest(conjugate_gradients, "rank-one", (1.1, 1.6), 0.2),
    "gauss-newton": Contest(gauss_newton, "auto's", (1.03, 1.2), 0.15),
}


@cache
def first_descent(contest, first, seed):
    """Recipes with the same first start share its descent, and each is charged for it."""
    rng = np.random.default_rng(seed)
    while True:
        size, rank = int(rng.choice([20, 30])), int(rng.integers(2, 11))
        oversampling = rng.uniform(*contest.oversampling)
        if size * (rank + 1) <= oversampling * rank * (2 * size - rank) < 0.95 * size**2:
            break
    instance = random_instance((size, size), rank, oversampling, rng)
    scaling = Scaling.of(entries := Entries.merged(instance.data))
    backend = Backend(scaling.scale(entries))
    run = Timed(rng, tol=1e-8, time_limit=contest.seconds, started=time.process_time())
    outcome = contest.descend(backend, FIRST[first](backend, rank, run), run)
    return backend, outcome, run.seconds, lambda found: instance.error(found.times(scaling.value))


def recovers(contest, first, further, seed):
    backend, outcome, spent, error = first_descent(contest, first, seed)
    rng, started = np.random.default_rng([*seed, 1]), time.process_time() - spent
    run = Timed(rng, tol=1e-8, time_limit=contest.seconds, started=started)
    while further and outcome.status != "exact" and not run.spent:
        start = FURTHER[further](backend, outcome.reached.factors, run, contest.descend)
        if (new := contest.descend(backend, start, run)).status != "diverged":
            outcome = new
    return error(outcome.reached.factors) < RECOVERED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["search", "report"])
    parser.add_argument("solvers", nargs="*", help=f"any of: {', '.join(CONTESTS)}")
    parser.add_argument("--instances", type=int, help="default: 100 to search, 300 to report")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="default: fresh")
    arguments = parser.parse_args()
    if unknown := set(arguments.solvers) - set(CONTESTS):
        parser.error(f"no such solver: {', '.join(unknown)}")
    searching = arguments.stage == "search"
    size = arguments.instances or (100 if searching else 300)
    seeds = [(arguments.seed, int(searching), number) for number in range(size)]
    for name in arguments.solvers or CONTESTS:
        contest = CONTESTS[name]
        for first in FIRST:  # Load the kernels before any clock starts.
            first_descent(contest._replace(seconds=60), first, (0, 2, 0))
        print(f"\n{name}, seed {arguments.seed}, {contest.seconds} s for each of {size} instances")
        recipes = [(first, None) for first in (FIRST if searching else REPORTED_FIRST)]
        recipes += [(contest.first, then) for then in (FURTHER if searching else REPORTED_FURTHER)]
        results = {
            recipe: np.array([recovers(contest, *recipe, seed) for seed in seeds])
            for recipe in recipes
        }
        control = results[contest.first, CONTROL]
        print(f"\n| First start | Then | Recovered | Won, lost against '{CONTROL}' |")
        print("|---|---|---|---|")
        for (first, further), won in results.items():
            paired = f"{(won & ~control).sum()}, {(control & ~won).sum()}"
            print(f"| {first} | {further or 'stop'} | {won.sum()} | {paired} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
