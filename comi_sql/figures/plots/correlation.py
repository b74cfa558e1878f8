"""A scatter plot of two variables, with their correlation."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import Connection
from ..words import CORRELATIONS, adjusted, averaged, decimal, short, stated, variable_label
from . import palette, style
from .analysis import AnalysisQueries
from .kinds import Drawing, Subjects, figure_kind
from .labels import cohort_label
from .points import Colouring, draw_points, fetch_colouring


def _read_flags(subjects: Subjects) -> dict[str, Any]:
    if len(subjects.cohorts) != 1 or len(subjects.genes) != 2 or subjects.gene_sets:
        raise ComiError("scatter takes one --cohort, and --gene twice: for x, and for y.")
    return {"cohort": subjects.cohorts[0], "x": subjects.genes[0], "y": subjects.genes[1]}


@figure_kind(read_flags=_read_flags, option_types={"color_by": "VARCHAR"})
def scatter(
    con: Connection,
    cohort: str,
    x: str,
    y: str,
    *,
    color_by: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """Two genes or other numbers, with their correlation. Options as `correlation_points`."""
    analysis = AnalysisQueries(con, "correlation_points", options)
    points = analysis.rows("correlation_points", cohort, x, y)
    if points.is_empty() or points["r"][0] is None:
        raise ComiError(f"Too few samples differ in {y!r} for a correlation.")
    colouring = fetch_colouring(analysis, cohort, points, color_by)
    x_name, x_label = _name_and_label(analysis, cohort, x)
    y_name, y_label = _name_and_label(analysis, cohort, y)
    return partial(
        _draw_scatter,
        points,
        colouring,
        width=style.COLUMN_WIDTH + (1 if color_by else 0),
        x_label=x_label,
        y_label=y_label,
        title=f"{y_name} and {x_name} in {cohort_label(analysis, cohort)}",
        ax=ax,
    )


def _name_and_label(analysis: AnalysisQueries, cohort: str, variable: str) -> tuple[str, str]:
    """A variable's name for the title, and its label with its unit for an axis."""
    row = analysis.values(cohort, [variable]).row(0, named=True)
    name = row["variable"]
    return short(name), variable_label(analysis.assay_row(cohort, name), name, row["is_gene"])


def _draw_scatter(
    points: pl.DataFrame,
    colouring: Colouring | None,
    *,
    width: float,
    x_label: str,
    y_label: str,
    title: str,
    ax: Axes | None,
) -> Figure:
    """Draw rows of `correlation_points`. A plain Pearson's correlation gets its regression line."""
    test = points.row(0, named=True)
    figure, ax = style.panel(ax, width, 3.3)
    draw_points(ax, points, colouring)
    if test["method"] == "pearson" and not test["adjusted_for"]:
        ends = np.array([points["x"].min(), points["x"].max()])
        line = np.polynomial.Polynomial.fit(points["x"], points["y"], 1)
        ax.plot(ends, line(ends), color=palette.BLACK, linewidth=0.9, gid="fit")
    ax.set(xlabel=x_label, ylabel=y_label)
    correlation = f"{CORRELATIONS[test['method']]} = {decimal(test['r'])}"
    if interval := " to ".join(decimal(test[end]) for end in ("lower", "upper") if test[end]):
        correlation += f" (95% CI {interval})"
    model = adjusted(test["adjusted_for"]) + averaged(test["averaged_by"])
    style.heading(
        ax, title, correlation, f"{stated('p', test['p_value'])}; n = {test['n']:,}; {model}"
    )
    return figure
