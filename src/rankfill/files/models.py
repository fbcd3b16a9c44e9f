"""Save and load fitted objects: one versioned file, with no pickle."""

import json
import os
import zipfile
from contextlib import nullcontext
from typing import Any

import numpy as np

from rankfill.core.errors import RankfillError
from rankfill.files.models_tree import Decoder, Encoder, tag_of
from rankfill.files.npy import read_npy, write_npy
from rankfill.files.output import output_file

FORMAT_VERSION = 1
_MANIFEST = "rankfill.json"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted object. An old file at `path` stays whole until the new one is complete."""
    if tag_of(type(model)) is None:
        raise RankfillError(
            f"cannot save a {type(model).__name__}; expected a fitted rankfill object"
        )
    with getattr(model, "writing", nullcontext()):
        encoder = Encoder()
        manifest = {"format": FORMAT_VERSION, "model": encoder.encode(model)}
        with output_file(os.fspath(path)) as file, zipfile.ZipFile(file, "w") as archive:
            text = json.dumps(manifest, separators=(",", ":"))
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
            for number, array in enumerate(encoder.arrays):
                info = zipfile.ZipInfo(f"{number}.npy")
                with archive.open(info, "w", force_zip64=True) as member:
                    write_npy(member, array)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this release or an earlier one. No code in the file is run."""
    name = os.fspath(path)
    try:
        with zipfile.ZipFile(name) as archive:
            return _read(archive, name)
    except (RankfillError, MemoryError):
        raise
    except OSError as error:
        raise RankfillError(f"cannot read {name}: {error.strerror or error}") from None
    except Exception as error:  # Damage can surface as an error of any kind.
        raise RankfillError(
            f"{name} is not a rankfill model, or it is cut short or damaged ({error})"
        ) from None


def _read(archive: zipfile.ZipFile, name: str) -> Any:
    # Nothing is compressed, overlaps or is read twice, so a small file cannot become a huge one.
    unread = {info.filename: info for info in archive.infolist()}
    if (
        _MANIFEST not in unread
        or any(info.compress_type for info in unread.values())
        or sum(info.file_size for info in unread.values()) > os.path.getsize(name)
    ):
        raise RankfillError(f"{name} is a zip archive, but not a rankfill model")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT_VERSION:
        raise RankfillError(
            f"{name} was saved by a newer rankfill, in format {manifest['format']}; this one "
            f"reads up to format {FORMAT_VERSION}. Upgrade rankfill"
        )

    def read_array(number: int) -> np.ndarray:
        info = unread.pop(f"{number}.npy")
        with archive.open(info) as member:
            array = read_npy(member, info.file_size)
            member.read()  # The checksum is compared at the end.
            return array

    model = Decoder(read_array).decode(manifest["model"])
    if tag_of(type(model)) is None:
        raise ValueError(f"it holds a {type(model).__name__}")
    return model
