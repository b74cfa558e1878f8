"""The UDF that sums up one gene in a cohort, by the scans' own functions."""

from contextlib import suppress
from typing import Any

import numpy as np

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
from .core.declare import BOOLEAN, DOUBLE, INTEGER, TEXT, Columns, struct, table_udf
from .core.scan import chosen, scanned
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
            own.part for own in request.cached(bimodality_designs) if _is_bimodal(own, stored)
        )
        row |= {"is_bimodal": [bool(scales)], "bimodal_on": [" and ".join(scales) or None]}
    is_wanted = has_follow_up(request) or request["endpoint"]
    if is_wanted and request.unless_insufficient(lambda own: own.cached(survival_design)):
        row["model"] = scanned(scan_cox, required_cox_design(request), stored)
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
        "comi": scores_of(chosen(own, stored, by_name=True)[0], sigma_of(request))["comi"],
    }


def _is_bimodal(own: Design, stored: Stored) -> bool:
    genes, _ = chosen(own, stored)
    return bool(len(genes) and len(scan_strata(genes)["modes"].values))


def _nulls(kind: Any) -> Any:
    return {field.name: _nulls(field.type) for field in kind} if kind.num_fields else [None]
