"""Complete a matrix."""

from typing import Any

import numpy as np

from rankfill.backends.pool import open_pool
from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.core.errors import RankfillError
from rankfill.core.factors import Factors
from rankfill.core.report import Progress
from rankfill.strategy.request import solve
from rankfill.strategy.starts import STARTS
from rankfill.tasks.checks import check_choice, check_rank, generator
from rankfill.tasks.fit import Fit
from rankfill.tasks.inputs import Form, as_observations
from rankfill.tasks.scaling import Scaling
from rankfill.tasks.settings import Settings


def complete(
    data: Any,
    rank: int | None = None,
    *,
    solver: str = "auto",
    init: str | Fit = "auto",
    restarts: int | None = None,
    penalty: float | None = None,
    backend: None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    rng: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> Fit:
    """Fit a low-rank matrix to the observed entries.

    Parameters
    ----------
    data
        An array with NaN in its gaps, a masked array, a SciPy sparse array (whose stored
        entries are observed, zeros too), a pandas or Polars table, or `Observations`.
    rank
        None learns it from the data.
    solver
        "auto", "message-passing", "riemannian", "als", "gauss-newton" or "nuclear". For the
        last, `rank` is only an upper limit, and the entries are met exactly unless `penalty`
        is positive.
    init
        "auto", "rank-one", "refitted", "spectral", "random", or an earlier fit of the same shape.
    restarts
        The most random-norm restarts to make. None decides for you.
    penalty
        None learns the shrinkage, and 0 is plain least squares. Otherwise this is λ, and
        λ/2·(‖U‖² + ‖V‖²) is added to half the weighted squared error.
    backend
        None, for this machine's threads.
    tol
        The relative residual at which a fit counts as exact; 1e-10 by default.
    max_iter, time_limit
        Limits on iterations and seconds, over all stages. The report says if one was reached.
    threads
        By default one for each core. The result does not depend on it.
    rng
        A seed or a generator.
    progress
        Called with a `Step` after every iteration.
    """
    settings = Settings(rank, solver, restarts, penalty, tol, max_iter, time_limit, threads)
    check_choice("backend", backend, (None,))
    run = settings.start_run(generator(rng), progress)
    observations = as_observations(data)
    entries = Entries.merged(observations)
    check_rank(rank, entries.shape)
    with open_pool(threads) as pool:
        scaling = Scaling.of(entries)
        scaled = Backend(scaling.scale(entries), pool)
        request = settings.request(scaling, _start(init, entries.shape, scaling))
        solution = solve(scaled, request, run)
        repeats = observations.n_weighted - len(entries)
        return Fit.of(solution, scaled, scaling, entries, Form.of(data), settings, repeats, run)


def _start(init: str | Fit, shape: tuple[int, int], scaling: Scaling) -> str | Factors:
    if not isinstance(init, Fit):
        check_choice("init", init, ("auto", *STARTS))
        return init
    if init.shape != shape:
        raise RankfillError(f"init is a fit of shape {init.shape}, but the data has shape {shape}")
    return init.factors.times(1 / scaling.value)
