"""Forest plots of hazard ratios: of genes, of one gene's cohorts, and of one model's terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import palette, style
from .query import Analysis, Connection, Row, check_count, names
from .words import counted, estimate, left_out, level_name, model_words, probability, short, stated

_RATIO = ("hazard_ratio", "hr_lower", "hr_upper")
_COHORT_TESTS = {"cox_p_value": "p", "cox_q_across_cohorts": "q"}


def forest(
    con: Connection,
    cohort: str,
    genes: Sequence[str] | None = None,
    *,
    rows: int = 15,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The hazard ratios of `genes`, or of the `rows` with the smallest p. Options as `cox_scan`."""
    check_count("rows", rows, 200)
    analysis = Analysis(con, "cox_scan", options)
    if genes is not None:
        genes = analysis.genes(cohort, names("genes", genes))
    scan = analysis.rows("cox_scan", cohort)
    tested = counted(scan["p_value"].count(), "gene")
    if genes is None:
        shown = scan.drop_nulls("p_value").sort("p_value", "gene").head(rows)
        note = f"The smallest p of {tested}, so the ratios overstate"
        if shown.is_empty():
            raise ComiError("No gene has a hazard ratio. See the status column of cox_scan.")
    else:
        shown = pl.concat(analysis.scored("cox_scan", scan, gene) for gene in genes)
        note = f"q is over {tested}"
    title = f"{analysis.follow_up(scan['cohort'][0])} in {analysis.place(short(scan['cohort'][0]))}"
    notes: tuple[str, ...] = f"One Cox model for each gene, {analysis.adjustment(cohort)}", note
    notes += (left_out(scan.drop_nulls("n_dropped").sort("n_dropped").row(0, named=True)),)
    columns = {"p_value": "p", "q_value": "q"}
    return _draw(shown.rename({"gene": "name"}), columns, _label(scan), title, notes, ax)


def forest_cohorts(con: Connection, gene: str, *, ax: Axes | None = None, **options: Any) -> Figure:
    """A gene's hazard ratio in every cohort that has it, or in `cohort_names`, and pooled. Options
    as `gene_summary`."""
    analysis = Analysis(con, "gene_summary", options)
    rows = analysis.rows("gene_summary", gene).sort("cohort")
    rows, about = rows.rename({"cohort": "name", "cox_status": "status"}), rows.row(0, named=True)
    title, label = analysis.place(f"{short(gene)} across cohorts"), _label(rows)
    fitted = rows.drop_nulls("endpoint")["name"].to_list() or [about["cohort"]]
    modelled = rows.drop_nulls("hazard_ratio")["name"]
    model = f", {analysis.adjustment(*modelled)}" if len(modelled) else ""
    notes = [analysis.follow_up(*fitted) + model, "q is over the cohorts"]
    if about["pooled_status"] == "ok":
        if "against" not in label and "step" not in label:
            label = "Hazard ratio per SD"
        pooled = {name: about[f"pooled_{name}"] for name in _RATIO}
        pooled |= {"name": "Pooled", "cox_p_value": about["pooled_p_value"], "is_pooled": True}
        # Only what is pooled stands above the diamond.
        drawn = {name: f"sd_{name}" for name in _RATIO} | {name: name for name in _COHORT_TESTS}
        rows = rows.with_columns(
            pl.when(status="ok").then(column).alias(name) for name, column in drawn.items()
        )
        notes.append(
            f"Random effects over {counted(len(rows.filter(status='ok')), 'cohort')}: "
            f"I² = {about['i2']:.0f}%, heterogeneity {stated('p', about['heterogeneity_p_value'])}"
        )
        rows = pl.concat([rows, pl.DataFrame([pooled])], how="diagonal_relaxed")
    elif len(fitted) > 1:
        notes.append(f"Not pooled. {about['pooled_status'].split('. ')[0]}")
    return _draw(rows, _COHORT_TESTS, label, title, notes, ax)


