"""How rich each method's top genes are in a gene set: precision and odds ratios."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from ...errors import ComiError
from . import palette, style
from .query import Analysis, Connection, names
from .words import short

_GAPS = "A gap is an odds of 0 or infinity"


@style.styled
def precision(
    con: Connection,
    cohort: str | Sequence[str],
    gene_set: str,
    *,
    methods: Sequence[str] = palette.USUAL_METHODS,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The share of each method's top genes in a gene set; its mean, for several cohorts.

    The options are those of `ranking_precision`.
    """
    cohorts, methods = names("cohort", cohort), names("methods", methods)
    analysis = Analysis(con, "ranking_precision", options | {"methods": methods})
    rows = pl.concat(analysis.rows("ranking_precision", name, gene_set) for name in cohorts)
    means = (
        rows.group_by("method", "k")
        .agg(pl.col("precision", "background").mean(), pl.len())
        .filter(len=len(cohorts))
        .sort("k")
    )
    if means.is_empty():
        raise ComiError(f"No method ranks a gene of {gene_set!r} in every cohort asked for.")

    figure, ax = style.panel(ax, height=3.3)
    drawn = [method for method in methods if method in means["method"]]
    for method in drawn:
        own = means.filter(method=method)
        _draw_line(ax, own["k"], own["precision"], *palette.METHODS[method])
    chance = means.filter(method=drawn[0])["background"][0]
    ax.axhline(chance, color=palette.GREY, linewidth=0.8, linestyle="--", label="All genes")
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1, symbol=None))
    ax.set_ylabel("Top genes in the set (%)")
    _label_cutoffs(ax, means["k"])
    style.legend_below(ax, 3)
    is_one = len(cohorts) == 1
    place = analysis.place(short(cohorts[0]) if is_one else f"{len(cohorts)} cohorts")
    style.heading(
        ax,
        f"Precision in {place}",
        f"Gene set: {short(gene_set, 60)}",
        "" if is_one else f"Mean of {short(', '.join(cohorts), 90)}",
    )
    return figure


@style.styled
def odds(
    con: Connection,
    cohort: str,
    gene_set: str,
    *,
    method: str = "comi",
    methods: Sequence[str] = palette.USUAL_METHODS,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The odds that one method's top genes are in a gene set, over each of `methods`' odds.

    The options are those of `specificity_odds`.
    """
    rivals = [rival for rival in names("methods", methods) if rival != method]
    if not rivals:
        raise ComiError(f"methods must name a rival for {method!r}.")
    analysis = Analysis(con, "specificity_odds", options | {"methods": [method, *rivals]})
    rows = analysis.rows("specificity_odds", cohort, gene_set).filter(method=method).sort("k")
    figure, ax = style.panel(ax, height=3.3)
    for rival in rivals:
        own = rows.filter(rival=rival)
        _draw_line(ax, own["k"], own["odds_ratio"], *palette.METHODS[rival])
    name = palette.METHODS[method][0]
    _finish_odds(ax, rows, f"Odds ratio, {name} over the rival", 2)
    style.heading(
        ax,
        f"{name} and its rivals in {analysis.place(short(cohort))}",
        f"Gene set: {short(gene_set, 60)}",
        _GAPS if rows["odds_ratio"].has_nulls() else "",
    )
    return figure


@style.styled
def odds_cohorts(
    con: Connection,
    gene_sets: Mapping[str, str],
    *,
    method: str = "comi",
    rival: str = "t_test",
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """One method's odds over a rival's, in each cohort for its own gene set, such as its tissue's.

    `gene_sets` maps cohorts to sets. The options are those of `specificity_odds`.
    """
    if method == rival or "methods" in options:
        raise ComiError("Name two different methods, with method and rival.")
    analysis = Analysis(con, "specificity_odds", options | {"methods": [method, rival]})
    rows = pl.concat(
        analysis.rows("specificity_odds", cohort, gene_sets[cohort]).filter(method=method).sort("k")
        for cohort in names("gene_sets", gene_sets)
    )
    figure, ax = style.panel(ax, height=3.1 + 0.13 * len(gene_sets))
    for number, (cohort, gene_set) in enumerate(gene_sets.items(), 1):
        # A legend leaves out a label that starts with an underscore, as a cohort's name may.
        own, label = rows.filter(cohort=cohort), f" {short(cohort, 16)}: {short(gene_set, 30)}"
        colour, dashes = palette.category(number), palette.dashes(number)
        _draw_line(ax, own["k"], own["odds_ratio"], label, colour, "o", dashes)
    pair = " over ".join(palette.METHODS[name][0] for name in (method, rival))
    _finish_odds(ax, rows, f"Odds ratio, {pair}", 1)
    style.heading(
        ax,
        analysis.place("Top genes in each cohort's gene set"),
        _GAPS if rows["odds_ratio"].has_nulls() else "",
    )
    return figure


def _draw_line(
    ax: Axes, k: pl.Series, y: pl.Series, name: str, colour: str, marker: str, dashes: str = "-"
) -> None:
    ax.plot(k, y, color=colour, marker=marker, linestyle=dashes, label=name, gid=name)


def _finish_odds(ax: Axes, rows: pl.DataFrame, label: str, columns: int) -> None:
    if rows.is_empty():
        raise ComiError("The methods rank no gene of the set, so there are no odds to compare.")
    ratios = np.r_[1, rows["odds_ratio"].drop_nulls().to_numpy()]
    low, high = ratios.min() / 1.25, ratios.max() * 1.25
    ax.axhline(1, color=palette.GREY, linewidth=0.8, linestyle="--")
    ax.set(yscale="log", ylim=(low, high), ylabel=label)
    style.ratio_ticks(ax.yaxis, low, high)
    _label_cutoffs(ax, rows["k"])
    style.legend_below(ax, columns)


def _label_cutoffs(ax: Axes, cutoffs: pl.Series) -> None:
    """Ticks at the cut-offs, less those that would crowd the one before."""
    first, *rest = cutoffs.unique().sort().to_list()
    ticks = [first]
    for k in rest:
        if np.log(k / ticks[-1]) > 0.14 * np.log(rest[-1] / first):
            ticks.append(k)
    ax.set(xscale="log", xlim=(first / 1.15, [first, *rest][-1] * 1.15))
    ax.set_xticks(ticks, [f"{k:,}" for k in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("Number of top genes")
