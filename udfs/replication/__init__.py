"""UDFs for meta-analysis: a gene is fitted in each cohort, and its hazard ratios are pooled."""

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, INTEGER, TEXT, TEXTS
from comi_sql.design import parameters, rules
from comi_sql.design.across import (
    are_of_several_diseases,
    check_poolable,
    requests_in_cohorts,
    requests_of_test_cohorts,
    required_cox_design,
    with_test_covariates,
)
from comi_sql.design.designs import Design, for_mutations
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Labels, Lists, blank, fields, offsets_of
from comi_sql.numerics.tails import ratios
from comi_sql.study.tables import MUTANT, STEPS

from ..core.declare import Columns, scalar_udf, struct, table_udf, udf
from ..core.scan import Genes, scan_udf
from ..cox import FIT_FIELDS, scan_cox
from ..signatures.given import check_unseen, given_signature
from ..survival.logrank import HAZARD_RATIO_COLUMNS
from ..validation.parameters import PRESPECIFIED
from . import pooling

EFFECT = struct(**FIT_FIELDS, per=TEXT, endpoint=TEXT)
_POOLED_EFFECT = struct(
    hazard_ratio=DOUBLE,
    hr_lower=DOUBLE,
    hr_upper=DOUBLE,
    beta=DOUBLE,
    p_value=DOUBLE,
    tau2=DOUBLE,
    i2=DOUBLE,
    heterogeneity_p_value=DOUBLE,
    cohorts=INTEGER,
    agreeing=INTEGER,
)


@for_mutations
def pooled_designs(request: CohortRequest) -> list[Design]:
    """The Cox design of one of the pooled cohorts; none if `all_cohorts()` passes it over."""
    if parameters.COHORT_NAMES in request:
        pooled = requests_in_cohorts(request, request[parameters.COHORT_NAMES])
        if len(pooled) < 2:
            raise ComiError("Fewer than 2 cohorts have this assay and this endpoint to pool.")
        if request.key == pooled[0].key:  # One cohort's design checks them all.
            _check_cohorts(pooled)
        if all(other.key != request.key for other in pooled):
            return []
    return [required_cox_design(request)]


@table_udf(struct(cohort=TEXT, request_key=TEXT))
def discovery_and_test_requests(request: CohortRequest) -> Columns:
    """A row for the discovery cohort, and one for each cohort that tests its hits."""
    cohort_list = rules.list_of(rules.TEXT, "cohorts")
    names = cohort_list.check("test_cohorts", request[parameters.TEST_COHORTS])
    if request.cohort.name in names:
        raise ComiError(f"{request.cohort.name!r} cannot replicate its own hits. Leave it out.")
    tests = [with_test_covariates(test) for test in requests_of_test_cohorts(request, names)]
    requests = [request, *tests]
    _check_cohorts(requests)
    if given := given_signature(request):
        for test in tests:
            name = test.cohort.name
            if name in given.cohorts:
                raise ComiError(f"These genes were chosen on {name!r}, so it cannot test them.")
            check_unseen(given, test)
    elif request[PRESPECIFIED]:
        raise ComiError("prespecified is for genes that you name beforehand, so it needs genes.")
    return {
        "cohort": [each.cohort.name for each in requests],
        "request_key": [each.key for each in requests],
    }


@scan_udf(EFFECT)
def scan_effect(genes: Genes) -> Columns:
    """Each gene's Cox model, on the scale that is pooled."""
    return poolable_effects(genes.design.request, scan_cox(genes))


def poolable_effects(request: CohortRequest, fits: Columns) -> Columns:
    """Put the columns of `scan_cox` on a scale that cohorts share, which is `_pooling_unit`."""
    unit = _pooling_unit(request)
    scale = fits["sd"] if unit == "SD" else 1
    return {
        **fits,
        **{name: fits[name] ** scale for name in HAZARD_RATIO_COLUMNS},
        "beta": fits["beta"] * scale,
        "se": fits["se"] * scale,
        "per": Labels(np.zeros(len(fits["beta"])), [unit]),
    }


@udf(_POOLED_EFFECT, effects=pa.list_(struct(beta=DOUBLE, se=DOUBLE)))
def pool(effects: Lists) -> Columns:
    """Pool each list of log hazard ratios by random effects. A NULL is left out."""
    beta = effects.values["beta"]
    se = effects.values["se"]
    n_rows = len(effects.offsets) - 1
    row = np.repeat(np.arange(n_rows), np.diff(effects.offsets))
    order = np.lexsort((beta, row))  # So that the order of a list changes nothing.
    order = order[~np.isnan(beta + se)[order]]
    offsets = offsets_of(np.bincount(row[order], minlength=n_rows))
    pooled = blank(n_rows, pooling.POOLED)
    pooling.pool_lists(beta[order], se[order] ** 2, offsets, pooled)
    return fields(pooled) | ratios(pooled["beta"], pooled["se"])


@scalar_udf(TEXT, request_keys=TEXTS)
def pooled_status(request_keys: list[str] | None) -> str:
    """'ok' if these cohorts' estimates can be pooled, and else the reason in words."""
    if not request_keys or len(request_keys) < 2:
        return "Fewer than 2 cohorts have a hazard ratio."
    requests = [find_request(key) for key in sorted(request_keys)]
    is_of_all_cohorts = requests[0][parameters.COHORT_NAMES] == [parameters.ALL_COHORTS]
    if is_of_all_cohorts and are_of_several_diseases(requests):
        return "The cohorts are not of one disease. To pool some, list them in cohort_names."
    try:
        _check_cohorts(requests)
    except ComiError as error:
        return str(error)
    return "ok"


def _check_cohorts(requests: list[CohortRequest]) -> None:
    """Refuse cohorts whose hazard ratios cannot be pooled."""
    for request in requests:
        events = required_cox_design(request).model.follow_up[:, 1]
        if not events.any():
            raise ComiError(f"Cohort {request.cohort.name!r} has no event. Leave it out.")
    check_poolable(requests)
    if len({_pooling_unit(request) for request in requests}) > 1:
        raise ComiError("Copy number is in steps in some of these cohorts, and not in others.")


def _pooling_unit(request: CohortRequest) -> str:
    """What a pooled hazard ratio is per: an SD of the gene, or a mutation or copy number step."""
    if request.assay.facts["unit"] in (MUTANT, STEPS):
        return request.assay.hazard_ratio_unit
    return "SD"
