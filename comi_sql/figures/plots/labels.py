"""An analysis's samples, groups and model in words, for titles and methods. Most run a query."""

from ...design.follow_up import chosen_endpoint
from ..query import cohort_row
from ..words import endpoint_name, model_words, short
from .analysis import AnalysisQueries


def with_scope(analysis: AnalysisQueries, text: str) -> str:
    """A title's text, followed in brackets by any unusual assay and by whether it is a subset."""
    notes = []
    if analysis.assay != "expression":
        notes.append(analysis.assay.replace("_", " "))
    if {"subset", "samples"} & analysis.options.keys():
        notes.append("subset")
    return f"{text} ({', '.join(notes)})" if notes else text


def cohort_label(analysis: AnalysisQueries, cohort: str) -> str:
    """A cohort as a title names it, such as 'BRCA (protein, subset)'."""
    return with_scope(analysis, short(cohort))


def sample_noun(analysis: AnalysisQueries, cohort: str) -> str:
    """'tumor', or 'sample' for a cohort that has no tumors."""
    return "tumor" if cohort_row(analysis.con, cohort)["tumors"] else "sample"


def grouping_variable(analysis: AnalysisQueries) -> str:
    """The variable that makes the groups, such as 'stage' or 'EGFR copy number'."""
    prefix, _, name = str(analysis.setting("group_by")).rpartition(":")
    if prefix.lower() in ("", "gene", "column", "expression", "mutation"):
        return name
    return f"{name} {prefix.replace('_', ' ')}"


def group_names(analysis: AnalysisQueries, cohort: str) -> tuple[str, str]:
    """The names of the control group and of the target group, such as 'stage I' and 'stage IV'."""
    variable = grouping_variable(analysis)
    prefix = "" if variable.lower() == "state" else f"{variable} "
    labels = dict(analysis.rows("compared_samples", cohort).select("side", "label").iter_rows())
    return f"{prefix}{labels['control']}", f"{prefix}{labels['target']}"


def cox_adjustment(analysis: AnalysisQueries, *cohorts: str) -> str:
    """What a gene's Cox model is adjusted for and stratified by, by cohort if they differ."""
    by_cohort = {}
    for cohort in cohorts:
        terms = analysis.rows("_survival_terms", cohort).row(0, named=True)
        by_cohort[cohort] = model_words(terms["covariates"], terms["strata"])
    if len(set(by_cohort.values())) == 1:
        return by_cohort[cohorts[0]]
    return "; ".join(f"{text} in {cohort}" for cohort, text in by_cohort.items())


def endpoint_label(analysis: AnalysisQueries, cohort: str) -> str:
    """The endpoint that is analysed in a cohort, such as 'Overall survival'."""
    given = analysis.options.get("endpoint")
    wanted = [given] if isinstance(given, str) else given
    return endpoint_name(chosen_endpoint(wanted, cohort_row(analysis.con, cohort)["endpoints"]))


def follow_up_label(analysis: AnalysisQueries, *cohorts: str) -> str:
    """The cohorts' endpoints with any horizon, such as 'Overall survival to 60 months'."""
    horizon = analysis.setting("horizon")
    endpoints = " or ".join(sorted({endpoint_label(analysis, cohort) for cohort in cohorts}))
    return endpoints if horizon is None else f"{endpoints} to {float(horizon):g} months"
