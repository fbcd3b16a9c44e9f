"""The data frame that a fit came from, as Arrow bytes, so that `filled` works after loading."""

from importlib import import_module
from typing import Any

import numpy as np

from rankfill.core.errors import RankfillError
from rankfill.tasks.frames import library_of

_FREE_ROWS = 10_000_000


def encode_frame(frame: Any) -> dict[str, Any]:
    import pyarrow as pa

    if library_of(frame) == "polars":
        return {"library": "polars", "cells": _to_bytes(frame.to_arrow())}
    # Arrow wants distinct text for column names, so the real ones travel as an index.
    cells = frame.set_axis([str(place) for place in range(frame.shape[1])], axis=1)
    names = frame.columns.to_frame().iloc[:, :0].set_axis([], axis=1)
    try:
        tables = [pa.Table.from_pandas(part, preserve_index=True) for part in (cells, names)]
    except pa.ArrowException as error:
        raise RankfillError(
            f"cannot save this table's labels; make them all text: {error}"
        ) from None
    return {"library": "pandas", "cells": _to_bytes(tables[0]), "names": _to_bytes(tables[1])}


def decode_frame(parts: dict[str, Any]) -> Any:
    library = "polars" if parts["library"] == "polars" else "pandas"
    try:
        module = import_module(library)
    except ImportError:
        raise RankfillError(
            f"this fit is of a {library} table; install {library} to load it"
        ) from None
    cells = _from_bytes(parts["cells"])
    if library == "polars":
        return module.from_arrow(cells)
    names = _from_bytes(parts["names"]).to_pandas().index
    return cells.to_pandas().set_axis(names, axis=1)


def _to_bytes(table: Any) -> np.ndarray:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _from_bytes(data: np.ndarray) -> Any:
    import pyarrow as pa

    table = pa.ipc.open_stream(data).read_all()
    # Arrow follows offsets without checking them, and a column of nulls takes no bytes.
    table.validate(full=True)
    if table.num_columns and table.num_rows > max(8 * data.nbytes, _FREE_ROWS):
        raise ValueError("its table has more rows than it stores")
    return table
