"""Fill in the missing entries of a matrix."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rankfill.core.errors import RankfillError as RankfillError
    from rankfill.core.observations import Observations as Observations
    from rankfill.core.report import Report as Report
    from rankfill.files.checkpoints import Checkpoint as Checkpoint
    from rankfill.files.models import load as load
    from rankfill.files.models import save as save
    from rankfill.paper.check_start import check_start as check_start
    from rankfill.paper.extended_svd import extended_svd as extended_svd
    from rankfill.tasks.complete import complete as complete
    from rankfill.tasks.diagnosis.diagnose import diagnose as diagnose
    from rankfill.tasks.fit import Fit as Fit
    from rankfill.tasks.imputer import Imputer as Imputer
    from rankfill.tasks.positioning.locate import locate as locate
    from rankfill.tasks.ratings.recommender import Recommender as Recommender

# Loaded on first use, so that `rankfill --help` does not wait for Numba.
_HOMES = {
    "Checkpoint": "files.checkpoints",
    "Fit": "tasks.fit",
    "Imputer": "tasks.imputer",
    "Observations": "core.observations",
    "RankfillError": "core.errors",
    "Recommender": "tasks.ratings.recommender",
    "Report": "core.report",
    "check_start": "paper.check_start",
    "complete": "tasks.complete",
    "diagnose": "tasks.diagnosis.diagnose",
    "extended_svd": "paper.extended_svd",
    "load": "files.models",
    "locate": "tasks.positioning.locate",
    "save": "files.models",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rankfill' has no attribute {name!r}")
    return getattr(import_module(f"rankfill.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
