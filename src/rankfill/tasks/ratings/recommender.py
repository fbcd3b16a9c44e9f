"""Predict ratings and recommend items."""

import math
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from rankfill.backends.blocks import Blocks
from rankfill.backends.pool import open_pool
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations
from rankfill.core.report import Progress
from rankfill.solvers.journal import Keeper
from rankfill.solvers.loop import Run
from rankfill.solvers.posterior import MOST_STALENESS
from rankfill.tasks.checks import check_count, check_forgetting, check_size, generator
from rankfill.tasks.placement import check_backend, open_home
from rankfill.tasks.ratings.intake import Intake, take_in
from rankfill.tasks.ratings.model import RatingsModel
from rankfill.tasks.ratings.ranking import Audience, Catalogue, likeness, visitor
from rankfill.tasks.ratings.records import is_single, read_pairs, read_records, some_ids
from rankfill.tasks.ratings.report import RatingsReport
from rankfill.tasks.ratings.training import train
from rankfill.tasks.resuming import check_checkpoint
from rankfill.tasks.vocabulary import UNKNOWN, Coded, Vocabulary, coded

MOST_RANK = 254
_SCORES_AT_A_TIME, _FEW_EXCLUSIONS = 50_000, 500

Ranked = list[tuple[Hashable, float]]


