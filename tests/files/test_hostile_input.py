"""Whatever a file holds, reading it ends soon, in a result or a refusal."""

import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rankfill import RankfillError
from rankfill.files import delimited, parquet_batches, rating_parts, source, workbook
from tests.files.fuzzing import READERS, SAMPLES, damaged, read_every_way, repacked, saved


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize("format", SAMPLES)
def test_damaged_files(tmp_path, format):
    counts = set()
    for case in range(25 if format == "xlsx" else 60):
        (path := tmp_path / "input").write_bytes(damaged(format, np.random.default_rng(case)))
        counts.add(read_every_way(path))
    assert min(counts) == 0 < max(counts)


def parquet(users, **options):
    ones = np.ones(len(users), np.int8)
    table = pa.table({"user": users, "item": ones, "rating": ones})
    return saved(lambda file: pq.write_table(table, file, compression="zstd", **options))


def long_text_repeated(**options):
    """100 GB, once spelled out."""
    return parquet(
        pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int8), ["x" * 10**6]), **options
    )


def worksheet(rows):
    def change(name, xml):
        return xml.replace(b"</sheetData>", rows + b"</sheetData>")

    return repacked(SAMPLES["xlsx"][1], change)


def zip_bomb():
    file = io.BytesIO(SAMPLES["xlsx"][1])
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2_000_000))
    return file.getvalue()


def damaged_footer():
    """A column marked as required, whose statistics count nulls."""
    data = saved(pd.DataFrame({"user": [1], "item": [1], "rating": [1]}).to_parquet)
    return data.replace(b"\x25\x02\x18\x04user", b"\x25\x00\x18\x04user")


MARKET = b"%%MatrixMarket matrix "
CASES = {
    "declared array": (
        lambda: SAMPLES["npy"][0].replace(b"3), }" + b" " * 11, b"300000000000), }"),
        "do not make an array",
    ),
    "declared entries": (
        lambda: MARKET + b"array real general\n4000 4000\n1\n",
        "sizes do not fit",
    ),
    "oblong yet symmetric": (
        lambda: MARKET + b"array real symmetric\n1 3\n1\n2\n3\n",
        "sizes do not",
    ),
    "decimal comma": (
        lambda: MARKET + b"coordinate real general\n2 2 1\n1 1 1,5\n",
        "line 3: '1 1 1,5'",
    ),
    "stray last byte": (lambda: MARKET + b"coordinate real general\n2 2 1\n1 1 1=", "line 3"),
    "far row": (lambda: worksheet(b'<row r="2000000000"><c><v>1</v></c></row>'), "1,048,576 rows"),
    "far corner": (
        lambda: worksheet(
            b"".join(b'<row><c r="XFD%d"><v>1</v></c></row>' % k for k in range(6, 99))
        ),
        "limit of 100,000 cells",
    ),
    "deep XML": (lambda: worksheet(b"<f>" * 10**4 + b"</f>" * 10**4), "as an xlsx workbook"),
    "zip bomb": (zip_bomb, "bytes unpacked"),
    "repeated text": (lambda: long_text_repeated(store_schema=False), "bytes unpacked"),
    "repeated category": (long_text_repeated, "bytes unpacked"),
    "long list": (
        lambda: parquet(pa.ListArray.from_arrays([0, 10**5], np.zeros(10**5, np.int8))),
        "items in lists",
    ),
    "text that is not UTF-8": (lambda: parquet(pa.array([b"\xe9"]).view(pa.string())), "UTF8"),
    "damaged footer": (damaged_footer, "as Parquet"),
    "a million columns": (lambda: b"1," * 10**6 + b"1\n", "1,000,000 columns"),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("case", CASES)
def test_small_files_that_would_grow_or_crash(tmp_path, monkeypatch, case, reader):
    for name in ("MAX_UNPACKED_BYTES", "_STEP_BYTES"):
        monkeypatch.setattr(parquet_batches, name, 5_000_000)
    monkeypatch.setattr(parquet_batches, "MAX_NESTED_ITEMS", 1000)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1_000_000)
    monkeypatch.setattr(workbook, "MAX_CELLS", 100_000)
    make, message = CASES[case]
    (path := tmp_path / "input").write_bytes(make())
    with pytest.raises(RankfillError, match=message):
        READERS[reader](str(path))


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (rating_parts, "MAX_ROWS", parquet(np.arange(200))),
        (delimited, "MAX_ROWS", b"a,x,1\n" * 200),
        (delimited, "MAX_LINE_BYTES", b"x" * 2000),
    ],
    ids=["Parquet", "text", "one line"],
)
def test_limits_on_ratings(tmp_path, monkeypatch, module, limit, content):
    monkeypatch.setattr(module, limit, 100)
    monkeypatch.setattr(source, "_CHUNK_BYTES", 100)
    monkeypatch.setattr(delimited, "_HELD_BACK_BYTES", 10)
    (path := tmp_path / "input").write_bytes(content)
    with pytest.raises(RankfillError, match="limit of 100 "):
        READERS["ratings"](str(path))
