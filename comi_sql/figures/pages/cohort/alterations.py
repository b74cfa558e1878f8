"""A cohort's mutations and copy number."""

import polars as pl

from ...words import counted, series
from ..context import PageContext
from ..methods import COX_P, MUTANTS, copy_number_sentence, cox_sentence
from ..parts import FDR, Panel
from ..pictures import add_figure
from ..tables import add_table


def mutations(panel: Panel, context: PageContext) -> None:
    if "mutation" not in context.assays:
        return
    context = context.without_settings("assay", "universe")
    if context.is_detailed:
        title = "Mutations by gene"
        where = "mutated >= 1"
    else:
        title = "Genes that are mutant in five tumors or more"
        where = "mutated >= 5"
    counts = add_table(
        panel,
        context,
        title,
        columns="gene, mutated, sequenced, share",
        source=context.source("mutation_counts", where=where),
        order="mutated DESC, gene",
    )
    panel.methods.append(MUTANTS)
    if top := [f"{gene} ({share:.0%})" for gene, share in counts["gene", "share"].head(3).rows()]:
        text = f"Most often mutant: {series(top)}. Long genes are hit more by chance."
        panel.add_finding(text, "described")
    if context.is_detailed:
        caption = "The most often mutant genes, by tumor."
        add_figure(panel, context, "oncoprint", "mutation_counts", caption)
    if context.endpoint:
        _add_survival_by_mutation(panel, context.with_settings(assay="mutation"))


def _add_survival_by_mutation(panel: Panel, context: PageContext) -> None:
    fits = add_table(
        panel,
        context,
        "Survival by mutation",
        columns="gene, hazard_ratio, hr_lower, hr_upper, p_value, q_value",
        source=context.source("cox_scan", where="p_value IS NOT NULL"),
        order="p_value, gene",
        note="Mutant against wild type.",
    )
    panel.methods += [cox_sentence(context, "each mutant gene"), COX_P]
    hits = fits.filter(pl.col("q_value") < FDR).select("gene", "hazard_ratio").rows()
    if names := [f"{gene} ({'worse' if ratio > 1 else 'better'})" for gene, ratio in hits]:
        panel.add_finding(f"Survival differs with a mutation in {series(names, 3)}.", "corrected")
    else:
        text = f"Of {counted(len(fits), 'mutated gene')}, none clearly goes with survival."
        panel.add_finding(text, "none", is_main=False)


def copy_number(panel: Panel, context: PageContext) -> None:
    if "copy_number" not in context.assays:
        return
    context = context.without_settings("assay")
    tests = context.rows("cis_scan", "copy_number").drop_nulls("p_value")
    add_table(
        panel,
        context,
        "Genes that follow their copy number closely",
        columns="gene, r, lower, upper, p_value, q_value",
        source=context.source("cis_scan", "copy_number", where="r >= 0.5 AND q_value < 0.05"),
        order="r DESC, gene",
        note="Only correlations of 0.5 or more that survive correction.",
    )
    if len(tests):
        panel.methods.append(copy_number_sentence(context, tests.row(0, named=True)))
    hits = tests.filter(pl.col("q_value") < FDR, pl.col("r") > 0).sort(-pl.col("r"), "gene")
    if hits.is_empty():
        panel.add_finding("No gene clearly rises with its own copy number.", "none", is_main=False)
        return
    panel.add_finding(
        f"The RNA of {len(hits):,} of {counted(len(tests), 'gene')} rises with their own copy "
        f"number, led by {series(hits['gene'].head(3))}.",
        "corrected",
    )
    if context.is_detailed:
        gene = hits["gene"][0]
        add_alterations(panel, context, gene, f"{gene} by its copy number.")


def add_alterations(panel: Panel, context: PageContext, gene: str, caption: str) -> None:
    """Add the figure of a gene's expression by its copy number and mutations."""
    options = {"method": "spearman"}
    add_figure(
        panel, context, "alterations", "correlation_points", caption, genes=[gene], options=options
    )
