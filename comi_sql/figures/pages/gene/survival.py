"""A gene against survival, in each cohort and pooled."""

import polars as pl

from ....errors import ComiError
from ...plots.query import fetch
from ...plots.words import capital, counted, decimal, estimate, series, stated
from ..methods import POOLING
from ..parts import FDR, Panel
from ..question import Question
from ..shared import (
    describe_survival,
    draw_survival,
    need_survival,
)
from .rows import is_gene, tested, verdict


def outcome(panel: Panel, question: Question) -> None:
    if question.is_experiment and not question.facts["endpoints"]:
        return
    need_survival(question)
    gene, row = question.gene, tested(question, "cox_scan")
    endpoint, (p, trust) = describe_survival(panel, question, row), verdict(row)
    ratio = f"hazard ratio {decimal(row['hazard_ratio'])} per {row['per']}, {p}"
    text = f"High {gene} goes with {'worse' if row['hazard_ratio'] > 1 else 'better'} {endpoint}"
    panel.find(
        f"{f'{gene} does not clearly go with {endpoint}' if trust == 'none' else text} ({ratio}).",
        trust,
    )
    columns = (
        "term, hazard_ratio, hr_lower, hr_upper, p_value, alone_hazard_ratio, ph_p_value, n, events"
    )
    terms = panel.add(
        question.table("The Cox model", columns, question.source("cox_model", gene), "")
    )
    columns, source = (
        "gene, hazard_ratio, p_value, q_value",
        question.source("cox_scan", where=is_gene(question)),
    )
    panel.add(question.table("Among all genes", columns, source, ""))
    if trust != "none" and terms["ph_p_value"].fill_null(1)[0] < FDR:
        panel.caveats.append("The hazard ratio changes over time, so it is only an average.")
    draw_survival(panel, question, gene)
    if len(terms) > 1:
        question.draw(
            panel, "forest-model", "cox_model", "Every term of the model.", gene, genes=[gene]
        )


def pooled(panel: Panel, question: Question) -> None:
    cohorts, gene = question.followed, question.gene
    if len(cohorts) < 2:
        return
    columns = (
        "cohort, events, sd_hazard_ratio, sd_hr_lower, sd_hr_upper, cox_p_value, "
        "pooled_hazard_ratio, pooled_hr_lower, pooled_hr_upper, pooled_p_value, i2"
    )
    source = question.source("gene_summary", gene, cohort_names=cohorts)
    rows = fetch(question.con, f"FROM {source}")
    panel.add(question.table("Survival by cohort", columns, source, "cohort"))
    caption = "The hazard ratio in each cohort, and pooled."
    question.draw(
        panel, "forest-cohorts", "gene_summary", caption, gene, genes=[gene], cohorts=cohorts
    )
    if (row := rows.row(0, named=True))["pooled_status"] != "ok":
        raise ComiError(row["pooled_status"])
    ratio, is_worse = row["pooled_hazard_ratio"], row["pooled_hazard_ratio"] > 1
    numbers = f"hazard ratio {estimate(ratio, row['pooled_hr_lower'], row['pooled_hr_upper'])}"
    numbers += f" per standard deviation, {stated('p', row['pooled_p_value'])}"
    fitted = rows.filter(cox_status="ok")
    alone = fitted.filter(
        pl.col("cox_q_across_cohorts") < FDR, (pl.col("hazard_ratio") > 1) == is_worse
    )
    text, trust = f"{gene} does not clearly go with survival: {numbers}.", "none"
    if row["pooled_p_value"] < FDR:
        text = f"high {gene} goes with {'worse' if is_worse else 'better'} survival: {numbers}."
        trust = "replicated" if len(alone) > 1 else "nominal"
        text += f" It holds in {series(alone['cohort'])} on their own." * (len(alone) > 1)
    panel.find(capital(f"over {counted(len(fitted), 'cohort')}, {text}"), trust)
    if row["heterogeneity_p_value"] < 0.1:
        panel.caveats.append("The cohorts disagree, so one pooled figure says little.")
    panel.methods.append(POOLING)
