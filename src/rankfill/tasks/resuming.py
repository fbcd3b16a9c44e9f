"""Tie a fit to its checkpoint."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.errors import RankfillError
from rankfill.solvers.journal import Journal, Keeper
from rankfill.solvers.loop import Run

_AT_A_TIME = 1 << 20


def check_checkpoint(checkpoint: Any) -> None:
    if checkpoint is not None and not isinstance(checkpoint, Keeper):
        raise RankfillError(f"checkpoint is {checkpoint!r}; expected rankfill.Checkpoint(path)")


@contextmanager
def resuming(keeper: Keeper | None, run: Run, backend: Backend, *settings: Any) -> Iterator[None]:
    """Within the block, `run` goes on from a checkpoint of the same entries and `settings`."""
    if keeper is None:
        yield
        return
    limits = version("rankfill"), run.tol, run.max_iter, run.rng.bit_generator.state
    run.journal = Journal(
        keeper, lambda: _digest(limits, *settings, type(backend), backend.total(_of_block))
    )
    yield
    keeper.finish()


def _of_block(backend: Backend) -> list[str]:
    return [_digest(backend.entries.shape, *backend.entries.arrays)]


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if not isinstance(part, np.ndarray):
            digest.update(repr(part).encode())
            continue
        digest.update(repr(part.shape).encode())
        for first in range(0, len(part), _AT_A_TIME):
            digest.update(part[first : first + _AT_A_TIME].tobytes())
    return digest.hexdigest()
