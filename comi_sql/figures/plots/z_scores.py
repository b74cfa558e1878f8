"""What the two heat maps share: their sizes, and z-scores as colours with a key."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from . import palette, style

MOST_NAMED_GENES = 100
GENE_ROW_INCHES = 0.09
TRACK_ROW_INCHES = 0.13

_Z_LIMIT = 3


def draw_z_scores(ax: Axes, z: np.ndarray) -> AxesImage:
    """Draw a matrix of genes by samples."""
    limits = Normalize(-_Z_LIMIT, _Z_LIMIT)
    return ax.imshow(z, palette.Z_SCORES, limits, aspect="auto", interpolation="none", gid="z")


def draw_colour_bar(figure: Figure, corner: Axes, image: AxesImage) -> None:
    corner.set_axis_off()
    bar = figure.colorbar(
        image, corner.inset_axes((0.04, 0.45, 0.85, 0.13)), location="bottom", extend="both"
    )
    bar.set_ticks([-_Z_LIMIT, 0, _Z_LIMIT])
    bar.ax.set_title("z-score", size=style.FONT_SIZE - 0.5)
