"""Samples as points, coloured by any variable."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from . import palette, style
from .query import Analysis
from .tracks import MISSING, tracks_of
from .words import short

_MARKERS = "o^sDvP"


def draw_points(
    ax: Axes, analysis: Analysis, cohort: str, points: pl.DataFrame, color_by: str | None
) -> None:
    """`points` has sample, state, x and y. Where states differ, each has its own marker."""
    samples, sizes = points["sample"].to_list(), points["state"].value_counts()
    states = sizes.sort("count", "state", descending=[True, False])["state"].to_list()
    color_by = color_by or ("state" if len(states) > 1 else None)
    colours, key = np.full(len(points), palette.LOW), []
    if color_by:
        (track,) = tracks_of(analysis, cohort, samples, [color_by], palette.POINTS)
        faint = {MISSING: palette.LIGHT}
        colours = np.array([faint.get(colour, colour) for colour in track.colours])
        key = [(label, faint.get(colour, colour), "o") for label, colour in track.legend]
    has_markers = len(states) > 1 and str(color_by).lower() != "state"
    for place, state in enumerate(states):
        own, marker = (points["state"] == state).to_numpy(), _MARKERS[place * has_markers]
        ax.scatter(
            points["x"].filter(own),
            points["y"].filter(own),
            s=1.6 * style.dot_size(len(points)),
            c=colours[own].tolist(),
            marker=marker,
            alpha=0.85,
            linewidths=0.2,
            edgecolors=palette.INK,
            gid=state,
            rasterized=len(points) > 500,
        )
        key += [(state, "none", marker)] * has_markers
    for label, colour, marker in key:
        ax.plot([], [], marker, mfc=colour, mec=palette.INK, mew=0.3, label=short(label, 30))
    if key:
        title = None if str(color_by).lower() == "state" else short(track.name)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), title=title, alignment="left")
