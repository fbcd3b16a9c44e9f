"""What the benchmarks share: fresh seeds, public data, timing and the table of results."""

import argparse
import os
import secrets
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits


def data_folder():
    """The folder of public data sets named by RANKFILL_DATA, or None."""
    folder = os.environ.get("RANKFILL_DATA")
    return Path(folder) if folder else None


def timed(function, *args, **kwargs):
    """A call's result and its seconds."""
    started = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - started


def run_cases(description, cases):
    """Run the cases named on the command line, or all, with BLAS on one thread.

    A case takes a generator and yields rows of (name, target, measured, whether it is met).
    The exit status is 1 if any target is missed.
    """
    by_name = {case.__name__: case for case in cases}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", help=f"any of: {', '.join(by_name)}")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="default: fresh")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(by_name):
        parser.error(f"no such case: {', '.join(unknown)}")
    print(f"Seed {arguments.seed}\n\n| Case | Target | Measured | |\n|---|---|---|---|")
    all_met = True
    with threadpool_limits(1):
        for number, (name, case) in enumerate(by_name.items()):
            if arguments.cases and name not in arguments.cases:
                continue
            for title, target, measured, met in case(
                np.random.default_rng([arguments.seed, number])
            ):
                print(
                    f"| {title} | {target} | {measured} | {'met' if met else 'MISSED'} |",
                    flush=True,
                )
                all_met &= bool(met)
    raise SystemExit(0 if all_met else 1)
