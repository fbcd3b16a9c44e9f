"""A .npy file as a sheet."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rankfill.files.npy import read_npy
from rankfill.files.sheet import Edits, Sheet, Texts, check_size, refusing_damage
from rankfill.files.typed import by_row, check_floats_hold


@dataclass(frozen=True, kw_only=True)
class ArraySheet(Sheet):
    format = ".npy"

    array: NDArray[Any]

    def rewritten(self, edits: Edits) -> bytes:
        def numbers(texts: Texts) -> NDArray[Any]:
            return pc.if_else(pc.equal(texts, ""), "nan", texts).cast(pa.float64()).to_numpy()

        new = numbers(edits.texts)
        added = np.array([numbers(texts) for texts in edits.added]).T
        every = np.r_[new, added.ravel()]
        with np.errstate(invalid="ignore", over="ignore"):
            fits = self.array.dtype.kind == "f" or (every.astype(self.array.dtype) == every).all()
        for col in range(0 if fits else self.array.shape[1]):
            check_floats_hold(self.name, self.array[:, col], col)
        array = self.array.astype(self.array.dtype if fits else np.float64)
        array[edits.rows, edits.cols] = new
        file = BytesIO()
        np.save(file, np.vstack([array, added.astype(array.dtype)]) if edits.added else array)
        return file.getvalue()


def read_array(name: str, data: bytes, max_cells: int) -> Sheet:
    with refusing_damage(name, ".npy"):
        array = read_npy(BytesIO(data), len(data))
    check_size(name, array.size, max_cells)
    return ArraySheet(name=name, unit="row", array=array, **by_row(name, array))
