"""One small fitted object of each kind, and what to ask of it.

``python -m tests.models.samples`` saves them, with their answers, for the present format version.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import rankfill as rf
from rankfill.files.models import FORMAT_VERSION
from tests.support import low_rank, nan

EXACT = low_rank((12, 5), 1, 0.8, 0)[1]
NOISY = low_rank((40, 5), 2, 0.8, 1, noise=0.2)[1]
LOG = np.sin(np.arange(60)[:, None] / [5, 7, 9]) + low_rank((60, 3), 0, 0.85, 2, noise=0.05)[1]
RANGES = np.full((4, 4), nan)
RANGES[3, :3] = 5, 3, 4


def _recommender():
    users, items = ["007", 7.5, ("a", 1)] * 2, list("xxxyyy")
    model = rf.Recommender().fit(
        users, items, [5, 3, 4, 2, 1, 2], item_features={"x": [1], "z": [2]}
    )
    return model.update(["new"], ["x"], [4])


def _imputed(table):
    return lambda imputer: [imputer.transform(table), *imputer.interval(table)]


SAMPLES = {
    "fit": (
        lambda: rf.complete(pd.DataFrame(NOISY)).update(rf.Observations([0], [0], [0.5])),
        lambda fit: [fit.filled().to_numpy()[:5, 0], *fit.interval(range(5), 1)],
    ),
    "recommender": (
        _recommender,
        lambda model: [
            model.predict(["007", ("a", 1), "new"], list("xyz")),
            *model.interval([7.5] * 3, list("xyz")),
        ],
    ),
    "exact_imputer": (lambda: rf.Imputer().fit(EXACT), _imputed(EXACT)),
    "noisy_imputer": (lambda: rf.Imputer().fit(NOISY), _imputed(NOISY[:6])),
    "ordered_imputer": (lambda: rf.Imputer(ordered=True).fit(LOG), _imputed(LOG[:12])),
    "locations": (
        lambda: rf.locate(RANGES, anchors={0: (0, 0), 1: (4, 0), 2: (0, 3)}),
        lambda where: where.points,
    ),
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    answers = {}
    for name, (make, ask) in SAMPLES.items():
        rf.save(fitted := make(), folder / f"{name}.rankfill")
        answers[name] = np.asarray(ask(fitted)).tolist()
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")
