import os
import signal
import stat
import subprocess
import sys

import pytest

from rankfill import RankfillError
from rankfill.files.output import check_writable, write_output

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_bytes(b"old")
    return path


@posix
def test_a_link_and_its_target_s_permissions_are_kept(old):
    old.chmod(0o640)
    link = old.with_name("link.csv")
    link.symlink_to(old)
    write_output(str(link), b"new")
    assert link.is_symlink()
    assert old.read_bytes() == b"new"
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_a_new_file_has_ordinary_permissions(old):
    new = old.with_name("new.csv")
    write_output(str(new), b"new")
    assert new.stat().st_mode == old.stat().st_mode


def test_a_failed_write_leaves_the_old_file_and_nothing_else(old, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(RankfillError, match=r"old\.csv: No space"):
        write_output(str(old), b"new")
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


@posix
def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_output(str(pipe), b"new")
        assert reader.read() == b"new"


def test_checking_changes_nothing(old):
    check_writable(str(old))
    check_writable(str(old.with_name("new.csv")))
    assert list(old.parent.iterdir()) == [old]
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize("name", ["absent/out.csv", "", "absent/", "old.csv/out.csv"])
def test_checking_refuses_what_cannot_be_written(old, name):
    with pytest.raises(RankfillError, match="cannot write"):
        check_writable(f"{old.parent}/{name}")


SAVE = """
import os, resource, signal, sys
import numpy as np
from rankfill.core.arrays import Pieces
from rankfill.core.factors import Factors
from rankfill.files.models import save

def parts():
    yield np.ones(100_000)
    {halfway}
    yield np.ones(100_000)

save(Factors(np.ones(3), Pieces(float, 200_000, parts)), sys.argv[1])
"""


def save_in_a_process(path, halfway):
    command = [sys.executable, "-c", SAVE.format(halfway=halfway), str(path)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@posix
def test_a_kill_halfway_leaves_the_old_file(old):
    run = save_in_a_process(old, "os.kill(os.getpid(), signal.SIGKILL)")
    assert run.returncode == -signal.SIGKILL
    assert old.read_bytes() == b"old"


@posix
def test_running_out_of_room_halfway_leaves_the_old_file_and_nothing_else(old):
    run = save_in_a_process(old, "resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))")
    assert "RankfillError: cannot write" in run.stderr.splitlines()[-1]
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]
