"""Each hit's hazard ratio in the discovery cohort against that in the test cohorts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import Connection
from ..words import counted, short
from . import palette, style
from .analysis import AnalysisQueries
from .checks import name_list
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label, cox_adjustment, follow_up_label

_STATUSES = {
    "not_discovered": ("No hit at first", palette.LIGHT),
    "not_replicated": ("Not replicated", palette.GREY),
    "reversed": ("Reversed", palette.LOW),
    "replicated": ("Replicated", palette.HIGH),
}


@figure_kind(cohort=one("cohort"), gene=several("genes"))
def replication(
    con: Connection,
    cohort: str,
    test_cohorts: str | Sequence[str] = (),
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """Each hit's hazard ratio where it was found, and in the test cohorts. Options as
    `replication`."""
    analysis = AnalysisQueries(con, "replication", options)
    test_cohorts = name_list("test_cohorts", test_cohorts)
    hits = analysis.rows("replication", cohort, test_cohorts)
    tested = hits.drop_nulls("test_q_value").sort("test_p_value", "gene")
    if tested.is_empty():
        raise ComiError("There is no hit that the test cohorts could test. Give a number of hits.")
    is_same_direction = (pl.col("hazard_ratio") > 1) == (pl.col("test_hazard_ratio") > 1)
    follow_up = follow_up_label(analysis, cohort, *test_cohorts)
    notes = [
        f"{len(tested):,} of {counted(len(hits), 'hit')} could be tested; "
        f"{len(tested.filter(is_same_direction)):,} keep their direction",
        f"{follow_up}; the hits are {cox_adjustment(analysis, cohort)}",
    ]
    if best := [short(gene) for gene in tested.filter("replicated")["gene"].head(5)]:
        notes.append(f"Best replicated: {', '.join(best)}")
    title = f"Replication of {cohort_label(analysis, cohort)}'s hits"
    return partial(_draw_replication, tested, cohort, title, notes, ax)


def _draw_replication(
    hits: pl.DataFrame, cohort: str, title: str, notes: list[str], ax: Axes | None
) -> Figure:
    figure, ax = style.panel(ax, 3.9, 4.2)
    for status, (name, colour) in _STATUSES.items():
        genes = hits.filter(status=status)
        if len(genes):
            ax.scatter(
                genes["hazard_ratio"],
                genes["test_hazard_ratio"],
                style.dot_size(len(hits)),
                colour,
                linewidths=0,
                label=f"{name} ({len(genes):,})",
                gid=status,
            )
    log_ratios = np.log(hits["hazard_ratio", "test_hazard_ratio"].to_numpy())
    largest = float(np.exp(1.1 * abs(log_ratios).max()))
    limits = (1 / largest, largest)
    ax.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    for line in ((limits, limits, "--"), (limits, (1, 1), "-"), ((1, 1), limits, "-")):
        ax.plot(*line, color=palette.LIGHT, linewidth=0.6, zorder=0)
    style.ratio_ticks(ax.xaxis, *limits)
    style.ratio_ticks(ax.yaxis, *limits)
    per = hits["per"][0]
    ratio = f"Hazard ratio, {per}," if "against" in per else f"Hazard ratio per {per}"
    ax.set_xlabel(f"{ratio} in {short(cohort)}")
    tested_in = hits["tested_in"].str.split(", ").explode().unique().to_list()
    if len(tested_in) == 1:
        ax.set_ylabel(f"In {short(tested_in[0])}")
    else:
        ax.set_ylabel(f"In up to {len(tested_in)} cohorts, pooled")
    style.legend_below(ax, 2)
    style.heading(ax, title, *notes)
    return figure
