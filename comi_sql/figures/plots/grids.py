"""Many genes' densities or survival curves in one figure."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import style
from .bimodality import clearest, density, first_genes
from .query import Analysis, Connection, check_count, names
from .survival import draw_kaplan_meier, survival_analysis

_MOST_PANELS = 100


@style.styled
def density_grid(
    con: Connection,
    cohorts: str | Sequence[str],
    genes: Sequence[str] | None = None,
    *,
    each: int = 4,
    columns: int | None = None,
    **options: Any,
) -> Figure:
    """A density for every cohort and gene: `genes`, or `each` with the highest bimodality index.

    The options are those of `bimodality`.
    """
    analysis = Analysis(con, "bimodality", options)
    picks = []
    for cohort in names("cohorts", cohorts):
        if genes is None:
            found = analysis.rows("bimodality", cohort).filter(status="confirmed")
            picks += [(cohort, *pick) for pick in _first(clearest(found), each)]
        else:
            picks += [(cohort, gene, None) for gene in names("genes", genes)]
    figure, axes = _panels_for(len(picks), columns, 3.0)
    for ax, (cohort, gene, scale) in zip(axes, picks, strict=True):
        density(con, cohort, gene, scale=scale, ax=ax, **options)
    return figure


@style.styled
def kaplan_meier_grid(
    con: Connection,
    cohorts: str | Sequence[str],
    genes: Sequence[str] | None = None,
    *,
    split: str = "median",
    each: int = 4,
    columns: int | None = None,
    **options: Any,
) -> Figure:
    """Survival curves for every cohort and gene: `genes`, or `each` with the smallest p.

    `split` and the options are those of `kaplan_meier`.
    """
    analysis = survival_analysis(con, split, options)
    picks = []
    for cohort in names("cohorts", cohorts):
        own = None if genes is None else analysis.genes(cohort, names("genes", genes))
        tests = analysis.rows(analysis.macro, cohort)
        if own is None:
            ranked = tests.drop_nulls("p_value").sort("p_value", "gene")
            picks += [(tests, *pick) for pick in _first(ranked, each)]
        else:
            picks += [(tests, g, None) for g in own]
    figure, axes = _panels_for(len(picks), columns, 3.4)
    for ax, (tests, gene, scale) in zip(axes, picks, strict=True):
        draw_kaplan_meier(analysis, tests, gene, scale, ax)
    return figure


def _first(ranked: pl.DataFrame, count: int) -> list[tuple[str, str | None]]:
    """The first genes, each with its first scale."""
    check_count("each", count, _MOST_PANELS)
    return [(row["gene"], row.get("use_log")) for row in first_genes(ranked, count)]


def _panels_for(count: int, columns: int | None, height: float) -> tuple[Figure, list[Axes]]:
    if not count:
        raise ComiError("These cohorts have no gene to draw: none is bimodal, or none was tested.")
    return panels(count, columns=columns, height=height)


@style.styled
def panels(
    count: int, *, columns: int | None = None, height: float = 3.4
) -> tuple[Figure, list[Axes]]:
    """An empty figure and its axes, to pass as `ax`. `height` is a row's, in inches."""
    check_count("The number of panels", count, _MOST_PANELS)
    columns = math.ceil(math.sqrt(count)) if columns is None else columns
    check_count("columns", columns, _MOST_PANELS)
    rows = math.ceil(count / columns)
    figure = style.canvas(columns * style.PAGE / 2, rows * height)
    grid = figure.add_gridspec(rows, columns)
    return figure, [figure.add_subplot(grid[place]) for place in range(count)]
