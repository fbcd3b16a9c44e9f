"""One array in NumPy's format, read and written with no second copy of it in memory."""

import math
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from rankfill.core.arrays import Pieces

_CHUNK_ITEMS = 1 << 17


def write_npy(file: IO[bytes], array: NDArray[Any] | Pieces) -> None:
    if not isinstance(array, Pieces):
        # NumPy buffers a chunk at a time, so a broadcast array is never spelled out.
        npy.write_array(file, array, allow_pickle=False)
        return
    dtype, n_written = np.dtype(array.dtype), 0
    header = {"descr": dtype.str, "fortran_order": False, "shape": (int(array.length),)}
    npy.write_array_header_1_0(file, header)
    for part in array.parts():
        for start in range(0, len(part), _CHUNK_ITEMS):
            chunk = part[start : start + _CHUNK_ITEMS]
            file.write(chunk.astype(dtype, casting="same_kind", copy=False).tobytes())
        n_written += part.size
    if n_written != array.length:
        raise ValueError(f"pieces of {n_written:,} items were to make {array.length:,}")


def read_npy(file: IO[bytes], n_bytes: int) -> NDArray[Any]:
    """The array in a file of `n_bytes`. No memory is taken on its header's word alone."""
    short = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects")
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize > n_bytes - file.tell():
        raise ValueError(f"{n_bytes:,} bytes do not make an array of {dtype} with shape {shape}")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
