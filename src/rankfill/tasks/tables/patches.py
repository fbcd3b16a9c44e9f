"""A mixture of low-rank models for tables too wide for full covariances."""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.clusters import cluster_centres, nearest
from rankfill.tasks.tables.factor_model import FactorModel, refine
from rankfill.tasks.tables.observed import Observed
from rankfill.tasks.tables.work import Work

_MOST_PATCHES, _ROWS_EACH = 8, 60
_MOST_RANK = 24


def patches_for(n_rows: int) -> int:
    """How many patches so many rows can support; 0 if not two."""
    count = min(n_rows // _ROWS_EACH, _MOST_PATCHES)
    return count if count > 1 else 0


class Patches(NamedTuple):
    """A row belongs to the patch whose centre is nearest under one global model."""

    guide: FactorModel
    centres: Floats
    models: tuple[FactorModel, ...]

    def predict(self, rows: Floats, leave_out: bool) -> Belief:
        """Arrays (1, row, column). One cell among so many hardly moves a row to another patch."""
        belief = Belief(*np.empty((2, 1, *rows.shape)))
        members = nearest(_places(self.guide, rows), self.centres)
        for model, own in zip(self.models, members, strict=True):
            belief.mean[0, own], belief.variance[0, own] = model.predict(rows[own])
        return belief


def start_patches(
    rows: Floats, guide: FactorModel, count: int, rng: np.random.Generator
) -> Patches:
    strongest = guide.strongest(_MOST_RANK)
    return Patches(guide, cluster_centres(_places(guide, rows), count, rng), (strongest,) * count)


def refine_patches(patches: Patches, rows: Floats, steps: int, work: Work) -> Patches:
    members = nearest(_places(patches.guide, rows), patches.centres)
    models = (
        refine(model, rows[own], steps, work) if own.sum() > _ROWS_EACH / 4 else patches.guide
        for model, own in zip(patches.models, members, strict=True)
    )
    return patches._replace(models=tuple(models))


def _places(guide: FactorModel, rows: Floats) -> Floats:
    return guide.scores(Observed.of(rows))[0] * np.linalg.norm(guide.loadings, axis=0)
