"""A word on standard error when a run has to wait for the compiler."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click


class _FirstNotice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        # Out of the way of a progress line.
        with tqdm.external_write_mode(sys.stderr):
            click.echo(record.getMessage(), err=True)
        self.setLevel(logging.WARNING)


@contextmanager
def announcing_compilation(quiet: bool = False) -> Iterator[None]:
    """Show the first notice from `rankfill.kernels.jit`, without loading Numba to wait for it."""
    logger = logging.getLogger("rankfill.kernels.jit")
    handler, level = logging.NullHandler() if quiet else _FirstNotice(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
