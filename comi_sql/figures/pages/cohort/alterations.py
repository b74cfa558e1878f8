"""A cohort's mutations and copy number."""

import polars as pl

from ...plots.query import Row
from ...plots.words import counted, series
from ..methods import COX_P, adjustment, cox_sentence
from ..parts import FDR, Panel
from ..question import Question

MUTANTS = "A gene counted as mutant in a sequenced tumor with a mutation that changes its protein."


def copies_method(row: Row) -> str:
    return (
        f"In {row['cohort']}, RNA was correlated with its gene's copy number by Spearman's "
        f"method{adjustment(row)}."
    )


def mutations(panel: Panel, question: Question) -> None:
    if "mutation" not in question.assays:
        return
    question = question.amended(assay=None, universe=None)
    source = question.source("mutation_counts", where=f"mutated >= {1 if question.is_full else 5}")
    title = (
        "Mutations by gene" if question.is_full else "Genes that are mutant in five tumors or more"
    )
    counts = panel.add(
        question.table(title, "gene, mutated, sequenced, share", source, "mutated DESC, gene")
    )
    panel.methods.append(MUTANTS)
    if len(counts):
        top = series(
            f"{gene} ({share:.0%})" for gene, share in counts["gene", "share"].head(3).rows()
        )
        panel.find(f"Most often mutant: {top}. Long genes are hit more by chance.", "described")
    if question.is_full:
        question.draw(
            panel, "oncoprint", "mutation_counts", "The most often mutant genes, by tumor."
        )
    if question.endpoint:
        source = question.source("cox_scan", assay="mutation", where="p_value IS NOT NULL")
        columns, note = (
            "gene, hazard_ratio, hr_lower, hr_upper, p_value, q_value",
            "Mutant against wild type.",
        )
        fits = panel.add(
            question.table("Survival by mutation", columns, source, "p_value, gene", note)
        )
        panel.methods += [
            cox_sentence(question.amended(assay="mutation"), "each mutant gene"),
            COX_P,
        ]
        hits = fits.filter(pl.col("q_value") < FDR).select("gene", "hazard_ratio").rows()
        if named := [f"{gene} ({'worse' if ratio > 1 else 'better'})" for gene, ratio in hits]:
            panel.find(f"Survival differs with a mutation in {series(named, 3)}.", "corrected")
        else:
            text = f"Of {counted(len(fits), 'mutated gene')}, none clearly goes with survival."
            panel.find(text, "none", False)


def copy_number(panel: Panel, question: Question) -> None:
    if "copy_number" not in question.assays:
        return
    question = question.amended(assay=None)
    tests = question.rows("cis_scan", "copy_number").drop_nulls("p_value")
    where = "r >= 0.5 AND q_value < 0.05"
    panel.add(
        question.table(
            "Genes that follow their copy number closely",
            "gene, r, lower, upper, p_value, q_value",
            question.source("cis_scan", "copy_number", where=where),
            "r DESC, gene",
            "Only correlations of 0.5 or more that survive correction.",
        )
    )
    panel.methods += map(copies_method, tests.head(1).to_dicts())
    hits = tests.filter(pl.col("q_value") < FDR, pl.col("r") > 0).sort(-pl.col("r"), "gene")
    if hits.is_empty():
        panel.find("No gene clearly rises with its own copy number.", "none", False)
        return
    count = f"The RNA of {len(hits):,} of {counted(len(tests), 'gene')} rises"
    panel.find(
        f"{count} with their own copy number, led by {series(hits['gene'].head(3))}.",
        "corrected",
    )
    for gene in hits["gene"].head(question.is_full):
        draw_alterations(
            panel, question, gene, f"copy_number:{gene}", f"{gene} by its copy number."
        )


def draw_alterations(panel: Panel, question: Question, gene: str, along: str, caption: str) -> None:
    variables = along, f"expression:{gene}"
    question.draw(
        panel,
        "alterations",
        "correlation_points",
        caption,
        *variables,
        genes=[gene],
        method="spearman",
    )
