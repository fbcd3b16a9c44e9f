"""Time and memory of reading and writing large files: python -m benchmarks.files"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.common import run_cases, timed
from rankfill.cli.ratings import read_ratings
from rankfill.files.filled import write_filled
from rankfill.files.matrix import read_matrix
from rankfill.files.options import TableOptions

SIDES = {"user": 480_000, "item": 17_800}
BATCH = 1_000_000
FORMS = [("Parquet", False), ("Parquet folder", True), ("CSV", True)]


def _read_ratings(path):
    return len(read_ratings(path, {}).values)


def _read_and_write(path):
    table = read_matrix(path, TableOptions())
    write_filled(table, table.edits(table.spelled(np.nan_to_num(table.values), 0.1)), path)
    return len(table.values)


def _measured(job, path):
    n_records, seconds = timed(job, path)
    # Unlike ru_maxrss, this does not start from the size of the parent process.
    status = Path("/proc/self/status")
    peak = status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else None
    return n_records, seconds, int(peak) / 2**20 if peak else float("nan")


def _in_a_fresh_process(job, path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, job, path).result()


def _row(title, job, path, n_records, most_seconds, most_gib):
    files = list(Path(path).iterdir()) if Path(path).is_dir() else [Path(path)]
    size = sum(file.stat().st_size for file in files) / 1e6
    n_read, seconds, peak = _in_a_fresh_process(job, path)
    return (
        f"{title}, {size:,.0f} MB",
        f"under {most_seconds} s and {most_gib} GiB",
        f"{seconds:.1f} s, {peak:.2f} GiB",
        n_read == n_records and seconds < most_seconds and not peak > most_gib,
    )


def _batches(rng, n, text_ids):
    """Netflix's shape, with popular items, in random order: the hardest for coding the ids."""
    names = [pa.array([f"{word}{k}" for k in range(size)]) for word, size in SIDES.items()]
    for _ in range(n // BATCH):
        ids = [
            (size * rng.random(BATCH) ** skew).astype(np.int64)
            for size, skew in zip(SIDES.values(), (1, 3), strict=True)
        ]
        if text_ids:
            ids = [labels.take(codes) for labels, codes in zip(names, ids, strict=True)]
        yield pa.table([*ids, rng.integers(1, 11, BATCH) / 2], [*SIDES, "rating"])


def _write_ratings(path, form, batches):
    first = next(batches)
    if form == "Parquet folder":
        Path(path).mkdir()
        for k, batch in enumerate(chain([first], batches)):
            pyarrow.parquet.write_table(batch, f"{path}/part.{k}.parquet")
        return
    if form == "CSV":
        unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
        writer = pyarrow.csv.CSVWriter(path, first.schema, write_options=unquoted)
    else:
        writer = pyarrow.parquet.ParquetWriter(path, first.schema)
    with writer:
        for batch in chain([first], batches):
            writer.write_table(batch)


def _ratings(rng, n):
    for form, text_ids in FORMS:
        with tempfile.TemporaryDirectory() as folder:
            _write_ratings(path := f"{folder}/ratings", form, _batches(rng, n, text_ids))
            title = f"read {n:,} ratings, {form}, {'text' if text_ids else 'integer'} ids"
            yield _row(title, _read_ratings, path, n, *((60, 5) if form == "CSV" else (15, 3.5)))


def ratings(rng):
    yield from _ratings(rng, 10_000_000)


def large_ratings(rng):
    yield from _ratings(rng, 100_000_000)


def table(rng):
    values = rng.normal(size=(50, 100_000)).round(6)
    columns = {f"x{k}": pa.array(v, mask=rng.random(len(v)) < 0.2) for k, v in enumerate(values)}
    with tempfile.TemporaryDirectory() as folder:
        pyarrow.csv.write_csv(pa.table(columns), path := f"{folder}/table.csv")
        title = "read and write 100,000 × 50 with 20% gaps"
        yield _row(title, _read_and_write, path, 100_000, 10, 1)


if __name__ == "__main__":
    run_cases(__doc__, [ratings, large_ratings, table])
