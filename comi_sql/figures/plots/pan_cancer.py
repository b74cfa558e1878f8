"""Bimodal genes across cohorts: which recur, and how many each cohort has."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import palette, style
from .query import Analysis, Connection, check_count, fetch
from .words import counted, short


@style.styled
def recurrence(
    con: Connection, *, rows: int = 40, ax: Axes | None = None, **options: Any
) -> Figure:
    """The `rows` genes that are bimodal in most cohorts. Options as `bimodal_recurrence`."""
    check_count("rows", rows, 200)
    analysis = Analysis(con, "bimodal_recurrence", options)
    genes = analysis.rows("bimodal_recurrence")
    recurrent = genes.filter("recurrent").sort("n_cohorts", "gene", descending=[True, False])
    least = counted(int(analysis.setting("min_cohorts")), "cohort")
    if recurrent.is_empty():
        raise ComiError(f"No gene is bimodal in {least} or more. min_cohorts=1 shows the others.")
    shown = recurrent.head(rows).to_dicts()
    cohorts = sorted({cohort for own in genes["cohorts"].to_list() for cohort in own})
    query = "SELECT cohort, gene FROM genes WHERE gene IN ?"
    measured = set(fetch(analysis.con, query, [gene["gene"] for gene in shown]).rows())

    kinds = "Bimodal", "Not confirmed", "Not measured"
    cells: dict[str, list[tuple[int, int]]] = {kind: [] for kind in kinds}
    for row, gene in enumerate(shown):
        for column, cohort in enumerate(cohorts):
            kind = "Not confirmed" if (cohort, gene["gene"]) in measured else "Not measured"
            cells["Bimodal" if cohort in gene["cohorts"] else kind].append((column, row))

    labels = [short(cohort, 16) for cohort in cohorts]
    drop = max(map(style.text_width, labels)) + 12
    width = max(style.COLUMN, 1.8 + 0.15 * len(cohorts))
    figure, ax = style.panel(ax, width, 1.0 + drop / 72 + 0.125 * max(len(shown), 8))
    looks = ("o", palette.GREEN, 5.5), ("o", palette.LIGHT, 2.5), ("x", palette.GREY, 3)
    for (kind, places), (marker, colour, size) in zip(cells.items(), looks, strict=True):
        if places:
            ax.plot(*np.transpose(places), marker, color=colour, ms=size, label=kind, gid=kind)
    style.name_rows(ax, [short(gene["gene"]) for gene in shown], size=6.5)
    ax.set_xticks(range(len(cohorts)), labels, rotation=90, parse_math=False, usetex=False)
    ax.set_xlim(-0.5, len(cohorts) - 0.5)
    if any(gene["chromosome"] for gene in shown):
        right = ax.secondary_yaxis("right")
        chromosomes = [short(gene["chromosome"] or "", 8) for gene in shown]
        right.set_yticks(range(len(shown)), chromosomes, size=6.5, parse_math=False, usetex=False)
        right.tick_params(length=0)
        right.spines["right"].set_visible(False)
        right.set_ylabel("Chromosome")
    style.legend_below(ax, 3, drop)
    style.heading(
        ax,
        analysis.place("Recurrent bimodal genes"),
        f"{len(shown)} of the {len(recurrent):,} in {least} or more",
        width=style.room(ax)[0] - 80,
    )
    return figure


@style.styled
def bimodal_counts(con: Connection, *, ax: Axes | None = None, **options: Any) -> Figure:
    """Each cohort's bimodal genes, and how many are prognostic. Options as `bimodal_counts`."""
    analysis = Analysis(con, "bimodal_counts", options)
    everywhere = fetch(con, "SELECT all_cohorts()").item()
    counts = analysis.rows("bimodal_counts", everywhere)
    if counts.is_empty():
        raise ComiError("No cohort has enough tumors to screen. See min_sample_size.")
    counts = counts.sort("bimodal", "cohort", descending=[True, False])
    figure, ax = style.panel(ax, 4.8, 1.3 + 0.18 * len(counts))
    for column, name, colour in (
        ("bimodal", "Bimodal", palette.GREEN),
        ("prognostic_p05", "Prognostic at p < 0.05", palette.ORANGE),
        ("prognostic_q05", "At q < 0.05", palette.BLACK),
    ):
        ax.barh(range(len(counts)), counts[column].fill_null(0), 0.7, color=colour, label=name)
    for place, row in enumerate(counts.to_dicts()):
        text = f"{row['bimodal']:,} / {row['prognostic_p05']} / {row['prognostic_q05']}"
        if row["prognostic_p05"] is None:
            text = f"{row['bimodal']:,} / no survival data"
        ax.annotate(
            text, (row["bimodal"], place), (3, 0), textcoords="offset points", va="center", size=6
        )
    style.name_rows(ax, [short(cohort) for cohort in counts["cohort"]])
    ax.set(xlabel="Genes", xlim=(0, 1.3 * max(counts["bimodal"][0], 4)))
    ax.locator_params(axis="x", integer=True)
    style.legend_below(ax, 3)
    followed = counts.drop_nulls("prognostic_p05")["cohort"]
    tested = f"{analysis.follow_up(*followed)} between the modes" if len(followed) else ""
    style.heading(ax, analysis.place("Bimodal genes by cohort"), tested)
    return figure
