"""ROC curves."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import palette, style
from .query import Analysis, Connection, check_count, names
from .words import adjusted, capital, short, stated


@style.styled
def roc(
    con: Connection,
    cohort: str,
    genes: str | Sequence[str],
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """A curve for each gene or other number. Options as `roc_curve`.

    As in the SQL, high values call the target, so one that is lower in it lies under the diagonal.
    """
    analysis, genes = Analysis(con, "roc_curve", options), names("genes", genes)
    check_count("The number of curves", len(genes), len(palette.CATEGORIES))
    figure, ax = style.panel(ax, style.COLUMN, 3.7 + 0.14 * len(genes))
    sizes = set()
    for place, gene in enumerate(genes):
        curve = analysis.rows("roc_curve", cohort, gene).sort(
            "sensitivity", "specificity", descending=[False, True]
        )
        own = curve.row(0, named=True)
        interval = "" if own["lower"] is None else f" ({own['lower']:.3f} to {own['upper']:.3f})"
        ax.plot(
            1 - curve["specificity"],
            curve["sensitivity"],
            color=palette.POINTS[place],
            label=f"{short(own['variable'], 14)}: {own['auc']:.3f}{interval}, "
            + stated("p", own["p_value"]),
            gid=f"curve {place + 1}",
        )
        sizes.add((own["n_target"], own["n_control"]))
    style.roc_axes(ax)
    control, target = (short(name) for name in analysis.groups(cohort))
    count = "n {} {:,} against {:,}".format("=" if len(sizes) == 1 else "up to", *max(sizes))
    style.heading(
        ax,
        f"{capital(target)} against {control} in {analysis.place(short(cohort))}",
        f"AUC with its 95% CI; {count}; {adjusted(own['adjusted_for'])}",
    )
    return figure
