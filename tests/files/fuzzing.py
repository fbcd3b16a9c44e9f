"""Damaged files of every format, and the readers that must survive them.

``python -m tests.files.fuzzing SEED COUNT`` tries more of them than the tests do.
"""

import io
import re
import sys
import tempfile
import time
import traceback
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.io
from scipy.sparse import coo_array

from rankfill import RankfillError
from rankfill.cli.ratings import read_ratings
from rankfill.files.features import read_features
from rankfill.files.filled import write_filled
from rankfill.files.matrix import read_matrix
from rankfill.files.options import TableOptions
from rankfill.files.sheet import TEXT

TOKENS = [
    *(b'"', b'""', b",", b";", b"\t", b" ", b"|", b"::", b"\n", b"\r", b"\n\n", b"\0", b"\xff"),
    *(b"-", b".", b"%", b"$", b"(", b"#", b"# ", b"e", b"0", b"-1", b"1e999", b"1e-999", b"1e308"),
    *(b"2147483647", b"9" * 30, b"9" * 5000, b"NA", b"inf", b"Total", b"sep=", b"id", b" kg"),
    *(text.encode() for text in ("\ufeff", "٣", "²", "−", "\u2028", "\u00a0", "1/13/2020")),
]


def saved(write, *args, **options):
    write(file := io.BytesIO(), *args, **options)
    return file.getvalue()


def _samples():
    numbers = np.array([[1.5, 2, 30], [2, np.nan, 60], [3, 6.25, np.nan], [4, 8, 120]])
    wide = pd.DataFrame(numbers, columns=list("abc")).assign(tags=["x|y", "x", 'y, "z"', "x"])
    wide.insert(0, "name", list("pqrs"))
    long = pd.DataFrame({"user": [1, 1, 2, 3], "item": list("xyxy"), "rating": [5, 3.5, None, 1]})
    dated = long.assign(user=["1/2/2020", "1/2/2020", "1/3/2020", "1/4/2020"], weight=[1, 2, 0, 1])
    frames = wide, long, dated
    styles = {}, {"sep": ";", "decimal": ","}, {"sep": " ", "na_rep": "NA", "header": False}
    return {
        "text": [saved(f.to_csv, index=False, **style) for f in frames for style in styles],
        "xlsx": [saved(frame.to_excel, index=False) for frame in frames],
        "Parquet": [
            saved(frame.to_parquet, compression=None)
            for frame in (*frames, wide.assign(tags=[["x"], [], None, ["x", "y"]]))
        ],
        "npy": [saved(np.save, numbers), saved(np.save, np.eye(3, dtype=">i2"))],
        "MatrixMarket": [
            saved(scipy.io.mmwrite, matrix)
            for matrix in (
                numbers,
                np.eye(3),
                coo_array(np.tri(3)),
                coo_array(np.eye(3)),
            )
        ],
    }


SAMPLES = _samples()


def mutated(data, rng):
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(data) + 1)
        stop, token = start + rng.geometric(0.2), TOKENS[rng.integers(len(TOKENS))]
        words = list(re.finditer(rb"[\w.]+", data[start:]))
        match rng.integers(7):
            case 0:
                data = data[:start] + token + data[start:]
            case 1:
                data = data[:start] + data[stop:]
            case 2:
                data = data[:start] + data[start:stop] * rng.integers(2, 50) + data[stop:]
            case 3 | 4 if words:
                data = data[: start + words[0].start()] + token + data[start + words[0].end() :]
            case _:
                data = data[:start] + rng.bytes(1) + data[start + 1 :]
    return data


def repacked(data, change):
    """A zip archive with sound checksums, whose members have gone through `change`."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        for info in old.infolist():
            new.writestr(info, change(info.filename, old.read(info)))
    return file.getvalue()


def damaged(format, rng):
    data = SAMPLES[format][rng.integers(len(SAMPLES[format]))]
    if format == "xlsx" and rng.random() < 0.9:
        part = rng.choice(["sheet1.xml"] * 5 + ["workbook.xml", "styles.xml", "Strings.xml"])
        return repacked(data, lambda name, xml: mutated(xml, rng) if name.endswith(part) else xml)
    if format == "Parquet" and rng.random() < 0.9:
        # Offsets must hold, or nothing gets past the footer.
        array = np.frombuffer(data, np.uint8).copy()
        array[rng.integers(len(data) // rng.choice([1, 6]), size=2)] = rng.integers(256, size=2)
        return array.tobytes()
    return mutated(data, rng)


def _fill(path):
    table = read_matrix(path, TableOptions())
    assert not np.isinf(table.values).any()
    fills = pa.array(["1"] * int(np.isnan(table.values).sum()), TEXT)
    for output in (f"{path}-filled", f"{path}.csv"):
        write_filled(table, table.edits(fills), output)


def _ratings(path):
    ratings = read_ratings(path, {})
    assert np.isfinite(ratings.values).all()
    assert len(ratings.users.codes) == len(ratings.items.codes) == len(ratings.values)


READERS = {
    "table": _fill,
    "ratings": _ratings,
    "pairs": lambda path: read_ratings(path, {}, with_values=False),
    "features": lambda path: read_features(path, TableOptions()),
}


def read_every_way(path):
    """How many readers accept a file. The others must refuse it."""
    n_accepted = 0
    for read in READERS.values():
        with suppress(RankfillError):
            read(str(path))
            n_accepted += 1
    return n_accepted


if __name__ == "__main__":
    seed, count = map(int, sys.argv[1:3])
    path, seen = Path(tempfile.mkdtemp()) / "input", set()
    print(f"If the process dies, its last input is {path}", flush=True)
    for format in sys.argv[3:] or SAMPLES:
        for case in range(count):
            path.write_bytes(damaged(format, np.random.default_rng([seed, case])))
            start = time.process_time()
            try:
                read_every_way(path)
                assert time.process_time() - start < 2, "slow"
            except Exception as error:
                trace = traceback.format_exception(error, limit=-3)
                if trace[-2] not in seen:
                    seen.add(trace[-2])
                    print(format, case, "".join(trace)[:1500], flush=True)
