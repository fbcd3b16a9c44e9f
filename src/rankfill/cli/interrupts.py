"""Ctrl-C ends a command soon, with one status and no traceback, wherever it lands."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

_INTERRUPTED = 130
_GRACE_SECONDS = 1.0


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """Let the command clean up, but end the process if that takes too long.

    `KeyboardInterrupt` alone is not enough. An import or the compiler can swallow it, turn it
    into another error or keep a lock, and threads and workers finish what they have started.
    """
    deadline = threading.Thread(target=_end_by_force, daemon=True)

    def interrupt(*_: object) -> None:
        if deadline.ident is None:  # A second Ctrl-C would only disturb the cleaning up.
            deadline.start()
            sys.unraisablehook = lambda _: None
            threading.excepthook = lambda _: None
            raise KeyboardInterrupt

    # A shell makes its background jobs ignore the signal, and they should go on doing so.
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except BaseException as error:
        if deadline.ident is None and not isinstance(error, KeyboardInterrupt):
            raise
        raise click.exceptions.Exit(_INTERRUPTED) from None
    finally:
        if deadline.ident is None and ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _end_by_force() -> None:
    """Workers go first, which is often all that the cleaning up waits for."""
    time.sleep(_GRACE_SECONDS)
    # Not imported here: the interrupted thread may hold the import lock.
    if list_workers := getattr(sys.modules.get("multiprocessing"), "active_children", None):
        for worker in list_workers():
            worker.kill()
    time.sleep(_GRACE_SECONDS)
    os._exit(_INTERRUPTED)
