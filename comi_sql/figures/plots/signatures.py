"""A signature's heat map with its dendrogram, clusters and clinical tracks."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import Connection
from ..words import counted, short
from . import palette, style
from .analysis import AnalysisQueries
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label, sample_noun
from .tracks import Track, draw_legend, draw_strip, fetch_tracks, legend_height
from .z_scores import (
    GENE_ROW_INCHES,
    MOST_NAMED_GENES,
    TRACK_ROW_INCHES,
    draw_colour_bar,
    draw_z_scores,
)

_DENDROGRAM_INCHES = 0.8


@figure_kind(cohort=one("cohort"), gene=several("genes"), option_types={"tracks": "VARCHAR[]"})
def heatmap(
    con: Connection, cohort: str, *, tracks: Sequence[str] | None = None, **options: Any
) -> Drawing:
    """A signature's z-scores in the clustered tumors. Options as `signature_clusters`.

    `tracks` names any variables; else subtype, stage, sex and age, where known.
    """
    analysis = AnalysisQueries(con, "signature_clusters", options)
    signature = analysis.rows("signature", cohort)
    leaves = analysis.rows("signature_clusters", cohort).sort("leaf_order")
    if leaves.is_empty():
        raise ComiError("The signature has no gene, so there is nothing to cluster.")
    genes = signature.sort("direction", "rank", descending=[True, False])["gene"].to_list()
    cells = analysis.rows("signature_values", cohort).sort(
        pl.col("gene").cast(pl.Enum(genes)), pl.col("sample").cast(pl.Enum(leaves["sample"]))
    )
    if "genes" in analysis.options:
        selection = "Chosen genes"
    else:
        method = palette.METHODS[analysis.setting("method")].label
        selection = f"Top genes by {method}, raised ones first"
    return partial(
        _draw_heatmap,
        cells["z"].to_numpy().reshape(len(genes), len(leaves)),
        genes,
        leaves,
        fetch_tracks(analysis, cohort, leaves["sample"].to_list(), tracks),
        x_label=f"{counted(len(leaves), sample_noun(analysis, cohort))}, in the dendrogram's order",
        title=f"{len(genes):,}-gene signature in {cohort_label(analysis, cohort)}",
        note=f"{selection}; {analysis.setting('linkage').capitalize()} linkage",
    )


def _draw_heatmap(
    z: np.ndarray,
    genes: list[str],
    leaves: pl.DataFrame,
    tracks: list[Track],
    *,
    x_label: str,
    title: str,
    note: str,
) -> Figure:
    """Draw `z`, of genes by `leaves`, which are rows of `signature_clusters` in their order."""
    genes_height = GENE_ROW_INCHES * min(len(genes), MOST_NAMED_GENES)
    strip_heights = [TRACK_ROW_INCHES] * (1 + len(tracks))
    heights = [_DENDROGRAM_INCHES, *strip_heights, max(genes_height, legend_height(tracks), 1)]
    figure = style.canvas(style.PAGE_WIDTH, sum(heights) + 0.8)
    figure.set_layout_engine("constrained", h_pad=0.012, hspace=0, rect=(0, 0.01, 1, 0.98))
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights, width_ratios=[4.2, 1])
    tree, cluster_strip, *strips, main = (
        figure.add_subplot(grid[row, 0]) for row in range(len(heights))
    )

    clusters = leaves["cluster"].to_numpy()
    _draw_dendrogram(tree, leaves)
    _draw_clusters(cluster_strip, clusters)
    for strip, track in zip(strips, tracks, strict=True):
        draw_strip(strip, track.name, track.colours)
    image = draw_z_scores(main, z)
    if len(genes) <= MOST_NAMED_GENES:
        style.name_rows(main, list(map(short, genes)), size=5.5)
    else:
        main.set(yticks=[], ylabel=counted(len(genes), "gene"))
    main.set(xticks=[], xlabel=x_label)
    main.spines[:].set_visible(False)
    for edge in np.flatnonzero(np.diff(clusters)):
        main.axvline(edge + 0.5, color=palette.BLACK, linewidth=0.5)

    draw_colour_bar(figure, figure.add_subplot(grid[0, 1]), image)
    draw_legend(figure.add_subplot(grid[-1, 1]), tracks)
    style.heading(tree, title, note, width=340)
    return figure


def _draw_dendrogram(ax: Axes, leaves: pl.DataFrame) -> None:
    """Draw the tree from the height at which each leaf joins the next.

    Closing the gaps between leaves from the lowest up builds it. The two outer leaves of each
    branch so far record the branch's other end, and its top.
    """
    heights = leaves["join_height"].to_numpy()[:-1]
    clusters = leaves["cluster"].to_numpy()
    other_end = list(range(len(leaves)))
    tops = [(float(leaf), 0.0) for leaf in other_end]
    links = []
    colours = []
    for gap in np.argsort(heights, kind="stable"):
        height = heights[gap]
        first, last = other_end[gap], other_end[gap + 1]
        left, right = tops[gap], tops[gap + 1]
        links.append([left, (left[0], height), (right[0], height), right])
        is_within_cluster = clusters[first] == clusters[last]
        colours.append(palette.category(clusters[first]) if is_within_cluster else palette.INK)
        other_end[first], other_end[last] = last, first
        tops[first] = tops[last] = ((left[0] + right[0]) / 2, height)
    is_dense = len(links) > style.MOST_VECTOR_DOTS
    ax.add_collection(
        LineCollection(links, colors=colours, linewidths=0.6, gid="tree", rasterized=is_dense)
    )
    ax.set(xlim=(-0.5, len(leaves) - 0.5), ylim=(0, 1.03 * heights.max() or 1), xticks=[])
    ax.set_ylabel("Distance")
    ax.locator_params(axis="y", nbins=4, prune="lower")
    ax.spines["bottom"].set_visible(False)


def _draw_clusters(ax: Axes, clusters: np.ndarray) -> None:
    """Draw the clusters as a strip, with the number and size of those that have room for them."""
    draw_strip(ax, "cluster", [palette.category(cluster) for cluster in clusters])
    for cluster in np.unique(clusters):
        columns = np.flatnonzero(clusters == cluster)
        share = len(columns) / len(clusters)
        if share > 0.012 * len(str(cluster)):
            text = f"{cluster} (n = {len(columns):,})" if share > 0.15 else str(cluster)
            is_dark = palette.category(cluster) in (palette.BLACK, palette.BLUE)
            colour = "white" if is_dark else "black"
            ax.text(columns.mean(), 0.05, text, ha="center", va="center", size=6, color=colour)
