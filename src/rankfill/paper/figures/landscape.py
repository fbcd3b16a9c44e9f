"""Figure 3: a slice of the squared error under several norms."""

import numpy as np
from scipy.ndimage import minimum_filter

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import Entries
from rankfill.core.factors import Factors
from rankfill.paper.figures.trials import Mapper, Row
from rankfill.paper.instances import random_instance
from rankfill.solvers.loop import Run
from rankfill.solvers.random_norms import random_norm
from rankfill.strategy.least_squares import HASTY, THOROUGH, polish
from rankfill.strategy.starts import random_start

SIZE, RANK, OVERSAMPLING = 12, 2, 2.0
SPREAD = 1.0
_RANDOM_NORMS = 3
_TRIES = 12


def measure(seed: int, quick: bool, mapper: Mapper) -> list[Row]:
    """One row for each norm and each point of a plane of column spaces.

    The hidden matrix lies at (0, 0), and a local minimum of the whole problem at (1, 0). The
    second axis is the way in which the first random norm pushes that minimum.
    """
    rng = np.random.default_rng([seed, 3])
    entries, origin, trap = _problem_with_a_trap(rng)
    norms = {"Ω": entries}
    norms |= {f"Ψ{k + 1}": random_norm(entries, rng, SPREAD) for k in range(_RANDOM_NORMS)}
    pushed = polish(Backend(norms["Ψ1"]), trap, Run(rng), HASTY).reached.factors
    across, up = _offset(trap, origin), _offset(pushed, origin)
    up -= across * np.vdot(up, across) / np.vdot(across, across)
    up *= np.linalg.norm(across) / np.linalg.norm(up)
    steps = 20 if quick else 40
    x, y = np.meshgrid(
        np.arange(-steps // 2, 2 * steps + 1) / steps, np.arange(-steps, steps + 1) / steps
    )
    spaces = origin + x[..., None, None] * across + y[..., None, None] * up
    rows: list[Row] = []
    for name, weighted in norms.items():
        errors = least_errors(weighted, spaces)
        lowest = errors == minimum_filter(errors, 5, mode="constant", cval=-1)
        rows += [
            {"norm": name, "x": x[at], "y": y[at], "error": errors[at], "minimum": lowest[at]}
            for at in np.ndindex(x.shape)
        ]
    return rows


def least_errors(entries: Entries, spaces: Floats) -> Floats:
    """The least weighted squared error within each column space, over that of zero."""
    roots, matrix = np.zeros((2, *entries.shape))
    roots[entries.rows, entries.cols] = np.sqrt(entries.weights)
    matrix[entries.rows, entries.cols] = entries.values
    targets = (roots * matrix).T[..., None]
    bases = np.linalg.qr(roots.T[..., None] * spaces[..., None, :, :]).Q
    residuals = targets - bases @ (bases.mT @ targets)
    return np.square(residuals).sum(axis=(-3, -2, -1)) / np.square(targets).sum()


def _problem_with_a_trap(rng: np.random.Generator) -> tuple[Entries, Floats, Factors]:
    """Entries, their column space, and a local minimum whose basin is wide enough to draw."""
    sides = 1 + np.outer([-1, 1], np.linspace(0, 0.3, 7))[..., None, None]
    while True:
        instance = random_instance((SIZE, SIZE), RANK, OVERSAMPLING, rng)
        entries, origin = Entries.merged(instance.data), np.linalg.qr(instance.left).Q
        backend, run = Backend(entries), Run(rng)
        for _ in range(_TRIES):
            status, reached = polish(backend, random_start(backend, RANK, run), run, THOROUGH)
            if status == "converged":
                slopes = least_errors(entries, origin + sides * _offset(reached.factors, origin))
                if (np.diff(slopes) > 0).all():
                    return entries, origin, reached.factors


def _offset(factors: Factors, origin: Floats) -> Floats:
    """From an orthonormal `origin` to the closest orthonormal basis of the column space."""
    basis = np.linalg.qr(factors.left).Q
    u, _, vt = np.linalg.svd(basis.T @ origin)
    return basis @ u @ vt - origin


def summary(rows: list[Row]) -> str:
    minima: dict[str, list[str]] = {}
    for row in rows:
        if row["minimum"]:
            minima.setdefault(row["norm"], []).append(f"({row['x']:g}, {row['y']:g})")
    listed = "; ".join(f"{norm} {' '.join(places)}" for norm, places in minima.items())
    return f"Minima within the plane: {listed}."
