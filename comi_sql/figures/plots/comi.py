"""A gene's values over CoMI's seven bands, and every gene's CoMI against its fold change."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import palette, style
from .query import Analysis, Connection, Row, check_count, cohort_row, fetch, find_genes
from .words import capital, counted, decimal, expression_label, short

PAPER_CUTOFF = 0.6
_LABEL_SIZE, _LABEL_STEP = 6, 8.5

_VALUES = """SELECT sample, log2_value::DOUBLE AS log2_value FROM expression
    WHERE cohort = ? AND gene = ? AND value IS NOT NULL ORDER BY sample"""


def bands(
    con: Connection, cohort: str, gene: str, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """A gene's values in two groups over the bands of its symbols. Options as `comi_scores`."""
    analysis = Analysis(con, "comi_scores", options)
    (gene,) = find_genes(con, cohort, [gene])
    own = analysis.rows("comi_scores", cohort, gene=gene)
    own = analysis.scored("comi_scores", own, gene, sigma=own["mean_sd"][0])
    return draw_bands(analysis, own.to_dicts()[0], ax)


@style.styled
def draw_bands(analysis: Analysis, score: Row, ax: Axes | None = None) -> Figure:
    """From a gene's row of `comi_scores`."""
    con, cohort, gene = analysis.con, score["cohort"], score["gene"]
    if score["comi"] is None:
        raise ComiError(f"{gene!r} has no CoMI: its status is {score['status']}.")
    sides = analysis.rows("compared_samples", cohort).select(
        "sample", is_target=pl.col("side") == "target"
    )
    samples = fetch(con, _VALUES, cohort, gene).join(sides, "sample", maintain_order="left")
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
        zip(groups, _colours(analysis.groups(cohort)), strict=True)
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
    ax.set_ylabel(expression_label(cohort_row(con, cohort), "log2p1"))
    _number_bands(ax, edges)
    rank = f"rank {score['rank']:,}" if score["rank"] else "not among the ranked genes"
    style.heading(
        ax,
        f"{short(gene)} in {analysis.place(short(cohort))}",
        f"CoMI {decimal(score['comi'])}, {rank}; log₂ fold change {decimal(score['log2_fc'])}",
        f"Lines are means; a band is {decimal(score['mean_sd'])} wide",
    )
    return figure


def _colours(groups: tuple[str, str]) -> tuple[str, str]:
    """Tumors and normals keep their colours when the comparison is turned around."""
    control, target = (name.lower() for name in groups)
    is_turned = control == "tumor" or target == "normal"
    return (palette.HIGH, palette.LOW) if is_turned else (palette.LOW, palette.HIGH)


def _number_bands(ax: Axes, edges: list[float]) -> None:
    band = (edges[2] - edges[1]) / (edges[-1] - edges[0]) * (style.room(ax)[1] - 65)
    symbols = range(7) if band > style.TYPE else (0, 3, 6) if band > 2 else (0, 6)
    right = ax.secondary_yaxis("right")
    right.set_yticks([(edges[s] + edges[s + 1]) / 2 for s in symbols], list(map(str, symbols)))
    right.set_ylabel("CoMI symbol")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)


def fold_change(
    con: Connection, cohort: str, *, labels: int = 12, ax: Axes | None = None, **options: Any
) -> Figure:
    """Every gene's CoMI against its fold change, the top ones named. Options as `comi_scores`."""
    check_count("labels", labels, 60)
    analysis = Analysis(con, "comi_scores", options)
    return draw_fold_change(analysis, analysis.rows("comi_scores", cohort), labels, ax)


@style.styled
def draw_fold_change(
    analysis: Analysis, scores: pl.DataFrame, labels: int = 12, ax: Axes | None = None
) -> Figure:
    """From a cohort's rows of `comi_scores`."""
    scores = scores.drop_nulls("comi").sort("rank")
    if scores.is_empty():
        raise ComiError("No gene has a CoMI to draw. See the status column of comi_scores.")
    figure, ax = style.panel(ax, 4.8, max(3.4, 1.2 + labels * _LABEL_STEP / 72))
    passes, is_up = pl.col("comi") >= PAPER_CUTOFF, pl.col("log2_fc") > 0
    for name, colour, chosen in (
        (f"Under {PAPER_CUTOFF}", palette.LIGHT, ~passes),
        ("Lowered", palette.LOW, passes & ~is_up),
        ("Raised", palette.HIGH, passes & is_up),
    ):
        own = scores.filter(chosen)
        ax.plot(
            own["log2_fc"],
            own["comi"],
            "o",
            color=colour,
            markersize=2.2,
            markeredgewidth=0,
            label=f"{name} ({len(own):,})",
            gid=name,
            rasterized=True,
        )
    ax.axhline(PAPER_CUTOFF, color=palette.INK, linewidth=0.7, linestyle="--")
    highest = max(scores["comi"][0], PAPER_CUTOFF)
    ax.set_ylim(-0.02 * highest, 1.08 * highest)
    _name_top(ax, scores, labels)
    control, target = (short(name) for name in analysis.groups(scores["cohort"][0]))
    ax.set(xlabel=f"log₂ fold change, {target} over {control}", ylabel="CoMI")
    style.legend_below(ax, 3)
    style.heading(
        ax,
        f"CoMI and fold change in {analysis.place(short(scores['cohort'][0]))}",
        f"{counted(len(scores), 'gene')}; the dashed line is the CoMI paper's cut-off",
    )
    return figure


def _name_top(ax: Axes, scores: pl.DataFrame, labels: int) -> None:
    """Names stand in a column on each side of the dots, so that none can cover another."""
    top = scores.head(labels).with_columns(name=pl.col("gene").map_elements(short, pl.String))
    width, height = style.room(ax)
    widest = max(style.text_width(name, _LABEL_SIZE) for name in top["name"])
    share = min((widest + 16) / (width - 45), 0.35)
    reach = max(np.abs(scores["log2_fc"].to_numpy()).max(), 0.1)
    ax.set_xlim(-reach / (1 - 2 * share), reach / (1 - 2 * share))
    ax.plot(top["log2_fc"], top["comi"], "o", mfc="none", mec="black", mew=0.5, markersize=3)
    for is_up in (False, True):
        place = 1.0
        for gene in top.filter((pl.col("log2_fc") > 0) == is_up).to_dicts():
            ax.annotate(
                gene["name"],
                (gene["log2_fc"], gene["comi"]),
                (1.035 - share if is_up else share - 0.035, place - 0.025),
                textcoords="axes fraction",
                ha="left" if is_up else "right",
                va="center",
                size=_LABEL_SIZE,
                gid="gene",
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
                arrowprops={
                    "arrowstyle": "-",
                    "color": palette.GREY,
                    "linewidth": 0.4,
                    "relpos": (0 if is_up else 1, 0.5),
                    "shrinkA": 1,
                    "patchA": None,
                },
            )
            place -= _LABEL_STEP / (height - 75)
