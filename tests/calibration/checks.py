"""For each analysis, the queries that count its findings, and the nulls that they face.

A query gives a row for each test, with any of: `p_value`; `is_call`, for a finding that a user would
report; and `misses`, for an interval that leaves out the truth. It may use {asked} for the cohort
with the draw's variables, {groups}, {follow_up}, {adjusting}, {survival} for the true share that
lives 12 months, and $genes.
"""

import re
from dataclasses import dataclass

from comi_sql.engine.catalog import functions, public_analyses
from comi_sql.sqltext import constant

from . import nulls as null_studies
from .nulls import (
    PLANTED,
    confounded_batch,
    mutation_burden,
    repeated_subjects,
    shuffled,
    unequal_spread,
)

JUDGED = public_analyses() | functions()


@dataclass
class Check:
    """In the planted study, the query must make `least_found` calls. None is for an interval about
    a truth that the study does not change. A query that `is_of_study` takes nothing from a draw, and
    is asked once of each study. It faces the nulls that its analysis declares, but a `variant` has
    its own."""

    analysis: str
    sql: str
    least_found: int | None = 1
    variant: str = ""
    nulls: tuple = ()

    def __post_init__(self):
        if not self.variant:
            self.nulls = tuple(getattr(null_studies, name) for name in JUDGED[self.analysis].nulls)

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


def scan(analysis, arguments, interval="", least_found=MOST, **more):
    """An analysis whose calls are its rows with q < 0.05."""
    columns = ", ".join(filter(None, ["p_value", "q_value < 0.05 AS is_call", interval]))
    return Check(analysis, f"SELECT {columns} FROM {analysis}({arguments})", least_found, **more)


def of_each_gene(analysis, arguments, columns="p_value"):
    """An analysis of one gene, tried on a few. Its calls allow for their number."""
    call = "p_value < 0.05 / len($genes)" if "p_value" in columns else "misses"
    sql = f"""SELECT *, {call} AS is_call FROM (SELECT DISTINCT name, {columns}
        FROM unnest($genes) AS g(name), {analysis}({arguments}))"""
    return Check(analysis, sql)


def one_test(analysis, source, columns="p_value"):
    return Check(analysis, f"SELECT {columns}, p_value < 0.05 AS is_call FROM {source}")


def verdicts(analysis, is_call, source, **more):
    return Check(analysis, f"SELECT {is_call} AS is_call FROM {source}", **more)


def declared_check(analysis):
    """The check of an analysis with a p that has none written here, made from its declaration.

    Its own test plants its effect, since only that knows what sort of effect it looks for.
    """
    given = {"group_by": "{groups}", "endpoint": "{follow_up}", "variable": "variable := 'weight'"}
    given["gene_name"] = "gene_name := $genes[1]"
    arguments = ["{asked}"]
    for name, parameter in analysis.all_parameters.items():
        if name in given:
            arguments.append(given[name])
        elif name != "cohort_name" and not analysis.signature[name]:
            arguments.append(f"{name} := {constant(parameter.example)}")
    corrected = "q_value" if "q_value" in analysis.meanings else "p_value * count(*) OVER ()"
    sql = f"""SELECT p_value, {corrected} < 0.05 AS is_call
        FROM {analysis.name}({", ".join(arguments)})"""
    return Check(analysis.name, sql, least_found=None)


def curve(analysis, source):
    """Whether the interval of the survival at 12 months holds the truth."""
    sql = f"""SELECT arg_max(NOT {{survival}} BETWEEN lower AND upper, months) AS misses
        FROM {source} WHERE months <= 12 GROUP BY part"""
    return Check(analysis, sql, least_found=None)


_COMPARED = "{asked}, {groups}{adjusting}"
_FOLLOWED = "{asked}, {follow_up}"
_OF_MUTATIONS = ", assay := 'mutation'"

