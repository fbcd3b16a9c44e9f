"""Save and load fitted objects: one versioned file, with no pickle."""

import io
import json
import os
import zipfile
from contextlib import nullcontext
from typing import Any

import numpy as np

from rankfill.core.errors import RankfillError
from rankfill.files.models_tree import Decoder, Encoder, tag_of
from rankfill.files.output import write_output

FORMAT_VERSION = 1
_MANIFEST = "rankfill.json"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted object. An old file at `path` stays whole until the new one is complete."""
    if tag_of(type(model)) is None:
        raise RankfillError(
            f"cannot save a {type(model).__name__}; expected a fitted rankfill object"
        )
    encoder, buffer = Encoder(), io.BytesIO()
    with getattr(model, "writing", nullcontext()), zipfile.ZipFile(buffer, "w") as archive:
        manifest = {"format": FORMAT_VERSION, "model": encoder.encode(model)}
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, separators=(",", ":")))
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    write_output(os.fspath(path), buffer.getvalue())


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this release or an earlier one. No code in the file is run."""
    name = os.fspath(path)
    try:
        with zipfile.ZipFile(name) as archive:
            return _read(archive, name)
    except RankfillError:
        raise
    except OSError as error:
        raise RankfillError(f"cannot read {name}: {error.strerror or error}") from None
    except Exception as error:  # Damage can surface as an error of any kind.
        raise RankfillError(
            f"{name} is not a rankfill model, or it is cut short or damaged ({error})"
        ) from None


def _read(archive: zipfile.ZipFile, name: str) -> Any:
    # Nothing is compressed, so a small file cannot unpack into a huge one.
    if _MANIFEST not in archive.namelist() or any(
        info.compress_type for info in archive.infolist()
    ):
        raise RankfillError(f"{name} is a zip archive, but not a rankfill model")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT_VERSION:
        raise RankfillError(
            f"{name} was saved by a newer rankfill, in format {manifest['format']}; this one "
            f"reads up to format {FORMAT_VERSION}. Upgrade rankfill"
        )

    def read_array(number: int) -> np.ndarray:
        return np.lib.format.read_array(
            io.BytesIO(archive.read(f"{number}.npy")), allow_pickle=False
        )

    return Decoder(read_array).decode(manifest["model"])
