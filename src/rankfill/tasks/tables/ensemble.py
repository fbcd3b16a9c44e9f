"""Every model on every view, and their blend.

Each fold's models are fitted without a fifth of the rows, so that those rows can judge them. The
same models, averaged, fill the gaps.
"""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.factor_model import FactorModel
from rankfill.tasks.tables.mixtures import Mixtures
from rankfill.tasks.tables.patches import Patches
from rankfill.tasks.tables.views import View

FOLDS = 5
# In a logged column relative errors count too, or its small values would be ignored.
_RELATIVE_SHARE = 0.15


class Fold(NamedTuple):
    factors: FactorModel
    pieces: Mixtures | Patches | None


class Member(NamedTuple):
    """The models of one view."""

    view: View
    factors: FactorModel
    """Fitted to all rows."""
    folds: tuple[Fold, ...]

    def rivals(self, rows: Floats, cells: Flags, fold: int | None, mixed: bool) -> Belief:
        """Arrays (rival, cell): from one fold's models, or else from all."""
        standard = self.view.forward(rows)
        factors = self.factors if fold is None else self.folds[fold].factors
        rivals = [self.view.back(factors.predict(standard), standard, cells).at(None)]
        folds = self.folds if fold is None else self.folds[fold : fold + 1]
        leave_out = bool((cells & ~np.isnan(standard)).any())
        each = [
            self.view.back(pieces.predict(standard, leave_out), standard, cells).at(None)
            for _, pieces in folds
            if mixed and pieces is not None
        ]
        if each:
            rivals.append(Belief.joined(each).mixed(np.array(1 / len(each))))
        return Belief.joined(rivals)


class Ensemble(NamedTuple):
    members: tuple[Member, ...]
    """The plain view first, and the logarithmic one last."""
    mixed: bool
    """Whether the mixtures are used."""
    weights: Floats
    """Rivals by columns."""
    floor: Floats
    ceiling: Floats

    def rivals(self, rows: Floats, cells: Flags, fold: int | None = None) -> Belief:
        parts = [member.rivals(rows, cells, fold, self.mixed) for member in self.members]
        return self.limited(Belief.joined(parts), cells)

    def limited(self, belief: Belief, cells: Flags) -> Belief:
        cols = np.nonzero(cells)[1]
        return belief._replace(mean=belief.mean.clip(self.floor[cols], self.ceiling[cols]))

    def stressed(self, guesses: Floats, truth: Floats, cols: Indices, rough: Floats) -> Floats:
        """The errors of `guesses`, enlarged where both the truth and a `rough` guess are small."""
        view = self.members[-1].view
        sizes = (np.maximum(truth, rough) + view.shift[cols]) * view.scale[cols]
        relative, squares = view.logged[cols] / sizes.clip(1e-50, 1e50) ** 2, (rough - truth) ** 2
        balance = (squares @ view.logged[cols]) / (squares @ relative + 1e-300)
        return (guesses - truth) * np.sqrt(1 + _RELATIVE_SHARE * balance * relative)

    def predict(self, rows: Floats, cells: Flags, fold: int | None = None) -> Belief:
        """Predict some cells, in row order, each from the other observed cells of its row."""
        return self.rivals(rows, cells, fold).mixed(self.weights[:, np.nonzero(cells)[1]])