CHECKS = [
    scan("differential_expression", _COMPARED, interval=_OF_DIFFERENCE),
    scan(
        "differential_expression",
        _COMPARED + ", test := 'limma'",
        nulls=(shuffled,),
        variant="limma",
    ),
    scan(
        "differential_expression",
        _COMPARED + ", test := 'negative_binomial'",
        nulls=(shuffled,),
        interval=_OF_DIFFERENCE,
        variant="negative binomial",
    ),
    verdicts(
        "differential_expression",
        "sam_q_value < 0.05",
        "differential_expression({asked}, {groups}, permutations := 100)",
        nulls=(shuffled,),
        least_found=MOST,
        variant="SAM",
    ),
    scan("group_scan", "{asked}, group_by := 'subtype'{adjusting}"),
    scan("roc_scan", _COMPARED, interval=_OF_AREA),
    scan("comi_significance", _COMPARED + ", permutations := 40"),
    scan("correlation_scan", "{asked}, variable := 'weight'{adjusting}", interval=_OF_DIFFERENCE),
    scan(
        "correlation_scan",
        "{asked}, variable := 'weight', method := 'spearman'",
        nulls=(shuffled,),
        interval=_OF_DIFFERENCE,
        variant="Spearman",
    ),
    scan(
        "correlation_scan",
        "{asked}, variable := 'weight'" + _OF_MUTATIONS,
        nulls=(mutation_burden,),
        least_found=1,
        variant="mutations",
    ),
    scan("cis_scan", "{asked}, assay := 'cn_{endpoint}'{adjusting}", interval=_OF_DIFFERENCE),
    scan(
        "mutation_scan", "{asked}, {groups}", interval=_misses("lower", "upper", 1), least_found=1
    ),
    of_each_gene("group_summary", "{asked}, variable := name, {groups}{adjusting}"),
    of_each_gene(
        "roc_curve",
        "{asked}, variable := name, {groups}{adjusting}",
        columns=f"p_value, {_OF_AREA}",
    ),
    of_each_gene(
        "correlation_points",
        "{asked}, variable := 'weight', gene_name := name{adjusting}",
        columns=f"p_value, {_OF_DIFFERENCE}",
    ),
    Check(
        "pca_associations",
        """SELECT p_value, p_value < 0.005 AS is_call FROM pca_associations({asked})
            WHERE name = 'arm'""",
    ),
    verdicts("sample_quality", "is_outlier", "sample_quality('C')"),
    # Gene sets.
    scan("gsea", _COMPARED, least_found=1),
    scan(
        "gsea",
        "{asked}, variable := 'weight'{adjusting}",
        nulls=SAMPLING,
        least_found=1,
        variant="a variable",
    ),
    scan(
        "gsea",
        f"{{asked}}, ranking := {_RANKING}",
        nulls=SAMPLING,
        least_found=1,
        variant="a bare ranking",
    ),
    scan(
        "gsea",
        f"{{asked}}, ranking := {_COX_RANKING}",
        nulls=(shuffled,),
        least_found=1,
        variant="a Cox ranking",
    ),
    scan("enrichment", _COMPARED, least_found=1),
    scan(
        "enrichment",
        f"{_COMPARED}, genes := {_TOP}",
        nulls=(shuffled,),
        least_found=1,
        variant="the top genes",
    ),
    scan("pathway_enrichment", _COMPARED + ", methods := ['comi'], top := 60", least_found=1),
    scan("subsystem_scores", _COMPARED + ", methods := ['comi'], top := 60", least_found=1),
    # Survival.
    scan("cox_scan", _FOLLOWED + "{adjusting}", interval=_OF_RATIO),
    scan(
        "cox_scan",
        _FOLLOWED + _OF_MUTATIONS,
        nulls=(mutation_burden,),
        interval=_OF_RATIO,
        least_found=1,
        variant="mutations",
    ),
    scan("survival_scan", _FOLLOWED, interval=_OF_RATIO),
    scan(
        "survival_scan", _FOLLOWED + ", split := 'quartile'", nulls=(shuffled,), variant="quartile"
    ),
    scan("survival_scan", _FOLLOWED + ", split := 'best'", nulls=SAMPLING, variant="best cut"),
    scan(
        "survival_scan",
        _FOLLOWED + _OF_MUTATIONS,
        nulls=(mutation_burden,),
        interval=_OF_RATIO,
        least_found=1,
        variant="mutations",
    ),
    one_test(
        "cox_model",
        "cox_model({asked}, gene_name := 'arm', {follow_up}{adjusting}) WHERE variable = 'arm'",
        columns=f"p_value, {_OF_RATIO}",
    ),
    one_test(
        "survival_summary",
        "survival_summary({asked}, gene_name := 'subtype', {follow_up}{adjusting}) LIMIT 1",
    ),
    of_each_gene(
        "time_roc", "{asked}, variable := name, times := 24, {follow_up}", columns=_OF_AREA
    ),
    of_each_gene(
        "gene_summary",
        "name, cohort_names := ['C'], variables := $variables, {follow_up}{adjusting}",
        columns=f"cox_p_value AS p_value, {_OF_RATIO}",
    ),
    verdicts(
        "biomarkers",
        "cox_q_value < 0.05",
        f"biomarkers({_FOLLOWED}{{adjusting}})",
        least_found=MOST,
    ),
    verdicts(
        "ranking_prognosis",
        "prognostic > 2",
        f"ranking_prognosis({_FOLLOWED}, {{groups}}, methods := ['comi'])",
    ),
    one_test(
        "cluster_survival", f"cluster_survival({_FOLLOWED}, {{groups}}) WHERE comparison = 'all'"
    ),
    one_test("logrank_test", f"(SELECT unnest(logrank_test(months, event, arm)) FROM {_PATIENTS})"),
    one_test(
        "logrank",
        f"""(SELECT unnest(logrank(list(months ORDER BY sample), list(event ORDER BY sample),
            list(subtype ORDER BY sample))) FROM {_PATIENTS})""",
    ),
    one_test(
        "cox_fit",
        f"(SELECT unnest(cox_fit(months, event, (arm = 'a')::INTEGER)) FROM {_PATIENTS})",
        columns=f"p_value, {_OF_RATIO}",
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
        nulls=(shuffled,),
        least_found=MOST,
        variant="its verdict",
    ),
    verdicts(
        "replication",
        "replicated",
        "replication('C', ['T'], genes := " + _COX_TOP.replace("{asked}", "'C'") + ", {follow_up})",
        nulls=(shuffled,),
        least_found=20,
        variant="a scan's top genes",
    ),
    verdicts(
        "replication",
        "q_value < 0.05",
        "replication('C', ['T'], hits := 100, {follow_up}, variables := $variables)",
        least_found=MOST,
    ),
    Check(
        "meta_scan",
        f"""SELECT p_value, q_value < 0.05 AS is_call, {_OF_RATIO}
            FROM meta_scan(['C', 'T'], {{follow_up}}, variables := $variables)""",
        least_found=MOST,
    ),
    verdicts(
        "signature_fit", "status = 'ok'", f"signature_fit({_FOLLOWED}, candidates := 300) LIMIT 1"
    ),
    verdicts(
        "signature_fit",
        "status = 'ok'",
        f"signature_fit({_FOLLOWED}, genes := {_COX_TOP}) LIMIT 1",
        nulls=(shuffled,),
        least_found=None,
        variant="a scan's top genes",
    ),
    verdicts(
        "signature_path", "status = 'ok'", f"signature_path({_FOLLOWED}, candidates := 300) LIMIT 1"
    ),
    Check(
        "signature_validation",
        f"""SELECT {_OF_AREA}, lower > 0.5 AS is_call
            FROM signature_validation({_FOLLOWED}, method := 'cox', size := 10, folds := 3)
            WHERE measure = 'concordance'""",
    ),
    Check(
        "signature_validation",
        f"""SELECT {_OF_AREA}, lower > 0.5 AS is_call
            FROM signature_validation({_FOLLOWED}, candidates := 300, folds := 3)
            WHERE measure = 'concordance'""",
        nulls=(shuffled,),
        variant="lasso",
    ),
    # Modes.
    verdicts("bimodality", "status = 'confirmed'", f"bimodality('C', {_ARM_A})", least_found=None),
    verdicts(
        "bimodality",
        "status = 'confirmed' AND gene NOT IN (SELECT gene FROM bimodal_genes('T'))",
        "bimodality({asked})",
        nulls=(repeated_subjects,),
        least_found=None,
        variant="repeats",
    ),
    verdicts(
        "bimodality",
        "status = 'confirmed'",
        "bimodality('C')",
        nulls=(),
        least_found=MOST,
        variant="all tumors",
    ),
    verdicts("bimodal_genes", "count(*) > 0", f"bimodal_genes('C', {_ARM_A})", least_found=None),
    verdicts(
        "bimodal_genes",
        "driven_by IS NOT NULL",
        "bimodal_genes('C')",
        nulls=(shuffled,),
        least_found=MOST,
        variant="driven_by",
    ),
    scan("bimodal_survival", _FOLLOWED + "{adjusting}", interval=_OF_RATIO),
    verdicts("bimodal_counts", "prognostic_q05 > 0", f"bimodal_counts({_FOLLOWED})"),
    Check(
        "bimodal_confounders",
        """SELECT p_value, p_value < 0.05 / count(*) OVER () AS is_call
            FROM bimodal_confounders({asked}) WHERE name = 'arm'""",
        least_found=MOST,
    ),
    verdicts(
        "bimodal_recurrence",
        "count(*) FILTER (recurrent)",
        "bimodal_recurrence(['C', 'T'])",
        least_found=MOST,
    ),
    scan("chromosome_bias", "['C', 'T']", least_found=1),
    *(
        verdicts(
            analysis,
            "(found).status = 'confirmed'",
            f"(SELECT {call}, min_evidence := 21) AS found FROM {_VALUES} GROUP BY gene)",
            least_found=20,
        )
        for analysis, call in (
            ("gmm_stratify", "gmm_stratify(list(log2_value)"),
            ("modality", "modality(log2_value"),
        )
    ),
]
CHECKS += [
    declared_check(analysis)
    for analysis in public_analyses().values()
    if "p_value" in analysis.meanings and all(check.analysis != analysis.name for check in CHECKS)
]
