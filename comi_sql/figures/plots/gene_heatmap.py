"""A heat map of any genes, with the samples in their groups."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ...design import rules
from ...design.level_order import natural_order
from ...errors import ComiError
from ..query import ANALYSED_STATES, Connection
from ..words import counted, short
from . import style
from .analysis import AnalysisQueries
from .checks import check_count, name_list
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label
from .tracks import Track, draw_legend, draw_strip, fetch_tracks, legend_height
from .z_scores import (
    GENE_ROW_INCHES,
    MOST_NAMED_GENES,
    TRACK_ROW_INCHES,
    draw_colour_bar,
    draw_z_scores,
)

_MOST_GENES = 2000
_MOST_GROUPS = 20
_MOST_CLUSTERED = 4000
# A group's least share of the width, so that a few normals can be seen beside a thousand tumors.
_LEAST_SHARE = 0.05


@figure_kind(cohort=one("cohort"), gene=several("genes"), option_types={"tracks": "VARCHAR[]"})
def gene_heatmap(
    con: Connection,
    cohort: str,
    genes: Sequence[str],
    *,
    group_by: str = "state",
    tracks: Sequence[str] | None = None,
    cluster: bool = True,
    **options: Any,
) -> Drawing:
    """The genes' z-scores in the samples of every state. Options as `sample_values`.

    Like samples stand together within a group, and so do like genes, unless `cluster` is false.
    """
    analysis = AnalysisQueries(con, "sample_values", options)
    genes = name_list("genes", genes)
    check_count("The number of genes", len(genes), _MOST_GENES)
    values = analysis.values(cohort, genes)
    groups = _fetch_groups(analysis, cohort, group_by)
    samples = [sample for members in groups.values() for sample in members]
    genes, z = _z_scores(values, samples)
    if rules.FLAG.check("cluster", cluster):
        order = _cluster_order(z)
        genes = [genes[row] for row in order]
        z = z[order]
    return partial(
        _draw_gene_heatmap,
        z,
        genes,
        {label: len(members) for label, members in groups.items()},
        fetch_tracks(analysis, cohort, samples, tracks),
        f"{counted(len(genes), 'gene')} in {cohort_label(analysis, cohort)}",
    )


def _fetch_groups(analysis: AnalysisQueries, cohort: str, group_by: str) -> dict[str, list[str]]:
    """Each group's label and samples, from left to right. A normal stands with the normals, and not
    under its patient's stage or subtype."""
    rows = analysis.values(cohort, [group_by]).filter(pl.col("state") != "repeat").sort("sample")
    if rows["is_gene"].any():
        raise ComiError("Here group_by takes a column. Give the gene as a track.")
    label = pl.when(pl.col("state").is_in(ANALYSED_STATES)).then("text").otherwise("state")
    rows = rows.with_columns(label=label.fill_null("not known"))
    groups = rows.with_columns(key=pl.col("label").str.to_lowercase()).partition_by("key")
    if len(groups) > _MOST_GROUPS:
        raise ComiError(
            f"{group_by} has {len(groups)} values, and a heat map takes up to {_MOST_GROUPS} "
            "groups. Give it as a track."
        )
    groups.sort(key=lambda group: _group_order(group["label"][0], group["state"][0]))
    return {group["label"][0]: group["sample"].to_list() for group in groups}


def _group_order(label: str, state: str) -> tuple[Any, ...]:
    """A sort key that puts the normals first, then the tumors by label, and then other states."""
    is_other_state = state not in ANALYSED_STATES
    return state != "normal", is_other_state, label == "not known", natural_order(label)


def _z_scores(values: pl.DataFrame, samples: list[str]) -> tuple[list[str], np.ndarray]:
    """The genes' names, and their z-scores as genes by `samples`. A missing value stays NaN."""
    for rows in values.partition_by("variable"):
        if rows["text"].count() and not rows["number"].count():
            raise ComiError(f"{rows['variable'][0]!r} is not a number. Give it as a track.")
    genes = values["variable"].unique(maintain_order=True).to_list()
    number = pl.col("number")
    z = ((number - number.mean()) / number.std()).fill_nan(0).over("variable")
    cells = values.filter(pl.col("sample").is_in(samples)).with_columns(z=z)
    cells = cells.sort(
        pl.col("variable").cast(pl.Enum(genes)), pl.col("sample").cast(pl.Enum(samples))
    )
    return genes, cells["z"].to_numpy().reshape(len(genes), len(samples))


def _cluster_order(rows: np.ndarray) -> np.ndarray:
    """The order of a matrix's rows by Ward's clustering or, of very many, by their means."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    rows = np.nan_to_num(rows)
    if 1 < len(rows) <= _MOST_CLUSTERED:
        return np.asarray(leaves_list(linkage(rows, "ward")))
    return np.argsort(rows.mean(axis=1), kind="stable")


def _draw_gene_heatmap(
    z: np.ndarray, genes: list[str], group_sizes: dict[str, int], tracks: list[Track], title: str
) -> Figure:
    """Draw `z`, of genes by samples, whose columns are those of one group after another."""
    genes_height = GENE_ROW_INCHES * min(len(genes), MOST_NAMED_GENES)
    heights = [TRACK_ROW_INCHES for _ in tracks]
    heights.append(max(genes_height, legend_height(tracks) + 0.6, 1.2))
    shares = [max(size / z.shape[1], _LEAST_SHARE) for size in group_sizes.values()]
    widths = [*shares, sum(shares) / 4.2]
    figure = style.canvas(style.PAGE_WIDTH, sum(heights) + 1.2)
    figure.set_layout_engine("constrained", h_pad=0.012, w_pad=0.015, hspace=0, wspace=0)
    grid = figure.add_gridspec(
        len(heights), len(widths), height_ratios=heights, width_ratios=widths
    )
    start = 0
    for group, (label, size) in enumerate(group_sizes.items()):
        columns = start + _cluster_order(z[:, start : start + size].T)
        *strips, main = [figure.add_subplot(grid[row, group]) for row in range(len(heights))]
        for strip, track in zip(strips, tracks, strict=True):
            draw_strip(strip, track.name, [track.colours[column] for column in columns])
            if group > 0:
                strip.set_yticks([])
        image = draw_z_scores(main, z[:, columns])
        main.set(xticks=[], yticks=[])
        if group == 0 and len(genes) <= MOST_NAMED_GENES:
            style.name_rows(main, list(map(short, genes)), size=5.5)
        main.spines[:].set_visible(False)
        is_narrow = style.text_width(short(label)) > 340 * shares[group] / sum(shares)
        main.set_xlabel(
            f"{short(label)}\nn = {size:,}",
            rotation=90 if is_narrow else 0,
            size=style.FONT_SIZE - 0.5,
        )
        start += size
    if min(shares) == _LEAST_SHARE:
        title += "; narrow groups are drawn wider"
    figure.suptitle(title, x=0.02, ha="left", size=style.FONT_SIZE + 1, weight="bold")
    keys = grid[:, -1].subgridspec(2, 1, height_ratios=[0.6, sum(heights) - 0.6])
    draw_colour_bar(figure, figure.add_subplot(keys[0]), image)
    draw_legend(figure.add_subplot(keys[1]), tracks)
    return figure
