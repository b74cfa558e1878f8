"""One variable in each group, as box plots over its points."""

from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..query import Connection, Row
from ..words import (
    TESTS,
    adjusted,
    averaged,
    capital,
    confounded,
    counted,
    short,
    stated,
    variable_label,
)
from . import palette, style
from .analysis import AnalysisQueries
from .kinds import Drawing, figure_kind, one
from .labels import cohort_label, grouping_variable

_MOST_JOINED_PAIRS = 150
_POINT_SCHEMA = pl.Schema({"sample": pl.String, "number": pl.Float64})


@figure_kind(cohort=one("cohort"), gene=one("gene"))
def box(
    con: Connection, cohort: str, gene: str, *, ax: Axes | None = None, **options: Any
) -> Drawing:
    """A gene or any other number in each group, with the test. Options as `group_summary`."""
    analysis = AnalysisQueries(con, "group_summary", options)
    groups = analysis.rows("group_summary", cohort, gene).to_dicts()
    values = analysis.values(cohort, [gene])
    name = groups[0]["variable"]
    grouping = grouping_variable(analysis)
    return partial(
        _draw_boxes,
        groups,
        values.select("sample", "patient"),
        joins_pairs=analysis.is_paired and groups[0]["n"] <= _MOST_JOINED_PAIRS,
        x_label="" if grouping.lower() == "state" else capital(short(grouping, 40)),
        y_label=variable_label(analysis.assay_row(cohort, name), name, values["is_gene"][0]),
        title=f"{short(name)} in {cohort_label(analysis, cohort)}",
        notes=_fetch_notes(analysis, cohort, groups),
        ax=ax,
    )


def _fetch_notes(analysis: AnalysisQueries, cohort: str, groups: list[Row]) -> list[str]:
    """The test and its p. A gene also gets its q and its confounders from the scan of all genes."""
    test = groups[0]
    if test["p_value"] is None:
        return ["Too few values, or none that differ, for a test"]
    if test["test"] in TESTS:
        method = TESTS[test["test"]]
    elif test["adjusted_for"] or analysis.is_paired:
        method = "rank test"
    else:
        method = "rank-sum test" if len(groups) == 2 else "Kruskal-Wallis test"
    model = f"{capital(method)}, {adjusted(test['adjusted_for'])}"
    if analysis.is_paired:
        model += ", paired"
    model += averaged(test["averaged_by"])
    result = stated("p", test["p_value"])
    if test["test"] not in TESTS:
        return [result, model]

    assay = analysis.assay_row(cohort, test["variable"])["assay"]
    scan = analysis.rows("group_scan", cohort, group_by=analysis.setting("group_by"), assay=assay)
    gene = test["variable"].removeprefix(f"{assay}:")
    for q in scan.filter(gene=gene)["q_value"].drop_nulls():
        result += f"; {stated('q', q)} among {counted(scan['q_value'].count(), 'gene')}"
    return [result, model, confounded(scan["confounded_by"][0])]


def _draw_boxes(
    groups: list[Row],
    patients: pl.DataFrame,
    *,
    joins_pairs: bool,
    x_label: str,
    y_label: str,
    title: str,
    notes: list[str],
    ax: Axes | None,
) -> Figure:
    """Draw rows of `group_summary`. `patients` has each sample's patient."""
    width = min(max(1.4 + 0.55 * len(groups), style.COLUMN_WIDTH), style.PAGE_WIDTH)
    figure, ax = style.panel(ax, width, 3.3 if len(groups) < 4 else 3.9)
    colours = palette.groups([group["group"] for group in groups])
    all_points = []
    for position, (group, colour) in enumerate(zip(groups, colours, strict=True)):
        # These are the values that were tested, in which a subject's repeats are one.
        points = pl.DataFrame([group["samples"], group["values"]], _POINT_SCHEMA, orient="col")
        points = points.join(patients, "sample").sort("patient")
        points = points.with_columns(x=position + 0.24 * style.jitter(len(points)))
        all_points.append(points)
        if group["n"]:
            _draw_box(ax, position, group, points, colour)
    if joins_pairs:
        for pair in pl.concat(all_points).partition_by("patient"):
            ax.plot(pair["x"], pair["number"], color=palette.LIGHT, linewidth=0.3, zorder=0)
    _label_groups(ax, groups)
    ax.set(xlabel=x_label, ylabel=y_label)
    style.heading(ax, title, *notes)
    return figure


def _draw_box(ax: Axes, position: int, group: Row, points: pl.DataFrame, colour: str) -> None:
    """Draw Tukey's box plot, whose whiskers end at the last values within 1.5 box heights."""
    values = points["number"].to_numpy()
    fence = 1.5 * (group["q3"] - group["q1"])
    within = values[(values >= group["q1"] - fence) & (values <= group["q3"] + fence)]
    line = {"color": palette.BLACK, "linewidth": 0.7}
    statistics = {"med": group["median"], "whislo": within.min(), "whishi": within.max()}
    ax.bxp(
        [group | statistics],
        [position],
        widths=0.62,
        showfliers=False,
        showcaps=False,
        manage_ticks=False,
        boxprops=line,
        whiskerprops=line,
        medianprops=line | {"linewidth": 1.3, "solid_capstyle": "butt"},
    )
    ax.scatter(
        points["x"],
        values,
        s=style.dot_size(len(values)),
        color=colour,
        alpha=0.8,
        linewidths=0,
        gid=f"group {position + 1}",
        rasterized=len(values) > style.MOST_VECTOR_DOTS,
    )


def _label_groups(ax: Axes, groups: list[Row]) -> None:
    """Write each group's name and size under its box, slanted if they would not fit."""
    names = [short(group["group"], 40) for group in groups]
    room = (style.panel_size(ax)[0] - 45) / len(groups) - 4
    is_tight = max(map(style.text_width, [*names, "n = 1,000"])) > room
    template = "{} (n = {:,})" if is_tight else "{}\nn = {:,}"
    ax.set_xticks(
        range(len(groups)),
        [template.format(name, group["n"]) for name, group in zip(names, groups, strict=True)],
        rotation=45 if is_tight else 0,
        ha="right" if is_tight else "center",
        rotation_mode="anchor",
    )
    ax.set_xlim(-0.6, len(groups) - 0.4)
