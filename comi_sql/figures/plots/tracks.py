"""Annotation tracks: variables such as stage as strips of colour, with a cell for each sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.patches import Patch

from ..query import ANALYSED_STATES, fetch
from ..words import short
from . import palette, style
from .analysis import AnalysisQueries

MISSING = "#FFFFFF"

# Without named tracks, each of these gives its first column that varies in the cohort.
_DEFAULT_TRACKS = (
    ("subtype",),
    ("stage", "ajcc_pathologic_tumor_stage", "tumor_stage"),
    ("sex", "gender"),
    ("age",),
)
_MOST_ORDERED_LEVELS = 14
_LEGEND_ROW_INCHES = 0.135
_STATE_COLOURS = {
    "normal": palette.LOW,
    "tumor": palette.HIGH,
    "recurrent": palette.GREEN,
    "metastatic": palette.PURPLE,
    "other_normal": palette.SKY,
}

Legend = list[tuple[str, str]]


@dataclass(frozen=True)
class Track:
    """A variable as a colour for each sample. Its legend has pairs of a label and a colour."""

    name: str
    colours: list[str]
    legend: Legend


def fetch_tracks(
    analysis: AnalysisQueries,
    cohort: str,
    samples: list[str],
    names: Sequence[str] | None,
    level_colours: Sequence[str] = palette.LEVELS,
) -> list[Track]:
    """The tracks of the named variables, or the default ones, for these samples in their order.

    Colours are assigned over all of the cohort's tumors, so that a level keeps its colour in a
    subset.
    """
    query = "SELECT name, count(DISTINCT text) > 1 FROM attributes WHERE cohort = ? GROUP BY name"
    column_varies = dict(fetch(analysis.con, query, cohort).iter_rows())
    if names is None:
        varying = ([name for name in group if column_varies.get(name)] for group in _DEFAULT_TRACKS)
        names = [group[0] for group in varying if group]
    elif isinstance(names, str):
        names = [names]
    if not names:
        return []
    variables = []
    for name in names:
        is_column = name.lower() in column_varies or not _names_a_gene(analysis, cohort, name)
        variables.append(f"column:{name}" if is_column else name)
    options = {name: value for name, value in analysis.options.items() if name == "variables"}
    cells = AnalysisQueries(analysis.con, "sample_values", options).values(cohort, variables)
    cells = cells.filter(pl.col("sample").is_in(samples) | pl.col("state").is_in(ANALYSED_STATES))
    cells = cells.with_columns(pl.coalesce("text", pl.col("number").round(2)))
    return [
        _colour_track(rows["variable"][0], rows.drop_nulls("text"), samples, level_colours)
        for rows in cells.partition_by("variable", maintain_order=True)
    ]


def _names_a_gene(analysis: AnalysisQueries, cohort: str, name: str) -> bool:
    """Whether a name has a prefix or is exactly a gene's. A column misspelt as an alias is not."""
    query = "SELECT count(*) FROM genes WHERE cohort = ? AND gene = ?"
    return ":" in name or fetch(analysis.con, query, cohort, name).item() > 0


def _colour_track(
    name: str, cells: pl.DataFrame, samples: list[str], level_colours: Sequence[str]
) -> Track:
    is_continuous = not cells["number"].has_nulls() and cells["number"].n_unique() > 7
    if is_continuous:
        cell_colours, legend = _colour_numbers(cells)
    else:
        cell_colours, legend = _colour_levels(name, cells, level_colours)
    by_sample = dict(zip(cells["sample"], cell_colours, strict=True))
    colours = [by_sample.get(sample, MISSING) for sample in samples]
    if MISSING in colours:
        legend.append(("not known", MISSING))
    return Track(name, colours, legend)


def _colour_numbers(cells: pl.DataFrame) -> tuple[list[str], Legend]:
    """A shade of grey for each cell, from light for the lowest to black for the highest."""

    def shade(share: float) -> str:
        return to_hex(palette.RISING(float(share)))

    numbers = cells["number"].to_numpy()
    lowest = numbers.min()
    span = np.ptp(numbers)
    legend = [(f"{lowest + share * span:.4g}", shade(share)) for share in (0.0, 0.5, 1.0)]
    return [shade(share) for share in (numbers - lowest) / span], legend


def _colour_levels(
    name: str, cells: pl.DataFrame, level_colours: Sequence[str]
) -> tuple[list[str], Legend]:
    """A colour for each cell's level; grey for the rarest, if there are more levels than colours.
    Levels that differ only in case are one, as in the analyses."""
    cells = cells.with_columns(level=pl.col("text").str.to_lowercase())
    levels = cells.group_by("level").agg(pl.col("text", "number").min(), pl.len())
    levels = levels.sort("number", "level")
    if name == "state":
        colours = [_STATE_COLOURS.get(level, palette.LIGHT) for level in levels["level"]]
    elif re.search("stage|grade", name) and len(levels) <= _MOST_ORDERED_LEVELS:
        colours = [to_hex(colour) for colour in palette.STAGES(np.linspace(0, 1, len(levels)))]
    else:
        commonest = levels.sort("len", descending=True, maintain_order=True)
        levels = commonest.head(len(level_colours)).sort("number", "level")
        colours = list(level_colours[: len(levels)])
    by_level = dict(zip(levels["level"], colours, strict=True))
    cell_colours = [by_level.get(level, palette.GREY) for level in cells["level"]]
    legend = list(zip(levels["text"], colours, strict=True))
    if palette.GREY in cell_colours:
        legend.append(("all others", palette.GREY))
    return cell_colours, legend


def draw_strip(ax: Axes, name: str, colours: list[str]) -> None:
    ax.imshow(to_rgba_array(colours)[None], aspect="auto", interpolation="none", gid=short(name))
    style.name_rows(ax, [short(name, 18)], size=6.5)
    ax.set_xticks([])
    ax.spines[:].set_visible(False)


def draw_legend(ax: Axes, tracks: list[Track]) -> None:
    """Draw the tracks' legends one under another, in axes that hold nothing else."""
    ax.set_axis_off()
    points_down = 0.0
    for track in tracks:
        legend = ax.legend(
            [Patch(fc=colour, ec=palette.GREY, linewidth=0.3) for _, colour in track.legend],
            [style.cut_to_width(label, 68, 6) for label, _ in track.legend],
            title=style.cut_to_width(track.name, 68, 6),
            title_fontproperties={"weight": "bold", "size": 6},
            fontsize=6,
            alignment="left",
            loc="upper left",
            bbox_to_anchor=(0, 1),
            bbox_transform=style.shifted(ax, -points_down),
            borderaxespad=0,
            handlelength=1,
        )
        # Axes keep one legend; the others stay as plain artists.
        ax.legend_ = None
        ax.add_artist(legend).set_in_layout(False)
        legend.set_clip_on(False)
        points_down += 72 * _LEGEND_ROW_INCHES * (len(track.legend) + 1.6)


def legend_height(tracks: list[Track]) -> float:
    """The height in inches that `draw_legend` needs."""
    return _LEGEND_ROW_INCHES * sum(len(track.legend) + 1.6 for track in tracks)
