"""Subsystems' meta-z scores among each method's top genes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError, listed
from ..query import Connection
from ..words import short
from . import palette, style
from .analysis import AnalysisQueries
from .checks import check_count, name_list
from .kinds import Drawing, figure_kind, one
from .labels import cohort_label

DEFAULT_METHODS = ("comi", "t_test", "fold_change")
# The meta-z at which the CoMI paper draws its line.
_PAPER_THRESHOLD = 2


@figure_kind(cohort=one("cohort"))
def subsystems(
    con: Connection,
    cohort: str,
    *,
    level: str = "subsystem",
    rows: int = 20,
    methods: Sequence[str] = DEFAULT_METHODS,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """The `rows` subsystems, or systems, with the highest meta-z under any of the methods.

    The options are those of `subsystem_scores`.
    """
    check_count("rows", rows, 200)
    methods = name_list("methods", methods)
    analysis = AnalysisQueries(con, "subsystem_scores", options | {"methods": methods})
    scores = analysis.rows("subsystem_scores", cohort)
    scores = scores.filter(pl.col("method").is_in(methods)).drop_nulls("meta_z")
    if scores.is_empty():
        raise ComiError("No subsystem has a meta-z: no top gene is in a pathway under one.")
    collections = scores["collection"].unique().sort()
    if len(collections) > 1:
        raise ComiError(f"Each of {listed(collections)} has subsystems. Choose with collection.")
    levels = scores["level"].unique().sort()
    if level not in levels:
        raise ComiError(f"level must be one of {listed(levels)}, not {level!r}.")
    scores = scores.filter(level=level)
    best = scores.group_by("name").agg(pl.col("meta_z").max())
    names = best.sort("meta_z", "name", descending=[True, False])["name"].head(rows).to_list()
    title = f"{level.capitalize()}s in {cohort_label(analysis, scores['cohort'][0])}"
    note = (
        f"Each method's top {analysis.setting('top')} genes; "
        f"the highest {len(names)} of {len(best):,} in {short(collections[0])}"
    )
    return partial(_draw_subsystems, scores, names, methods, title, note, ax)


def _draw_subsystems(
    scores: pl.DataFrame,
    names: list[str],
    methods: list[str],
    title: str,
    note: str,
    ax: Axes | None,
) -> Figure:
    """Draw a row for each of `names`, with a dot for each method's meta-z."""
    figure, ax = style.panel(ax, style.PAGE_WIDTH, 1.3 + (0.09 + 0.03 * len(methods)) * len(names))
    for row in range(0, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=palette.FAINT, linewidth=0, zorder=0)
    offsets = (np.arange(len(methods)) - (len(methods) - 1) / 2) * 0.7 / len(methods)
    for method, offset in zip(methods, offsets, strict=True):
        dots = scores.filter(pl.col("name").is_in(names), method=method)
        label, colour, marker = palette.METHODS[method]
        y = [names.index(name) + offset for name in dots["name"]]
        ax.plot(dots["meta_z"], y, marker, color=colour, label=label, gid=label)
    ax.axvline(0, color=palette.GREY, linewidth=0.6, zorder=1)
    ax.axvline(
        _PAPER_THRESHOLD,
        color=palette.INK,
        linewidth=0.7,
        linestyle="--",
        label=f"Meta-z of {_PAPER_THRESHOLD}",
        zorder=1,
    )
    width = style.panel_size(ax)[0]
    style.name_rows(ax, [style.cut_to_width(name, width * 0.44, 6.5) for name in names], size=6.5)
    ax.set_xlabel("Meta-z (sum of the pathways' z over the root of their number)")
    style.legend_below(ax, 4)
    style.heading(ax, title, note, width=width * 0.5)
    return figure
