"""Model files with sound checksums whose contents do not fit together.

``NUMBA_BOUNDSCHECK=1 python -m tests.models.fuzzing SEED COUNT`` also uses those that load.
"""

import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import rankfill as rf
from tests.files.fuzzing import mutated, repacked, saved
from tests.models.samples import SAMPLES

VALUES = [
    None,
    -1,
    0,
    1,
    7,
    10**12,
    1e300,
    "x",
    [],
    {"tuple": []},
    {"array": 0},
    {"range": [0, 10**12, 1]},
]
CHANGES = [
    lambda array: array[:-1],
    lambda array: array[:0],
    lambda array: array[..., :-1],
    lambda array: array[::-1],
    lambda array: array[None],
    lambda array: np.concatenate([array, array]),
    lambda array: array.astype(np.float16),
    lambda array: array.astype("S2"),
    lambda array: np.full_like(array, 100),
    lambda array: np.full_like(array, 127) * 127 * 127,
    lambda array: np.full(array.shape, -1).astype(array.dtype),
]


def _places(tree, path=""):
    """Each container in a manifest with one of its keys; of a long list only the first few."""
    keys = (
        tree
        if isinstance(tree, dict)
        else range(min(len(tree), 8))
        if isinstance(tree, list)
        else ()
    )
    for key in keys:
        yield tree, key, f"{path}/{key}"
        yield from _places(tree[key], f"{path}/{key}")


def damaged(name, rng):
    """A sample's file with one part changed, and which that is."""
    data = (Path(__file__).with_name("format_1") / f"{name}.rankfill").read_bytes()
    manifest = json.loads(np.load(io.BytesIO(data))["rankfill.json"])
    places = list(_places(manifest))
    in_array = rng.random() < 0.6
    places = [place for place in places if (place[1] == "array") == in_array]
    tree, key, path = places[rng.integers(len(places))]
    member = f"{tree[key]}.npy" if in_array else "rankfill.json"

    def change(content):
        if rng.random() < 0.1:
            return mutated(content, rng)
        if in_array:
            array = np.atleast_1d(np.load(io.BytesIO(content)))
            with np.errstate(all="ignore"):
                return saved(np.save, CHANGES[rng.integers(len(CHANGES))](array))
        tree[key] = VALUES[rng.integers(len(VALUES))]
        return json.dumps(manifest)

    return repacked(data, lambda name, old: change(old) if name == member else old), path


def _use(name, model):
    SAMPLES[name][1](model)
    if name == "recommender":
        model.recommend("007")
        model.update(["007", "newer"], ["x", "y"], [1, 2])
    elif name == "fit":
        model.update(rf.Observations([1], [1], [0.5]))


if __name__ == "__main__":
    seed, count = map(int, sys.argv[1:3])
    file = Path(tempfile.mkdtemp()) / "model"
    for name in sys.argv[3:] or SAMPLES:
        for case in range(count):
            content, path = damaged(name, np.random.default_rng([seed, case]))
            file.write_bytes(content)
            try:
                _use(name, rf.load(file))
            except rf.RankfillError:
                pass
            except Exception as error:
                print(name, case, path, f"{error!r:.100}", flush=True)
