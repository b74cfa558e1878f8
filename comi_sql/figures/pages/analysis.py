"""The explorer's panel of any one analysis: its whole table, and the figure that it declares."""

from typing import Any

from ...catalog import Analysis, StandardFigure
from ..calls import required_by
from ..plots.declared import figure_of, flag_parameters, split_arguments, standard_kind
from ..query import Connection
from ..words import header
from .context import PageContext
from .parts import Panel
from .pictures import add_figure
from .tables import add_query_table
from .user_settings import page_context

# A table of many genes is sorted by the first of these that it has.
_ORDERS = ("rank", "p_value", "mutated DESC", "comi_rank", "frequency DESC")


def panel_of(con: Connection, analysis: Analysis, arguments: dict[str, Any]) -> Panel:
    """An analysis's result for these arguments by name. What cannot be answered is an error."""
    required = {name: arguments[name] for name in required_by(analysis.name)}
    settings = {name: value for name, value in arguments.items() if name not in required}
    cohort = required.pop("cohort_name", "")
    context = page_context(con, [cohort] if cohort else None, settings, is_strict=False)
    context = context.for_cohort(cohort)
    # A page gives `split` to only some analyses, but here it was typed for this one.
    split = {"split": settings["split"]} if "split" in settings else {}
    sql = f"FROM {context.call(analysis.name, *required.values(), **split)}"
    if "gene_name" not in arguments:
        sql += _order_by(analysis)
    panel = Panel(header(analysis.name))
    if add_query_table(panel, context, panel.title, sql, analysis.meanings).is_empty():
        panel.paragraphs.append("The analysis has no row for these choices.")
    elif analysis.figure:
        _add_declared_figure(panel, context, analysis, arguments)
    return panel


def _order_by(analysis: Analysis) -> str:
    """The clause that puts the best rows first, or '' if the analysis has no column for that."""
    for order in _ORDERS:
        if order.split()[0] in analysis.meanings:
            ties = [column for column in ("gene", "gene_set") if column in analysis.meanings]
            return f"\nORDER BY {', '.join([order, *ties])}"
    return ""


def _add_declared_figure(
    panel: Panel, context: PageContext, analysis: Analysis, arguments: dict[str, Any]
) -> None:
    subjects, others = split_arguments(analysis, arguments)
    # The context has the other optional arguments, and turns `only` into a subset.
    beside_context = [*required_by(analysis.name), "split"]
    options = {name: value for name, value in others.items() if name in beside_context}
    if isinstance(analysis.figure, StandardFigure):
        kind = standard_kind(analysis.figure)
        options = dict(analysis.figure.settings) | options
    else:
        kind = figure_of(analysis)
    given_by_flags = [name for names in flag_parameters(analysis).values() for name in names]
    add_figure(
        panel,
        context.without_settings(*given_by_flags),
        kind,
        analysis.name,
        f"{panel.title}.",
        cohorts=subjects.cohorts,
        genes=subjects.genes,
        gene_sets=subjects.gene_sets,
        options=options,
    )
