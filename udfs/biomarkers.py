"""The UDF that sums up one gene in a cohort, by the scans' own functions."""

from contextlib import suppress
from typing import Any

import numpy as np

from comi_sql.catalog import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    INTEGER,
    TEXT,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters
from comi_sql.design.across import required_cox_design
from comi_sql.design.cohort_errors import ConfoundedError, InsufficientDataError, UnknownError
from comi_sql.design.designs import Design, designs_of
from comi_sql.design.follow_up import has_follow_up, survival_design
from comi_sql.design.parameters import ALL_COHORTS
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import Variable, find_variable
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Stored

from .bimodality import bimodality_designs, scan_strata
from .comi import scores_of, sigma_of
from .core.declare import Columns, struct, table_udf
from .core.scan import scan_one_gene, select_genes
from .cox import FIT, scan_cox
from .differential import tested_gene
from .replication import EFFECT, effects_of

_SUMMARY = struct(
    gene=TEXT,
    tumors=INTEGER,
    median=DOUBLE,
    difference=struct(n_control=INTEGER, log2_fc=DOUBLE, p_value=DOUBLE, status=TEXT),
    comi=DOUBLE,
    is_bimodal=BOOLEAN,
    bimodal_on=TEXT,
    model=struct(**FIT, per=TEXT, endpoint=TEXT),
    effect=EFFECT,
    own=TEXT,
)


@table_udf(_SUMMARY)
def gene_summary(request: CohortRequest) -> Columns:
    """One row, with NULLs for each analysis that the cohort lacks the data for."""
    try:
        variable = _variable(request)
    except UnknownError:
        if request["cohort_names"] == [ALL_COHORTS] or not request.holds_elsewhere(_variable):
            raise
        row = _nulls(_SUMMARY) | {"gene": [request["gene_name"]]}
        row["difference"]["status"] = row["model"]["status"] = ["not_measured"]
        return dict(row)
    if not variable.assay:
        raise ComiError(f"gene_summary takes a gene, and {variable.name!r} is a column.")
    request = request.with_arguments(assay=variable.assay.name, gene_name=None)
    stored, row = (
        variable.assay.values.stored_gene(variable.feature),
        _nulls(_SUMMARY) | {"gene": [variable.name], "own": [request.key]},
    )
    with suppress(InsufficientDataError):
        known = variable.values[request.sample_index("tumor")]
        if len(known := known[~np.isnan(known)]):
            row |= {"tumors": [len(known)], "median": [np.median(known)]}
    try:
        row |= _difference(request.with_arguments(adjust_for=None), stored)
    except InsufficientDataError as error:
        row["difference"]["status"] = [_lack(request, error)]
    with suppress(InsufficientDataError):
        scales = sorted(
            own.variant for own in request.cached(bimodality_designs) if _is_bimodal(own, stored)
        )
        row |= {"is_bimodal": [bool(scales)], "bimodal_on": [" and ".join(scales) or None]}
    is_wanted = has_follow_up(request) or request["endpoint"]
    if is_wanted and request.unless_insufficient(lambda own: own.cached(survival_design)):
        row["model"] = scan_one_gene(scan_cox, required_cox_design(request), stored)
        row["effect"] = effects_of(request, row["model"])
    return dict(row)


def _variable(request: CohortRequest) -> Variable:
    return find_variable(request, request["gene_name"], gene_first=True)


def _lack(request: CohortRequest, error: InsufficientDataError) -> str:
    """Why there is no comparison of tumors with normals."""
    if isinstance(error, ConfoundedError):
        return "confounded_by_batch"
    if request.cohort.is_experiment:
        return "no_groups"
    return "too_few_samples" if len(request.sample_index("normal")) else "no_normals"


@table_udf(struct(request_key=TEXT, lack=TEXT))
def if_compared(request: CohortRequest) -> Columns:
    """The choice without the survival model's covariates, and why it has no groups, if so."""
    request, lack = request.with_arguments(adjust_for=None), None
    try:
        designs_of(request, "comparison_design")
    except InsufficientDataError as error:
        lack = _lack(request, error)
    return {"request_key": [request.key], "lack": [lack]}


def _difference(request: CohortRequest, stored: Stored) -> Columns:
    (own,) = designs_of(
        request.with_arguments(universe=request["universe"] or "expressed"), "two_group_design"
    )
    return {
        "difference": tested_gene(own, stored),
        "comi": scores_of(select_genes(own, stored, by_name=True)[0], sigma_of(request))["comi"],
    }


def _is_bimodal(own: Design, stored: Stored) -> bool:
    genes, _ = select_genes(own, stored)
    return bool(len(genes) and len(scan_strata(genes)["modes"].values))


def _nulls(kind: Any) -> Any:
    return {field.name: _nulls(field.type) for field in kind} if kind.num_fields else [None]


_BIMODAL_ON = Column("bimodal_on", TEXT, "The scales on which the gene is confirmed as bimodal.")
_COX_P_VALUE = Column("cox_p_value", DOUBLE, "The p of the gene's hazard ratio.")