class Recommender:
    """A model of explicit ratings, with nothing to tune.

    Ids are any hashable values. An unknown user or item gets the prediction for a typical one,
    and both together get the mean rating; `knows_users` and `knows_items` tell which are.
    Other threads may predict while the model is updated.

    Parameters
    ----------
    rank
        Taste directions, beside the offsets. By default it grows with the data.
    backend
        None, for this machine's threads, or a Dask client for `fit`. It is not saved.
    threads
        By default one for each core. The result does not depend on it.
    rng
        A seed.
    time_limit
        Seconds that a full fit may take.
    """

    def __init__(
        self,
        rank: int | None = None,
        *,
        backend: Any = None,
        threads: int | None = None,
        rng: int | np.random.Generator | None = 0,
        time_limit: float | None = None,
    ) -> None:
        check_backend(backend)
        check_count("rank", rank, 1)
        check_count("threads", threads, 1)
        check_size("time_limit", time_limit)
        if rank is not None and rank > MOST_RANK:
            raise RankfillError(f"rank {rank} is too high: the limit is {MOST_RANK}")
        seed = int(generator(rng).integers(2**62))
        self.__setstate__(
            {
                "rank": rank,
                "threads": threads,
                "time_limit": time_limit,
                "seed": seed,
                "model": None,
            }
        )
        self.backend: Any = backend

    def __getstate__(self) -> dict[str, Any]:
        settings = {"rank": self.rank, "threads": self.threads, "time_limit": self.time_limit}
        return settings | {"seed": self._seed, "model": self._model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.backend = None
        self.rank: int | None = state["rank"]
        self.threads: int | None = state["threads"]
        self.time_limit: float | None = state["time_limit"]
        self._seed: int = state["seed"]
        self._model: RatingsModel | None = state["model"]
        self._catalogue: tuple[Catalogue, list[Hashable]] | None = None
        # Updates queue on the first lock, and take the second only to publish their result.
        self.writing, self._reading = threading.RLock(), threading.RLock()

    def __repr__(self) -> str:
        if self._model is None:
            return "Recommender, not fitted"
        size = f"{len(self.users):,} users and {len(self.items):,} items"
        return f"Recommender of {size}\n{self.report!r}"

    def fit(
        self,
        users: Any,
        items: Any = None,
        ratings: Any = None,
        weights: Any = None,
        *,
        user_features: Any = None,
        item_features: Any = None,
        progress: Progress | None = None,
        checkpoint: Keeper | None = None,
    ) -> Self:
        """Learn from three sequences, or from a data frame passed alone.

        With a Dask backend it may be a Dask frame or the path of Parquet files, whose ratings
        stay on the workers. A `Checkpoint` lets a fit that was cut short resume.

        A repeated pair counts as its weighted mean. Features are a mapping from id to numbers
        or text tags, or a data frame with ids in its first column; they may describe ids that
        have no ratings yet.
        """
        check_checkpoint(checkpoint)
        with open_home(self.backend, self.threads) as home:
            given = (users, items, ratings, weights), (user_features, item_features)
            intake = take_in(*given, home)
            with self.writing:
                self._train(intake, home, progress, checkpoint)
        return self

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
                    if offer is None or offer[0] is not self._whole_catalogue():
                        offer = self._whole_catalogue(), self._offer(*lists)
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

    def update(
        self,
        users: Any,
        items: Any = None,
        ratings: Any = None,
        weights: Any = None,
        *,
        forgetting: float = 0.0,
    ) -> Self:
        """Take in new ratings, corrections, users and items, in place.

        `forgetting` is the share of their weight that all earlier ratings lose. Only the users
        and items concerned are refitted, until enough has changed to be worth a full fit.
        """
        check_forgetting(forgetting)
        records = read_records(users, items, ratings, weights)
        with self.writing:
            if len(records.values):
                change, newcomers = self._located(
                    records.users, records.items, records.values, records.weights
                )
                self._change(change, newcomers, forgetting)
        return self

    def remove(self, users: Any, items: Any = None) -> Self:
        """Forget the ratings of these pairs. A pair that has none is refused."""
        left, right = read_pairs(users, items)
        with self.writing:
            pairs = self._positions(ROWS, left), self._positions(COLS, right)
            lines = self._fitted.posterior.store.each(ROWS, pairs[ROWS])
            for at, (line, col) in enumerate(zip(lines, pairs[COLS], strict=True)):
                if col not in line.others:
                    user, item = left.labels[left.codes[at]], right.labels[right.codes[at]]
                    raise RankfillError(f"user {user!r} has no rating of item {item!r} to remove")
            self._remove(*pairs)
        return self

    def remove_users(self, users: Any) -> Self:
        """Forget these users: their ids, their ratings and their features."""
        ids = some_ids(users, "users")
        with self.writing:
            nodes = self._positions(ROWS, ids)
            if (nodes == UNKNOWN).any():
                label = ids.labels[ids.codes[(nodes == UNKNOWN).argmax()]]
                raise RankfillError(f"user {label!r} is unknown, so there is nothing to remove")
            nodes = np.unique(nodes)
            lines = self._fitted.posterior.store.lines(ROWS, nodes)
            self._remove(nodes[lines.owners], lines.others, nodes)
        return self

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

    def _located(
        self, users: Coded, items: Coded, values: Floats, weights: Floats
    ) -> tuple[Entries, Sequence[list[Hashable]]]:
        """Ratings as entries, with new ids at the positions that they would get; and those ids."""
        vocabularies = self._fitted.vocabularies
        rows, new_users = vocabularies[ROWS].with_newcomers(users)
        cols, new_items = vocabularies[COLS].with_newcomers(items)
        shape = len(vocabularies[ROWS]) + len(new_users), len(vocabularies[COLS]) + len(new_items)
        return Entries.merged(Observations(rows, cols, values, shape, weights)), (
            new_users,
            new_items,
        )

    def _visitor(self, rated: Any, ratings: Any) -> Audience:
        model, items = self._fitted, coded(rated, "rated")
        records = read_records(["visitor"] * len(items.codes), items, ratings, None)
        cols, _ = model.vocabularies[COLS].with_newcomers(records.items)
        return visitor(model, cols, records.values)

    def _remove(self, rows: Indices, cols: Indices, erased: Indices | None = None) -> None:
        rows, cols = np.unique([rows, cols], axis=1).astype(np.int32)
        nothing = np.zeros(len(rows))
        change = Entries(rows, cols, nothing, nothing, self._fitted.posterior.store.shape)
        self._change(change, ([], []), 0.0, erased)

    def _change(
        self,
        change: Entries,
        newcomers: Sequence[list[Hashable]],
        forgetting: float,
        erased: Indices | None = None,
    ) -> None:
        model = self._fitted
        if model.posterior.staleness_after(
            change, forgetting
        ) > MOST_STALENESS or model.upsets_scale(change):
            left = Intake(*model.after(change, newcomers, forgetting, erased), model.report.repeats)
            # What removals leave may be too little to fit afresh; then the old priors serve on.
            if len(left.ratings) and np.ptp(left.ratings.values) > 0:
                with open_home(None, self.threads) as home:
                    return self._train(left, home)
        commit = model.prepare(change, newcomers, forgetting)
        with self._reading, ExitStack() as undo:
            self._catalogue = None
            commit(undo)
            if erased is not None:
                model.erase(ROWS, erased, undo)
            undo.pop_all()
        return None

    def _train(
        self,
        intake: Intake,
        home: Blocks,
        progress: Progress | None = None,
        checkpoint: Keeper | None = None,
    ) -> None:
        limit = math.inf if self.time_limit is None else self.time_limit
        run = Run(np.random.default_rng(self._seed), time_limit=limit, progress=progress)
        model = train(intake, self.rank, home, run, checkpoint)
        with self._reading:
            self._catalogue, self._model = None, model


def _check_length(n: Any) -> None:
    check_count("n", 0 if n is None else n, 1)  # Here None is no default.


def _item_lists(candidates: Any, exclude: Any) -> tuple[Coded | None, Coded]:
    offered = None if candidates is None else some_ids(candidates, "candidates")
    return offered, some_ids([] if exclude is None else exclude, "exclude")
