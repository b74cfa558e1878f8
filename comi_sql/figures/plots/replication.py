"""Discovery against replication."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import palette, style
from .query import Analysis, Connection, names
from .words import counted, short

_VERDICTS = {
    "not_discovered": ("No hit at first", palette.LIGHT),
    "not_replicated": ("Not replicated", palette.GREY),
    "reversed": ("Reversed", palette.LOW),
    "replicated": ("Replicated", palette.HIGH),
}


@style.styled
def replication(
    con: Connection,
    cohort: str,
    test_cohorts: str | Sequence[str] = (),
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Each hit's hazard ratio where it was found, and in the test cohorts. Options as
    `replication`."""
    analysis, tests = Analysis(con, "replication", options), names("test_cohorts", test_cohorts)
    every = analysis.rows("replication", cohort, tests)
    hits = every.drop_nulls("test_q_value").sort("test_p_value", "gene")
    if hits.is_empty():
        raise ComiError("There is no hit that the test cohorts could test. Give a number of hits.")
    figure, ax = style.panel(ax, 3.9, 4.2)
    for status, (name, colour) in _VERDICTS.items():
        if len(own := hits.filter(status=status)):
            x, y, size = own["hazard_ratio"], own["test_hazard_ratio"], style.dot_size(len(hits))
            ax.scatter(x, y, size, colour, linewidths=0, label=f"{name} ({len(own):,})", gid=status)
    reach = float(
        np.exp(1.1 * abs(np.log(hits["hazard_ratio", "test_hazard_ratio"].to_numpy())).max())
    )
    ends = (1 / reach, reach)
    ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    for line in ((ends, ends, "--"), (ends, (1, 1), "-"), ((1, 1), ends, "-")):
        ax.plot(*line, color=palette.LIGHT, linewidth=0.6, zorder=0)
    for axis in (ax.xaxis, ax.yaxis):
        style.ratio_ticks(axis, *ends)
    per = hits["per"][0]
    ratio = f"Hazard ratio, {per}," if "against" in per else f"Hazard ratio per {per}"
    tested_in = hits["tested_in"].str.split(", ").explode().unique().to_list()
    others = (
        short(tested_in[0]) if len(tested_in) == 1 else f"up to {len(tested_in)} cohorts, pooled"
    )
    ax.set(xlabel=f"{ratio} in {short(cohort)}", ylabel=f"In {others}")
    style.legend_below(ax, 2)
    alike = len(hits.filter((pl.col("hazard_ratio") > 1) == (pl.col("test_hazard_ratio") > 1)))
    best = [short(gene) for gene in hits.filter("replicated")["gene"]]
    style.heading(
        ax,
        f"Replication of {analysis.place(short(cohort))}'s hits",
        f"{len(hits):,} of {counted(len(every), 'hit')} could be tested; {alike:,} keep their "
        "direction",
        f"{analysis.follow_up(cohort, *tests)}; the hits are {analysis.adjustment(cohort)}",
        f"Best replicated: {', '.join(best[:5])}" if best else "",
    )
    return figure
