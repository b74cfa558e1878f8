"""The panel of any one analysis: its whole table, and its figure if it has one."""

from dataclasses import replace
from typing import Any

from ...catalog import Analysis
from ..plots.query import Connection, defaults
from .asking import ask
from .parts import Panel, header
from .question import Question

# An analysis's kind of figure, and any settings of that figure's own.
_FIGURES: dict[str, Any] = {
    "bimodal_genes": "density-grid",
    "bimodal_recurrence": "recurrence",
    "bimodal_survival": ("kaplan-meier-grid", {"split": "mode"}),
    "bimodality": "density-grid",
    "cluster_curves": "cluster-survival",
    "cluster_survival": "cluster-survival",
    "comi_scores": "fold-change",
    "correlation_points": "scatter",
    "cox_model": "forest-model",
    "cox_scan": "forest",
    "density": "density",
    "differential_expression": "volcano",
    "enrichment": ("set-dots", {"method": "enrichment"}),
    "gene_summary": "forest-cohorts",
    "group_summary": "box",
    "gsea": "set-dots",
    "gsea_curve": "gsea",
    "kaplan_meier": "kaplan-meier",
    "mutation_counts": "oncoprint",
    "ranking_precision": "precision",
    "replication": "replication",
    "roc_curve": "roc",
    "sample_pca": "pca",
    "sample_values": "gene-heatmap",
    "signature_clusters": "heatmap",
    "signature_fit": "lasso-path",
    "signature_path": "lasso-path",
    "signature_validation": "risk-groups",
    "specificity_odds": "odds",
    "subsystem_scores": "subsystems",
    "survival_scan": "kaplan-meier-grid",
    "survival_summary": "kaplan-meier",
    "time_roc": "time-roc",
}
_GENES = ("variable", "gene_name", "genes", "names")
_ORDERS = ("rank", "p_value", "mutated DESC", "comi_rank", "frequency DESC")


def panel_of(con: Connection, item: Analysis, values: dict[str, Any]) -> Panel:
    """`values` has the arguments by name. What cannot be answered is an error."""
    required = [name for name, usual in item.signature.items() if not usual]
    cohort, settings = (
        values.get("cohort_name"),
        {n: x for n, x in values.items() if n not in required},
    )
    question = ask(con, [cohort] if cohort else None, settings, is_strict=False).of(cohort or "")
    # A split that was typed for one analysis is meant for it.
    more = {"split": settings["split"]} if "split" in settings else {}
    arguments = [values[name] for name in required if name != "cohort_name"]
    sql, panel = f"FROM {question.call(item.name, *arguments, **more)}", Panel(header(item.name))
    columns = con.sql(sql).columns
    if order := [own for own in _ORDERS if own.split()[0] in columns and "gene_name" not in values][
        :1
    ]:
        sql += f"\nORDER BY {', '.join(order + [n for n in ('gene', 'gene_set') if n in columns])}"
    if panel.add(question.table_of(panel.title, sql, item.name)).is_empty():
        panel.paragraphs.append("The analysis has no row for these choices.")
    elif figure := _FIGURES.get(item.name):
        kind, own = (figure, {}) if isinstance(figure, str) else figure
        _draw(panel, question, item.name, kind, arguments, values, own | more)
    return panel


def _draw(
    panel: Panel,
    question: Question,
    macro: str,
    kind: str,
    arguments: list[Any],
    values: dict[str, Any],
    more: dict[str, Any],
) -> None:
    def listed(name: str) -> list[str]:
        own = values.get(name, [])
        return own if isinstance(own, list) else [own]

    # The variable that ranks the genes is an option of its figure, and not its subject.
    is_ranking = kind in ("set-dots", "gsea")
    genes = [gene for name in (["genes"] if is_ranking else _GENES) for gene in listed(name)]
    if "test_cohorts" in values and "test_cohorts" not in defaults(macro):
        more = more | {"test_cohorts": values["test_cohorts"]}
    cohorts = listed("cohort_name") + listed("cohort_names")
    question = question.amended(genes=None, cohort_names=None, gene_set_name=None)
    named = {"genes": genes, "gene_sets": listed("gene_set_name"), "cohorts": cohorts}
    question.draw(panel, kind, macro, f"{panel.title}.", *arguments, **named, **more)
    panel.pictures[:] = [replace(own, sql=panel.tables[0].sql) for own in panel.pictures]
