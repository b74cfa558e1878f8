"""For each analysis, the queries that count its findings, and the nulls that they face.

A query gives a row for each test, with any of: `p_value`; `is_call`, for a finding that a user would
report; and `misses`, for an interval that leaves out the truth. It may use {asked} for the cohort
with the draw's variables, {groups}, {follow_up}, {adjusting}, {survival} for the true share that
lives 12 months, and $genes.
"""

import re
from typing import NamedTuple

from .nulls import (
    PLANTED,
    confounded_batch,
    mutation_burden,
    one_mode,
    repeated_subjects,
    shuffled,
    unequal_spread,
)


class Check(NamedTuple):
    """In the planted study, the query must make `least_found` calls. None is for an interval about
    a truth that the study does not change. A query that `is_of_study` takes nothing from a draw, and
    is asked once of each study."""

    analysis: str
    sql: str
    nulls: tuple
    least_found: int | None = 1
    variant: str = ""

    @property
    def is_of_study(self):
        return not re.search(
            r"\{(groups|follow_up|endpoint)\}|'arm'|v\.arm|'weight'|'subtype'", self.sql
        )

    @property
    def title(self):
        return f"{self.analysis}, {self.variant}" if self.variant else self.analysis


SAMPLING = (shuffled, confounded_batch, repeated_subjects)
MEANS = (*SAMPLING, unequal_spread)
MOST = PLANTED * 3 // 4

_DIFFERENCES = "differential_expression({asked}, {groups}{adjusting})"
_RANKING = f"ARRAY(SELECT {{{{'gene': gene, 'score': moderated_t}}}} FROM {_DIFFERENCES})"
_TOP = f"ARRAY(SELECT gene FROM {_DIFFERENCES} ORDER BY moderated_t DESC NULLS LAST LIMIT 60)"
_COX = "cox_scan({asked}, {follow_up})"
_COX_RANKING = f"ARRAY(SELECT {{{{'gene': gene, 'score': beta / se}}}} FROM {_COX})"
_COX_TOP = f"ARRAY(SELECT gene FROM {_COX} ORDER BY p_value NULLS LAST LIMIT 30)"
_ARM_A = "samples := ARRAY(SELECT v.sample FROM unnest($variables) AS t(v) WHERE v.arm = 'a')"
_PATIENTS = """(SELECT v.*, s.months, s.event FROM unnest($variables) AS t(v)
    JOIN survival AS s ON s.patient = v.sample AND s.cohort = 'C' AND s.endpoint = '{endpoint}')"""
_VALUES = """(SELECT gene, log2_value FROM expression WHERE cohort = 'C' AND state = 'tumor'
    AND gene IN (SELECT gene FROM genes WHERE cohort = 'C' AND mean > 100
        ORDER BY gene NOT IN (SELECT gene FROM gene_sets WHERE gene_set = 'planted'), gene LIMIT 200))"""


def _misses(lower, upper, truth):
    return f"NOT {truth} BETWEEN {lower} AND {upper} AS misses"


_OF_DIFFERENCE, _OF_RATIO = _misses("lower", "upper", 0), _misses("hr_lower", "hr_upper", 1)
_OF_AREA = _misses("lower", "upper", 0.5)


def scan(analysis, arguments, nulls, interval="", least_found=MOST, variant=""):
    """An analysis whose calls are its rows with q < 0.05."""
    columns = ", ".join(filter(None, ["p_value", "q_value < 0.05 AS is_call", interval]))
    return Check(
        analysis, f"SELECT {columns} FROM {analysis}({arguments})", nulls, least_found, variant
    )


def of_each_gene(analysis, arguments, nulls, columns="p_value", where="true", variant=""):
    """An analysis of one gene, tried on a few. Its calls allow for their number."""
    call = "p_value < 0.05 / len($genes)" if "p_value" in columns else "misses"
    sql = f"""SELECT *, {call} AS is_call FROM (SELECT DISTINCT name, {columns}
        FROM unnest($genes) AS g(name), {analysis}({arguments}) WHERE {where})"""
    return Check(analysis, sql, nulls, variant=variant)


