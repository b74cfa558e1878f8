"""Samples as points, coloured by any variable."""

from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from ..words import short
from . import palette, style
from .analysis import AnalysisQueries
from .tracks import MISSING, Track, fetch_tracks

_MARKERS = "o^sDvP"


class Colouring(NamedTuple):
    """The points' colours. Those by state need neither a title nor a marker for each state."""

    track: Track
    is_by_state: bool


def fetch_colouring(
    analysis: AnalysisQueries, cohort: str, points: pl.DataFrame, color_by: str | None
) -> Colouring | None:
    """The points' colours by `color_by` or, without it, by their states if those differ."""
    if not color_by and points["state"].n_unique() > 1:
        color_by = "state"
    if not color_by:
        return None
    samples = points["sample"].to_list()
    (track,) = fetch_tracks(analysis, cohort, samples, [color_by], palette.POINTS)
    return Colouring(track, is_by_state=color_by.lower() == "state")


def draw_points(ax: Axes, points: pl.DataFrame, colouring: Colouring | None) -> None:
    """Draw rows with state, x and y. States that the colours do not show each get a marker."""
    state_sizes = points["state"].value_counts()
    states = state_sizes.sort("count", "state", descending=[True, False])["state"].to_list()
    colours = np.full(len(points), palette.LOW)
    key = []
    key_title = None
    is_coloured_by_state = colouring is not None and colouring.is_by_state
    if colouring:
        colours = np.array([_visible(colour) for colour in colouring.track.colours])
        key = [(label, _visible(colour), "o") for label, colour in colouring.track.legend]
        if not is_coloured_by_state:
            key_title = short(colouring.track.name)
    has_markers = len(states) > 1 and not is_coloured_by_state
    for index, state in enumerate(states):
        mask = (points["state"] == state).to_numpy()
        marker = _MARKERS[index if has_markers else 0]
        ax.scatter(
            points["x"].filter(mask),
            points["y"].filter(mask),
            s=1.6 * style.dot_size(len(points)),
            c=colours[mask].tolist(),
            marker=marker,
            alpha=0.85,
            linewidths=0.2,
            edgecolors=palette.INK,
            gid=state,
            rasterized=len(points) > style.MOST_VECTOR_DOTS,
        )
        if has_markers:
            key.append((state, "none", marker))
    for label, colour, marker in key:
        ax.plot([], [], marker, mfc=colour, mec=palette.INK, mew=0.3, label=short(label, 30))
    if key:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), title=key_title, alignment="left")


def _visible(colour: str) -> str:
    """A track's colour for a dot, where the white of a missing value would not be seen."""
    return palette.LIGHT if colour == MISSING else colour
