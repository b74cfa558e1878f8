"""The report's panels of all its cohorts together."""

import polars as pl

from ...errors import ComiError
from ..words import counted, series
from .context import PageContext
from .methods import POOLING
from .parts import FDR, Panel, Topic
from .pictures import add_figure
from .shared import cohorts_to_pool
from .tables import add_table


def _pooled_survival(panel: Panel, context: PageContext) -> None:
    for disease, cohorts in cohorts_to_pool(context).items():
        try:
            _add_meta_analysis(panel, context, disease, cohorts)
        except ComiError as error:
            panel.add_finding(f"{series(cohorts)} are not pooled. {error}", "absent", is_main=False)


def _add_meta_analysis(
    panel: Panel, context: PageContext, disease: str, cohorts: list[str]
) -> None:
    genes = add_table(
        panel,
        context,
        f"Pooled survival by gene in {disease}",
        columns="gene, hazard_ratio, hr_lower, hr_upper, p_value, q_value, i2, tested_in",
        source=context.source("meta_scan", cohorts),
        order="p_value, gene",
        note="Hazard ratios are per SD. Pooling is no replication: one cohort can carry a gene.",
    )
    panel.methods.append(POOLING)
    hits = genes.filter(pl.col("q_value") < FDR)
    tested = counted(len(genes), "gene")
    start = f"Pooled over {series(cohorts)} ({disease}),"
    if hits.is_empty():
        panel.add_finding(f"{start} none of {tested} clearly goes with survival.", "none")
        return
    leaders = []
    for gene, ratio, tested_in in hits["gene", "hazard_ratio", "tested_in"].head(2).rows():
        effect = f"{'worse' if ratio > 1 else 'better'} when high"
        gene_cohorts = tested_in.split(", ")
        if len(gene_cohorts) < len(cohorts):
            effect += f", tested in {series(gene_cohorts)}"
        leaders.append(f"{gene} ({effect})")
    count = f"{len(hits):,} of {tested} {'goes' if len(hits) == 1 else 'go'}"
    text = f"{start} {count} with survival in these cohorts, led by {series(leaders)}."
    panel.add_finding(text, "corrected")


def _recurrent_bimodal_genes(panel: Panel, context: PageContext) -> None:
    genes = add_table(
        panel,
        context,
        "Genes with two levels in several cohorts",
        columns="gene, chromosome, n_cohorts, n_screened, cohorts",
        source=context.source("bimodal_recurrence", context.cohorts, where="recurrent"),
        order="n_cohorts DESC, gene",
    )
    if genes.is_empty():
        raise ComiError("no gene has two levels in more than one cohort")
    follows_sex = pl.col("chromosome").eq_missing("Y") | pl.col("gene").is_in(("XIST", "TSIX"))
    text = f"{counted(len(genes), 'gene')} in two cohorts or more"
    if examples := series(genes.filter(~follows_sex)["gene"].head(3)):
        text += f", such as {examples}"
    text += "."
    if n_sex_genes := len(genes.filter(follows_sex)):
        text += f" {n_sex_genes:,} only mirror the patients' sex."
    panel.add_finding(text, "described", is_main=False)
    caption = "The genes that have two levels in most cohorts."
    add_figure(panel, context, "recurrence", "bimodal_recurrence", caption, cohorts=context.cohorts)


TOPICS = (
    Topic("Pooled survival", _pooled_survival, is_main=True),
    Topic("Recurrent genes with two levels", _recurrent_bimodal_genes),
)
