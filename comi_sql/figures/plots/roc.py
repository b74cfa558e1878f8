"""ROC curves of genes or other numbers, between two groups."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..query import Connection
from ..words import adjusted, capital, short, stated
from . import palette, style
from .analysis import AnalysisQueries
from .checks import check_count, name_list
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label, group_names


@figure_kind(cohort=one("cohort"), gene=several("genes"))
def roc(
    con: Connection,
    cohort: str,
    genes: str | Sequence[str],
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """A curve for each gene or other number. Options as `roc_curve`.

    As in the SQL, high values call the target, so one that is lower in it lies under the diagonal.
    """
    analysis = AnalysisQueries(con, "roc_curve", options)
    genes = name_list("genes", genes)
    check_count("The number of curves", len(genes), len(palette.CATEGORIES))
    curves = [analysis.rows("roc_curve", cohort, gene) for gene in genes]
    control, target = map(short, group_names(analysis, cohort))
    title = f"{capital(target)} against {control} in {cohort_label(analysis, cohort)}"
    return partial(_draw_roc, curves, title, ax)


def _draw_roc(curves: list[pl.DataFrame], title: str, ax: Axes | None) -> Figure:
    figure, ax = style.panel(ax, style.COLUMN_WIDTH, 3.7 + 0.14 * len(curves))
    group_sizes = set()
    for index, curve in enumerate(curves):
        curve = curve.sort("sensitivity", "specificity", descending=[False, True])
        test = curve.row(0, named=True)
        area = f"{test['auc']:.3f}"
        if test["lower"] is not None:
            area += f" ({test['lower']:.3f} to {test['upper']:.3f})"
        ax.plot(
            1 - curve["specificity"],
            curve["sensitivity"],
            color=palette.POINTS[index],
            label=f"{short(test['variable'], 14)}: {area}, {stated('p', test['p_value'])}",
            gid=f"curve {index + 1}",
        )
        group_sizes.add((test["n_target"], test["n_control"]))
    style.finish_roc_axes(ax)
    n_target, n_control = max(group_sizes)
    sizes = f"n {'=' if len(group_sizes) == 1 else 'up to'} {n_target:,} against {n_control:,}"
    style.heading(ax, title, f"AUC with its 95% CI; {sizes}; {adjusted(test['adjusted_for'])}")
    return figure
