"""Forest plots of hazard ratios: of genes, of one gene's cohorts, and of one model's terms."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import Connection, Row
from ..words import counted, estimate, left_out, level_name, model_words, probability, short, stated
from . import palette, style
from .analysis import AnalysisQueries
from .checks import check_count, name_list
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label, cox_adjustment, follow_up_label, with_scope

_RATIO_COLUMNS = ("hazard_ratio", "hr_lower", "hr_upper")
_COHORT_TESTS = {"cox_p_value": "p", "cox_q_across_cohorts": "q"}
_TERM_UNITS = {"doubling": "doubling of a gene", "unit": "unit of a number", "SD": "SD of a score"}


@figure_kind(cohort=one("cohort"), gene=several("genes"))
def forest(
    con: Connection,
    cohort: str,
    genes: Sequence[str] | None = None,
    *,
    rows: int = 15,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """The hazard ratios of `genes`, or of the `rows` with the smallest p. Options as `cox_scan`."""
    check_count("rows", rows, 200)
    analysis = AnalysisQueries(con, "cox_scan", options)
    if genes is not None:
        genes = analysis.find_genes(cohort, name_list("genes", genes))
    scan = analysis.rows("cox_scan", cohort)
    tested = counted(scan["p_value"].count(), "gene")
    if genes is None:
        shown = scan.drop_nulls("p_value").sort("p_value", "gene").head(rows)
        selection = f"The smallest p of {tested}, so the ratios overstate"
        if shown.is_empty():
            raise ComiError("No gene has a hazard ratio. See the status column of cox_scan.")
    else:
        shown = pl.concat(analysis.gene_rows(scan, gene) for gene in genes)
        selection = f"q is over {tested}"
    most_complete = scan.drop_nulls("n_dropped").sort("n_dropped").row(0, named=True)
    name = most_complete["cohort"]
    return partial(
        _draw_forest,
        shown.rename({"gene": "name"}),
        tests={"p_value": "p", "q_value": "q"},
        x_label=_ratio_label(scan),
        title=f"{follow_up_label(analysis, name)} in {cohort_label(analysis, name)}",
        notes=[
            f"One Cox model for each gene, {cox_adjustment(analysis, cohort)}",
            selection,
            left_out(most_complete),
        ],
        ax=ax,
    )


@figure_kind(cohort=several("cohort_names"), gene=one("gene"))
def forest_cohorts(
    con: Connection, gene: str, *, ax: Axes | None = None, **options: Any
) -> Drawing:
    """A gene's hazard ratio in every cohort that has it, or in `cohort_names`, and pooled. Options
    as `gene_summary`."""
    analysis = AnalysisQueries(con, "gene_summary", options)
    rows = analysis.rows("gene_summary", gene).sort("cohort")
    summary = rows.row(0, named=True)
    with_follow_up = rows.drop_nulls("endpoint")["cohort"].to_list() or [summary["cohort"]]
    model = follow_up_label(analysis, *with_follow_up)
    if fitted := rows.drop_nulls("hazard_ratio")["cohort"].to_list():
        model += f", {cox_adjustment(analysis, *fitted)}"
    notes = [model, "q is over the cohorts"]
    x_label = _ratio_label(rows)
    rows = rows.rename({"cohort": "name", "cox_status": "status"})
    if summary["pooled_status"] == "ok":
        if "against" not in x_label and "step" not in x_label:
            x_label = "Hazard ratio per SD"
        notes.append(
            f"Random effects over {counted(len(rows.filter(status='ok')), 'cohort')}: I² = "
            f"{summary['i2']:.0f}%, heterogeneity {stated('p', summary['heterogeneity_p_value'])}"
        )
        rows = _with_pooled_row(rows, summary)
    elif len(with_follow_up) > 1:
        notes.append(f"Not pooled. {summary['pooled_status'].split('. ')[0]}")
    title = with_scope(analysis, f"{short(gene)} across cohorts")
    return partial(
        _draw_forest, rows, tests=_COHORT_TESTS, x_label=x_label, title=title, notes=notes, ax=ax
    )


def _with_pooled_row(rows: pl.DataFrame, summary: Row) -> pl.DataFrame:
    """The cohorts' hazard ratios per SD, followed by the pooled one. A cohort that is not pooled
    loses its numbers, so that only what is pooled stands above the diamond."""
    sources = {name: f"sd_{name}" for name in _RATIO_COLUMNS}
    sources |= {name: name for name in _COHORT_TESTS}
    rows = rows.with_columns(
        pl.when(status="ok").then(source).alias(name) for name, source in sources.items()
    )
    pooled = {name: summary[f"pooled_{name}"] for name in _RATIO_COLUMNS}
    pooled |= {"name": "Pooled", "cox_p_value": summary["pooled_p_value"], "is_pooled": True}
    return pl.concat([rows, pl.DataFrame([pooled])], how="diagonal_relaxed")


@figure_kind(cohort=one("cohort"), gene=several("gene"))
def forest_model(
    con: Connection,
    cohort: str,
    gene: str | Sequence[str],
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """Every term of the Cox model of one variable or several. Options as `cox_model`."""
    analysis = AnalysisQueries(con, "cox_model", options)
    variables = name_list("gene", gene)
    terms = analysis.rows("cox_model", cohort, variables)
    rows = terms.to_dicts()
    fit = rows[0]
    terms = terms.with_columns(name=pl.Series(map(_term_name, rows)))
    covariates = terms["variable"].unique(maintain_order=True)[len(variables) :].to_list()
    model = model_words(covariates, [fit["stratified_by"]] if fit["stratified_by"] else [])
    if terms["variable"].n_unique() > 1:
        univariable = [{name: row[f"alone_{name}"] for name in _RATIO_COLUMNS} for row in rows]
        terms = terms.with_columns(alone=pl.Series(map(_ratio_text, univariable)))
        if model == "unadjusted":
            model = "in one model"
    counts = f"{counted(fit['n'], 'patient')}, {counted(fit['events'], 'event')}"
    units = [_TERM_UNITS.get(per, per) for per in terms["per"].unique(maintain_order=True)]
    per_unit = "".join(f"\nper {unit}" for unit in units if "against" not in unit)
    return partial(
        _draw_forest,
        terms,
        tests={"p_value": "p", "ph_p_value": "PH p"},
        x_label=f"Hazard ratio{per_unit}",
        title=f"Cox model of {short(', '.join(variables), 40)} in {cohort_label(analysis, cohort)}",
        notes=[
            f"{follow_up_label(analysis, cohort)}, {model}; {counts}",
            left_out(fit),
            "A small PH p says that a variable's ratio changes over time",
        ],
        ax=ax,
    )


def _term_name(term: Row) -> str:
    """A number's name, or a category's level with its reference level."""
    if term["level"] is None:
        return str(term["variable"])
    return f"{level_name(term['variable'], term['level'])} vs {term['reference']}"


def _ratio_label(rows: pl.DataFrame) -> str:
    """The axis's label, from the column `per`, such as 'Hazard ratio per doubling'."""
    per = " or ".join(rows["per"].drop_nulls().unique().sort()) or "doubling"
    return f"Hazard ratio, {per}" if "against" in per else f"Hazard ratio per {per}"


