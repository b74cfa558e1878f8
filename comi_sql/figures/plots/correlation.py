"""Two variables against each other."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import palette, style
from .points import draw_points
from .query import Analysis, Connection
from .words import CORRELATIONS, adjusted, averaged, decimal, short, stated, variable_label


@style.styled
def scatter(
    con: Connection,
    cohort: str,
    x: str,
    y: str,
    *,
    color_by: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Two genes or other numbers, with their correlation. Options as `correlation_points`."""
    analysis = Analysis(con, "correlation_points", options)
    points = analysis.rows("correlation_points", cohort, x, y)
    if points.is_empty() or (found := points.row(0, named=True))["r"] is None:
        raise ComiError(f"Too few samples differ in {y!r} for a correlation.")
    figure, ax = style.panel(ax, style.COLUMN + bool(color_by), 3.3)
    draw_points(ax, analysis, cohort, points, color_by)
    is_pearson = found["method"] == "pearson"
    if is_pearson and not found["adjusted_for"]:
        ends = np.array([points["x"].min(), points["x"].max()])
        line = np.polynomial.Polynomial.fit(points["x"], points["y"], 1)
        ax.plot(ends, line(ends), color=palette.BLACK, linewidth=0.9, gid="fit")

    named = []
    for axis, given in ((ax.xaxis, x), (ax.yaxis, y)):
        own = analysis.values(cohort, [given]).row(0, named=True)
        facts = analysis.facts(cohort, own["variable"])
        axis.set_label_text(variable_label(facts, own["variable"], own["is_gene"]))
        named.append(short(own["variable"]))
    name = CORRELATIONS[found["method"]]
    interval = " to ".join(decimal(found[end]) for end in ("lower", "upper") if found[end])
    style.heading(
        ax,
        f"{named[1]} and {named[0]} in {analysis.place(short(cohort))}",
        f"{name} = {decimal(found['r'])}" + f" (95% CI {interval})" * bool(interval),
        f"{stated('p', found['p_value'])}; n = {found['n']:,}; {adjusted(found['adjusted_for'])}"
        + averaged(found["averaged_by"]),
    )
    return figure
