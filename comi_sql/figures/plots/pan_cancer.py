"""Bimodal genes across cohorts: which recur, and how many each cohort has."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..calls import Sql
from ..query import Connection, Row, fetch
from ..words import counted, short
from . import palette, style
from .analysis import AnalysisQueries
from .checks import check_count
from .kinds import Drawing, figure_kind, several
from .labels import follow_up_label, with_scope

# What a gene can be in a cohort, with the marker, colour and size of its dot.
_CELL_STYLES = {
    "Bimodal": ("o", palette.GREEN, 5.5),
    "Not confirmed": ("o", palette.LIGHT, 2.5),
    "Not measured": ("x", palette.GREY, 3),
}


@figure_kind(cohort=several("cohort_names"))
def recurrence(
    con: Connection, *, rows: int = 40, ax: Axes | None = None, **options: Any
) -> Drawing:
    """The `rows` genes that are bimodal in most cohorts. Options as `bimodal_recurrence`."""
    check_count("rows", rows, 200)
    analysis = AnalysisQueries(con, "bimodal_recurrence", options)
    genes = analysis.rows("bimodal_recurrence")
    recurrent = genes.filter("recurrent").sort("n_cohorts", "gene", descending=[True, False])
    least = counted(int(analysis.setting("min_cohorts")), "cohort")
    if recurrent.is_empty():
        raise ComiError(f"No gene is bimodal in {least} or more. min_cohorts=1 shows the others.")
    shown = recurrent.head(rows)
    query = "SELECT cohort, gene FROM genes WHERE gene IN ?"
    return partial(
        _draw_recurrence,
        shown.to_dicts(),
        cohorts=sorted({cohort for names in genes["cohorts"].to_list() for cohort in names}),
        measured=set(fetch(con, query, shown["gene"].to_list()).rows()),
        title=with_scope(analysis, "Recurrent bimodal genes"),
        note=f"{len(shown)} of the {len(recurrent):,} in {least} or more",
        ax=ax,
    )


def _draw_recurrence(
    genes: list[Row],
    *,
    cohorts: list[str],
    measured: set[tuple[Any, ...]],
    title: str,
    note: str,
    ax: Axes | None,
) -> Figure:
    """Draw rows of `bimodal_recurrence` by cohort. `measured` has pairs of cohort and gene."""
    cells: dict[str, list[tuple[int, int]]] = {status: [] for status in _CELL_STYLES}
    for row, gene in enumerate(genes):
        for column, cohort in enumerate(cohorts):
            if cohort in gene["cohorts"]:
                status = "Bimodal"
            elif (cohort, gene["gene"]) in measured:
                status = "Not confirmed"
            else:
                status = "Not measured"
            cells[status].append((column, row))

    labels = [short(cohort, 16) for cohort in cohorts]
    labels_height = max(map(style.text_width, labels)) + 12
    width = max(style.COLUMN_WIDTH, 1.8 + 0.15 * len(cohorts))
    figure, ax = style.panel(ax, width, 1.0 + labels_height / 72 + 0.125 * max(len(genes), 8))
    for status, (marker, colour, size) in _CELL_STYLES.items():
        if cells[status]:
            x, y = np.transpose(cells[status])
            ax.plot(x, y, marker, color=colour, ms=size, label=status, gid=status)
    style.name_rows(ax, [short(gene["gene"]) for gene in genes], size=6.5)
    ax.set_xticks(range(len(cohorts)), labels, rotation=90, parse_math=False, usetex=False)
    ax.set_xlim(-0.5, len(cohorts) - 0.5)
    if any(gene["chromosome"] for gene in genes):
        right = ax.secondary_yaxis("right")
        chromosomes = [short(gene["chromosome"] or "", 8) for gene in genes]
        right.set_yticks(range(len(genes)), chromosomes, size=6.5, parse_math=False, usetex=False)
        right.tick_params(length=0)
        right.spines["right"].set_visible(False)
        right.set_ylabel("Chromosome")
    style.legend_below(ax, 3, labels_height)
    style.heading(ax, title, note, width=style.panel_size(ax)[0] - 80)
    return figure


@figure_kind()
def bimodal_counts(con: Connection, *, ax: Axes | None = None, **options: Any) -> Drawing:
    """Each cohort's bimodal genes, and how many are prognostic. Options as `bimodal_counts`."""
    analysis = AnalysisQueries(con, "bimodal_counts", options)
    counts = analysis.rows("bimodal_counts", Sql("all_cohorts()"))
    if counts.is_empty():
        raise ComiError("No cohort has enough tumors to screen. See min_sample_size.")
    counts = counts.sort("bimodal", "cohort", descending=[True, False])
    note = ""
    if with_follow_up := counts.drop_nulls("prognostic_p05")["cohort"].to_list():
        note = f"{follow_up_label(analysis, *with_follow_up)} between the modes"
    return partial(_draw_counts, counts, with_scope(analysis, "Bimodal genes by cohort"), note, ax)


def _draw_counts(counts: pl.DataFrame, title: str, note: str, ax: Axes | None) -> Figure:
    figure, ax = style.panel(ax, 4.8, 1.3 + 0.18 * len(counts))
    for column, name, colour in (
        ("bimodal", "Bimodal", palette.GREEN),
        ("prognostic_p05", "Prognostic at p < 0.05", palette.ORANGE),
        ("prognostic_q05", "At q < 0.05", palette.BLACK),
    ):
        ax.barh(range(len(counts)), counts[column].fill_null(0), 0.7, color=colour, label=name)
    for y, row in enumerate(counts.to_dicts()):
        if row["prognostic_p05"] is None:
            text = f"{row['bimodal']:,} / no survival data"
        else:
            text = f"{row['bimodal']:,} / {row['prognostic_p05']} / {row['prognostic_q05']}"
        ax.annotate(
            text, (row["bimodal"], y), (3, 0), textcoords="offset points", va="center", size=6
        )
    style.name_rows(ax, [short(cohort) for cohort in counts["cohort"]])
    ax.set(xlabel="Genes", xlim=(0, 1.3 * max(counts["bimodal"][0], 4)))
    ax.locator_params(axis="x", integer=True)
    style.legend_below(ax, 3)
    style.heading(ax, title, note)
    return figure
