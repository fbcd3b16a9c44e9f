"""A file in which a long fit keeps its progress."""

import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from rankfill.core.errors import RankfillError
from rankfill.core.memory import require_memory
from rankfill.files.models import load, save
from rankfill.files.output import check_writable
from rankfill.solvers.journal import Pages
from rankfill.tasks.checks import check_size

EVERY_SECONDS = 10.0


@dataclass(frozen=True)
class Checkpoint:
    """Pass this as `checkpoint`. The same call with the same data then resumes a fit that was
    cut short, and ends with the same answer.

    Parameters
    ----------
    path
        Replaced in one step by each write. Another fit's checkpoint there is overwritten, and
        any other file is refused.
    every
        The fewest seconds between writes; 0 writes after every iteration.
    keep
        Whether to leave the file when the fit has finished.
    """

    path: str | os.PathLike[str]
    every: float = EVERY_SECONDS
    _: KW_ONLY
    keep: bool = False

    def __post_init__(self) -> None:
        check_size("every", "None" if self.every is None else self.every)

    def read(self) -> Pages | None:
        check_writable(os.fspath(self.path))
        if not os.path.exists(self.path):
            return None
        work = f"resuming from {os.fspath(self.path)}"
        require_memory(os.path.getsize(self.path), work, "Remove that file to start afresh")
        try:
            if os.path.isfile(self.path) and isinstance(pages := load(self.path), Pages):
                return pages
        except RankfillError:
            pass
        raise RankfillError(
            f"{os.fspath(self.path)} is not a checkpoint that this version can read; remove it, "
            "or name another file"
        )

    def write(self, pages: Pages) -> None:
        save(pages, self.path)

    def finish(self) -> None:
        if not self.keep:
            Path(self.path).unlink(missing_ok=True)
