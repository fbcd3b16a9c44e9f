"""What the user says about a file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TableOptions:
    """Whatever is None is found from the file."""

    missing: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int = 0
    sheet: str | None = None
    keep: Sequence[str] = ()
    numeric: Sequence[str] = ()
