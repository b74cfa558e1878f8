"""The volcano plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...design import rules
from ...errors import ComiError
from . import palette, style
from .clouds import LABEL_STEP, draw_cloud, name_top
from .query import Analysis, Connection, check_count, names
from .words import TESTS, adjusted, averaged, capital, change_label, confounded, counted, short

_MOST_LABELS = 60


@style.styled
def volcano(
    con: Connection,
    cohort: str,
    genes: Sequence[str] | None = None,
    *,
    labels: int = 12,
    fdr: float = 0.05,
    min_log2_fc: float = 0,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Every gene's p against its fold change. Options as `differential_expression`.

    `genes` are named or, without them, up to `labels` of the calls with the smallest p.
    """
    check_count("labels", labels, _MOST_LABELS)
    fdr = rules.SHARE.check("fdr", fdr)
    least = rules.between(0, 100).check("min_log2_fc", min_log2_fc)
    analysis = Analysis(con, "differential_expression", options)
    wanted = None if genes is None else analysis.genes(cohort, names("genes", genes))
    every = analysis.rows("differential_expression", cohort)
    tests = every.drop_nulls("p_value").sort("p_value", "gene")
    if tests.is_empty():
        raise ComiError("No gene was tested. See the status column of differential_expression.")
    tests = tests.with_columns(height=-pl.col("p_value").clip(1e-300).log10())
    passes = (pl.col("q_value") < fdr) & (pl.col("log2_fc").abs() >= least)
    top = tests.filter(passes).head(labels)
    if wanted is not None:
        check_count("The number of genes", len(wanted), _MOST_LABELS)
        top = tests.filter(pl.col("gene").is_in(wanted))
        for gene in (gene for gene in wanted if gene not in top["gene"]):
            status = every.filter(gene=gene)["status"][0]
            raise ComiError(f"{gene!r} has no test to draw: its status is {status}.")

    figure, ax = style.panel(ax, 4.8, max(3.6, 1.4 + len(top) * LABEL_STEP / 72))
    draw_cloud(ax, tests, "height", passes, "Others")
    line: dict[str, Any] = {"color": palette.INK, "linewidth": 0.6, "linestyle": "--"}
    if len(calls := tests.filter(pl.col("q_value") < fdr)):
        ax.axhline(calls["height"][-1], gid="fdr", **line)
    for edge in (-least, least) if least else ():
        ax.axvline(edge, **line)
    ax.set_ylim(np.array([-0.02, 1.08]) * max(tests["height"][0], 2))
    name_top(ax, tests, top, "height")
    control, target = (short(name) for name in analysis.groups(cohort))
    ax.set(
        xlabel=change_label(analysis.facts(cohort), target, control), ylabel="\N{MINUS SIGN}log₁₀ p"
    )
    style.legend_below(ax, 3)
    about = tests.row(0, named=True)
    sizes = "n = {:,} against {:,}".format(*tests.select("n_target", "n_control").max().row(0))
    model = f"{capital(TESTS[about['test']])}, {adjusted(about['adjusted_for'])}"
    model += averaged(about["averaged_by"])
    style.heading(
        ax,
        f"Differential expression in {analysis.place(short(cohort))}",
        f"{model}{', paired' * analysis.is_paired}; {sizes}",
        f"{counted(len(tests), 'gene')}; coloured at q < {fdr:g}"
        + f" and a log₂ fold change of {least:g} or more" * (least > 0),
        confounded(about["confounded_by"]),
    )
    return figure