declare(
    Analysis(
        name="biomarkers",
        topic="overview",
        question="Which genes stand out in a cohort, and what should I be wary of?",
        description="One row per gene: its CoMI, its bimodality, its prognosis by Cox regression "
        "and by its modes, and in words what to be wary of. adjust_for is for survival.",
        example="FROM biomarkers({cohort}) WHERE cox_q_value < 0.05 OR comi_rank <= 5 ORDER BY "
        "comi_rank",
        parameters=[
            parameters.COHORT_NAME,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("comi_rank", BIGINT, "The gene's rank by CoMI; 1 is the highest."),
            columns.COMI,
            columns.DIRECTION,
            columns.LOG2_FC,
            _BIMODAL_ON,
            columns.BIMODALITY_INDEX,
            columns.EXPLAINED_BY,
            Column("mode_p_value", DOUBLE, "The p for a difference in survival between the modes."),
            Column("mode_q_value", DOUBLE, "mode_p_value, corrected by Benjamini-Hochberg."),
            columns.HAZARD_RATIO,
            columns.HR_LOWER,
            columns.HR_UPPER,
            _COX_P_VALUE,
            Column(
                "cox_q_value",
                DOUBLE,
                "cox_p_value, corrected by Benjamini-Hochberg over the cohort's genes.",
            ),
            Column("caveats", TEXT, "What to be wary of, in words."),
            columns.DRIVEN_BY,
        ],
        rows=SqlRows(),
        has_view=True,
        methods="Genes were ranked by consensus mutual information, screened for bimodality, and "
        "tested against survival by Cox regression. P values were corrected by the method of "
        "Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="gene_summary",
        topic="overview",
        question="What is known of one gene in every cohort?",
        description="One row per cohort that has the gene: tumors against normals by the default "
        "test and CoMI, bimodality, and the Cox model. Each p is the one that the genome-wide scan "
        "gives. Each q is across this gene's cohorts only: for a gene that a scan found, report "
        "the scan's q. A gene outside the universe is scored too, and its status says so. "
        "adjust_for is for the Cox model. The pooled columns are meta_scan's, and are the same in "
        "every row.",
        example="FROM gene_summary({gene})",
        parameters=[
            parameters.GENE_NAME,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
            parameters.COHORT_NAMES.with_default([parameters.ALL_COHORTS], "all_cohorts()"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.TUMORS.of_type(BIGINT),
            Column("median", DOUBLE, "The median value in the tumors."),
            columns.NORMALS,
            columns.LOG2_FC,
            columns.COMI,
            Column(
                "difference_p_value", DOUBLE, "The p of differential_expression, with its defaults."
            ),
            Column(
                "difference_q_across_cohorts",
                DOUBLE,
                "difference_p_value, corrected across this gene's cohorts only, not across the "
                "genome.",
            ),
            Column(
                "is_bimodal",
                BOOLEAN,
                "Whether the gene is confirmed as bimodal. NULL with too few tumors.",
            ),
            _BIMODAL_ON,
            columns.EVENTS,
            columns.HAZARD_RATIO,
            columns.HR_LOWER,
            columns.HR_UPPER,
            _COX_P_VALUE,
            Column(
                "cox_q_across_cohorts",
                DOUBLE,
                "cox_p_value, corrected across this gene's cohorts only, not across the genome.",
            ),
            Column("cox_status", TEXT, "'ok', or why cox_scan has no hazard ratio for this gene."),
            Column(
                "difference_status",
                TEXT,
                "'ok', or why differential_expression has no test of this gene.",
            ),
            columns.PER,
            columns.ENDPOINT,
            Column(
                "sd_hazard_ratio",
                DOUBLE,
                "The hazard ratio per SD of the gene in this cohort, which is what is pooled. For "
                "a mutation or steps of copy number, it is hazard_ratio.",
            ),
            Column("sd_hr_lower", DOUBLE, "The lower end of its 95% interval."),
            Column("sd_hr_upper", DOUBLE, "The upper end of its 95% interval."),
            Column(
                "pooled_hazard_ratio",
                DOUBLE,
                "sd_hazard_ratio, pooled over the cohorts whose cox_status is 'ok'.",
            ),
            Column("pooled_hr_lower", DOUBLE, "The lower end of its 95% interval."),
            Column("pooled_hr_upper", DOUBLE, "The upper end of its 95% interval."),
            Column("pooled_p_value", DOUBLE, "Its p, not corrected for other genes."),
            columns.I2,
            columns.HETEROGENEITY_P_VALUE,
            Column("pooled_status", TEXT, "'ok', or in words why the cohorts are not pooled."),
        ],
        rows=SqlRows(),
        figure=StandardFigure("forest-cohorts"),
        methods="In each cohort, the gene was compared between tumors and normals, screened for "
        "bimodality, and tested against survival by Cox regression.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
