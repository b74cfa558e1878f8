"""Writing a figure as PNG, SVG or PDF."""

from pathlib import Path
from typing import IO, Any

from matplotlib.figure import Figure

from ...errors import ComiError
from ...files import check_target, replacing
from ...study.folder import StrPath
from .checks import check_count
from .style import styled

# Without dates, so that the same figure gives the same file.
_METADATA: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}


def save(figure: Figure, path: StrPath, *, dpi: int = 300) -> None:
    """Write the figure in the format of the path's ending. A failure leaves the path as it was."""
    format_name = file_format(Path(path))
    check_count("dpi", dpi, 2400)
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        render(figure, file, format_name, dpi)


def file_format(path: Path) -> str:
    """The format that a path's ending names. A path that cannot be written is an error."""
    format_name = path.suffix.lower()[1:]
    if format_name not in _METADATA:
        raise ComiError(f"A figure's file must end in .png, .svg or .pdf, unlike {path.name!r}.")
    check_target(path)
    return format_name


@styled
def render(figure: Figure, file: IO[bytes], format_name: str, dpi: int) -> None:
    figure.savefig(file, format=format_name, dpi=dpi, metadata=_METADATA[format_name])
