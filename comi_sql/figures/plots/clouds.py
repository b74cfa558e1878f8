"""A dot for every gene, by its fold change and a score."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from . import palette, style
from .words import short

_LABEL_SIZE, LABEL_STEP = 6, 8.5


def draw_cloud(ax: Axes, genes: pl.DataFrame, height_by: str, passes: pl.Expr, rest: str) -> None:
    """The genes that pass are coloured by their direction. `rest` names the others."""
    is_up = pl.col("log2_fc") > 0
    for name, colour, chosen in (
        (rest, palette.LIGHT, ~passes),
        ("Lowered", palette.LOW, passes & ~is_up),
        ("Raised", palette.HIGH, passes & is_up),
    ):
        own = genes.filter(chosen)
        ax.plot(
            own["log2_fc"],
            own[height_by],
            "o",
            color=colour,
            markersize=2.2,
            markeredgewidth=0,
            label=f"{name} ({len(own):,})",
            gid=name,
            rasterized=True,
        )


def name_top(ax: Axes, scores: pl.DataFrame, top: pl.DataFrame, height_by: str) -> None:
    """Name the top genes, in a column on each side of the dots, so that none covers another."""
    top = top.with_columns(name=pl.col("gene").map_elements(short, pl.String))
    width, height = style.room(ax)
    widest = max((style.text_width(name, _LABEL_SIZE) for name in top["name"]), default=0)
    share = min((widest + 16) / (width - 45), 0.35)
    reach = max(np.abs(scores["log2_fc"].to_numpy()).max(), 0.1)
    ax.set_xlim(-reach / (1 - 2 * share), reach / (1 - 2 * share))
    ax.plot(top["log2_fc"], top[height_by], "o", mfc="none", mec="black", mew=0.5, markersize=3)
    for is_up in (False, True):
        place = 1.0
        for gene in top.filter((pl.col("log2_fc") > 0) == is_up).to_dicts():
            ax.annotate(
                gene["name"],
                (gene["log2_fc"], gene[height_by]),
                (1.035 - share if is_up else share - 0.035, place - 0.025),
                textcoords="axes fraction",
                ha="left" if is_up else "right",
                va="center",
                size=_LABEL_SIZE,
                gid="gene",
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
                arrowprops={
                    "arrowstyle": "-",
                    "color": palette.GREY,
                    "linewidth": 0.4,
                    "relpos": (0 if is_up else 1, 0.5),
                    "shrinkA": 1,
                    "patchA": None,
                },
            )
            place -= LABEL_STEP / (height - 75)
