"""Choose how messages pass. The choice depends on the problem alone, not on where it runs."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from rankfill.backends.blocks import Blocks
from rankfill.backends.footprint import require_for_sweeps
from rankfill.backends.messages import Exchange, Messages, Stored
from rankfill.backends.relay import Relay
from rankfill.backends.split import Delegating, Split
from rankfill.backends.split_messages import SplitStored
from rankfill.backends.spread import Spread
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import Entries
from rankfill.core.factors import Factors

# From so many entries, messages are relayed up to this mean leverage on the shorter side.
# At the first no accuracy is lost. At the second a little is, where storing takes many gigabytes.
RELAYED = {2_000_000: 0.025, 30_000_000: 0.1}
# An entry that outweighs the others by more would move its node, however many they are.
_HEAVIEST = 1000.0


def is_relayed(entries: Entries, rank: int) -> bool:
    most = max((most for least, most in RELAYED.items() if len(entries) >= least), default=0)
    if not most:
        return False
    unknowns = np.minimum(entries.degrees[entries.shorter_side], rank).sum()
    return bool(unknowns <= most * len(entries)) and entries.heaviest <= _HEAVIEST


def backend_for(entries: Entries, home: Blocks) -> Backend:
    if not entries.is_whole:
        return Split(cast(Spread, entries))
    return Delegating(entries, home) if home.is_remote else Backend(entries, home.pool)


def for_messages(backend: Backend, rank: int) -> Backend:
    """The same entries, in blocks if that is how messages of this rank pass."""
    if isinstance(backend, Delegating):
        return backend.split
    if backend.entries.is_whole and is_relayed(backend.entries, rank):
        return Split(Spread.of(backend.entries, Blocks(backend.pool)))
    return backend


def open_exchange(
    backend: Backend,
    start: Factors,
    variance: float,
    features: Sequence[Floats | None],
    dtype: type,
    room: int,
) -> Exchange:
    """Begin with whole factors of one `variance`. Stored messages get `room` for more entries."""
    entries, backend = backend.entries, for_messages(backend, start.rank)
    relayed = is_relayed(entries, start.rank)
    kept: list[Any] = [
        None if own is None else backend.keep(side, own) for side, own in enumerate(features)
    ]
    home = backend.spread.home if isinstance(backend, Split) else Blocks(backend.pool)
    require_for_sweeps(
        backend.entries, start.rank, 0 if relayed else np.dtype(dtype).itemsize, home
    )
    if not isinstance(backend, Split):
        return Stored(backend, Messages.first(backend, start, variance, dtype, room), kept)
    if relayed:
        return Relay(backend, start, variance, kept)
    return SplitStored(backend, (start, variance, dtype, room), kept)
