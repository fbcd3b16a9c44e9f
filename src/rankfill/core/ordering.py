"""Put rows, columns, values and weights in order of position, with each position once."""

import numpy as np

from rankfill.core.arrays import Floats, Indices, picked

Arrays = tuple[Indices, Indices, Floats, Floats]


def by_position(arrays: Arrays, shape: tuple[int, int]) -> Arrays | None:
    """In stable order of row and then column; None if positions already ascend."""
    rows, cols, values, weights = arrays
    count, (row_bits, col_bits) = len(rows), (int(size).bit_length() for size in shape)
    keys = np.left_shift(rows, col_bits, dtype=np.int64)
    keys |= cols
    if (keys[1:] > keys[:-1]).all():
        return None
    if row_bits + col_bits + count.bit_length() > 63:
        order = np.argsort(keys, kind="stable")
        return rows[order], cols[order], values[order], picked(weights, order, count)
    # Sorting numbers that end in their own place is several times quicker than argsort.
    keys <<= count.bit_length()
    keys |= np.arange(count, dtype=np.int32)
    keys.sort()
    rows, cols = (
        np.right_shift(keys, count.bit_length() + bits, out=np.empty(count, np.int32))
        for bits in (col_bits, 0)
    )
    cols &= (1 << col_bits) - 1
    keys &= (1 << count.bit_length()) - 1
    return rows, cols, values.take(keys), picked(weights, keys, count)


def without_repeats(arrays: Arrays) -> Arrays:
    """A position that follows itself gets its weighted mean, and its total weight."""
    rows, cols, values, weights = arrays
    repeats = (cols[1:] == cols[:-1]) & (rows[1:] == rows[:-1])
    if not repeats.any():
        return arrays
    firsts = np.flatnonzero(np.append(True, ~repeats))
    totals = np.add.reduceat(weights, firsts)
    shares = weights / np.repeat(totals, np.diff(firsts, append=len(values)))
    values = np.add.reduceat(np.multiply(shares, values, out=shares), firsts)
    return rows[firsts], cols[firsts], values, totals
