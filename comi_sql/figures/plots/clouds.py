"""A dot for every gene, by its fold change and a score, as in a volcano plot."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from ..words import short
from . import palette, style

# In points.
_LABEL_SIZE = 6
LABEL_STEP = 8.5


def draw_cloud(ax: Axes, genes: pl.DataFrame, y: str, is_hit: pl.Expr, others: str) -> None:
    """Plot the column `y` against `log2_fc`. Hits are coloured by their direction, and `others` is
    the legend's name for the rest."""
    is_raised = pl.col("log2_fc") > 0
    for name, colour, mask in (
        (others, palette.LIGHT, ~is_hit),
        ("Lowered", palette.LOW, is_hit & ~is_raised),
        ("Raised", palette.HIGH, is_hit & is_raised),
    ):
        members = genes.filter(mask)
        ax.plot(
            members["log2_fc"],
            members[y],
            "o",
            color=colour,
            markersize=2.2,
            markeredgewidth=0,
            label=f"{name} ({len(members):,})",
            gid=name,
            rasterized=True,
        )


def label_top_genes(ax: Axes, genes: pl.DataFrame, top: pl.DataFrame, y: str) -> None:
    """Name the top genes, in a column on each side of the dots, so that none covers another."""
    top = top.with_columns(name=pl.col("gene").map_elements(short, pl.String))
    width, height = style.panel_size(ax)
    widest = max((style.text_width(name, _LABEL_SIZE) for name in top["name"]), default=0)
    column_share = min((widest + 16) / (width - 45), 0.35)
    largest_change = max(np.abs(genes["log2_fc"].to_numpy()).max(), 0.1)
    limit = largest_change / (1 - 2 * column_share)
    ax.set_xlim(-limit, limit)
    ax.plot(top["log2_fc"], top[y], "o", mfc="none", mec="black", mew=0.5, markersize=3)
    for is_raised in (False, True):
        label_x = 1.035 - column_share if is_raised else column_share - 0.035
        label_top = 1.0
        for gene in top.filter((pl.col("log2_fc") > 0) == is_raised).to_dicts():
            ax.annotate(
                gene["name"],
                (gene["log2_fc"], gene[y]),
                (label_x, label_top - 0.025),
                textcoords="axes fraction",
                ha="left" if is_raised else "right",
                va="center",
                size=_LABEL_SIZE,
                gid="gene",
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
                arrowprops={
                    "arrowstyle": "-",
                    "color": palette.GREY,
                    "linewidth": 0.4,
                    "relpos": (0 if is_raised else 1, 0.5),
                    "shrinkA": 1,
                    "patchA": None,
                },
            )
            label_top -= LABEL_STEP / (height - 75)
