import pytest

from rankfill.files.table import TableOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as the file table.csv."""

    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(str(path), TableOptions(**options))

    return read
