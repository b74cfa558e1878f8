"""A figure as the files that a page holds."""

import io
import re
import threading
import warnings
from collections.abc import Sequence
from typing import Any

from ..plots.command import KINDS
from ..plots.files import render
from ..plots.query import Connection

_PIXELS_PER_INCH = 130
# matplotlib's settings are global, so one figure is made at a time.
_drawing = threading.Lock()


def figure_files(
    con: Connection, kind: str, named: dict[str, Any], forms: Sequence[str]
) -> tuple[dict[str, bytes], list[int]]:
    """The figure in each format, and its width and height in pixels."""
    with _drawing, warnings.catch_warnings():
        # A browser sets the text in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure, files = KINDS[kind](con, **named), {}
        for form in forms:
            render(figure, file := io.BytesIO(), form, 300 if form == "png" else 200)
            files[form] = _compact(file.getvalue()) if form == "svg" else file.getvalue()
    return files, [round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches()]


def _compact(svg: bytes) -> bytes:
    """With paths cut to hundredths of a point, which saves a third of a survival curve's size."""

    def cut(path: re.Match[bytes]) -> bytes:
        return re.sub(rb"(?<=\.\d\d)\d+|\n", b"", path[0])

    return re.sub(rb'<path d="[^"]*"|<use [^>]*>', cut, svg)
