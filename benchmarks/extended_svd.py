"""The extended SVD: its time by size, and how diagonal UᵀU gets by the share observed."""

import numpy as np

from benchmarks.common import run_cases, timed
from rankfill.paper.extended_svd import extended_svd

SIZES = (10, 20, 40, 50, 64)
SHARES = (0.1, 0.35, 0.5, 0.7, 0.9, 0.98, 1.0)
REQUIRED = ("reconstruction", "v_orthonormal", "terms_orthonormal")
TARGET = "three defects below 1e-8"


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
        result, seconds = timed(extended_svd, data)
        defects = result.defects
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
    medians = []
    for size in SIZES:
        runs = np.array([trials(size, p, 3, rng) for p in (0.3, 0.7)])
        medians.append(np.median(runs[:, 0], axis=1))
        worst = runs[:, 1].max()
        measured = "{:.2f} s and {:.2f} s; worst defect {:.0e}".format(*medians[-1], worst)
        yield f"n = {size}, p = 0.3 and 0.7", TARGET, measured, worst < 1e-8
    exponents = np.polyfit(np.log(SIZES[1:]), np.log(medians[1:]), 1)[0]
    measured = "{:.1f} and {:.1f}".format(*exponents)
    yield f"exponent, n = {SIZES[1]} to {SIZES[-1]}", "4", measured, exponents.max() <= 4


def hard_case(rng):
    seconds, worst, left, plain = trials(50, 0.95, 1, rng)[:, 0]
    measured = f"{seconds:.1f} s; worst defect {worst:.0e}; UᵀU {left:.3g}, {plain:.3g} with V = I"
    yield "n = 50, p = 0.95", TARGET, measured, worst < 1e-8


def by_share(rng):
    for size, count in ((7, 20), (20, 10)):
        for p in SHARES:
            _, worst, left, plain = trials(size, p, count, rng)
            measured = (
                f"all four in {(np.maximum(left, worst) < 1e-8).sum()} of {count}; median UᵀU "
                f"{np.median(left):.2g}, {np.median(plain):.2g} with V = I; "
                f"worst other defect {worst.max():.0e}"
            )
            yield f"n = {size}, p = {p}", TARGET, measured, worst.max() < 1e-8


if __name__ == "__main__":
    run_cases(__doc__, [growth, hard_case, by_share])