def _ratio_text(row: Row) -> str:
    """A hazard ratio with its interval, or the status that says why there is none."""
    numbers = [row[name] for name in _RATIO_COLUMNS]
    if None in numbers:
        return str(row.get("status", "no estimate")).replace("_", " ")
    return estimate(*numbers)


def _draw_forest(
    rows: pl.DataFrame,
    *,
    tests: dict[str, str],
    x_label: str,
    title: str,
    notes: Sequence[str],
    ax: Axes | None,
) -> Figure:
    """Draw rows that have a name and a hazard ratio with its interval, beside a table of their
    numbers. `tests` maps the columns of p and q values to their headers in the table."""
    figure, ax = style.panel(ax, style.PAGE_WIDTH, 1.35 + 0.17 * len(rows))
    is_bounded = (pl.col("hr_lower") > 0) & pl.col("hr_upper").is_finite()
    fitted = rows.with_row_index("y").filter(is_bounded)
    colours = [palette.HIGH if ratio > 1 else palette.LOW for ratio in fitted["hazard_ratio"]]
    bounds = np.r_[1, fitted["hr_lower"].to_numpy(), fitted["hr_upper"].to_numpy()]
    margin = max((bounds.max() / bounds.min()) ** 0.05, 1.02)
    limits = (bounds.min() / margin, bounds.max() * margin)
    ax.set(xscale="log", xlim=limits, xlabel=x_label)
    style.ratio_ticks(ax.xaxis, *limits)
    ax.axvline(1, color=palette.GREY, linewidth=0.7, linestyle="--", zorder=1)
    ax.hlines(fitted["y"], fitted["hr_lower"], fitted["hr_upper"], colours, gid="intervals")
    ax.scatter(fitted["hazard_ratio"], fitted["y"], 14, colours, marker="s", gid="ratios")
    if "is_pooled" in fitted.columns:
        pooled = fitted.filter("is_pooled")
        ax.scatter(pooled["hazard_ratio"], pooled["y"], 36, palette.BLACK, marker="D", zorder=3)
        ax.axhline(len(rows) - 1.5, color=palette.LIGHT, linewidth=0.6)
    names = [short(name, 34) for name in rows["name"]]
    style.name_rows(ax, names)
    table_width = _draw_table(ax, rows, tests)
    names_width = max(map(style.text_width, names))
    style.heading(ax, title, *notes, width=style.panel_size(ax)[0] - table_width - names_width - 20)
    return figure


def _draw_table(ax: Axes, rows: pl.DataFrame, tests: dict[str, str]) -> float:
    """Write the rows' numbers to the right of the axes, and return the table's width in points."""
    columns = {"Hazard ratio (95% CI)": [_ratio_text(row) for row in rows.to_dicts()]}
    for column, header in tests.items():
        columns[header] = ["" if p is None else probability(p) for p in rows[column]]
    if "alone" in rows.columns:
        columns["Alone (95% CI)"] = rows["alone"].to_list()
    text_style: dict[str, Any] = {"textcoords": "offset points", "size": style.FONT_SIZE - 0.5}
    beside_row = ("axes fraction", "data")
    left = 8.0
    for header, cells in columns.items():
        ax.annotate(header, (1, 1), (left, 4), "axes fraction", weight="bold", **text_style)
        for y, cell in enumerate(cells):
            ax.annotate(cell, (1, y), (left, 0), beside_row, va="center", gid=header, **text_style)
        left += 10 + max(style.text_width(text) for text in [header, *cells])
    return left
