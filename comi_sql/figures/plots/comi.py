"""A gene's values over CoMI's seven bands, and every gene's CoMI against its fold change."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import palette, style
from .clouds import LABEL_STEP, draw_cloud, name_top
from .query import Analysis, Connection, check_count
from .words import (
    adjusted,
    capital,
    change_label,
    counted,
    decimal,
    expression_label,
    is_amount,
    short,
)

PAPER_CUTOFF = 0.6


@style.styled
def bands(
    con: Connection, cohort: str, gene: str, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """A gene's values in two groups over the bands of its symbols. Options as `comi_scores`."""
    analysis = Analysis(con, "comi_scores", options)
    (gene,) = analysis.genes(cohort, [gene])
    own = analysis.rows("comi_scores", cohort, gene=gene)
    own = analysis.scored("comi_scores", own, gene, sigma=own["mean_sd"][0])
    score = own.to_dicts()[0]
    if score["adjusted_for"] or analysis.is_paired:
        raise ComiError(
            "The bands are of adjusted values here, so they cannot be drawn over the measured "
            "ones. Draw box, or give an empty adjust_for and no pairs."
        )
    if score["comi"] is None:
        raise ComiError(f"{gene!r} has no CoMI: its status is {score['status']}.")
    sides = analysis.rows("compared_samples", cohort).select(
        "sample", is_target=pl.col("side") == "target"
    )
    samples = analysis.feature(cohort, gene).join(sides, "sample", maintain_order="left")
    groups = [samples.filter(is_target=side)["log2_value"].to_numpy() for side in (False, True)]
    means = [values.mean() for values in groups]
    cuts = np.mean(means) + (np.arange(6) - 2.5) * score["mean_sd"]

    figure, ax = style.panel(ax)
    everything = np.concatenate([*groups, cuts[:1] - score["mean_sd"], cuts + score["mean_sd"]])
    margin = 0.03 * np.ptp(everything)
    edges = [everything.min() - margin, *cuts, everything.max() + margin]
    for symbol, (low, high) in enumerate(pairwise(edges)):
        shade = "white" if symbol % 2 else palette.FAINT
        ax.axhspan(low, high, color=shade, linewidth=0, zorder=0, gid=f"band {symbol}")
    names = [capital(short(name, 18)) for name in analysis.groups(cohort)]
    for side, (values, colour) in enumerate(
        zip(groups, palette.groups(analysis.groups(cohort)), strict=True)
    ):
        ax.scatter(
            side + 0.3 * style.jitter(len(values)),
            values,
            s=style.dot_size(len(values)),
            color=colour,
            alpha=0.8,
            linewidths=0,
            gid=("control", "target")[side],
            rasterized=len(values) > 500,
        )
    ax.hlines(means, [-0.38, 0.62], [0.38, 1.38], color=palette.BLACK, linewidth=1, gid="means")
    labels = [f"{name}\nn = {len(values):,}" for name, values in zip(names, groups, strict=True)]
    ax.set_xticks([0, 1], labels, parse_math=False, usetex=False)
    ax.set(xlim=(-0.55, 1.55), ylim=(edges[0], edges[-1]))
    ax.set_ylabel(expression_label(analysis.facts(cohort), "log2p1"))
    _number_bands(ax, edges)
    change = "log₂ fold change" if is_amount(analysis.facts(cohort)) else "difference"
    rank = f"rank {score['rank']:,}" if score["rank"] else "not among the ranked genes"
    style.heading(
        ax,
        f"{short(gene)} in {analysis.place(short(cohort))}",
        f"CoMI {decimal(score['comi'])}, {rank}; {change} {decimal(score['log2_fc'])}",
        f"Lines are means; a band is {decimal(score['mean_sd'])} wide",
    )
    return figure


def _number_bands(ax: Axes, edges: list[float]) -> None:
    band = (edges[2] - edges[1]) / (edges[-1] - edges[0]) * (style.room(ax)[1] - 65)
    symbols = range(7) if band > style.TYPE else (0, 3, 6) if band > 2 else (0, 6)
    right = ax.secondary_yaxis("right")
    right.set_yticks([(edges[s] + edges[s + 1]) / 2 for s in symbols], list(map(str, symbols)))
    right.set_ylabel("CoMI symbol")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)


@style.styled
def fold_change(
    con: Connection, cohort: str, *, labels: int = 12, ax: Axes | None = None, **options: Any
) -> Figure:
    """Every gene's CoMI against its fold change, the top ones named. Options as `comi_scores`."""
    check_count("labels", labels, 60)
    analysis = Analysis(con, "comi_scores", options)
    scores = analysis.rows("comi_scores", cohort).drop_nulls("comi").sort("rank")
    if scores.is_empty():
        raise ComiError("No gene has a CoMI to draw. See the status column of comi_scores.")
    figure, ax = style.panel(ax, 4.8, max(3.4, 1.2 + labels * LABEL_STEP / 72))
    draw_cloud(ax, scores, "comi", pl.col("comi") >= PAPER_CUTOFF, f"Under {PAPER_CUTOFF}")
    ax.axhline(PAPER_CUTOFF, color=palette.INK, linewidth=0.7, linestyle="--")
    highest = max(scores["comi"][0], PAPER_CUTOFF)
    ax.set_ylim(-0.02 * highest, 1.08 * highest)
    name_top(ax, scores, scores.head(labels), "comi")
    control, target = (short(name) for name in analysis.groups(scores["cohort"][0]))
    ax.set(xlabel=change_label(analysis.facts(scores["cohort"][0]), target, control), ylabel="CoMI")
    style.legend_below(ax, 3)
    style.heading(
        ax,
        f"CoMI and fold change in {analysis.place(short(scores['cohort'][0]))}",
        f"{counted(len(scores), 'gene')}; the dashed line is the CoMI paper's cut-off",
        capital(adjusted(scores["adjusted_for"][0], "")),
    )
    return figure
