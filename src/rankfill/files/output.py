"""Writing a result so that a failed or killed run leaves the old file whole."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from rankfill.core.errors import RankfillError

_STREAM_FOLDERS = ("/dev/fd/", "/proc/self/fd/")


def check_writable(path: str) -> None:
    """Refuse now what `write_output` would refuse after a long computation."""
    if _is_standard_output(path):
        return
    with _refusing(path):
        if os.path.isdir(path) or not os.path.basename(path):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not _is_stream(path):
            with _draft_beside(Path(os.path.realpath(path))):
                pass


def check_distinct(outputs: Iterable[str | None], inputs: Iterable[str | None] = ()) -> None:
    """Refuse outputs that cannot be written, or would replace an input or each other."""
    taken = {os.path.realpath(path) for path in inputs if path not in (None, "-")}
    for path in outputs:
        if path is None:
            continue
        check_writable(path)
        target = "-" if _is_standard_output(path) else os.path.realpath(path)
        if target in taken and target != os.devnull:
            raise RankfillError(f"cannot write {_name(path)}: this command also uses it otherwise")
        taken.add(target)


def names_a_file(path: str) -> bool:
    """Whether output goes to a file that is replaced, and not to a stream."""
    return not _is_standard_output(path) and not _is_stream(path)


def write_output(path: str, data: bytes) -> None:
    """Write to standard output if `path` is ``-``; otherwise replace the file in one step."""
    write_pieces(path, [data])


def write_pieces(path: str, pieces: Iterable[bytes]) -> None:
    """Like `write_output`, for data that need never be in memory as a whole."""
    with output_file(path) as file:
        for piece in pieces:
            file.write(piece)


@contextmanager
def output_file(path: str) -> Iterator[Any]:
    """A binary file that takes the place of `path` if the block ends well, or else a stream."""
    with _refusing(path):
        if _is_standard_output(path):
            yield _Stream(sys.stdout.buffer)
            sys.stdout.buffer.flush()
        elif _is_stream(path):
            with open(path, "ab") as stream:
                yield _Stream(stream)
        else:
            with _replacing(Path(os.path.realpath(path))) as file:
                yield file


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Make other processes that lock `path` wait. The lock ends with its process."""
    from filelock import FileLock

    with ExitStack() as stack:
        if names_a_file(path):
            # The file itself cannot carry the lock: it is replaced.
            target = Path(os.path.realpath(path))
            with _refusing(path):
                stack.enter_context(FileLock(target.with_name(f".{target.name}.lock")))
        yield


class _Stream:
    """It cannot seek, so that no writer goes back in a file that only appends."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.flush = file, file.flush

    def write(self, data: bytes) -> int:
        # One large write to a pipe may be cut short without an error.
        unwritten = memoryview(data)
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        return len(data)


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    with _draft_beside(target) as draft:
        with draft.open("wb") as file:
            # Before the data goes in, so that a private file is never open to others.
            _copy_permissions(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def _copy_permissions(target: Path, draft: Path) -> None:
    if not target.exists():
        return
    if sys.platform != "win32":
        old = target.stat()
        with suppress(PermissionError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    shutil.copymode(target, draft)


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    """An empty file in the target's folder. Unlike `tempfile`'s, its mode follows the umask."""
    draft = target.with_name(f".rankfill-{secrets.token_hex(8)}.tmp")
    draft.touch(exist_ok=False)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _name(path: str) -> str:
    return "standard output" if path == "-" else path


def _is_standard_output(path: str) -> bool:
    return path in ("-", "/dev/stdout")


def _is_stream(path: str) -> bool:
    """Devices, pipes and open descriptors are written to, never replaced."""
    if path == "/dev/stderr" or path.startswith(_STREAM_FOLDERS):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def _refusing(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RankfillError(f"cannot write {_name(path)}: {error.strerror or error}") from None
