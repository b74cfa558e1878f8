"""One variable in each group, as boxes over its points."""

from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import palette, style
from .query import Analysis, Connection, Row
from .words import (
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

_MOST_JOINED = 150
_POINT = pl.Schema({"sample": pl.String, "number": pl.Float64})


@style.styled
def box(
    con: Connection, cohort: str, gene: str, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """A gene or any other number in each group, with the test. Options as `group_summary`."""
    analysis = Analysis(con, "group_summary", options)
    groups = analysis.rows("group_summary", cohort, gene).to_dicts()
    values, first = analysis.values(cohort, [gene]), groups[0]
    width = min(max(1.4 + 0.55 * len(groups), style.COLUMN), style.PAGE)
    figure, ax = style.panel(ax, width, 3.3 if len(groups) < 4 else 3.9)

    colours, points = palette.groups([group["group"] for group in groups]), []
    for place, (group, colour) in enumerate(zip(groups, colours, strict=True)):
        # A subject's repeats are one point.
        tested = pl.DataFrame([group["samples"], group["values"]], _POINT, orient="col")
        own = tested.join(values.select("sample", "patient"), "sample").sort("patient")
        points.append(own.with_columns(place=place + 0.24 * style.jitter(len(own))))
        _draw_group(ax, place, group, points[-1], colour)
    if analysis.is_paired and first["n"] <= _MOST_JOINED:
        for own in pl.concat(points).partition_by("patient"):
            ax.plot(own["place"], own["number"], color=palette.LIGHT, linewidth=0.3, zorder=0)

    _name_groups(ax, groups)
    by = analysis.group_by
    ax.set_xlabel("" if by.lower() == "state" else capital(short(by, 40)))
    name = first["variable"]
    ax.set_ylabel(variable_label(analysis.facts(cohort, name), name, values["is_gene"][0]))
    title = f"{short(name)} in {analysis.place(short(cohort))}"
    style.heading(ax, title, *_notes(analysis, cohort, groups))
    return figure


def _draw_group(ax: Axes, place: int, group: Row, points: pl.DataFrame, colour: str) -> None:
    """The whiskers reach the last values within 1.5 box heights."""
    if not group["n"]:
        return
    x, reach = points["number"].to_numpy(), 1.5 * (group["q3"] - group["q1"])
    within = x[(x >= group["q1"] - reach) & (x <= group["q3"] + reach)]
    line = {"color": palette.BLACK, "linewidth": 0.7}
    figures = {"med": group["median"], "whislo": within.min(), "whishi": within.max()}
    ax.bxp(
        [group | figures],
        [place],
        widths=0.62,
        showfliers=False,
        showcaps=False,
        manage_ticks=False,
        boxprops=line,
        whiskerprops=line,
        medianprops=line | {"linewidth": 1.3, "solid_capstyle": "butt"},
    )
    ax.scatter(
        points["place"],
        x,
        s=style.dot_size(len(x)),
        color=colour,
        alpha=0.8,
        linewidths=0,
        gid=f"group {place + 1}",
        rasterized=len(x) > 500,
    )


def _name_groups(ax: Axes, groups: list[Row]) -> None:
    names = [short(group["group"], 40) for group in groups]
    room = (style.room(ax)[0] - 45) / len(groups) - 4
    is_tight = max(map(style.text_width, [*names, "n = 1,000"])) > room
    form, turn = ("{} (n = {:,})", 45) if is_tight else ("{}\nn = {:,}", 0)
    labels = [form.format(name, group["n"]) for name, group in zip(names, groups, strict=True)]
    side = "right" if is_tight else "center"
    ax.set_xticks(range(len(groups)), labels, rotation=turn, ha=side, rotation_mode="anchor")
    ax.set_xlim(-0.6, len(groups) - 0.4)


def _notes(analysis: Analysis, cohort: str, groups: list[Row]) -> list[str]:
    """A gene's q is that of the whole scan."""
    first, is_plain = groups[0], not (groups[0]["adjusted_for"] or analysis.is_paired)
    if first["p_value"] is None:
        return ["Too few values, or none that differ, for a test"]
    ranks = ("rank-sum" if len(groups) == 2 else "Kruskal-Wallis") if is_plain else "rank"
    test = capital(TESTS.get(first["test"], f"{ranks} test"))
    model = f"{test}, {adjusted(first['adjusted_for'])}{', paired' * analysis.is_paired}"
    notes = [stated("p", first["p_value"]), model + averaged(first["averaged_by"])]
    if first["test"] in TESTS:
        assay = analysis.facts(cohort, first["variable"])["assay"]
        scan = analysis.rows(
            "group_scan", cohort, group_by=analysis.setting("group_by"), assay=assay
        )
        for own in (
            scan.filter(gene=first["variable"].removeprefix(f"{assay}:"))
            .drop_nulls("q_value")
            .to_dicts()
        ):
            genes = counted(scan["q_value"].count(), "gene")
            notes[0] += f"; {stated('q', own['q_value'])} among {genes}"
        notes.append(confounded(scan["confounded_by"][0]))
    return notes
