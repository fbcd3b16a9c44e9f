"""Time and memory of reading and writing large files: python -m benchmarks.files"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import run_cases, timed
from rankfill.cli.ratings import read_ratings
from rankfill.files.filled import write_filled
from rankfill.files.matrix import read_matrix
from rankfill.files.options import TableOptions


def _read_ratings(path):
    return len(read_ratings(path, {}).values)


def _read_and_write(path):
    table = read_matrix(path, TableOptions())
    write_filled(table, table.edits(table.spelled(np.nan_to_num(table.values), 0.1)), path)
    return len(table.values)


def _measured(job, path):
    pa.set_cpu_count(1)
    n_records, seconds = timed(job, path)
    # Unlike ru_maxrss, this does not start from the size of the parent process.
    status = Path("/proc/self/status")
    peak = status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else None
    return n_records, seconds, int(peak) / 2**20 if peak else float("nan")


def _row(title, job, columns, most_seconds):
    """Run `job` on the columns saved as CSV, in a fresh process."""
    table = pa.table(columns)
    with tempfile.TemporaryDirectory() as folder:
        pyarrow.csv.write_csv(table, path := f"{folder}/data.csv")
        size = Path(path).stat().st_size / 1e6
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            n_records, seconds, peak = pool.submit(_measured, job, path).result()
    met = n_records == len(table) and seconds < most_seconds
    return (
        f"{title}, {size:.0f} MB",
        f"under {most_seconds} s",
        f"{seconds:.1f} s, {peak:.1f} GiB",
        met,
    )


def ratings(rng):
    n = 10_000_000
    columns = {
        "userId": np.sort(rng.integers(70_000, size=n)),
        "movieId": rng.integers(100_000, size=n),
        "rating": rng.integers(1, 11, n) / 2,
        "timestamp": rng.integers(9e8, 1.6e9, n),
    }
    yield _row("read 10,000,000 ratings", _read_ratings, columns, 10)


def table(rng):
    values = rng.normal(size=(50, 100_000)).round(6)
    columns = {f"x{k}": pa.array(v, mask=rng.random(len(v)) < 0.2) for k, v in enumerate(values)}
    yield _row("read and write 100,000 × 50 with 20% gaps", _read_and_write, columns, 10)


if __name__ == "__main__":
    run_cases(__doc__, [ratings, table])
