"""The figure that an analysis declares, drawn from that declaration and its arguments alone."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ... import catalog
from ...engine.catalog import public_analyses
from ...errors import ComiError, listed
from ..calls import required_by
from ..query import Connection
from ..settings import is_list
from ..words import header
from . import palette, style
from .analysis import AnalysisQueries
from .kinds import Drawing, FigureKind, Subjects, figure_kinds
from .labels import cohort_label, with_scope

# The shared parameters that each flag can stand for.
_FLAG_PARAMETERS = {
    "--cohort": ("cohort_name", "cohort_names"),
    "--gene": ("variable", "gene_name", "genes", "names"),
    "--gene-set": ("gene_set_name",),
}


def analyses_with_figures() -> dict[str, catalog.Analysis]:
    """The analyses that declare a figure, by their names with - for _."""
    return {
        name.replace("_", "-"): analysis
        for name, analysis in public_analyses().items()
        if analysis.figure
    }


def figure_of(analysis: catalog.Analysis) -> FigureKind:
    """An analysis's figure, as a kind that takes the analysis's arguments."""
    name = analysis.name.replace("_", "-")
    read_flags = partial(_read_flags, name, analysis)
    if isinstance(analysis.figure, catalog.RowsFigure):
        return FigureKind(name, partial(_prepare_rows, analysis, analysis.figure), read_flags)
    assert analysis.figure is not None
    prepare = partial(_prepare_standard, analysis, analysis.figure)
    return FigureKind(name, prepare, read_flags, standard_kind(analysis.figure).option_types)


def standard_kind(figure: catalog.StandardFigure) -> FigureKind:
    kinds = figure_kinds()
    if figure.kind not in kinds:
        raise ValueError(f"StandardFigure takes one of {listed(kinds, 40)}, not {figure.kind!r}.")
    return kinds[figure.kind]


def flag_parameters(analysis: catalog.Analysis) -> dict[str, list[str]]:
    """For each flag, the analysis's parameters that it fills, in the order of the signature.

    An optional `variable`, such as the one that ranks the genes of `gsea`, is an option like any
    other, and not what the figure is of.
    """
    names = list(analysis.signature)
    if "variable" in analysis.defaults:
        names.remove("variable")
    return {
        flag: [name for name in names if name in candidates]
        for flag, candidates in _FLAG_PARAMETERS.items()
    }


def split_arguments(
    analysis: catalog.Analysis, arguments: Mapping[str, Any]
) -> tuple[Subjects, dict[str, Any]]:
    """An analysis's arguments as the values of the flags, and as all the others by name."""
    others = dict(arguments)
    by_flag = []
    for names in flag_parameters(analysis).values():
        values = []
        for name in names:
            value = others.pop(name, [])
            values += value if isinstance(value, list) else [value]
        by_flag.append(values)
    return Subjects(*by_flag), others


def _read_flags(kind: str, analysis: catalog.Analysis, subjects: Subjects) -> dict[str, Any]:
    """The analysis's arguments that the flags give. Where a flag stands for several parameters,
    each takes one of its values in turn, and the last takes all that are left."""
    parameters = flag_parameters(analysis)
    arguments: dict[str, Any] = {}
    for flag, values in subjects.by_flag().items():
        if not values:
            continue
        if not parameters[flag]:
            raise ComiError(f"{kind} takes no {flag}.")
        *leading, last = parameters[flag]
        arguments |= dict(zip(leading, values, strict=False))
        if rest := list(values[len(leading) :]):
            arguments[last] = rest if is_list(last) or len(rest) > 1 else rest[0]
    return arguments


def _check_required(analysis: catalog.Analysis, arguments: Mapping[str, Any]) -> None:
    flags = {name: flag for flag, names in flag_parameters(analysis).items() for name in names}
    for name in required_by(analysis.name):
        if name not in arguments:
            flag = flags.get(name, f"--set {name}=VALUE")
            raise ComiError(f"{analysis.name} needs {name}. Give it with {flag}.")


def _prepare_standard(
    analysis: catalog.Analysis,
    figure: catalog.StandardFigure,
    con: Connection,
    /,
    **arguments: Any,
) -> Drawing:
    _check_required(analysis, arguments)
    kind = standard_kind(figure)
    subjects, options = split_arguments(analysis, arguments)
    return kind.prepare(con, **kind.read_flags(subjects) | dict(figure.settings) | options)


def _prepare_rows(
    declaration: catalog.Analysis,
    figure: catalog.RowsFigure,
    con: Connection,
    /,
    **arguments: Any,
) -> Drawing:
    _check_required(declaration, arguments)
    name = declaration.name
    cohort = arguments.get("cohort_name")
    required = [arguments.pop(parameter) for parameter in required_by(name)]
    analysis = AnalysisQueries(con, name, arguments)
    rows = analysis.rows(name, *required)
    if rows.is_empty():
        raise ComiError(f"{name} has no row to draw for these arguments.")
    if cohort:
        title = f"{header(name)} in {cohort_label(analysis, cohort)}"
    else:
        title = with_scope(analysis, header(name))
    return partial(_draw_rows, figure.draw, rows, title)


def _draw_rows(
    draw: Callable[[Axes, pl.DataFrame], None], rows: pl.DataFrame, title: str
) -> Figure:
    """Let an analysis draw its rows on new axes, and add the title unless it has set one."""
    figure, ax = style.panel(None, 4.8, 3.4)
    ax.set_prop_cycle(color=palette.POINTS)
    draw(ax, rows)
    if not (ax.get_title("left") or ax.get_title("center") or ax.get_title("right")):
        style.heading(ax, title)
    return figure
