"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Blanket fastmath would also remove NaN checks.
FAST_MATH = ("reassoc", "contract", "arcp", "nsz")
_OPTIONS = {"nogil": True, "fastmath": set(FAST_MATH), "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a serial function that Python threads can run side by side."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable: compile in each process instead.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile a function that only kernels call; it is inlined into them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))
