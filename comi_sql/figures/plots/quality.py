"""The samples along their principal components."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import style
from .points import draw_points
from .query import Analysis, Connection, check_count
from .words import counted, short

_MOST_NAMED, _LEAST_GAP = 40, 0.08


@style.styled
def pca(
    con: Connection,
    cohort: str,
    *,
    color_by: str | None = None,
    x: int = 1,
    y: int = 2,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The samples along the components `x` and `y`. Options as `sample_pca`.

    Among a few samples, those that stand apart are named.
    """
    for name, component in (("x", x), ("y", y)):
        check_count(name, component, 50)
    analysis = Analysis(con, "sample_pca", options)
    scores = analysis.rows("sample_pca", cohort, components=max(x, y)).sort("sample")
    first, second = (scores.filter(component=component) for component in (x, y))
    if first.is_empty() or second.is_empty():
        count = scores["component"].n_unique()
        raise ComiError(f"The samples have only {counted(count, 'component')}.")
    points = first.with_columns(x=pl.col("score"), y=second["score"])

    figure, ax = style.panel(ax, 4.6, 3.4)
    draw_points(ax, analysis, cohort, points, color_by)
    if len(points) <= _MOST_NAMED:
        _name_apart(ax, points)
    for axis, own in ((ax.xaxis, first), (ax.yaxis, second)):
        axis.set_label_text(f"PC{own['component'][0]} ({own['variance_share'][0]:.0%} of variance)")
    style.heading(
        ax,
        f"Principal components of {analysis.place(short(cohort))}",
        f"{counted(len(points), 'sample')}; up to {int(analysis.setting('top')):,} of the most "
        "variable genes",
    )
    return figure


def _name_apart(ax: Axes, points: pl.DataFrame) -> None:
    places = points.select("x", "y").to_numpy()
    shares = places / np.ptp(places, axis=0)
    is_near = np.linalg.norm(shares[:, np.newaxis] - shares, axis=2) < _LEAST_GAP
    for sample, x, y in points.filter(is_near.sum(axis=1) == 1).select("sample", "x", "y").rows():
        ax.annotate(
            short(sample, 16), (x, y), (0, 4), textcoords="offset points", size=5, ha="center"
        )
    ax.margins(0.1)
