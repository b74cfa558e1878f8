"""A gene against survival, in each cohort and pooled."""

import polars as pl

from ....errors import ComiError
from ....sqltext import constant
from ...words import decimal, estimate, series, stated
from ..context import PageContext
from ..methods import POOLING
from ..parts import FDR, Panel
from ..pictures import add_figure
from ..shared import add_kaplan_meier, cohorts_to_pool, describe_survival, require_follow_up
from ..tables import add_table
from .rows import gene_filter, gene_in_cohort, gene_phrase, tested_row, trust_of


def cox_model(panel: Panel, context: PageContext) -> None:
    if context.is_experiment and not context.cohort_row["endpoints"]:
        return
    require_follow_up(context)
    gene = context.gene
    fit = tested_row(context, "cox_scan")
    endpoint = describe_survival(panel, context, fit)
    trust = trust_of(fit)
    if trust == "none":
        text = f"{gene_phrase(context)} does not clearly go with {endpoint}"
    else:
        effect = "worse" if fit["hazard_ratio"] > 1 else "better"
        text = f"High {gene_phrase(context)} goes with {effect} {endpoint}"
    ratio = f"hazard ratio {decimal(fit['hazard_ratio'])} per {fit['per']}"
    panel.add_finding(f"{text} ({ratio}, {stated('p', fit['p_value'])}).", trust)
    terms = add_table(
        panel,
        context,
        "The Cox model",
        columns="term, hazard_ratio, hr_lower, hr_upper, p_value, alone_hazard_ratio, ph_p_value, "
        "n, events",
        source=context.source("cox_model", gene),
    )
    add_table(
        panel,
        context,
        "Among all genes",
        columns="gene, hazard_ratio, p_value, q_value",
        source=context.source("cox_scan", where=gene_filter(context)),
    )
    if trust != "none" and terms["ph_p_value"].fill_null(1)[0] < FDR:
        panel.caveats.append("The hazard ratio changes over time, so it is only an average.")
    add_kaplan_meier(panel, context, gene)
    if len(terms) > 1:
        caption = "Every term of the model."
        add_figure(panel, context, "forest-model", "cox_model", caption, genes=[gene])


def pooled(panel: Panel, context: PageContext) -> None:
    for disease, cohorts in cohorts_to_pool(context).items():
        try:
            _add_meta_analysis(panel, context, disease, cohorts)
        except ComiError as error:
            panel.add_finding(f"{series(cohorts)} are not pooled. {error}", "absent")


def _add_meta_analysis(
    panel: Panel, context: PageContext, disease: str, cohorts: list[str]
) -> None:
    gene = context.gene
    rows = context.rows("gene_summary", gene, cohort_names=cohorts)
    add_table(
        panel,
        context,
        f"Survival by cohort in {disease}",
        columns="cohort, cox_status, events, sd_hazard_ratio, sd_hr_lower, sd_hr_upper, "
        "cox_p_value, pooled_hazard_ratio, pooled_hr_lower, pooled_hr_upper, pooled_p_value, i2",
        source=context.source("gene_summary", gene, cohort_names=cohorts),
        order="cohort",
    )
    summary = rows.row(0, named=True)
    if summary["pooled_status"] != "ok":
        raise ComiError(summary["pooled_status"])
    caption = "The hazard ratio in each cohort, and pooled."
    add_figure(
        panel, context, "forest-cohorts", "gene_summary", caption, genes=[gene], cohorts=cohorts
    )
    ratio = summary["pooled_hazard_ratio"]
    p = summary["pooled_p_value"]
    with_interval = estimate(ratio, summary["pooled_hr_lower"], summary["pooled_hr_upper"])
    numbers = f"hazard ratio {with_interval} per standard deviation, {stated('p', p)}"
    fitted = rows.filter(cox_status="ok")
    if p < FDR:
        text = f"high {gene} goes with {'worse' if ratio > 1 else 'better'} survival"
        trust = "corrected" if _pooled_q(context, fitted) < FDR else "nominal"
    else:
        text = f"{gene} does not clearly go with survival"
        trust = "none"
    names = series(fitted["cohort"])
    panel.add_finding(f"Pooled over {names}, {text}: {numbers}.", trust)
    _add_replication(panel, context, fitted)
    if summary["heterogeneity_p_value"] < 0.1:
        panel.caveats.append(f"{names} disagree, so one pooled figure says little.")
    panel.methods.append(POOLING)


def _pooled_q(context: PageContext, fitted: pl.DataFrame) -> float:
    """The gene's q among all genes in the meta-analysis of these cohorts, or 1 if it has none."""
    where = f"gene IN {constant(fitted['gene'].to_list())}"
    q_values = context.rows("meta_scan", fitted["cohort"].to_list(), where=where)["q_value"]
    return float(q_values.fill_null(1).to_numpy().min(initial=1))


def _add_replication(panel: Panel, context: PageContext, fitted: pl.DataFrame) -> None:
    """Call the gene replicated if it is a hit among all of one cohort's genes, is significant in
    the same direction in another, and in the opposite direction in none."""
    significant = fitted.filter(pl.col("cox_q_across_cohorts") < FDR)
    if len(significant) < 2 or (significant["hazard_ratio"] > 1).n_unique() > 1:
        return
    for cohort in significant.sort("cox_p_value")["cohort"]:
        if tested_row(gene_in_cohort(context, cohort), "cox_scan")["q_value"] < FDR:
            others = series(name for name in significant["cohort"] if name != cohort)
            text = (
                f"{context.gene} is a hit among all genes in {cohort}, and holds in {others} too."
            )
            panel.add_finding(text, "replicated")
            return