def forest_model(
    con: Connection,
    cohort: str,
    gene: str | Sequence[str],
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Every term of the Cox model of one variable or several. Options as `cox_model`."""
    analysis, genes = Analysis(con, "cox_model", options), names("gene", gene)
    terms = analysis.rows("cox_model", cohort, genes)
    about, rows = terms.row(0, named=True), terms.to_dicts()
    terms = terms.with_columns(name=pl.Series(map(_term, rows)))
    counts = f"{counted(about['n'], 'patient')}, {counted(about['events'], 'event')}"
    covariates = terms["variable"].unique(maintain_order=True)[len(genes) :].to_list()
    model = model_words(covariates, [about["stratified_by"]] if about["stratified_by"] else [])
    notes = [
        f"{analysis.follow_up(cohort)}, {model}; {counts}",
        left_out(about),
        "A small PH p says that a variable's ratio changes over time",
    ]
    if terms["variable"].n_unique() > 1:
        alone = [_ratio({name: row[f"alone_{name}"] for name in _RATIO}) for row in rows]
        terms = terms.with_columns(alone=pl.Series(alone))
        notes[0] = notes[0].replace("unadjusted", "in one model")
    pers = {"doubling": "doubling of a gene", "unit": "unit of a number", "SD": "SD of a score"}
    steps = [pers.get(per, per) for per in terms["per"].unique(maintain_order=True)]
    label = "Hazard ratio" + "".join(f"\nper {per}" for per in steps if "against" not in per)
    title = f"Cox model of {short(', '.join(genes), 40)} in {analysis.place(short(cohort))}"
    return _draw(terms, {"p_value": "p", "ph_p_value": "PH p"}, label, title, notes, ax)


def _term(row: Row) -> str:
    if row["level"] is None:
        return str(row["variable"])
    return f"{level_name(row['variable'], row['level'])} vs {row['reference']}"


def _label(rows: pl.DataFrame) -> str:
    per = " or ".join(rows["per"].drop_nulls().unique().sort()) or "doubling"
    return f"Hazard ratio, {per}" if "against" in per else f"Hazard ratio per {per}"


@style.styled
def _draw(
    rows: pl.DataFrame,
    tests: dict[str, str],
    label: str,
    title: str,
    notes: Sequence[str],
    ax: Axes | None,
) -> Figure:
    """`tests` maps the columns of probabilities to their headers."""
    figure, ax = style.panel(ax, style.PAGE, 1.35 + 0.17 * len(rows))
    is_bounded = (pl.col("hr_lower") > 0) & pl.col("hr_upper").is_finite()
    fitted = rows.with_row_index("place").filter(is_bounded)
    colours = [palette.HIGH if ratio > 1 else palette.LOW for ratio in fitted["hazard_ratio"]]
    bounds = np.r_[1, fitted["hr_lower"].to_numpy(), fitted["hr_upper"].to_numpy()]
    margin = max((bounds.max() / bounds.min()) ** 0.05, 1.02)
    low, high = bounds.min() / margin, bounds.max() * margin
    ax.set(xscale="log", xlim=(low, high), xlabel=label)
    style.ratio_ticks(ax.xaxis, low, high)
    ax.axvline(1, color=palette.GREY, linewidth=0.7, linestyle="--", zorder=1)
    ax.hlines(fitted["place"], fitted["hr_lower"], fitted["hr_upper"], colours, gid="intervals")
    ax.scatter(fitted["hazard_ratio"], fitted["place"], 14, colours, marker="s", gid="ratios")
    if "is_pooled" in fitted.columns:
        pooled = fitted.filter("is_pooled")
        ax.scatter(pooled["hazard_ratio"], pooled["place"], 36, palette.BLACK, marker="D", zorder=3)
        ax.axhline(len(rows) - 1.5, color=palette.LIGHT, linewidth=0.6)
    style.name_rows(ax, [short(name, 34) for name in rows["name"]])

    records, shift = rows.to_dicts(), 8.0
    columns = {"Hazard ratio (95% CI)": list(map(_ratio, records))}
    for column, header in tests.items():
        columns[header] = ["" if r[column] is None else probability(r[column]) for r in records]
    if "alone" in rows.columns:
        columns["Alone (95% CI)"] = rows["alone"].to_list()
    for header, cells in columns.items():
        look: dict[str, Any] = {"textcoords": "offset points", "size": style.TYPE - 0.5}
        ax.annotate(header, (1, 1), (shift, 4), "axes fraction", weight="bold", **look)
        for place, cell in enumerate(cells):
            where = ("axes fraction", "data")
            ax.annotate(cell, (1, place), (shift, 0), where, va="center", gid=header, **look)
        shift += 10 + max(style.text_width(text) for text in [header, *cells])
    names_width = max(style.text_width(short(name, 34)) for name in rows["name"])
    style.heading(ax, title, *notes, width=style.room(ax)[0] - shift - names_width - 20)
    return figure


def _ratio(row: Row) -> str:
    if None in (row["hazard_ratio"], row["hr_lower"], row["hr_upper"]):
        return str(row.get("status", "no estimate")).replace("_", " ")
    return estimate(*(row[name] for name in _RATIO))
