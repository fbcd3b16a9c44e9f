"""Eight numbers at a time, as a Numba type.

LLVM does not vectorise loops as short as a rank. These few operations say it outright, and
LLVM maps them to whatever vector registers the processor has. Arrays that they touch are
two-dimensional, with rows padded by zeros to a multiple of `LANES`. They may be stored in single
precision; arithmetic is in double. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from rankfill.kernels.jit import FAST_MATH

LANES = 8
_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_SINGLES = ir.VectorType(ir.FloatType(), LANES)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def padded_width(n_cols: int) -> int:
    """Rounded up to whole lanes."""
    return -(-n_cols // LANES) * LANES


def padded_zeros(n_rows: int, n_cols: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros with rows widened to whole lanes, each starting on a cache line."""
    width = padded_width(n_cols)
    memory = np.zeros(n_rows * width + _CACHE_LINE // 4, dtype)
    offset = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[offset : offset + n_rows * width].reshape(n_rows, width)


def padded(array: NDArray[np.float64], dtype: DTypeLike = np.float64) -> NDArray[np.float64]:
    """A copy of a two-dimensional array in the layout of `padded_zeros`."""
    result = padded_zeros(len(array), array.shape[1], dtype)
    result[:, : array.shape[1]] = array
    return result


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, array, arguments[1 : 1 + kind.ndim])


def _repeat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@_intrinsic
def load(_: Any, array: Any, row: Any, col: Any) -> Any:
    """``array[row, col : col + LANES]``"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        kind = _VECTOR if array.dtype == types.float64 else _SINGLES
        stored = builder.load(builder.bitcast(address, kind.as_pointer()), align=4, typ=kind)
        return builder.fpext(stored, _VECTOR)

    return _lanes(array, types.intp, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, row: Any, col: Any, lanes: Any) -> Any:
    """``array[row, col : col + LANES] = lanes``"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        kind = _VECTOR if array.dtype == types.float64 else _SINGLES
        stored = builder.fptrunc(arguments[3], kind)
        builder.store(stored, builder.bitcast(address, kind.as_pointer()), align=4)

    return types.void(array, types.intp, types.intp, _lanes), emit


@_intrinsic
def prefetch(_: Any, array: Any, row: Any, col: Any) -> Any:
    """Start fetching ``array[row, col]`` into the cache; of a flat array, ``array[row]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[ir.IntType(32)] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, every_level, data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        builder.call(fetch, [address, read, every_level, data])

    return types.void(array, types.intp, types.intp), emit


@_intrinsic
def spread(_: Any, array: Any, row: Any, col: Any) -> Any:
    """``array[row, col]`` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, arguments)))

    return _lanes(array, types.intp, types.intp), emit


@_intrinsic
def repeat(_: Any, number: Any) -> Any:
    """A number in every lane."""
    return _lanes(types.float64), lambda _, builder, __, arguments: _repeat(builder, arguments[0])


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f64"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [ir.DoubleType()(0.0), arguments[0]], fastmath=FAST_MATH)

    return types.float64(_lanes), emit


def _define(instruction: str, *operators: Any) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=FAST_MATH)

    def result_type(context: Any) -> Any:
        return lambda left, right: _lanes if left == right == _lanes else None

    for symbol in operators:
        extending.type_callable(symbol)(result_type)
        extending.lower_builtin(symbol, _LanesType, _LanesType)(emit)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