def one_test(analysis, source, nulls, columns="p_value", variant=""):
    sql = f"SELECT {columns}, p_value < 0.05 AS is_call FROM {source}"
    return Check(analysis, sql, nulls, variant=variant)


def verdicts(analysis, is_call, source, nulls, least_found=1, variant=""):
    return Check(
        analysis, f"SELECT {is_call} AS is_call FROM {source}", nulls, least_found, variant
    )


def curve(analysis, source):
    """Whether the interval of the survival at 12 months holds the truth."""
    sql = f"""SELECT arg_max(NOT {{survival}} BETWEEN lower AND upper, months) AS misses
        FROM {source} WHERE months <= 12 GROUP BY part"""
    return Check(analysis, sql, (shuffled,), None)


_COMPARED = "{asked}, {groups}{adjusting}"
_FOLLOWED = "{asked}, {follow_up}"
_OF_MUTATIONS = ", assay := 'mutation'"

CHECKS = [
    scan("differential_expression", _COMPARED, MEANS, _OF_DIFFERENCE),
    scan("differential_expression", _COMPARED + ", test := 'limma'", (shuffled,), variant="limma"),
    scan(
        "differential_expression",
        _COMPARED + ", test := 'negative_binomial'",
        (shuffled,),
        _OF_DIFFERENCE,
        variant="negative binomial",
    ),
    verdicts(
        "differential_expression",
        "sam_q_value < 0.05",
        "differential_expression({asked}, {groups}, permutations := 100)",
        (shuffled,),
        MOST,
        "SAM",
    ),
    scan("group_scan", "{asked}, group_by := 'subtype'{adjusting}", MEANS),
    scan("roc_scan", _COMPARED, MEANS, _OF_AREA),
    scan("comi_significance", _COMPARED + ", permutations := 40", SAMPLING),
    scan("correlation_scan", "{asked}, variable := 'weight'{adjusting}", SAMPLING, _OF_DIFFERENCE),
    scan(
        "correlation_scan",
        "{asked}, variable := 'weight', method := 'spearman'",
        (shuffled,),
        _OF_DIFFERENCE,
        variant="Spearman",
    ),
    scan(
        "correlation_scan",
        "{asked}, variable := 'weight'" + _OF_MUTATIONS,
        (mutation_burden,),
        least_found=1,
        variant="mutations",
    ),
    scan("cis_scan", "{asked}, assay := 'copy_number'", SAMPLING, _OF_DIFFERENCE),
    scan(
        "mutation_scan",
        "{asked}, {groups}",
        (*SAMPLING[1:], mutation_burden),
        _misses("lower", "upper", 1),
        1,
    ),
    of_each_gene("group_summary", "{asked}, variable := name, {groups}{adjusting}", MEANS),
    of_each_gene(
        "roc_curve", "{asked}, variable := name, {groups}{adjusting}", MEANS, f"p_value, {_OF_AREA}"
    ),
    of_each_gene(
        "correlation_points",
        "{asked}, variable := 'weight', gene_name := name{adjusting}",
        SAMPLING,
        f"p_value, {_OF_DIFFERENCE}",
    ),
    Check(
        "pca_associations",
        """SELECT p_value, p_value < 0.005 AS is_call FROM pca_associations({asked})
            WHERE name = 'arm'""",
        (shuffled, repeated_subjects),
    ),
    verdicts("sample_quality", "is_outlier", "sample_quality('C')", (one_mode,)),
    # Gene sets.
    scan("gsea", _COMPARED, MEANS, least_found=1),
    scan("gsea", "{asked}, variable := 'weight'{adjusting}", SAMPLING, "", 1, "a variable"),
    scan("gsea", f"{{asked}}, ranking := {_RANKING}", SAMPLING, "", 1, "a bare ranking"),
    scan("gsea", f"{{asked}}, ranking := {_COX_RANKING}", (shuffled,), "", 1, "a Cox ranking"),
    scan("enrichment", _COMPARED, MEANS, least_found=1),
    scan("enrichment", f"{_COMPARED}, genes := {_TOP}", (shuffled,), "", 1, "the top genes"),
    scan("pathway_enrichment", _COMPARED + ", methods := ['comi'], top := 60", SAMPLING, "", 1),
    scan("subsystem_scores", _COMPARED + ", methods := ['comi'], top := 60", SAMPLING, "", 1),
    # Survival.
    scan("cox_scan", _FOLLOWED + "{adjusting}", SAMPLING, _OF_RATIO),
    scan("cox_scan", _FOLLOWED + _OF_MUTATIONS, (mutation_burden,), _OF_RATIO, 1, "mutations"),
    scan("survival_scan", _FOLLOWED, SAMPLING, _OF_RATIO),
    scan("survival_scan", _FOLLOWED + ", split := 'quartile'", (shuffled,), variant="quartile"),
    scan("survival_scan", _FOLLOWED + ", split := 'best'", SAMPLING, variant="best cut"),
    scan("survival_scan", _FOLLOWED + _OF_MUTATIONS, (mutation_burden,), _OF_RATIO, 1, "mutations"),
    one_test(
        "cox_model",
        "cox_model({asked}, gene_name := 'arm', {follow_up}{adjusting}) WHERE variable = 'arm'",
        SAMPLING,
        f"p_value, {_OF_RATIO}",
    ),
    one_test(
        "survival_summary",
        "survival_summary({asked}, gene_name := 'subtype', {follow_up}{adjusting}) LIMIT 1",
        SAMPLING,
    ),
    of_each_gene(
        "time_roc", "{asked}, variable := name, times := 24, {follow_up}", SAMPLING, _OF_AREA
    ),
    of_each_gene(
        "gene_summary",
        "name, cohort_names := ['C'], variables := $variables, {follow_up}{adjusting}",
        SAMPLING,
        f"cox_p_value AS p_value, {_OF_RATIO}",
    ),
    verdicts(
        "biomarkers", "cox_q_value < 0.05", f"biomarkers({_FOLLOWED}{{adjusting}})", SAMPLING, MOST
    ),
    verdicts(
        "ranking_prognosis",
        "prognostic > 2",
        f"ranking_prognosis({_FOLLOWED}, {{groups}}, methods := ['comi'])",
        SAMPLING,
    ),
    one_test(
        "cluster_survival",
        f"cluster_survival({_FOLLOWED}, {{groups}}) WHERE comparison = 'all'",
        SAMPLING,
    ),
    one_test(
        "logrank_test",
        f"(SELECT unnest(logrank_test(months, event, arm)) FROM {_PATIENTS})",
        (shuffled,),
    ),
    one_test(
        "logrank",
        f"""(SELECT unnest(logrank(list(months ORDER BY sample), list(event ORDER BY sample),
            list(subtype ORDER BY sample))) FROM {_PATIENTS})""",
        (shuffled,),
    ),
    one_test(
        "cox_fit",
        f"(SELECT unnest(cox_fit(months, event, (arm = 'a')::INTEGER)) FROM {_PATIENTS})",
        (shuffled,),
        f"p_value, {_OF_RATIO}",
    ),
    curve(
        "kaplan_meier", "(SELECT *, stratum AS part FROM kaplan_meier('C', $genes[1], {follow_up}))"
    ),
    curve(
        "cluster_curves",
        "(SELECT *, cluster AS part FROM cluster_curves('C', {follow_up}, clusters := 2))",
    ),
    curve(
        "km_curve",
        f"""(SELECT *, time AS months, 1 AS part
            FROM (SELECT unnest(km_curve(months, event), recursive := true) FROM {_PATIENTS}))""",
    ),
    # One analysis's output, given to the next.
    verdicts(
        "replication",
        "replicated",
        "replication('C', ['T'], hits := 100, {follow_up})",
        (shuffled,),
        MOST,
    ),
    verdicts(
        "replication",
        "replicated",
        "replication('C', ['T'], genes := " + _COX_TOP.replace("{asked}", "'C'") + ", {follow_up})",
        (shuffled,),
        20,
        "a scan's top genes",
    ),
    verdicts(
        "replication",
        "q_value < 0.05",
        "replication('C', ['T'], hits := 100, {follow_up}, variables := $variables)",
        SAMPLING,
        MOST,
        "its hits",
    ),
    Check(
        "meta_scan",
        f"""SELECT p_value, q_value < 0.05 AS is_call, {_OF_RATIO}
            FROM meta_scan(['C', 'T'], {{follow_up}}, variables := $variables)""",
        (confounded_batch, repeated_subjects, one_mode),
        MOST,
    ),
    verdicts(
        "signature_fit",
        "status = 'ok'",
        f"signature_fit({_FOLLOWED}, candidates := 300) LIMIT 1",
        SAMPLING,
    ),
    verdicts(
        "signature_fit",
        "status = 'ok'",
        f"signature_fit({_FOLLOWED}, genes := {_COX_TOP}) LIMIT 1",
        (shuffled,),
        None,
        "a scan's top genes",
    ),
    verdicts(
        "signature_path",
        "status = 'ok'",
        f"signature_path({_FOLLOWED}, candidates := 300) LIMIT 1",
        SAMPLING,
    ),
    Check(
        "signature_validation",
        f"""SELECT {_OF_AREA}, lower > 0.5 AS is_call
            FROM signature_validation({_FOLLOWED}, method := 'cox', size := 10, folds := 3)
            WHERE measure = 'concordance'""",
        SAMPLING,
    ),
    Check(
        "signature_validation",
        f"""SELECT {_OF_AREA}, lower > 0.5 AS is_call
            FROM signature_validation({_FOLLOWED}, candidates := 300, folds := 3)
            WHERE measure = 'concordance'""",
        (shuffled,),
        variant="lasso",
    ),
    # Modes.
    verdicts("bimodality", "status = 'confirmed'", f"bimodality('C', {_ARM_A})", (one_mode,), None),
    verdicts(
        "bimodality",
        "status = 'confirmed' AND gene NOT IN (SELECT gene FROM bimodal_genes('T'))",
        "bimodality({asked})",
        (repeated_subjects,),
        None,
        "repeats",
    ),
    verdicts("bimodality", "status = 'confirmed'", "bimodality('C')", (), MOST, "all tumors"),
    verdicts("bimodal_genes", "count(*) > 0", f"bimodal_genes('C', {_ARM_A})", (one_mode,), None),
    verdicts(
        "bimodal_genes",
        "driven_by IS NOT NULL",
        "bimodal_genes('C')",
        (shuffled,),
        MOST,
        "driven_by",
    ),
    scan("bimodal_survival", _FOLLOWED + "{adjusting}", SAMPLING, _OF_RATIO),
    verdicts("bimodal_counts", "prognostic_q05 > 0", f"bimodal_counts({_FOLLOWED})", SAMPLING),
    Check(
        "bimodal_confounders",
        """SELECT p_value, p_value < 0.05 / count(*) OVER () AS is_call
            FROM bimodal_confounders({asked}) WHERE name = 'arm'""",
        (shuffled, repeated_subjects),
        MOST,
    ),
    verdicts(
        "bimodal_recurrence",
        "count(*) FILTER (recurrent)",
        "bimodal_recurrence(['C', 'T'])",
        (one_mode,),
        MOST,
    ),
    scan("chromosome_bias", "['C', 'T']", (one_mode,), least_found=1),
    *(
        verdicts(
            analysis,
            "(found).status = 'confirmed'",
            f"(SELECT {call}, min_evidence := 21) AS found FROM {_VALUES} GROUP BY gene)",
            (one_mode,),
            20,
        )
        for analysis, call in (
            ("gmm_stratify", "gmm_stratify(list(log2_value)"),
            ("modality", "modality(log2_value"),
        )
    ),
]
