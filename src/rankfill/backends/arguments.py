"""What a function of one block of entries is given, and how its results are put together.

Blocks cut the longer side into ranges of nodes. Each numbers its range from 0, and has the whole
of the other side.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.core.factors import Factors


@dataclass(frozen=True)
class PerNode:
    """A row for each node of a side. A block is given those of its own nodes.

    As a result, the blocks' rows are joined along the side that is cut, and added on the other.
    """

    side: int
    array: Any


@dataclass(frozen=True)
class PerBlock:
    """A value for each block, which stays where that block is."""

    items: Sequence[Any]


@dataclass(frozen=True)
class Scratch:
    """Memory that the blocks of one process share, which makes them take turns."""

    make: Callable[[], Any]


@dataclass(frozen=True)
class Formula:
    """A value that each block works out for itself, when it is needed."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


def both(arrays: Sequence[Any]) -> tuple[PerNode, PerNode]:
    """Arrays for the rows and for the columns."""
    return PerNode(0, arrays[0]), PerNode(1, arrays[1])


def rewritten(argument: Any, leaf: Callable[[Any], Any]) -> Any:
    """An argument with `leaf` applied to each of its parts, the innermost first."""
    if isinstance(argument, Formula):
        argument = Formula(argument.function, rewritten(argument.arguments, leaf))
    elif type(argument) is tuple:
        return tuple(rewritten(part, leaf) for part in argument)
    return leaf(argument)


def narrowed(argument: Any, side: int, nodes: slice) -> Any:
    """An argument without what it holds for nodes outside a range."""
    if isinstance(argument, Factors):
        return argument.replacing(side, argument[side][nodes])
    if isinstance(argument, PerNode) and argument.side == side:
        return PerNode(side, argument.array[nodes])
    return argument


def plain(argument: Any) -> Any:
    """What a marked value holds."""
    if isinstance(argument, Formula):
        return argument.function(*argument.arguments)
    return argument.array if isinstance(argument, PerNode) else argument


def merged(results: Sequence[Any], side: int) -> Any:
    """Consecutive blocks' results as one: tuples part by part, lists joined, all else added."""
    results = [result for result in results if result is not None] or [None]
    first = results[0]
    if len(results) == 1:
        return first
    if isinstance(first, tuple):
        parts = [merged(part, side) for part in zip(*results, strict=True)]
        return type(first)(*parts) if hasattr(first, "_fields") else tuple(parts)
    if not isinstance(first, PerNode):
        return sum(results[1:], first)
    if first.side != side:
        return PerNode(first.side, sum((result.array for result in results[1:]), first.array))
    # Pieces are joined once, at the end.
    return PerNode(side, [piece for result in results for piece in _pieces(result.array)])


def unpacked(result: Any) -> Any:
    """A merged result, in plain arrays."""
    if isinstance(result, PerNode):
        return np.concatenate(result.array) if type(result.array) is list else result.array
    if isinstance(result, tuple):
        parts = [unpacked(part) for part in result]
        return type(result)(*parts) if hasattr(result, "_fields") else tuple(parts)
    return result


def _pieces(array: Any) -> list[Any]:
    return array if type(array) is list else [array]
