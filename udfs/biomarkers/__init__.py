"""UDFs for the overviews, which sum a gene up by the same functions as the genome-wide scans."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.catalog import BOOLEAN, DOUBLE, INTEGER, TEXT
from comi_sql.design import parameters
from comi_sql.design.across import required_cox_design
from comi_sql.design.cohort_errors import ConfoundedError, InsufficientDataError, UnknownError
from comi_sql.design.designs import Design, designs_of
from comi_sql.design.follow_up import has_follow_up, survival_design
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import Variable, find_variable
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Stored

from ..bimodality import bimodality_designs, scan_strata
from ..comi import scores_of, sigma_of
from ..core.declare import Columns, struct, table_udf
from ..core.scan import scan_one_gene, select_genes
from ..cox import FIT_FIELDS, scan_cox
from ..differential.scans import tested_gene
from ..replication import EFFECT, poolable_effects

_SUMMARY = struct(
    gene=TEXT,
    tumors=INTEGER,
    median=DOUBLE,
    difference=struct(n_control=INTEGER, log2_fc=DOUBLE, p_value=DOUBLE, status=TEXT),
    comi=DOUBLE,
    is_bimodal=BOOLEAN,
    bimodal_on=TEXT,
    cox=struct(**FIT_FIELDS, per=TEXT, endpoint=TEXT),
    effect=EFFECT,
    request_key=TEXT,
)


@table_udf(_SUMMARY)
def gene_summary(request: CohortRequest) -> Columns:
    """One row about a gene, with NULLs for each analysis that the cohort lacks the data for."""
    row: Columns = _row_of_nulls(_SUMMARY)
    try:
        gene = _find_gene(request)
    except UnknownError:
        is_cohort_listed = request[parameters.COHORT_NAMES] != [parameters.ALL_COHORTS]
        if not is_cohort_listed or not request.holds_elsewhere(_find_gene):
            raise
        row["gene"] = [request[parameters.GENE_NAME]]
        row["difference"]["status"] = row["cox"]["status"] = ["not_measured"]
        return row
    if not gene.assay:
        raise ComiError(f"gene_summary takes a gene, and {gene.name!r} is a column.")
    request = request.with_arguments(assay=gene.assay.name, gene_name=None)
    stored = gene.assay.values.stored_gene(gene.feature)
    row["gene"] = [gene.name]
    row["request_key"] = [request.key]

    with suppress(InsufficientDataError):
        in_tumors = gene.values[request.sample_index("tumor")]
        in_tumors = in_tumors[~np.isnan(in_tumors)]
        if len(in_tumors):
            row["tumors"] = [len(in_tumors)]
            row["median"] = [np.median(in_tumors)]

    try:
        row |= _tumors_against_normals(request.with_arguments(adjust_for=None), stored)
    except InsufficientDataError as error:
        row["difference"]["status"] = [_why_not_compared(request, error)]

    with suppress(InsufficientDataError):
        designs = request.cached(bimodality_designs)
        scales = sorted(design.variant for design in designs if _is_bimodal(design, stored))
        row["is_bimodal"] = [bool(scales)]
        row["bimodal_on"] = [" and ".join(scales) or None]

    wants_survival = has_follow_up(request) or bool(request[parameters.ENDPOINT])
    if wants_survival and request.unless_insufficient(_survival_design) is not None:
        row["cox"] = scan_one_gene(scan_cox, required_cox_design(request), stored)
        row["effect"] = poolable_effects(request, row["cox"])
    return row


@table_udf(struct(request_key=TEXT, why_not_compared=TEXT))
def comparison_request(request: CohortRequest) -> Columns:
    """One row, with the request that compares tumors with normals, and any reason that it cannot.

    It has no `adjust_for`, which in `biomarkers` is for survival.
    """
    request = request.with_arguments(adjust_for=None)
    reason = None
    try:
        designs_of(request, "comparison_design")
    except InsufficientDataError as error:
        reason = _why_not_compared(request, error)
    return {"request_key": [request.key], "why_not_compared": [reason]}


def _find_gene(request: CohortRequest) -> Variable:
    return find_variable(request, request[parameters.GENE_NAME], gene_first=True)


def _survival_design(request: CohortRequest) -> Design:
    return request.cached(survival_design)


def _why_not_compared(request: CohortRequest, error: InsufficientDataError) -> str:
    """The status for a cohort whose tumors cannot be compared with normals."""
    if isinstance(error, ConfoundedError):
        return "confounded_by_batch"
    if request.cohort.is_experiment:
        return "no_groups"
    return "too_few_samples" if len(request.sample_index("normal")) else "no_normals"


def _tumors_against_normals(request: CohortRequest, stored: Stored) -> Columns:
    universe = request[parameters.UNIVERSE] or "expressed"
    (design,) = designs_of(request.with_arguments(universe=universe), "two_group_design")
    difference = tested_gene(design, stored)
    genes, _ = select_genes(design, stored, by_name=True)
    return {"difference": difference, "comi": scores_of(genes, sigma_of(request))["comi"]}


def _is_bimodal(design: Design, stored: Stored) -> bool:
    genes, _ = select_genes(design, stored)
    return bool(len(genes) and len(scan_strata(genes)["modes"].values))


def _row_of_nulls(arrow_type: pa.DataType) -> Any:
    """A column of one NULL or, for a struct, a dict of such columns."""
    if pa.types.is_struct(arrow_type):
        return {field.name: _row_of_nulls(field.type) for field in arrow_type}
    return [None]
