"""The report's panels of all its cohorts together."""

import polars as pl

from ...errors import ComiError
from ..plots.words import counted, series
from .methods import POOLING
from .parts import FDR, Panel, Topic
from .question import Question


def _pooled(panel: Panel, question: Question) -> None:
    followed = question.followed
    if len(followed) < 2:
        return
    genes = panel.add(
        question.table(
            "Pooled survival by gene",
            "gene, hazard_ratio, hr_lower, hr_upper, p_value, q_value, i2, cohorts",
            question.source("meta_scan", followed),
            "p_value, gene",
            "Hazard ratios are per SD.",
        )
    )
    panel.methods.append(POOLING)
    panel.paragraphs.append(
        "Pooling is no replication: one large cohort can carry a gene. It means most where the "
        "cohorts are of one disease."
    )
    hits, among = genes.filter(pl.col("q_value") < FDR), counted(len(genes), "gene")
    named = (
        f"{g} ({'worse' if r > 1 else 'better'} when high)"
        for g, r in hits["gene", "hazard_ratio"].head(2).rows()
    )
    text = (
        f"{len(hits):,} of {among} go with survival, led by {series(named)}"
        if len(hits)
        else f"none of {among} clearly goes with survival"
    )
    panel.find(f"With the cohorts pooled, {text}.", "corrected" if len(hits) else "none")


def _recurrent(panel: Panel, question: Question) -> None:
    source = question.source("bimodal_recurrence", question.cohorts, where="recurrent")
    columns = "gene, chromosome, n_cohorts, n_screened, cohorts"
    genes = panel.add(
        question.table(
            "Genes with two levels in several cohorts", columns, source, "n_cohorts DESC, gene"
        )
    )
    if genes.is_empty():
        raise ComiError("no gene has two levels in more than one cohort")
    of_sex = pl.col("chromosome").eq_missing("Y") | pl.col("gene").is_in(("XIST", "TSIX"))
    text = f"{counted(len(genes), 'gene')} in two cohorts or more"
    text += (
        f", such as {series(plain.head(3))}."
        if len(plain := genes.filter(~of_sex)["gene"])
        else "."
    )
    if count := len(genes.filter(of_sex)):
        text += f" {count:,} only mirror the patients' sex."
    panel.find(text, "described", False)
    caption = "The genes that have two levels in most cohorts."
    question.draw(
        panel,
        "recurrence",
        "bimodal_recurrence",
        caption,
        question.cohorts,
        cohorts=question.cohorts,
    )


TOPICS = (Topic("Pooled survival", _pooled), Topic("Recurrent genes with two levels", _recurrent))
