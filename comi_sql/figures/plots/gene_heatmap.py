"""A heat map of any genes, with the samples in their groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ...design import rules
from ...design.level_order import natural_order
from ...errors import ComiError
from . import style
from .query import ANALYSED, Analysis, Connection, check_count, names
from .signatures import GENE_ROW, MOST_NAMED, TRACK_ROW, draw_key, draw_z
from .tracks import draw_legend, draw_strip, legend_height, tracks_of
from .words import counted, short

_MOST_GENES, _MOST_GROUPS, _MOST_CLUSTERED = 2000, 20, 4000
# Of the width, so that a few normals can be seen beside a thousand tumors.
_LEAST_SHARE = 0.05


@style.styled
def gene_heatmap(
    con: Connection,
    cohort: str,
    genes: Sequence[str],
    *,
    group_by: str = "state",
    tracks: Sequence[str] | None = None,
    cluster: bool = True,
    **options: Any,
) -> Figure:
    """The genes' z-scores in the samples of every state. Options as `sample_values`.

    Like samples stand together within a group, and so do like genes, unless `cluster` is false.
    """
    analysis, genes = Analysis(con, "sample_values", options), names("genes", genes)
    check_count("The number of genes", len(genes), _MOST_GENES)
    groups = _groups(analysis, cohort, group_by)
    samples = [sample for own in groups.values() for sample in own]
    genes, z = _z_scores(analysis.values(cohort, genes), samples)
    if rules.FLAG.check("cluster", cluster):
        order = _order(z)
        genes, z = [genes[row] for row in order], z[order]
    shown = tracks_of(analysis, cohort, samples, tracks)

    body = max(GENE_ROW * min(len(genes), MOST_NAMED), legend_height(shown) + 0.6, 1.2)
    heights = [*[TRACK_ROW] * len(shown), body]
    shares = [max(len(own) / len(samples), _LEAST_SHARE) for own in groups.values()]
    figure = style.canvas(style.PAGE, sum(heights) + 1.2)
    figure.set_layout_engine("constrained", h_pad=0.012, w_pad=0.015, hspace=0, wspace=0)
    widths = [*shares, sum(shares) / 4.2]
    grid = figure.add_gridspec(
        len(heights), len(widths), height_ratios=heights, width_ratios=widths
    )
    start = 0
    for place, (label, own) in enumerate(groups.items()):
        columns = start + _order(z[:, start : start + len(own)].T)
        *strips, main = [figure.add_subplot(grid[row, place]) for row in range(len(heights))]
        for strip, track in zip(strips, shown, strict=True):
            draw_strip(strip, track.name, [track.colours[column] for column in columns])
        image = draw_z(main, z[:, columns])
        main.set(xticks=[], yticks=[])
        if len(genes) <= MOST_NAMED and not place:
            style.name_rows(main, list(map(short, genes)), size=5.5)
        main.spines[:].set_visible(False)
        text = f"{short(label)}\nn = {len(own):,}"
        is_narrow = style.text_width(short(label)) > 340 * shares[place] / sum(shares)
        main.set_xlabel(text, rotation=90 * is_narrow, size=style.TYPE - 0.5)
        for strip in strips if place else ():
            strip.set_yticks([])
        start += len(own)
    note = "; narrow groups are drawn wider" * (min(shares) == _LEAST_SHARE)
    title = f"{counted(len(genes), 'gene')} in {analysis.place(short(cohort))}{note}"
    figure.suptitle(title, x=0.02, ha="left", size=style.TYPE + 1, weight="bold")
    side = grid[:, -1].subgridspec(2, 1, height_ratios=[0.6, sum(heights) - 0.6])
    draw_key(figure, figure.add_subplot(side[0]), image)
    draw_legend(figure.add_subplot(side[1]), shown)
    return figure


def _groups(analysis: Analysis, cohort: str, group_by: str) -> dict[str, list[str]]:
    """A normal stands with the normals, and not under its patient's stage or subtype."""
    cells = analysis.values(cohort, [group_by]).filter(pl.col("state") != "repeat").sort("sample")
    if cells["is_gene"].any():
        raise ComiError("Here group_by takes a column. Give the gene as a track.")
    own = pl.when(pl.col("state").is_in(ANALYSED)).then("text").otherwise("state")
    cells = cells.with_columns(label=own.fill_null("not known"))
    parts = cells.with_columns(key=pl.col("label").str.to_lowercase()).partition_by("key")
    if len(parts) > _MOST_GROUPS:
        raise ComiError(
            f"{group_by} has {len(parts)} values, and a heat map takes up to {_MOST_GROUPS} "
            "groups. Give it as a track."
        )
    parts.sort(key=lambda part: _place(part["label"][0], part["state"][0]))
    return {part["label"][0]: part["sample"].to_list() for part in parts}


def _place(label: str, state: str) -> tuple[Any, ...]:
    return state != "normal", state not in ANALYSED, label == "not known", natural_order(label)


def _z_scores(values: pl.DataFrame, samples: list[str]) -> tuple[list[str], np.ndarray]:
    """Genes by these samples. A missing value stays NaN."""
    number = pl.col("number")
    z = ((number - number.mean()) / number.std()).fill_nan(0).over("variable")
    genes = values["variable"].unique(maintain_order=True).to_list()
    if words := [own["variable"][0] for own in values.partition_by("variable") if _is_text(own)]:
        raise ComiError(f"{words[0]!r} is not a number. Give it as a track.")
    cells = values.filter(pl.col("sample").is_in(samples)).with_columns(z=z)
    cells = cells.sort(
        pl.col("variable").cast(pl.Enum(genes)), pl.col("sample").cast(pl.Enum(samples))
    )
    return genes, cells["z"].to_numpy().reshape(len(genes), len(samples))


def _is_text(cells: pl.DataFrame) -> bool:
    return bool(cells["text"].count() and not cells["number"].count())


def _order(rows: np.ndarray) -> np.ndarray:
    """By Ward's clustering or, of very many, by their means."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    rows = np.nan_to_num(rows)
    if 1 < len(rows) <= _MOST_CLUSTERED:
        return np.asarray(leaves_list(linkage(rows, "ward")))
    return np.argsort(rows.mean(axis=1), kind="stable")
