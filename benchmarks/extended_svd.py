"""The extended SVD: its time by size, and how diagonal UᵀU gets by the share observed.

python -m benchmarks.extended_svd [--seed SEED]
"""

import argparse
import time

import numpy as np

from rankfill.paper.extended_svd import extended_svd

SIZES = (10, 14, 20, 28, 40, 50, 64)
SHARES = (0.1, 0.35, 0.5, 0.7, 0.9, 0.98, 1.0)
REQUIRED = ("reconstruction", "v_orthonormal", "terms_orthonormal")


def instance(size, p, rng):
    """A Gaussian rank-3 matrix under a Bernoulli mask with at least one entry for each term."""
    matrix = rng.standard_normal((size, 3)) @ rng.standard_normal((3, size))
    while (observed := rng.random((size, size)) < p).sum() < size:
        pass
    return np.where(observed, matrix, np.nan)


def trials(size, p, count, rng):
    """Each trial's seconds, worst required defect and UᵀU defect, and that of plain columns."""
    outcomes = []
    for _ in range(count):
        data = instance(size, p, rng)
        began = time.perf_counter()
        defects = extended_svd(data).defects
        seconds = time.perf_counter() - began
        worst = max(defects[name] for name in REQUIRED)
        outcomes.append((seconds, worst, defects["u_diagonal"], column_defect(data)))
    return np.array(outcomes).T


def column_defect(data):
    """The UᵀU defect of V = I with zeros for the missing entries, empty columns left out."""
    columns = np.nan_to_num(data[:, ~np.isnan(data).all(axis=0)])
    columns /= np.linalg.norm(columns, axis=0)
    return np.linalg.norm(columns.T @ columns - np.eye(columns.shape[1]))


def growth(rng):
    """One share on each side of 1/2, since only the lower one can reach all four properties."""
    print("\n| n | Seconds at p = 0.3 | At p = 0.7 | Worst of three defects |\n|---|---|---|---|")
    medians = []
    for size in SIZES:
        runs = np.array([trials(size, p, 3, rng) for p in (0.3, 0.7)])
        medians.append(np.median(runs[:, 0], axis=1))
        low, high = medians[-1]
        print(f"| {size} | {low:.2f} | {high:.2f} | {runs[:, 1].max():.0e} |", flush=True)
    for first in (2, 4):
        low, high = np.polyfit(np.log(SIZES[first:]), np.log(medians[first:]), 1)[0]
        print(f"| Exponent, {SIZES[first]} to {SIZES[-1]} | {low:.1f} | {high:.1f} | |")


def hard_case(rng):
    seconds, worst, left, plain = trials(50, 0.95, 1, rng)[:, 0]
    print(
        f"\nn = 50, p = 0.95: {seconds:.1f} s, worst of three defects {worst:.0e}, "
        f"UᵀU defect {left:.3g} ({plain:.3g} with V = I)"
    )


def by_share(size, count, rng):
    print(
        f"\n| p, at n = {size} | All four to 1e-8 | Median UᵀU defect | With V = I "
        f"| Worst of the other three | Seconds: median, most |\n{'|---' * 6}|"
    )
    for p in SHARES:
        seconds, worst, left, plain = trials(size, p, count, rng)
        print(
            f"| {p} | {(np.maximum(left, worst) < 1e-8).sum()} of {count} | {np.median(left):.2g} "
            f"| {np.median(plain):.2g} | {worst.max():.0e} "
            f"| {np.median(seconds):.2f}, {seconds.max():.2f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, help="by default a fresh one")
    seed = parser.parse_args().seed
    if seed is None:
        seed = int(np.random.default_rng().integers(10**6))
    print(f"Seed {seed}")
    rng = np.random.default_rng(seed)
    growth(rng)
    by_share(7, 20, rng)
    by_share(20, 10, rng)
    hard_case(rng)


if __name__ == "__main__":
    main()
