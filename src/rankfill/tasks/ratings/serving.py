"""The questions that a fitted recommender answers."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rankfill.backends.pool import open_pool
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import COLS, ROWS
from rankfill.core.errors import RankfillError
from rankfill.tasks.checks import check_count
from rankfill.tasks.ratings.model import RatingsModel
from rankfill.tasks.ratings.ranking import Audience, Catalogue, likeness, visitor
from rankfill.tasks.ratings.records import is_single, read_pairs, read_records, some_ids
from rankfill.tasks.ratings.report import RatingsReport
from rankfill.tasks.vocabulary import UNKNOWN, Coded, Vocabulary, coded

_SCORES_AT_A_TIME, _FEW_EXCLUSIONS = 50_000, 500

Ranked = list[tuple[Hashable, float]]


class Serving:
    """Reads a model that another thread may be changing."""

    def __init__(self, model: RatingsModel | None, threads: int | None) -> None:
        self.threads = threads
        self._model = model
        self._reading = threading.RLock()
        self._catalogue: tuple[Catalogue, list[Hashable]] | None = None
        self._edition = 0

    @property
    def report(self) -> RatingsReport:
        """Expected errors, as of the last full fit."""
        return self._fitted.report

    @property
    def users(self) -> list[Hashable]:
        return self._known(ROWS)[1]

    @property
    def items(self) -> list[Hashable]:
        return self._known(COLS)[1]

    def knows_users(self, users: Any) -> Flags:
        """Which users get predictions of their own, and not the fallback."""
        with self._reading:
            return self._fitted.informed(ROWS, self._positions(ROWS, some_ids(users, "users")))

    def knows_items(self, items: Any) -> Flags:
        """Which items get predictions of their own, and not the fallback."""
        with self._reading:
            return self._fitted.informed(COLS, self._positions(COLS, some_ids(items, "items")))

    def predict(self, users: Any, items: Any = None) -> Floats:
        """The expected rating of each pair, within the range of the ratings seen."""
        left, right = read_pairs(users, items)
        with self._reading:
            ratings = self._fitted.predict(
                self._positions(ROWS, left), self._positions(COLS, right)
            )
        return (
            ratings[0] if items is not None and is_single(users) and is_single(items) else ratings
        )

    def interval(self, users: Any, items: Any = None, level: float = 0.9) -> tuple[Floats, Floats]:
        """(low, high) between which this share of such ratings falls."""
        left, right = read_pairs(users, items)
        with self._reading:
            model = self._fitted
            pairs = self._positions(ROWS, left), self._positions(COLS, right)
            width = model.scale.spread * model.posterior.calibration.width(level)
            centres, reach = (
                model.predict(*pairs),
                width * np.sqrt(model.posterior.variances(*pairs)),
            )
            return model.scale.clip(centres - reach), model.scale.clip(centres + reach)

    def recommend(
        self, user: Hashable, n: int = 10, *, candidates: Any = None, exclude: Any = None
    ) -> Ranked:
        """The best items that a user has not rated, as (item, score), best first.

        A score is roughly the chance that the user picks the item next and likes it.
        """
        _check_length(n)
        barred = _item_lists(None, exclude)[1]
        if candidates is not None or len(barred.labels) > _FEW_EXCLUSIONS:
            return next(self.recommend_many([user], n, candidates=candidates, exclude=barred))[1]
        # A longer list, thinned out, spares sorting a catalogue of its own.
        ranked, skipped = (
            next(self.recommend_many([user], n + len(barred.labels)))[1],
            Vocabulary(barred.labels),
        )
        return [entry for entry in ranked if skipped.find(entry[0]) == UNKNOWN][:n]

    def recommend_many(
        self, users: Any = None, n: int = 10, *, candidates: Any = None, exclude: Any = None
    ) -> Iterator[tuple[Hashable, Ranked]]:
        """(user, recommendations) for some users or all, worked out a batch at a time."""
        _check_length(n)
        ids = coded(self.users if users is None else users, "users")
        lists = _item_lists(candidates, exclude)

        def batches(size: int) -> Iterator[tuple[Hashable, Ranked]]:
            offer = None
            for first in range(0, len(ids.codes), size):
                labels = [ids.labels[code] for code in ids.codes[first : first + size].tolist()]
                with self._reading:
                    model, nodes = self._fitted, self._positions(ROWS, coded(labels, "users"))
                    if offer is None or offer[0] != self._edition:
                        offer = self._edition, self._offer(*lists)
                    factor = model.posterior.lookup(ROWS, nodes).factor
                    rated = model.posterior.store.lines(ROWS, nodes)
                    audience = Audience(factor, model.node_habits[ROWS].take(nodes), rated)
                yield from zip(labels, self._ranked(audience, n, *offer[1]), strict=True)

        return batches(max(_SCORES_AT_A_TIME // max(n, 10), 1))

    def similar_items(self, item: Hashable, n: int = 10) -> Ranked:
        """The items most like one that the model knows, as (item, likeness from -1 to 1)."""
        _check_length(n)
        with self._reading:
            place = int(self._positions(COLS, coded([item], "items"))[0])
            if place == UNKNOWN:
                raise RankfillError(
                    f"item {item!r} is unknown, so nothing can be said to be like it"
                )
            positions, labels = self._known(COLS)
            scores = likeness(self._fitted, place, positions)
        best = [k for k in np.argsort(-scores, kind="stable")[: n + 1] if positions[k] != place]
        return [(labels[k], float(scores[k])) for k in best[:n]]

    def predict_visitor(self, rated: Any, ratings: Any, items: Any) -> Floats:
        """Predict `items` for someone who gave `ratings` to `rated`. The model is not changed."""
        with self._reading:
            model, places = self._fitted, self._positions(COLS, some_ids(items, "items"))
            factor = self._visitor(rated, ratings).factor[0]
            values = model.posterior.lookup(COLS, places).factor @ factor
            return model.scale.clip(model.scale.outward(values))

    def recommend_visitor(
        self, rated: Any, ratings: Any, n: int = 10, *, candidates: Any = None, exclude: Any = None
    ) -> Ranked:
        """Recommend for someone who gave `ratings` to `rated`. The model is not changed."""
        _check_length(n)
        with self._reading:
            audience, offer = (
                self._visitor(rated, ratings),
                self._offer(*_item_lists(candidates, exclude)),
            )
        return self._ranked(audience, n, *offer)[0]

    @contextmanager
    def _publishing(self) -> Iterator[None]:
        """The model may change within this block. No question is answered meanwhile."""
        with self._reading:
            self._catalogue, self._edition = None, self._edition + 1
            yield

    @property
    def _fitted(self) -> RatingsModel:
        if self._model is None:
            raise RankfillError("this recommender has not been fitted; call fit first")
        return self._model

    def _positions(self, side: int, ids: Coded) -> Indices:
        return self._fitted.vocabularies[side].positions(ids)

    def _known(self, side: int) -> tuple[Indices, list[Hashable]]:
        with self._reading:
            labels = self._fitted.vocabularies[side].labels
            places = [place for place, label in enumerate(labels) if label is not None]
            return np.array(places, np.int32), [labels[place] for place in places]

    def _whole_catalogue(self) -> tuple[Catalogue, list[Hashable]]:
        if self._catalogue is None:
            positions, labels = self._known(COLS)
            self._catalogue = Catalogue(self._fitted, positions), labels
        return self._catalogue

    def _offer(self, candidates: Coded | None, exclude: Coded) -> tuple[Catalogue, list[Hashable]]:
        if candidates is None and not exclude.labels:
            return self._whole_catalogue()
        offered = Vocabulary(self.items if candidates is None else list(candidates.labels))
        barred = set(offered.positions(exclude).tolist())
        labels = [label for place, label in enumerate(offered.labels) if place not in barred]
        return Catalogue(self._fitted, self._positions(COLS, coded(labels, "items"))), labels

    def _ranked(
        self, audience: Audience, n: int, catalogue: Catalogue, labels: list[Hashable]
    ) -> list[Ranked]:
        with open_pool(self.threads) as pool:
            places, scores = catalogue.best(audience, n, pool)
        return [
            [(labels[place], score) for place, score in zip(*row, strict=True) if score >= 0]
            for row in zip(places.tolist(), scores.tolist(), strict=True)
        ]

    def _visitor(self, rated: Any, ratings: Any) -> Audience:
        model, items = self._fitted, coded(rated, "rated")
        records = read_records(["visitor"] * len(items.codes), items, ratings, None)
        cols, _ = model.vocabularies[COLS].with_newcomers(records.items)
        return visitor(model, cols, records.values)


def _check_length(n: Any) -> None:
    check_count("n", 0 if n is None else n, 1)  # Here None is no default.


def _item_lists(candidates: Any, exclude: Any) -> tuple[Coded | None, Coded]:
    offered = None if candidates is None else some_ids(candidates, "candidates")
    return offered, some_ids([] if exclude is None else exclude, "exclude")
