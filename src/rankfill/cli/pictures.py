"""The files that --plot writes."""

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from rankfill.core.errors import RankfillError
from rankfill.files.output import check_writable, write_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_picture(path: str | None) -> None:
    """Refuse now what `write_picture` would refuse after a long computation."""
    if path is None:
        return
    if _format(path) not in ("png", "svg", "pdf"):
        raise RankfillError(f"cannot draw {path}: end its name in .png, .svg or .pdf")
    check_writable(path)


def write_picture(path: str, figure: "Figure") -> None:
    picture = BytesIO()
    figure.savefig(picture, format=_format(path))
    write_output(path, picture.getvalue())


def _format(path: str) -> str:
    return Path(path).suffix[1:].lower()
