"""The samples along their principal components."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import Connection
from ..words import counted, short
from . import style
from .analysis import AnalysisQueries
from .checks import check_count
from .kinds import Drawing, figure_kind, one
from .labels import cohort_label
from .points import Colouring, draw_points, fetch_colouring

_MOST_NAMED_SAMPLES = 40
# A sample is named if no other is within this share of the axes.
_LEAST_GAP = 0.08


@figure_kind(cohort=one("cohort"), option_types={"color_by": "VARCHAR"})
def pca(
    con: Connection,
    cohort: str,
    *,
    color_by: str | None = None,
    x: int = 1,
    y: int = 2,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """The samples along the components `x` and `y`. Options as `sample_pca`.

    Among a few samples, those that stand apart are named.
    """
    check_count("x", x, 50)
    check_count("y", y, 50)
    analysis = AnalysisQueries(con, "sample_pca", options)
    scores = analysis.rows("sample_pca", cohort, components=max(x, y)).sort("sample")
    x_scores = scores.filter(component=x)
    y_scores = scores.filter(component=y)
    if x_scores.is_empty() or y_scores.is_empty():
        n_components = scores["component"].n_unique()
        raise ComiError(f"The samples have only {counted(n_components, 'component')}.")
    points = x_scores.with_columns(x=pl.col("score"), y=y_scores["score"])
    n_genes = int(analysis.setting("top"))
    return partial(
        _draw_pca,
        points,
        fetch_colouring(analysis, cohort, points, color_by),
        x_label=_component_label(x_scores),
        y_label=_component_label(y_scores),
        title=f"Principal components of {cohort_label(analysis, cohort)}",
        note=f"{counted(len(points), 'sample')}; up to {n_genes:,} of the most variable genes",
        ax=ax,
    )


def _component_label(scores: pl.DataFrame) -> str:
    return f"PC{scores['component'][0]} ({scores['variance_share'][0]:.0%} of variance)"


def _draw_pca(
    points: pl.DataFrame,
    colouring: Colouring | None,
    *,
    x_label: str,
    y_label: str,
    title: str,
    note: str,
    ax: Axes | None,
) -> Figure:
    figure, ax = style.panel(ax, 4.6, 3.4)
    draw_points(ax, points, colouring)
    if len(points) <= _MOST_NAMED_SAMPLES:
        _name_isolated_samples(ax, points)
    ax.set(xlabel=x_label, ylabel=y_label)
    style.heading(ax, title, note)
    return figure


def _name_isolated_samples(ax: Axes, points: pl.DataFrame) -> None:
    positions = points.select("x", "y").to_numpy()
    scaled = positions / np.ptp(positions, axis=0)
    is_near = np.linalg.norm(scaled[:, np.newaxis] - scaled, axis=2) < _LEAST_GAP
    for sample, x, y in points.filter(is_near.sum(axis=1) == 1).select("sample", "x", "y").rows():
        ax.annotate(
            short(sample, 16), (x, y), (0, 4), textcoords="offset points", size=5, ha="center"
        )
    ax.margins(0.1)
