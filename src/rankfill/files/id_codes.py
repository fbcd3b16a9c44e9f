"""Codes for a column of ids that arrives a block at a time."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.files.sheet import TEXT
from rankfill.files.triplets import Ids

# Arrow hashes the known labels anew for each call, so ids wait until they far outnumber them.
_IDS_PER_LABEL = 16


class IdCoder:
    """Takes Arrow arrays of text or integers, with no nulls, in time linear in their length."""

    def __init__(self) -> None:
        self._labels = pa.array([], TEXT)
        self._waiting: list[Any] = []
        self._n_waiting = 0
        # This grows in place, where joining arrays would hold everything twice.
        self._codes = bytearray()

    def add(self, ids: Any) -> None:
        self._waiting.append(ids)
        self._n_waiting += len(ids)
        if self._n_waiting >= _IDS_PER_LABEL * len(self._labels):
            self._encode()

    def finish(self) -> Ids:
        self._encode()
        return Ids(self._labels.cast(TEXT).to_pylist(), np.frombuffer(self._codes, np.int32))

    def _encode(self) -> None:
        parts = [part for part in (self._labels, *self._waiting) if len(part)]
        if self._n_waiting:
            # Arrow's short strings hash faster than `TEXT`, but hold only 2 GiB.
            if len({part.type for part in parts}) > 1 or sum(p.nbytes for p in parts) >= 2**31:
                parts = [part.cast(TEXT) for part in parts]
            encoded = pc.dictionary_encode(pa.chunked_array(parts))
            for chunk in encoded[len(self._labels) :].chunks:
                self._codes.extend(chunk.indices.to_numpy().data)
            self._labels = encoded.chunks[-1].dictionary
        self._waiting, self._n_waiting = [], 0
