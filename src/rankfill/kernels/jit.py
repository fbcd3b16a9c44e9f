"""How every kernel is compiled."""

import logging
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# Blanket fastmath would also remove NaN checks.
FAST_MATH = ("reassoc", "contract", "arcp", "nsz")
_OPTIONS = {"nogil": True, "fastmath": set(FAST_MATH), "error_model": "numpy"}

_CACHED = "Compiling for this machine, which takes some seconds. Later runs reuse the result."
_UNCACHED = (
    "Compiling for this machine, which takes some seconds. To let later runs reuse the result, "
    "set NUMBA_CACHE_DIR to a folder that you can write to."
)
_notices: dict[object, str] = {}
"""What to log when each kernel has to be compiled."""


def kernel(function: Function) -> Function:
    """Compile a serial function that Python threads can run side by side."""
    try:
        compiled, notice = numba.njit(cache=True, **_OPTIONS)(function), _CACHED
    except RuntimeError:  # No folder is writable: compile in each process instead.
        compiled, notice = numba.njit(**_OPTIONS)(function), _UNCACHED
    _notices[compiled] = notice
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call; it is inlined into them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba sends this event only after it has looked in its cache."""

    def on_start(self, started: Any) -> None:
        if notice := _notices.get(started.data["dispatcher"]):
            logging.getLogger(__name__).info(notice)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles or loads a kernel would wait for it for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
