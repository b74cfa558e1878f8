"""Adding a figure to a panel, with the SQL that it ran and the command that draws it again."""

import io
import re
import shlex
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import ComiError
from ..calls import defaults_of
from ..plots.files import render
from ..plots.kinds import Drawing, FigureKind, Subjects, figure_kinds
from ..settings import format_option
from .context import PageContext
from .parts import Panel, Picture, file_name

_PIXELS_PER_INCH = 130
# matplotlib's settings are global, so one figure is drawn at a time.
_drawing_lock = threading.Lock()


def add_figure(
    panel: Panel,
    context: PageContext,
    kind: str | FigureKind,
    macro: str,
    caption: str,
    *,
    genes: Sequence[str] = (),
    gene_sets: Sequence[str] = (),
    cohorts: Sequence[str] | None = None,
    options: Mapping[str, Any] | None = None,
) -> Picture | None:
    """Add the figure that `comi-sql plot` draws, of the panel's cohort unless `cohorts` are given.

    The figure gets the page's settings for `macro`, and `options`. The SQL under it is its own call
    of that macro or, if it makes none, its first call. If it cannot be drawn, a paragraph says why,
    and None is returned.
    """
    figure = figure_kinds()[kind] if isinstance(kind, str) else kind
    subjects = Subjects([context.cohort] if cohorts is None else cohorts, genes, gene_sets)
    name = _picture_name(context, figure.name, macro, subjects, options or {})
    options = context.options(macro) | dict(options or {})
    subset = context.subset_option(macro)
    try:
        fetched = figure.fetch(context.con, subjects, options | subset)
        files, width, height = _draw_files(fetched.draw, context.formats)
    except ComiError as error:
        panel.paragraphs.append(f"A figure is left out. {error}")
        return None
    sql = fetched.calls.get(macro) or next(iter(fetched.calls.values()))
    command = _plot_command(figure, subjects, options, context.subset if subset else None, name)
    picture = Picture(caption, name, sql, command, files, width, height)
    panel.pictures.append(picture)
    return picture


def _picture_name(
    context: PageContext, kind: str, macro: str, subjects: Subjects, options: Mapping[str, Any]
) -> str:
    """The stem of a figure's files, which tells it from the page's other figures of its kind."""
    label = kind
    if subjects.cohorts and "cohort_names" in defaults_of(macro):
        label += f" {subjects.cohorts[0]}"
    elif "group_by" in options:
        label += f" {options['group_by']}"
    genes = () if context.gene else subjects.genes[:2]
    return file_name(context.gene, context.cohort, label, *genes)


def _plot_command(
    figure: FigureKind, subjects: Subjects, options: dict[str, Any], subset: str | None, stem: str
) -> str:
    words = ["comi-sql", "plot", "STUDY", figure.name]
    for flag, values in subjects.by_flag().items():
        for value in values:
            words += [flag, value]
    for name, option in options.items():
        for text in format_option(name, option, figure.option_types):
            words += ["--set", f"{name}={text}"]
    if subset:
        words += ["--subset", subset]
    return shlex.join([*words, "-o", f"{stem}.pdf"])


def _draw_files(draw: Drawing, formats: Sequence[str]) -> tuple[dict[str, bytes], int, int]:
    """Draw a figure, and return it in each format, with its width and height in pixels."""
    files = {}
    with _drawing_lock, warnings.catch_warnings():
        # A browser sets the text in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw()
        for name in formats:
            file = io.BytesIO()
            render(figure, file, name, dpi=300 if name == "png" else 200)
            files[name] = _compact_svg(file.getvalue()) if name == "svg" else file.getvalue()
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches())
    return files, width, height


def _compact_svg(svg: bytes) -> bytes:
    """An SVG with paths cut to hundredths of a point, which saves a third of a survival curve."""

    def cut(path: re.Match[bytes]) -> bytes:
        return re.sub(rb"(?<=\.\d\d)\d+|\n", b"", path[0])

    return re.sub(rb'<path d="[^"]*"|<use [^>]*>', cut, svg)
