"""Variables as rows of colours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.patches import Patch

from . import palette, style
from .query import ANALYSED, Analysis, fetch
from .words import short

# Of each group, the first column that varies.
_USUAL = (
    ("subtype",),
    ("stage", "ajcc_pathologic_tumor_stage", "tumor_stage"),
    ("sex", "gender"),
    ("age",),
)
MISSING = "#FFFFFF"
_MOST_ORDERED = 14
LEGEND_ROW = 0.135  # Inches.
_STATES = {"normal": palette.LOW, "tumor": palette.HIGH, "recurrent": palette.GREEN}
_STATES |= {"metastatic": palette.PURPLE, "other_normal": palette.SKY}


@dataclass(frozen=True)
class Track:
    name: str
    colours: list[str]
    legend: list[tuple[str, str]]


def tracks_of(
    analysis: Analysis,
    cohort: str,
    samples: list[str],
    names: Sequence[str] | None,
    colours: Sequence[str] = palette.LEVELS,
) -> list[Track]:
    """Colours go by all of the cohort's tumors, so that a level keeps its own in a subset."""
    varying = "SELECT name, count(DISTINCT text) > 1 FROM attributes WHERE cohort = ? GROUP BY name"
    columns = dict(fetch(analysis.con, varying, cohort).iter_rows())
    if names is None:
        names = [name for group in _USUAL for name in [n for n in group if columns.get(n)][:1]]
    names = [names] if isinstance(names, str) else names
    if not names:
        return []
    given = {name: value for name, value in analysis.options.items() if name == "variables"}
    is_gene = "SELECT count(*) FROM genes WHERE cohort = ? AND gene = ?"
    wanted = [
        name
        if name.lower() not in columns
        and (":" in name or fetch(analysis.con, is_gene, cohort, name).item())
        else f"column:{name}"
        for name in names
    ]
    cells = Analysis(analysis.con, "sample_values", given).values(cohort, wanted)
    is_drawn = pl.col("sample").is_in(samples) | pl.col("state").is_in(ANALYSED)
    cells = cells.filter(is_drawn).with_columns(pl.coalesce("text", pl.col("number").round(2)))
    return [
        _track(own["variable"][0], own.drop_nulls("text"), samples, colours)
        for own in cells.partition_by("variable", maintain_order=True)
    ]


def draw_strip(ax: Axes, name: str, colours: list[str]) -> None:
    ax.imshow(to_rgba_array(colours)[None], aspect="auto", interpolation="none", gid=short(name))
    style.name_rows(ax, [short(name, 18)], size=6.5)
    ax.set_xticks([])
    ax.spines[:].set_visible(False)


def draw_legend(ax: Axes, tracks: list[Track]) -> None:
    ax.set_axis_off()
    drop = 0.0
    for track in tracks:
        legend = ax.legend(
            [Patch(facecolor=c, edgecolor=palette.GREY, linewidth=0.3) for _, c in track.legend],
            [style.fitted(level, 68, 6) for level, _ in track.legend],
            title=style.fitted(track.name, 68, 6),
            title_fontproperties={"weight": "bold", "size": 6},
            fontsize=6,
            alignment="left",
            loc="upper left",
            bbox_to_anchor=(0, 1),
            bbox_transform=style.shifted(ax, -drop),
            borderaxespad=0,
            handlelength=1,
        )
        # Axes keep one legend; the others stay as plain artists.
        ax.legend_ = None
        ax.add_artist(legend).set_in_layout(False)
        legend.set_clip_on(False)
        drop += 72 * LEGEND_ROW * (len(track.legend) + 1.6)


def legend_height(tracks: list[Track]) -> float:
    return LEGEND_ROW * sum(len(track.legend) + 1.6 for track in tracks)


def _track(name: str, cells: pl.DataFrame, samples: list[str], choices: Sequence[str]) -> Track:
    is_measure = not cells["number"].has_nulls() and cells["number"].n_unique() > 7
    values, legend = _measure(cells) if is_measure else _levels(name, cells, choices)
    by_sample = dict(zip(cells["sample"], values, strict=True))
    colours = [by_sample.get(sample, MISSING) for sample in samples]
    return Track(name, colours, legend + [("not known", MISSING)] * (MISSING in colours))


def _measure(cells: pl.DataFrame) -> tuple[list[str], list[tuple[str, str]]]:
    numbers = cells["number"].to_numpy()
    low, span = numbers.min(), np.ptp(numbers)
    legend = [(f"{low + share * span:.4g}", _shade(share)) for share in (0.0, 0.5, 1.0)]
    return [_shade(share) for share in (numbers - low) / span], legend


def _levels(
    name: str, cells: pl.DataFrame, choices: Sequence[str]
) -> tuple[list[str], list[tuple[str, str]]]:
    """Levels that differ only in case are one, as in the analyses."""
    cells = cells.with_columns(level=pl.col("text").str.to_lowercase())
    levels = cells.group_by("level").agg(pl.col("text", "number").min(), pl.len())
    levels = levels.sort("number", "level")
    if name == "state":
        colours = [_STATES.get(level, palette.LIGHT) for level in levels["level"]]
    elif re.search("stage|grade", name) and len(levels) <= _MOST_ORDERED:
        colours = [to_hex(c) for c in palette.STAGES(np.linspace(0, 1, len(levels)))]
    else:
        commonest = levels.sort("len", descending=True, maintain_order=True)
        levels = commonest.head(len(choices)).sort("number", "level")
        colours = list(choices[: len(levels)])
    by_level = dict(zip(levels["level"], colours, strict=True))
    values = [by_level.get(level, palette.GREY) for level in cells["level"]]
    legend = list(zip(levels["text"], colours, strict=True))
    return values, legend + [("all others", palette.GREY)] * (palette.GREY in values)


def _shade(share: float) -> str:
    return to_hex(palette.RISING(float(share)))
