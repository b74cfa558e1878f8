"""How rich each method's top genes are in a gene set: precision and odds ratios."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from ...errors import ComiError
from ..query import Connection
from ..words import short
from . import palette, style
from .analysis import AnalysisQueries
from .checks import name_list
from .kinds import Drawing, Subjects, figure_kind, one, several
from .labels import cohort_label, with_scope

_DEFAULT_METHODS = ("comi", "t_test", "fold_change", "sam", "copa")


class _Line(NamedTuple):
    """One line over the number of top genes, which is the column `k` of its rows."""

    rows: pl.DataFrame
    label: str
    colour: str
    marker: str
    dashes: str = "-"


@figure_kind(cohort=several("cohort"), gene_set=one("gene_set"))
def precision(
    con: Connection,
    cohort: str | Sequence[str],
    gene_set: str,
    *,
    methods: Sequence[str] = _DEFAULT_METHODS,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """The share of each method's top genes in a gene set; its mean, for several cohorts.

    The options are those of `ranking_precision`.
    """
    cohorts = name_list("cohort", cohort)
    methods = name_list("methods", methods)
    analysis = AnalysisQueries(con, "ranking_precision", options | {"methods": methods})
    rows = pl.concat(analysis.rows("ranking_precision", name, gene_set) for name in cohorts)
    means = (
        rows.group_by("method", "k")
        .agg(pl.col("precision", "background").mean(), pl.len())
        .filter(len=len(cohorts))
        .sort("k")
    )
    if means.is_empty():
        raise ComiError(f"No method ranks a gene of {gene_set!r} in every cohort asked for.")
    lines = [
        _Line(means.filter(method=method), *palette.METHODS[method])
        for method in methods
        if method in means["method"]
    ]
    notes = [f"Gene set: {short(gene_set, 60)}"]
    if len(cohorts) == 1:
        scope = cohort_label(analysis, cohorts[0])
    else:
        scope = with_scope(analysis, f"{len(cohorts)} cohorts")
        notes.append(f"Mean of {short(', '.join(cohorts), 90)}")
    return partial(_draw_precision, lines, means["k"], f"Precision in {scope}", notes, ax)


def _draw_precision(
    lines: list[_Line], cutoffs: pl.Series, title: str, notes: list[str], ax: Axes | None
) -> Figure:
    figure, ax = style.panel(ax, height=3.3)
    _draw_lines(ax, lines, "precision")
    by_chance = lines[0].rows["background"][0]
    ax.axhline(by_chance, color=palette.GREY, linewidth=0.8, linestyle="--", label="All genes")
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1, symbol=None))
    ax.set_ylabel("Top genes in the set (%)")
    _label_cutoffs(ax, cutoffs)
    style.legend_below(ax, 3)
    style.heading(ax, title, *notes)
    return figure


@figure_kind(cohort=one("cohort"), gene_set=one("gene_set"))
def odds(
    con: Connection,
    cohort: str,
    gene_set: str,
    *,
    method: str = "comi",
    methods: Sequence[str] = _DEFAULT_METHODS,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """The odds that one method's top genes are in a gene set, over each of `methods`' odds.

    The options are those of `specificity_odds`.
    """
    rivals = [rival for rival in name_list("methods", methods) if rival != method]
    if not rivals:
        raise ComiError(f"methods must name a rival for {method!r}.")
    analysis = AnalysisQueries(con, "specificity_odds", options | {"methods": [method, *rivals]})
    rows = analysis.rows("specificity_odds", cohort, gene_set).filter(method=method).sort("k")
    name = palette.METHODS[method].label
    return partial(
        _draw_odds,
        [_Line(rows.filter(rival=rival), *palette.METHODS[rival]) for rival in rivals],
        height=3.3,
        legend_columns=2,
        y_label=f"Odds ratio, {name} over the rival",
        title=f"{name} and its rivals in {cohort_label(analysis, cohort)}",
        note=f"Gene set: {short(gene_set, 60)}",
        ax=ax,
    )


def _pair_cohorts_with_sets(subjects: Subjects) -> dict[str, Any]:
    cohorts, genes, gene_sets = subjects
    if not cohorts or genes or not len(cohorts) == len(set(cohorts)) == len(gene_sets):
        raise ComiError("odds-cohorts takes each --cohort once, with a --gene-set, and no --gene.")
    return {"gene_sets": dict(zip(cohorts, gene_sets, strict=True))}


@figure_kind(read_flags=_pair_cohorts_with_sets)
def odds_cohorts(
    con: Connection,
    gene_sets: Mapping[str, str],
    *,
    method: str = "comi",
    rival: str = "t_test",
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """One method's odds over a rival's, in each cohort for its own gene set, such as its tissue's.

    `gene_sets` maps cohorts to sets. The options are those of `specificity_odds`.
    """
    if method == rival or "methods" in options:
        raise ComiError("Name two different methods, with method and rival.")
    analysis = AnalysisQueries(con, "specificity_odds", options | {"methods": [method, rival]})
    lines = []
    for number, cohort in enumerate(name_list("gene_sets", gene_sets), 1):
        rows = analysis.rows("specificity_odds", cohort, gene_sets[cohort])
        rows = rows.filter(method=method).sort("k")
        # A legend leaves out a label that starts with an underscore, as a cohort's name may.
        label = f" {short(cohort, 16)}: {short(gene_sets[cohort], 30)}"
        lines.append(_Line(rows, label, palette.category(number), "o", palette.dashes(number)))
    return partial(
        _draw_odds,
        lines,
        height=3.1 + 0.13 * len(gene_sets),
        legend_columns=1,
        y_label=f"Odds ratio, {palette.METHODS[method].label} over {palette.METHODS[rival].label}",
        title=with_scope(analysis, "Top genes in each cohort's gene set"),
        note="",
        ax=ax,
    )


def _draw_odds(
    lines: list[_Line],
    *,
    height: float,
    legend_columns: int,
    y_label: str,
    title: str,
    note: str,
    ax: Axes | None,
) -> Figure:
    rows = pl.concat(line.rows for line in lines)
    if rows.is_empty():
        raise ComiError("The methods rank no gene of the set, so there are no odds to compare.")
    figure, ax = style.panel(ax, height=height)
    _draw_lines(ax, lines, "odds_ratio")
    ratios = np.r_[1, rows["odds_ratio"].drop_nulls().to_numpy()]
    limits = (ratios.min() / 1.25, ratios.max() * 1.25)
    ax.axhline(1, color=palette.GREY, linewidth=0.8, linestyle="--")
    ax.set(yscale="log", ylim=limits, ylabel=y_label)
    style.ratio_ticks(ax.yaxis, *limits)
    _label_cutoffs(ax, rows["k"])
    style.legend_below(ax, legend_columns)
    gaps = "A gap is an odds of 0 or infinity" if rows["odds_ratio"].has_nulls() else ""
    style.heading(ax, title, note, gaps)
    return figure


def _draw_lines(ax: Axes, lines: list[_Line], y: str) -> None:
    for line in lines:
        ax.plot(
            line.rows["k"],
            line.rows[y],
            color=line.colour,
            marker=line.marker,
            linestyle=line.dashes,
            label=line.label,
            gid=line.label,
        )


def _label_cutoffs(ax: Axes, cutoffs: pl.Series) -> None:
    """Put ticks at the cut-offs on a log axis, less those that would crowd the one before."""
    ordered = cutoffs.unique().sort().to_list()
    first = ordered[0]
    last = ordered[-1]
    ticks = [first]
    for k in ordered[1:]:
        if np.log(k / ticks[-1]) > 0.14 * np.log(last / first):
            ticks.append(k)
    ax.set(xscale="log", xlim=(first / 1.15, last * 1.15))
    ax.set_xticks(ticks, [f"{k:,}" for k in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("Number of top genes")
