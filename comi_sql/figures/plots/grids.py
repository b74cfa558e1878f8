"""Many genes' densities or survival curves in one figure."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import Connection
from . import style
from .analysis import AnalysisQueries
from .bimodality import clearest_first, draw_density, fetch_density, fetch_fit
from .checks import check_count, name_list
from .curves import draw_survival
from .kinds import Drawing, figure_kind, several
from .survival import fetch_by_gene, scan_for_split

_MOST_PANELS = 100

_Panel = TypeVar("_Panel")


@figure_kind(cohort=several("cohorts"), gene=several("genes"))
def density_grid(
    con: Connection,
    cohorts: str | Sequence[str],
    genes: Sequence[str] | None = None,
    *,
    each: int = 4,
    columns: int | None = None,
    **options: Any,
) -> Drawing:
    """A density for every cohort and gene: `genes`, or `each` with the highest bimodality index.

    The options are those of `bimodality`.
    """
    screen = AnalysisQueries(con, "bimodality", options)
    picks = []
    for cohort in name_list("cohorts", cohorts):
        if genes is None:
            confirmed = screen.rows("bimodality", cohort).filter(status="confirmed")
            picks += [(cohort, *pick) for pick in _top_genes(clearest_first(confirmed), each)]
        else:
            picks += [(cohort, gene, None) for gene in name_list("genes", genes)]
    _check_grid(len(picks), columns)
    densities = []
    for cohort, gene, scale in picks:
        analysis = AnalysisQueries(con, "bimodality", options)  # Each gene may name another assay.
        densities.append(fetch_density(analysis, fetch_fit(analysis, cohort, gene, scale)))
    return partial(draw_grid, draw_density, densities, columns, 3.0)


@figure_kind(cohort=several("cohorts"), gene=several("genes"))
def kaplan_meier_grid(
    con: Connection,
    cohorts: str | Sequence[str],
    genes: Sequence[str] | None = None,
    *,
    split: str = "median",
    each: int = 4,
    columns: int | None = None,
    **options: Any,
) -> Drawing:
    """Survival curves for every cohort and gene: `genes`, or `each` with the smallest p.

    `split` and the options are those of `kaplan_meier`.
    """
    scan = scan_for_split(con, split, options)
    picks = []
    for cohort in name_list("cohorts", cohorts):
        chosen = None if genes is None else scan.find_genes(cohort, name_list("genes", genes))
        tests = scan.rows(scan.macro, cohort)
        if chosen is None:
            ranked = tests.drop_nulls("p_value").sort("p_value", "gene")
            picks += [(tests, *pick) for pick in _top_genes(ranked, each)]
        else:
            picks += [(tests, gene, None) for gene in chosen]
    _check_grid(len(picks), columns)
    survival_panels = [fetch_by_gene(scan, *pick) for pick in picks]
    return partial(draw_grid, draw_survival, survival_panels, columns, 3.4)


def _top_genes(ranked: pl.DataFrame, count: int) -> list[tuple[str, str | None]]:
    """The first genes of a ranking, each with the scale of its first row if rows have scales."""
    check_count("each", count, _MOST_PANELS)
    rows = ranked.unique("gene", keep="first", maintain_order=True).head(count).to_dicts()
    return [(row["gene"], row.get("use_log")) for row in rows]


def _check_grid(n_panels: int, columns: int | None) -> None:
    """Refuse a grid that cannot be drawn, before its panels are fetched."""
    if not n_panels:
        raise ComiError("These cohorts have no gene to draw: none is bimodal, or none was tested.")
    check_count("The number of panels", n_panels, _MOST_PANELS)
    if columns is not None:
        check_count("columns", columns, _MOST_PANELS)


def draw_grid(
    draw: Callable[[_Panel, Axes], Figure],
    contents: Sequence[_Panel],
    columns: int | None,
    height: float,
) -> Figure:
    """A figure with a panel for each of `contents`, in rows that are `height` inches high."""
    figure, axes = panels(len(contents), columns=columns, height=height)
    for content, ax in zip(contents, axes, strict=True):
        draw(content, ax)
    return figure


@style.styled
def panels(
    count: int, *, columns: int | None = None, height: float = 3.4
) -> tuple[Figure, list[Axes]]:
    """An empty figure and its axes, to pass as `ax`. `height` is a row's, in inches."""
    check_count("The number of panels", count, _MOST_PANELS)
    columns = math.ceil(math.sqrt(count)) if columns is None else columns
    check_count("columns", columns, _MOST_PANELS)
    rows = math.ceil(count / columns)
    figure = style.canvas(columns * style.PAGE_WIDTH / 2, rows * height)
    grid = figure.add_gridspec(rows, columns)
    return figure, [figure.add_subplot(grid[index]) for index in range(count)]
