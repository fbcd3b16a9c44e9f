"""Other recommenders. Each returns its predictions for the test set, and the seconds of its fit."""

import numpy as np
import scipy.sparse as sp

from benchmarks.common import timed


def _pattern(train, test):
    shape = (
        max(train.users.max(), test.users.max()) + 1,
        max(train.items.max(), test.items.max()) + 1,
    )
    return sp.csr_matrix((np.ones(len(train.users)), (train.users, train.items)), shape=shape)


def surprise_svd(train, test):
    import pandas as pd
    from surprise import SVD, Dataset, Reader

    reader = Reader(rating_scale=(train.values.min(), train.values.max()))
    ratings = Dataset.load_from_df(pd.DataFrame(train._asdict()), reader).build_full_trainset()
    model, seconds = timed(SVD(random_state=0).fit, ratings)
    pairs = zip(test.users.tolist(), test.items.tolist(), strict=True)
    return np.array([model.predict(*pair).est for pair in pairs]), seconds


def tuned_cmfrec(train, test):
    """The penalty is chosen on a tenth of the training set. The time includes that search."""
    from cmfrec import CMF

    shape = _pattern(train, test).shape

    def predict(known, asked, penalty):
        model = CMF(32, penalty, add_implicit_features=True, nthreads=1, verbose=False)
        model.fit(sp.coo_matrix((known.values, (known.users, known.items)), shape=shape))
        return np.nan_to_num(model.predict(asked.users, asked.items), nan=known.values.mean())

    def search():
        known, asked = train.split(1)
        best = min(
            (5.0, 10.0, 15.0, 20.0, 35.0),
            key=lambda penalty: asked.rmse(predict(known, asked, penalty)),
        )
        return predict(train, test, best)

    return timed(search)


def _myfm(train, test, implicit):
    from myfm import MyFMRegressor, RelationBlock

    pattern = _pattern(train, test)
    designs, groups = [], []
    for seen in (pattern, pattern.T.tocsr()):
        parts = [sp.identity(seen.shape[0])]
        if implicit:
            parts.append(sp.diags(np.maximum(seen.getnnz(axis=1), 1) ** -0.5) @ seen)
        designs.append(sp.hstack(parts).tocsr())
        groups += [part.shape[1] for part in parts]

    def inputs(ratings):
        pairs = list(zip(ratings[:2], designs, strict=True))
        if implicit:
            return {"X": None, "X_rel": [RelationBlock(nodes, design) for nodes, design in pairs]}
        return {"X": sp.hstack([design[nodes] for nodes, design in pairs]).tocsr()}

    options = {"n_iter": 200, "n_kept_samples": 195, "group_shapes": groups, **inputs(train)}
    model, seconds = timed(MyFMRegressor(rank=10).fit, y=train.values, **options)
    return model.predict(**inputs(test)), seconds


def plain_myfm(train, test):
    return _myfm(train, test, implicit=False)


def implicit_myfm(train, test):
    return _myfm(train, test, implicit=True)


def implicit_top_ten_seconds(ratings):
    """With 16 factors, far fewer than its default. Timed on every tenth user, and scaled."""
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors=16, iterations=2, num_threads=1, random_state=0)
    model.fit(ratings, show_progress=False)
    batches = np.array_split(np.arange(0, ratings.shape[0], 10), 20)
    return 10 * sum(timed(model.recommend, users, ratings[users], N=10)[1] for users in batches)
