"""Writing a figure as PNG, SVG or PDF."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from matplotlib.figure import Figure

from ..errors import ComiError
from ..study import StrPath
from .query import check_count
from .style import styled

# Without dates, so that the same figure gives the same file.
_METADATA: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}


def save(figure: Figure, path: StrPath, *, dpi: int = 300) -> None:
    """Write the figure in the format of the path's ending. A failure leaves the path as it was."""
    form = file_format(Path(path))
    check_count("dpi", dpi, 2400)
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        render(figure, file, form, dpi)


def file_format(path: Path) -> str:
    form = path.suffix.lower()[1:]
    if form not in _METADATA:
        raise ComiError(f"A figure's file must end in .png, .svg or .pdf, unlike {path.name!r}.")
    check_target(path)
    return form


def check_target(path: Path) -> None:
    if not path.parent.is_dir():
        raise ComiError(f"There is no folder {path.parent} to write {path.name} in.")
    if path.is_dir():
        raise ComiError(f"{path} is a folder. Give the name of a file.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the path's place only if the block ends without an error."""
    check_target(path)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "draft")
        yield draft
        draft.replace(path)


@styled
def render(figure: Figure, file: IO[bytes], form: str, dpi: int) -> None:
    figure.savefig(file, format=form, dpi=dpi, metadata=_METADATA[form])
