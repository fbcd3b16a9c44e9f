"""Counts and lists in messages."""

from collections.abc import Callable
from typing import Any

_MOST_LISTED = 8


def inflected(count: int, noun: str) -> str:
    return noun if count == 1 else "entries" if noun == "entry" else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {inflected(count, noun)}"


def listed(items: Any, name: Callable[[Any], str] = str) -> str:
    """The first few of a sequence by name, and how many more there are."""
    shown, rest = ", ".join(map(name, items[:_MOST_LISTED])), len(items) - _MOST_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown
