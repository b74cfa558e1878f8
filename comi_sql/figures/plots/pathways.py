"""Subsystems' meta-z scores among each method's top genes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError, listed
from . import palette, style
from .query import Analysis, Connection, check_count, names
from .words import short

_PAPER_MARK = 2
USUAL_METHODS = palette.USUAL_METHODS[:3]


@style.styled
def subsystems(
    con: Connection,
    cohort: str,
    *,
    level: str = "subsystem",
    rows: int = 20,
    methods: Sequence[str] = USUAL_METHODS,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The `rows` subsystems, or systems, with the highest meta-z under any of the methods.

    The options are those of `subsystem_scores`.
    """
    check_count("rows", rows, 200)
    methods = names("methods", methods)
    analysis = Analysis(con, "subsystem_scores", options | {"methods": methods})
    scores = analysis.rows("subsystem_scores", cohort)
    scores = scores.filter(pl.col("method").is_in(methods)).drop_nulls("meta_z")
    if scores.is_empty():
        raise ComiError("No subsystem has a meta-z: no top gene is in a pathway under one.")
    if len(collections := scores["collection"].unique().sort()) > 1:
        raise ComiError(f"Each of {listed(collections)} has subsystems. Choose with collection.")
    if level not in (levels := scores["level"].unique().sort()):
        raise ComiError(f"level must be one of {listed(levels)}, not {level!r}.")
    scores = scores.filter(level=level)
    best = scores.group_by("name").agg(pl.col("meta_z").max())
    shown = best.sort("meta_z", "name", descending=[True, False])["name"].head(rows).to_list()

    figure, ax = style.panel(ax, style.PAGE, 1.3 + (0.09 + 0.03 * len(methods)) * len(shown))
    for row in range(0, len(shown), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=palette.FAINT, linewidth=0, zorder=0)
    offsets = (np.arange(len(methods)) - (len(methods) - 1) / 2) * 0.7 / len(methods)
    for method, offset in zip(methods, offsets, strict=True):
        own = scores.filter(pl.col("name").is_in(shown), method=method)
        name, colour, marker = palette.METHODS[method]
        places = [shown.index(item) + offset for item in own["name"]]
        ax.plot(own["meta_z"], places, marker, color=colour, label=name, gid=name)
    ax.axvline(0, color=palette.GREY, linewidth=0.6, zorder=1)
    mark = f"Meta-z of {_PAPER_MARK}"
    ax.axvline(_PAPER_MARK, color=palette.INK, linewidth=0.7, linestyle="--", label=mark, zorder=1)
    style.name_rows(
        ax, [style.fitted(name, style.room(ax)[0] * 0.44, 6.5) for name in shown], size=6.5
    )
    ax.set_xlabel("Meta-z (sum of the pathways' z over the root of their number)")
    style.legend_below(ax, 4)
    style.heading(
        ax,
        f"{level.capitalize()}s in {analysis.place(short(scores['cohort'][0]))}",
        f"Each method's top {analysis.setting('top')} genes; "
        f"the highest {len(shown)} of {len(best):,} in {short(collections[0])}",
        width=style.room(ax)[0] * 0.5,
    )
    return figure
