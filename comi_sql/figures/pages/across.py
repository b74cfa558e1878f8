"""The report's panels of all its cohorts together."""

import polars as pl

from ...errors import ComiError
from ..plots.words import counted, series
from .methods import POOLING
from .parts import FDR, Panel, Topic
from .question import Question
from .shared import need_one_disease


def _pooled(panel: Panel, question: Question) -> None:
    if len(question.followed) < 2:
        return
    for disease, cohorts in need_one_disease(question, question.followed).items():
        try:
            _pool(panel, question, disease, cohorts)
        except ComiError as error:
            panel.find(f"{series(cohorts)} are not pooled. {error}", "absent", False)


def _pool(panel: Panel, question: Question, disease: str, cohorts: list[str]) -> None:
    genes = panel.add(
        question.table(
            f"Pooled survival by gene in {disease}",
            "gene, hazard_ratio, hr_lower, hr_upper, p_value, q_value, i2, tested_in",
            question.source("meta_scan", cohorts),
            "p_value, gene",
            "Hazard ratios are per SD. Pooling is no replication: one cohort can carry a gene.",
        )
    )
    panel.methods.append(POOLING)
    hits, among = genes.filter(pl.col("q_value") < FDR), counted(len(genes), "gene")
    start = f"Pooled over {series(cohorts)} ({disease}),"
    if hits.is_empty():
        panel.find(f"{start} none of {among} clearly goes with survival.", "none")
        return
    named = []
    for gene, ratio, tested_in in hits["gene", "hazard_ratio", "tested_in"].head(2).rows():
        places = tested_in.split(", ")
        where = f", tested in {series(places)}" if len(places) < len(cohorts) else ""
        named.append(f"{gene} ({'worse' if ratio > 1 else 'better'} when high{where})")
    count = f"{len(hits):,} of {among} {'goes' if len(hits) == 1 else 'go'}"
    panel.find(
        f"{start} {count} with survival in these cohorts, led by {series(named)}.", "corrected"
    )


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
        cohorts=question.cohorts,
    )


TOPICS = (
    Topic("Pooled survival", _pooled, is_main=True),
    Topic("Recurrent genes with two levels", _recurrent),
)
