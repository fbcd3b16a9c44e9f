"""Complete a matrix."""

from typing import Any

import numpy as np

from rankfill.backends.exchange import backend_for
from rankfill.backends.footprint import require_for_completion
from rankfill.core.entries import Entries
from rankfill.core.errors import RankfillError
from rankfill.core.factors import Factors
from rankfill.core.report import Progress
from rankfill.solvers.journal import Keeper
from rankfill.strategy.canonical import MOST_ARRANGED
from rankfill.strategy.request import solve
from rankfill.strategy.starts import STARTS
from rankfill.tasks.checks import check_choice, check_rank, generator
from rankfill.tasks.fit import Fit
from rankfill.tasks.inputs import Form, as_observations
from rankfill.tasks.placement import check_backend, is_afar, open_home
from rankfill.tasks.resuming import check_checkpoint, resuming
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
    backend: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    rng: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
    checkpoint: Keeper | None = None,
) -> Fit:
    """Fit a low-rank matrix to the observed entries.

    Parameters
    ----------
    data
        An array with NaN in its gaps, a masked array, a SciPy sparse array (whose stored
        entries are observed, zeros too), a pandas or Polars table, or `Observations`. With a
        Dask backend also a Dask frame or the path of Parquet files, which stay on the workers.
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
        None, for this machine's threads, or a Dask client.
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
    checkpoint
        A `Checkpoint`, from which the same call resumes if it is cut short.
    """
    settings = Settings(rank, solver, restarts, penalty, tol, max_iter, time_limit, threads)
    check_backend(backend)
    check_checkpoint(checkpoint)
    run = settings.start_run(generator(rng), progress)
    with open_home(backend, threads) as home:
        entries, repeats, form = _read(data, settings, home)
        check_rank(rank, entries.shape)
        require_for_completion(entries, rank or 1, home)
        scaling = Scaling.of(entries)
        scaled = backend_for(scaling.scale(entries), home)
        request = settings.request(scaling, _start(init, entries.shape, scaling))
        start = request.init if isinstance(request.init, Factors) else [request.init]
        with resuming(checkpoint, run, scaled, request._replace(init=""), *start, home.n_places):
            solution = solve(scaled, request, run)
            return Fit.of(solution, scaled, scaling, entries, form, settings, repeats, run)


def _read(data: Any, settings: Settings, home: Any) -> tuple[Any, int, Form]:
    """The entries, how many repeats were merged into them, and the input's form."""
    if not is_afar(data, home):
        observations = as_observations(data)
        entries = Entries.merged(observations)
        return entries, observations.n_weighted - len(entries), Form.of(data)
    if settings.solver == "nuclear" or settings.restarts:
        raise RankfillError(
            "the nuclear norm and random-norm restarts need the entries in one process; pass them "
            "in memory, or leave solver and restarts to their defaults"
        )
    from rankfill.tasks.dask_input import far_matrix

    spread, repeats, form = far_matrix(data, home)
    # The remedies for small problems need the entries at hand.
    return spread.whole() if len(spread) <= MOST_ARRANGED else spread, repeats, form


def _start(init: str | Fit, shape: tuple[int, int], scaling: Scaling) -> str | Factors:
    if not isinstance(init, Fit):
        check_choice("init", init, ("auto", *STARTS))
        return init
    if init.shape != shape:
        raise RankfillError(f"init is a fit of shape {init.shape}, but the data has shape {shape}")
    return init.factors.times(1 / scaling.value)
