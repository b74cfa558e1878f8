"""Sample and clinical columns as rows of colours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.colors import to_hex

from ...errors import ComiError, listed
from . import palette
from .query import Connection, fetch

# Of each group, the first column that varies.
_USUAL = (
    ("subtype",),
    ("stage", "ajcc_pathologic_tumor_stage", "tumor_stage"),
    ("sex", "gender"),
    ("age",),
)
_MISSING = "#FFFFFF"
_MOST_ORDERED = 14


@dataclass(frozen=True)
class Track:
    name: str
    colours: list[str]
    legend: list[tuple[str, str]]


def clinical_tracks(
    con: Connection, cohort: str, samples: list[str], names: Sequence[str] | None
) -> list[Track]:
    """Colours go by all of the cohort's tumors, so that a level keeps its own in a subset."""
    cells = fetch(
        con,
        "SELECT a.* FROM attributes AS a JOIN samples AS s USING (cohort, sample)"
        " WHERE cohort = ? AND s.state = 'tumor'",
        cohort,
    )
    columns = {str(name): own for (name,), own in cells.group_by("name")}
    if names is None:
        varying = {name for name, own in columns.items() if own["text"].n_unique() > 1}
        names = [name for group in _USUAL for name in [n for n in group if n in varying][:1]]
    names = [name.lower() for name in ([names] if isinstance(names, str) else names)]
    if unknown := [name for name in names if name not in columns]:
        raise ComiError(
            f"The tumors of {cohort!r} have no column {listed(unknown)} for a track. "
            f"Their columns are: {listed(sorted(columns), 60)}."
        )
    return [_track(name, columns[name], samples) for name in names]


def _track(name: str, cells: pl.DataFrame, samples: list[str]) -> Track:
    is_measure = not cells["number"].has_nulls() and cells["number"].n_unique() > 7
    values, legend = _measure(cells) if is_measure else _levels(name, cells)
    by_sample = dict(zip(cells["sample"], values, strict=True))
    colours = [by_sample.get(sample, _MISSING) for sample in samples]
    return Track(name, colours, legend + [("not known", _MISSING)] * (_MISSING in colours))


def _measure(cells: pl.DataFrame) -> tuple[list[str], list[tuple[str, str]]]:
    numbers = cells["number"].to_numpy()
    low, span = numbers.min(), np.ptp(numbers)
    legend = [(f"{low + share * span:.4g}", _shade(share)) for share in (0.0, 0.5, 1.0)]
    return [_shade(share) for share in (numbers - low) / span], legend


def _levels(name: str, cells: pl.DataFrame) -> tuple[list[str], list[tuple[str, str]]]:
    """Levels that differ only in case are one, as in the analyses."""
    cells = cells.with_columns(level=pl.col("text").str.to_lowercase())
    levels = cells.group_by("level").agg(pl.col("text", "number").min(), pl.len())
    levels = levels.sort("number", "level")
    if re.search("stage|grade", name) and len(levels) <= _MOST_ORDERED:
        colours = [to_hex(c) for c in palette.STAGES(np.linspace(0, 1, len(levels)))]
    else:
        commonest = levels.sort("len", descending=True, maintain_order=True)
        levels = commonest.head(len(palette.LEVELS)).sort("number", "level")
        colours = list(palette.LEVELS[: len(levels)])
    by_level = dict(zip(levels["level"], colours, strict=True))
    values = [by_level.get(level, palette.GREY) for level in cells["level"]]
    legend = list(zip(levels["text"], colours, strict=True))
    return values, legend + [("all others", palette.GREY)] * (palette.GREY in values)


def _shade(share: float) -> str:
    return to_hex(palette.RISING(float(share)))
