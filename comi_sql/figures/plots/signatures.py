"""A signature's heat map with its dendrogram, clusters and clinical tracks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from ...errors import ComiError
from . import palette, style
from .query import Analysis, Connection, noun
from .tracks import draw_legend, draw_strip, legend_height, tracks_of
from .words import counted, short

_Z_LIMIT = 3
MOST_NAMED = 100
GENE_ROW, TRACK_ROW, _TREE = 0.09, 0.13, 0.8  # Inches.


@style.styled
def heatmap(
    con: Connection, cohort: str, *, tracks: Sequence[str] | None = None, **options: Any
) -> Figure:
    """A signature's z-scores in the clustered tumors. Options as `signature_clusters`.

    `tracks` names any variables; else subtype, stage, sex and age, where known.
    """
    analysis = Analysis(con, "signature_clusters", options)
    genes, leaves = (analysis.rows(name, cohort) for name in ("signature", "signature_clusters"))
    if leaves.is_empty():
        raise ComiError("The signature has no gene, so there is nothing to cluster.")
    leaves = leaves.sort("leaf_order")
    names = genes.sort("direction", "rank", descending=[True, False])["gene"].to_list()
    cells = analysis.rows("signature_values", cohort).sort(
        pl.col("gene").cast(pl.Enum(names)), pl.col("sample").cast(pl.Enum(leaves["sample"]))
    )
    z = cells["z"].to_numpy().reshape(len(names), len(leaves))
    shown = tracks_of(analysis, cohort, leaves["sample"].to_list(), tracks)

    body = max(GENE_ROW * min(len(names), MOST_NAMED), legend_height(shown), 1)
    heights = [_TREE, *[TRACK_ROW] * (1 + len(shown)), body]
    figure = style.canvas(style.PAGE, sum(heights) + 0.8)
    figure.set_layout_engine("constrained", h_pad=0.012, hspace=0, rect=(0, 0.01, 1, 0.98))
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights, width_ratios=[4.2, 1])
    tree, bar, *strips, main = (figure.add_subplot(grid[row, 0]) for row in range(len(heights)))

    _draw_tree(tree, leaves)
    _draw_clusters(bar, leaves["cluster"].to_numpy())
    for strip, track in zip(strips, shown, strict=True):
        draw_strip(strip, track.name, track.colours)
    image = draw_z(main, z)
    if len(names) <= MOST_NAMED:
        style.name_rows(main, list(map(short, names)), size=5.5)
    else:
        main.set(yticks=[], ylabel=counted(len(names), "gene"))
    columns = counted(len(leaves), noun(analysis.con, cohort))
    main.set(xticks=[], xlabel=f"{columns}, in the dendrogram's order")
    main.spines[:].set_visible(False)
    for edge in np.flatnonzero(np.diff(leaves["cluster"].to_numpy())):
        main.axvline(edge + 0.5, color=palette.BLACK, linewidth=0.5)

    draw_key(figure, figure.add_subplot(grid[0, 1]), image)
    draw_legend(figure.add_subplot(grid[-1, 1]), shown)

    chosen = "Chosen genes"
    if "genes" not in analysis.options:
        chosen = f"Top genes by {palette.METHODS[analysis.setting('method')][0]}, raised ones first"
    style.heading(
        tree,
        f"{len(names):,}-gene signature in {analysis.place(short(cohort))}",
        f"{chosen}; {analysis.setting('linkage').capitalize()} linkage",
        width=340,
    )
    return figure


def _draw_tree(ax: Axes, leaves: pl.DataFrame) -> None:
    """Each leaf has the height at which it joins the next, so closing the gaps from the lowest
    up builds the tree. A branch is known at its two ends, by its other end and its top."""
    heights, clusters = leaves["join_height"].to_numpy()[:-1], leaves["cluster"].to_numpy()
    other_end = list(range(len(leaves)))
    tops = [(float(leaf), 0.0) for leaf in other_end]
    links, colours = [], []
    for gap in np.argsort(heights, kind="stable"):
        first, last, height = other_end[gap], other_end[gap + 1], heights[gap]
        left, right = tops[gap], tops[gap + 1]
        links.append([left, (left[0], height), (right[0], height), right])
        is_within = clusters[first] == clusters[last]
        colours.append(palette.category(clusters[first]) if is_within else palette.INK)
        other_end[first], other_end[last] = last, first
        tops[first] = tops[last] = ((left[0] + right[0]) / 2, height)
    ax.add_collection(
        LineCollection(
            links, colors=colours, linewidths=0.6, gid="tree", rasterized=len(links) > 500
        )
    )
    ax.set(xlim=(-0.5, len(leaves) - 0.5), ylim=(0, 1.03 * heights.max() or 1), xticks=[])
    ax.set_ylabel("Distance")
    ax.locator_params(axis="y", nbins=4, prune="lower")
    ax.spines["bottom"].set_visible(False)


def _draw_clusters(ax: Axes, clusters: np.ndarray) -> None:
    draw_strip(ax, "cluster", [palette.category(cluster) for cluster in clusters])
    for cluster in np.unique(clusters):
        places = np.flatnonzero(clusters == cluster)
        share = len(places) / len(clusters)
        if share > 0.012 * len(str(cluster)):
            text = f"{cluster} (n = {len(places):,})" if share > 0.15 else str(cluster)
            is_dark = palette.category(cluster) in (palette.BLACK, palette.BLUE)
            colour = "white" if is_dark else "black"
            ax.text(places.mean(), 0.05, text, ha="center", va="center", size=6, color=colour)


def draw_z(ax: Axes, z: np.ndarray) -> AxesImage:
    limits = Normalize(-_Z_LIMIT, _Z_LIMIT)
    return ax.imshow(z, palette.Z_SCORES, limits, aspect="auto", interpolation="none", gid="z")


def draw_key(figure: Figure, corner: Axes, image: AxesImage) -> None:
    corner.set_axis_off()
    key = figure.colorbar(
        image, corner.inset_axes((0.04, 0.45, 0.85, 0.13)), location="bottom", extend="both"
    )
    key.set_ticks([-_Z_LIMIT, 0, _Z_LIMIT])
    key.ax.set_title("z-score", size=style.TYPE - 0.5)
