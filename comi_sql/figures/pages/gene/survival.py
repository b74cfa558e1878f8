"""A gene against survival, in each cohort and pooled."""

import polars as pl

from ....errors import ComiError
from ....sqltext import constant
from ...plots.query import fetch
from ...plots.words import decimal, estimate, series, stated
from ..methods import POOLING
from ..parts import FDR, Panel
from ..question import Question
from ..shared import (
    describe_survival,
    draw_survival,
    need_one_disease,
    need_survival,
)
from .rows import in_cohort, is_gene, measured, tested, verdict


def outcome(panel: Panel, question: Question) -> None:
    if question.is_experiment and not question.facts["endpoints"]:
        return
    need_survival(question)
    gene, row = question.gene, tested(question, "cox_scan")
    endpoint, (p, trust) = describe_survival(panel, question, row), verdict(row)
    ratio = f"hazard ratio {decimal(row['hazard_ratio'])} per {row['per']}, {p}"
    way = "worse" if row["hazard_ratio"] > 1 else "better"
    text = f"High {measured(question)} goes with {way} {endpoint}"
    if trust == "none":
        text = f"{measured(question)} does not clearly go with {endpoint}"
    panel.find(f"{text} ({ratio}).", trust)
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
    if len(question.followed) < 2:
        return
    for cohorts in need_one_disease(question, question.followed).values():
        try:
            _pool(panel, question, cohorts)
        except ComiError as error:
            panel.find(f"{series(cohorts)} are not pooled. {error}", "absent")


def _pool(panel: Panel, question: Question, cohorts: list[str]) -> None:
    gene = question.gene
    columns = (
        "cohort, cox_status, events, sd_hazard_ratio, sd_hr_lower, sd_hr_upper, cox_p_value, "
        "pooled_hazard_ratio, pooled_hr_lower, pooled_hr_upper, pooled_p_value, i2"
    )
    source = question.source("gene_summary", gene, cohort_names=cohorts)
    rows, disease = fetch(question.con, f"FROM {source}"), question.of(cohorts[0]).facts["disease"]
    panel.add(question.table(f"Survival by cohort in {disease}", columns, source, "cohort"))
    if (row := rows.row(0, named=True))["pooled_status"] != "ok":
        raise ComiError(row["pooled_status"])
    caption = "The hazard ratio in each cohort, and pooled."
    question.draw(
        panel, "forest-cohorts", "gene_summary", caption, gene, genes=[gene], cohorts=cohorts
    )
    ratio, is_worse = row["pooled_hazard_ratio"], row["pooled_hazard_ratio"] > 1
    numbers = f"hazard ratio {estimate(ratio, row['pooled_hr_lower'], row['pooled_hr_upper'])}"
    numbers += f" per standard deviation, {stated('p', row['pooled_p_value'])}"
    fitted = rows.filter(cox_status="ok")
    text, trust = f"{gene} does not clearly go with survival: {numbers}.", "none"
    if row["pooled_p_value"] < FDR:
        text = f"high {gene} goes with {'worse' if is_worse else 'better'} survival: {numbers}."
        trust = "corrected" if _pooled_q(question, fitted) < FDR else "nominal"
    panel.find(f"Pooled over {series(fitted['cohort'])}, {text}", trust)
    _add_replication(panel, question, fitted)
    if row["heterogeneity_p_value"] < 0.1:
        panel.caveats.append(
            f"{series(fitted['cohort'])} disagree, so one pooled figure says little."
        )
    panel.methods.append(POOLING)


def _pooled_q(question: Question, fitted: pl.DataFrame) -> float:
    """Over all genes."""
    where = f"gene IN {constant(fitted['gene'].to_list())}"
    q_values = question.rows("meta_scan", fitted["cohort"].to_list(), where=where)["q_value"]
    return float(q_values.fill_null(1).to_numpy().min(initial=1))


def _add_replication(panel: Panel, question: Question, fitted: pl.DataFrame) -> None:
    """A hit among all of one cohort's genes, which has that direction in another and no other
    direction in any."""
    clear = fitted.filter(pl.col("cox_q_across_cohorts") < FDR)
    if len(clear) < 2 or (clear["hazard_ratio"] > 1).n_unique() > 1:
        return
    for cohort in clear.sort("cox_p_value")["cohort"]:
        if tested(in_cohort(question, cohort), "cox_scan")["q_value"] < FDR:
            others = series(name for name in clear["cohort"] if name != cohort)
            text = (
                f"{question.gene} is a hit among all genes in {cohort}, and holds in {others} too."
            )
            panel.find(text, "replicated")
            return
