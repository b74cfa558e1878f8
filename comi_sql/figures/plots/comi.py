"""A gene's values over CoMI's seven bands, and every gene's CoMI against its fold change."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import Connection, Row
from ..words import (
    adjusted,
    capital,
    change_label,
    counted,
    decimal,
    expression_label,
    is_logged,
    short,
)
from . import palette, style
from .analysis import AnalysisQueries
from .checks import check_count
from .clouds import LABEL_STEP, draw_cloud, label_top_genes
from .kinds import Drawing, figure_kind, one
from .labels import cohort_label, group_names

PAPER_CUTOFF = 0.6
_SIDES = ("control", "target")


@figure_kind(cohort=one("cohort"), gene=one("gene"))
def bands(
    con: Connection, cohort: str, gene: str, *, ax: Axes | None = None, **options: Any
) -> Drawing:
    """A gene's values in two groups over the bands of its symbols. Options as `comi_scores`."""
    analysis = AnalysisQueries(con, "comi_scores", options)
    gene = analysis.find_gene(cohort, gene)
    rows = analysis.rows("comi_scores", cohort, gene=gene)
    score = analysis.gene_rows(rows, gene, sigma=rows["mean_sd"][0]).row(0, named=True)
    if score["adjusted_for"] or analysis.is_paired:
        raise ComiError(
            "The bands are of adjusted values here, so they cannot be drawn over the measured "
            "ones. Draw box, or give an empty adjust_for and no pairs."
        )
    if score["comi"] is None:
        raise ComiError(f"{gene!r} has no CoMI: its status is {score['status']}.")
    sides = analysis.rows("compared_samples", cohort).select("sample", "side")
    samples = analysis.gene_values(cohort, gene).join(sides, "sample", maintain_order="left")
    return partial(
        _draw_bands,
        score,
        [samples.filter(side=side)["log2_value"].to_numpy() for side in _SIDES],
        group_names(analysis, cohort),
        analysis.assay_row(cohort),
        f"{short(gene)} in {cohort_label(analysis, cohort)}",
        ax,
    )


def _draw_bands(
    score: Row,
    groups: list[np.ndarray],
    names: tuple[str, str],
    assay: Row,
    title: str,
    ax: Axes | None,
) -> Figure:
    """Draw the log2 values of the control and target `groups`, for a row of `comi_scores`."""
    figure, ax = style.panel(ax)
    means = [values.mean() for values in groups]
    band_width = score["mean_sd"]
    cuts = np.mean(means) + (np.arange(6) - 2.5) * band_width
    in_view = np.concatenate([*groups, cuts[:1] - band_width, cuts + band_width])
    margin = 0.03 * np.ptp(in_view)
    edges = [in_view.min() - margin, *cuts, in_view.max() + margin]
    for symbol, (low, high) in enumerate(pairwise(edges)):
        shade = "white" if symbol % 2 else palette.FAINT
        ax.axhspan(low, high, color=shade, linewidth=0, zorder=0, gid=f"band {symbol}")
    for position, (values, colour) in enumerate(zip(groups, palette.groups(names), strict=True)):
        ax.scatter(
            position + 0.3 * style.jitter(len(values)),
            values,
            s=style.dot_size(len(values)),
            color=colour,
            alpha=0.8,
            linewidths=0,
            gid=_SIDES[position],
            rasterized=len(values) > style.MOST_VECTOR_DOTS,
        )
    ax.hlines(means, [-0.38, 0.62], [0.38, 1.38], color=palette.BLACK, linewidth=1, gid="means")
    labels = [
        f"{capital(short(name, 18))}\nn = {len(values):,}"
        for name, values in zip(names, groups, strict=True)
    ]
    ax.set_xticks([0, 1], labels, parse_math=False, usetex=False)
    ax.set(xlim=(-0.55, 1.55), ylim=(edges[0], edges[-1]))
    ax.set_ylabel(expression_label(assay, "log2p1"))
    _number_bands(ax, edges)
    change = "log₂ fold change" if is_logged(assay) else "difference"
    rank = f"rank {score['rank']:,}" if score["rank"] else "not among the ranked genes"
    style.heading(
        ax,
        title,
        f"CoMI {decimal(score['comi'])}, {rank}; {change} {decimal(score['log2_fc'])}",
        f"Lines are means; a band is {decimal(band_width)} wide",
    )
    return figure


def _number_bands(ax: Axes, edges: list[float]) -> None:
    """Write the bands' symbols on the right, as many as there is room for."""
    band_points = (edges[2] - edges[1]) / (edges[-1] - edges[0]) * (style.panel_size(ax)[1] - 65)
    if band_points > style.FONT_SIZE:
        symbols = list(range(7))
    elif band_points > 2:
        symbols = [0, 3, 6]
    else:
        symbols = [0, 6]
    right = ax.secondary_yaxis("right")
    centres = [(edges[symbol] + edges[symbol + 1]) / 2 for symbol in symbols]
    right.set_yticks(centres, list(map(str, symbols)))
    right.set_ylabel("CoMI symbol")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)


@figure_kind(cohort=one("cohort"))
def fold_change(
    con: Connection, cohort: str, *, labels: int = 12, ax: Axes | None = None, **options: Any
) -> Drawing:
    """Every gene's CoMI against its fold change, the top ones named. Options as `comi_scores`."""
    check_count("labels", labels, 60)
    analysis = AnalysisQueries(con, "comi_scores", options)
    scores = analysis.rows("comi_scores", cohort).drop_nulls("comi").sort("rank")
    if scores.is_empty():
        raise ComiError("No gene has a CoMI to draw. See the status column of comi_scores.")
    cohort = scores["cohort"][0]
    control, target = map(short, group_names(analysis, cohort))
    x_label = change_label(analysis.assay_row(cohort), target, control)
    title = f"CoMI and fold change in {cohort_label(analysis, cohort)}"
    return partial(_draw_fold_change, scores, labels, x_label, title, ax)


def _draw_fold_change(
    scores: pl.DataFrame, n_labels: int, x_label: str, title: str, ax: Axes | None
) -> Figure:
    figure, ax = style.panel(ax, 4.8, max(3.4, 1.2 + n_labels * LABEL_STEP / 72))
    draw_cloud(ax, scores, "comi", pl.col("comi") >= PAPER_CUTOFF, f"Under {PAPER_CUTOFF}")
    ax.axhline(PAPER_CUTOFF, color=palette.INK, linewidth=0.7, linestyle="--")
    highest = max(scores["comi"][0], PAPER_CUTOFF)
    ax.set_ylim(-0.02 * highest, 1.08 * highest)
    label_top_genes(ax, scores, scores.head(n_labels), "comi")
    ax.set(xlabel=x_label, ylabel="CoMI")
    style.legend_below(ax, 3)
    style.heading(
        ax,
        title,
        f"{counted(len(scores), 'gene')}; the dashed line is the CoMI paper's cut-off",
        capital(adjusted(scores["adjusted_for"][0], "")),
    )
    return figure
