"""The volcano plot."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...design import rules
from ...errors import ComiError
from ..query import Connection
from ..words import TESTS, adjusted, averaged, capital, change_label, confounded, counted, short
from . import palette, style
from .analysis import AnalysisQueries
from .checks import check_count, name_list
from .clouds import LABEL_STEP, draw_cloud, label_top_genes
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label, group_names

_MOST_LABELS = 60


@figure_kind(cohort=one("cohort"), gene=several("genes"))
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
) -> Drawing:
    """Every gene's p against its fold change. Options as `differential_expression`.

    `genes` are named or, without them, up to `labels` of the calls with the smallest p.
    """
    check_count("labels", labels, _MOST_LABELS)
    fdr = rules.SHARE.check("fdr", fdr)
    min_log2_fc = rules.between(0, 100).check("min_log2_fc", min_log2_fc)
    analysis = AnalysisQueries(con, "differential_expression", options)
    if genes is not None:
        genes = analysis.find_genes(cohort, name_list("genes", genes))
    scan = analysis.rows("differential_expression", cohort)
    tests = scan.drop_nulls("p_value").sort("p_value", "gene")
    if tests.is_empty():
        raise ComiError("No gene was tested. See the status column of differential_expression.")
    tests = tests.with_columns(
        minus_log_p=-pl.col("p_value").clip(1e-300).log10(),
        is_hit=(pl.col("q_value") < fdr) & (pl.col("log2_fc").abs() >= min_log2_fc),
    )
    if genes is None:
        labelled = tests.filter("is_hit").head(labels)
    else:
        check_count("The number of genes", len(genes), _MOST_LABELS)
        labelled = tests.filter(pl.col("gene").is_in(genes))
        for gene in genes:
            if gene not in labelled["gene"]:
                status = scan.filter(gene=gene)["status"][0]
                raise ComiError(f"{gene!r} has no test to draw: its status is {status}.")
    control, target = map(short, group_names(analysis, cohort))
    return partial(
        _draw_volcano,
        tests,
        labelled,
        fdr=fdr,
        min_log2_fc=min_log2_fc,
        x_label=change_label(analysis.assay_row(cohort), target, control),
        title=f"Differential expression in {cohort_label(analysis, cohort)}",
        notes=_notes(tests, analysis.is_paired, fdr, min_log2_fc),
        ax=ax,
    )


def _notes(tests: pl.DataFrame, is_paired: bool, fdr: float, min_log2_fc: float) -> list[str]:
    """The model and the groups' sizes, which genes are coloured, and any confounders."""
    first = tests.row(0, named=True)
    model = f"{capital(TESTS[first['test']])}, {adjusted(first['adjusted_for'])}"
    model += averaged(first["averaged_by"])
    if is_paired:
        model += ", paired"
    n_target, n_control = tests.select("n_target", "n_control").max().row(0)
    colouring = f"{counted(len(tests), 'gene')}; coloured at q < {fdr:g}"
    if min_log2_fc > 0:
        colouring += f" and a log₂ fold change of {min_log2_fc:g} or more"
    sizes = f"n = {n_target:,} against {n_control:,}"
    return [f"{model}; {sizes}", colouring, confounded(first["confounded_by"])]


def _draw_volcano(
    tests: pl.DataFrame,
    labelled: pl.DataFrame,
    *,
    fdr: float,
    min_log2_fc: float,
    x_label: str,
    title: str,
    notes: list[str],
    ax: Axes | None,
) -> Figure:
    """Draw `tests`, which are sorted by p, with dashed lines at the two thresholds."""
    figure, ax = style.panel(ax, 4.8, max(3.6, 1.4 + len(labelled) * LABEL_STEP / 72))
    draw_cloud(ax, tests, "minus_log_p", pl.col("is_hit"), "Others")
    dashed: dict[str, Any] = {"color": palette.INK, "linewidth": 0.6, "linestyle": "--"}
    significant = tests.filter(pl.col("q_value") < fdr)
    if len(significant):
        ax.axhline(significant["minus_log_p"][-1], gid="fdr", **dashed)
    if min_log2_fc:
        ax.axvline(-min_log2_fc, **dashed)
        ax.axvline(min_log2_fc, **dashed)
    ax.set_ylim(np.array([-0.02, 1.08]) * max(tests["minus_log_p"][0], 2))
    label_top_genes(ax, tests, labelled, "minus_log_p")
    ax.set(xlabel=x_label, ylabel="\N{MINUS SIGN}log₁₀ p")
    style.legend_below(ax, 3)
    style.heading(ax, title, *notes)
    return figure
