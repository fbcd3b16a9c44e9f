"""Whether the stored arrays that reach a kernel have the shapes that it takes for granted.

Checksums catch damage, but not a file that was edited, and kernels do not check bounds.
Only stored fields are used here, and those never change.
"""

from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from rankfill.kernels.lanes import LANES


def check_parts(tag: str, value: Any) -> None:
    """Raise an error if an object that has just been rebuilt is not safe to use."""
    if not _CHECKS.get(tag, lambda _: True)(value):
        raise ValueError(f"the parts of its {type(value).__name__} do not fit together")
    getattr(value, "check_whole", lambda: None)()


def _entries_fit(entries: Any) -> bool:
    arrays = entries.rows, entries.cols, entries.values, entries.weights
    return (
        all(array.shape == (entries.rows.size,) for array in arrays)
        and all(array.dtype.kind in "iu" for array in arrays[:2])
        and all(array.dtype in (np.float32, np.float64) for array in arrays[2:])
    )


def _store_fits(store: Any) -> bool:
    sizes = zip(store.base.shape, store.shape, strict=True)
    return all(base <= size for base, size in sizes) and store.changed == ({}, {})


def _table_model_fits(model: Any) -> bool:
    checks = {"Mixtures": _mixtures_fit, "Smoother": _smoother_fits}
    parts = ((checks.get(type(part).__name__), part) for part in _parts(model))
    n_cols = model.units[model.columns.varying].size
    return all(fits(part, n_cols) for fits, part in parts if fits)


def _mixtures_fit(mixtures: Any, n_cols: int) -> bool:
    starts, *lanes = mixtures.bank
    n_blocks = -(-int(starts[-1]) // LANES)
    shapes = [(n_blocks * n_cols**k, LANES) for k in (1, 2)] + [(n_blocks * LANES,)] * 2
    return (
        starts.shape == (len(mixtures.recipes) + 1,)
        and starts[0] == 0
        and bool((starts[1:] > starts[:-1]).all())
        and [array.shape for array in lanes] == shapes
        and all(array.dtype == np.float64 and array.flags.c_contiguous for array in lanes)
    )


def _smoother_fits(smoother: Any, n_cols: int) -> bool:
    return bool(smoother.settings.shape == (n_cols, 3))


def _parts(value: Any) -> Iterator[Any]:
    yield value
    if is_dataclass(value) or isinstance(value, tuple | list):
        for part in vars(value).values() if is_dataclass(value) else value:
            yield from _parts(part)


_CHECKS = {
    "core.entries.Entries": _entries_fit,
    "core.store.Store": _store_fits,
    "tasks.tables.model.TableModel": _table_model_fits,
}
