"""The look that the figures share. It never changes the user's own matplotlib settings."""

import functools
import io
import textwrap
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, NullLocator, StrMethodFormatter
from matplotlib.transforms import Transform, offset_copy
from numpy.typing import NDArray

from ..words import printable, short
from .palette import GREY, INK

# A journal's single and double column in inches, and its font size in points.
COLUMN_WIDTH = 3.5
PAGE_WIDTH = 7.2
FONT_SIZE = 7
# More dots or lines than this are drawn as an image in an SVG or PDF file, to keep it small.
MOST_VECTOR_DOTS = 500

_SETTINGS: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.07,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": FONT_SIZE - 0.5,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    # Text stays editable in a drawing program, and the same figure gives the same file.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "comi-sql",
}

_P = ParamSpec("_P")
_R = TypeVar("_R")


def styled(draw: Callable[_P, _R]) -> Callable[_P, _R]:
    """A function that runs with matplotlib's global settings set to our style."""

    @functools.wraps(draw)
    def run(*arguments: _P.args, **options: _P.kwargs) -> _R:
        with matplotlib.style.context(["default", _SETTINGS]):
            return draw(*arguments, **options)

    return run


class NotebookFigure(Figure):
    """A figure that a notebook shows although pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=150)
        return picture.getvalue()


def canvas(width: float, height: float) -> Figure:
    """An empty figure of this size in inches."""
    figure = NotebookFigure(figsize=(width, height), dpi=150, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def panel(ax: Axes | None, width: float = COLUMN_WIDTH, height: float = 3.0) -> tuple[Figure, Axes]:
    """The user's axes with their figure, or else those of a new figure of this size in inches."""
    ax = canvas(width, height).add_subplot() if ax is None else ax
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure, ax


def panel_size(ax: Axes) -> tuple[float, float]:
    """The width and height in points that a panel has for itself and its labels."""
    width, height = panel(ax)[0].get_size_inches() * 72
    cell = ax.get_subplotspec()
    if cell is None:
        return width * ax.get_position().width, height * ax.get_position().height
    rows, columns = cell.get_gridspec().get_geometry()
    return width * len(cell.colspan) / columns, height * len(cell.rowspan) / rows


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """The width in points of a line of text."""
    font = FontProperties(size=size)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def cut_to_width(text: str, width: float, size: float = FONT_SIZE) -> str:
    """A text, shortened until it fits a width in points."""
    cuts = (short(text, most) for most in range(min(len(text), 80), 4, -1))
    return next((cut for cut in cuts if text_width(cut, size) <= width), short(text, 5))


def heading(ax: Axes, title: str, *notes: str, width: float | None = None) -> None:
    """Write a bold title over notes, wrapped to a `width` in points. Empty notes are left out."""
    width = width or panel_size(ax)[0] - 45

    def wrapped(text: str, size: float) -> list[str]:
        text = printable(text)
        letters = int(len(text) * width / max(text_width(text, size), 1))
        return textwrap.wrap(text, max(letters, 12))

    lines = [line for note in notes if note for line in wrapped(note, FONT_SIZE - 0.5)]
    ax.annotate(
        "\n".join(lines),
        (0, 1),
        (0, 4),
        xycoords="axes fraction",
        textcoords="offset points",
        va="bottom",
        size=FONT_SIZE - 0.5,
        color=INK,
        linespacing=1.3,
        gid="notes",
    )
    ax.set_title(
        "\n".join(wrapped(title, (FONT_SIZE + 1) * 1.15)),
        loc="left",
        size=FONT_SIZE + 1,
        weight="bold",
        y=1,
        pad=7.5 + 9 * len(lines),
    )


def shifted(ax: Axes, up: float) -> Transform:
    """The axes' coordinates, moved `up` by some points."""
    return offset_copy(ax.transAxes, panel(ax)[0], y=up, units="points")


def legend_below(ax: Axes, columns: int, drop: float = 26) -> None:
    """Put the legend `drop` points under the axes, where it can hide nothing."""
    legend = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=shifted(ax, -drop),
        ncols=columns,
        borderaxespad=0,
    )
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set_sizes([14])
        elif isinstance(handle, Line2D):
            handle.set_markersize(max(handle.get_markersize(), 3))


def finish_roc_axes(ax: Axes) -> None:
    """Add the diagonal, the labels and the legend to axes on which ROC curves are drawn."""
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle="--", zorder=1)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    ax.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
    legend_below(ax, 1)


def name_rows(ax: Axes, labels: list[str], size: float = FONT_SIZE) -> None:
    """Label the y axis as rows 0, 1, 2..., with the first at the top."""
    ax.set_yticks(range(len(labels)), labels, size=size, parse_math=False, usetex=False)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def ratio_ticks(axis: Axis, low: float, high: float) -> None:
    """Put ticks at up to seven round ratios on a logarithmic axis, with 1 among them."""
    powers = np.arange(-300, 301)
    candidates = [
        1 + np.arange(-9, 10) / 20,
        1 + np.arange(-9, 10) / 10,
        np.array([0.5, 0.6, 0.8, 1, 1.25, 1.5, 2]),
        np.array([0.25, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, 4]),
        2.0 ** np.arange(-4, 21),
        np.outer(10.0**powers, [1, 3]).ravel(),
        *(10.0 ** powers[::step] for step in (1, 2, 5, 20, 100)),
    ]
    for ratios in candidates:
        ticks = ratios[(ratios >= low) & (ratios <= high)]
        if len(ticks) <= 7 and ratios[0] <= low and high <= ratios[-1]:
            break
    axis.set_major_locator(FixedLocator(ticks.tolist()))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))


def jitter(count: int) -> NDArray[np.float64]:
    """Evenly scattered offsets from -1 to 1, the same every time: steps of the golden ratio."""
    return (np.arange(count, dtype=np.float64) * 0.6180339887 + 0.5) % 1 * 2 - 1


def dot_size(count: int) -> float:
    """The area in square points of each of `count` dots, which is smaller the more there are."""
    return float(np.clip(70 / np.sqrt(max(count, 1)), 2, 12))
