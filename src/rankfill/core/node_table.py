"""Numbers kept for each node of a model that can grow."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from rankfill.core.arrays import Floats, Indices


@dataclass
class NodeTable:
    """A row for each node. Spare rows, of which the last is one, hold an unknown node's."""

    array: Floats

    def take(self, nodes: Indices) -> Floats:
        """A copy of some rows. Nodes past the end, and -1, are unknown."""
        return self.array.take(np.minimum(nodes, len(self.array) - 1), axis=0)

    def put(self, nodes: Indices, rows: Floats, undo: ExitStack) -> None:
        """Set some rows, in amortised constant time each. Closing `undo` takes that back."""
        self.reserve(int(nodes.max(initial=0)) + 1)
        undo.callback(self._restore, nodes, self.take(nodes))
        self.array[nodes] = rows

    def reserve(self, n_nodes: int) -> None:
        if n_nodes >= len(self.array):
            self.array = self.take(np.arange(n_nodes + n_nodes // 8 + 1))

    def _restore(self, nodes: Indices, rows: Floats) -> None:
        self.array[nodes] = rows
