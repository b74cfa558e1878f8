"""UDFs that pool a gene's hazard ratios over cohorts, which are never merged."""

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, INTEGER, TEXT, TEXTS
from comi_sql.design import rules
from comi_sql.design.across import (
    are_of_several_diseases,
    check_poolable,
    requests_in_cohorts,
    requests_of_test_cohorts,
    required_cox_design,
    with_test_covariates,
)
from comi_sql.design.designs import Design, for_mutations
from comi_sql.design.parameters import ALL_COHORTS, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Labels, Lists, blank, fields, offsets_of
from comi_sql.numerics.tails import ratios
from comi_sql.study.tables import MUTANT, STEPS

from ..core.declare import Columns, scalar_udf, struct, table_udf, udf
from ..core.scan import Genes, scan_udf
from ..cox import scan_cox
from ..signatures import check_unseen, given_signature
from . import pooling

HITS = parameter(
    "hits",
    None,
    rules.or_null(rules.whole(1, 1_000_000)),
    "How many genes with the smallest p are hits. NULL is all that have `max_q` or less.",
)

_RATIOS = dict.fromkeys(("hazard_ratio", "hr_lower", "hr_upper"), DOUBLE)
_POOLED = _RATIOS | dict.fromkeys(
    ("beta", "p_value", "tau2", "i2", "heterogeneity_p_value"), DOUBLE
)
_POOLED |= {"cohorts": INTEGER, "agreeing": INTEGER}
EFFECT = struct(
    **dict.fromkeys(("beta", "se", "p_value"), DOUBLE),
    **_RATIOS,
    n=INTEGER,
    events=INTEGER,
    per=TEXT,
    endpoint=TEXT,
    status=TEXT,
)


@for_mutations
def pooled_designs(request: CohortRequest) -> list[Design]:
    """None for a cohort that `all_cohorts()` passes over."""
    if "cohort_names" in request:
        pooled = requests_in_cohorts(request, request["cohort_names"])
        if len(pooled) < 2:
            raise ComiError("Fewer than 2 cohorts have this assay and this endpoint to pool.")
        if request.key == pooled[0].key:
            _check(pooled)
        if all(own.key != request.key for own in pooled):
            return []
    return [required_cox_design(request)]


@table_udf(struct(cohort=TEXT, request_key=TEXT))
def with_tests(request: CohortRequest) -> Columns:
    """The cohort of a discovery, and those that test it."""
    names = rules.list_of(rules.TEXT, "cohorts").check("test_cohorts", request["test_cohorts"])
    if request.cohort.name in names:
        raise ComiError(f"{request.cohort.name!r} cannot replicate its own hits. Leave it out.")
    every = [request, *map(with_test_covariates, requests_of_test_cohorts(request, names))]
    _check(every)
    if request["prespecified"] and not given_signature(request):
        raise ComiError("prespecified is for genes that you name beforehand, so it needs genes.")
    if given := given_signature(request):
        for own in every[1:]:
            if (name := own.cohort.name) in given.cohorts:
                raise ComiError(f"These genes were chosen on {name!r}, so it cannot test them.")
            check_unseen(given, own)
    return {"cohort": [own.cohort.name for own in every], "request_key": [own.key for own in every]}


def _check(choices: list[CohortRequest]) -> None:
    for own in choices:
        if not required_cox_design(own).model.follow_up[:, 1].any():
            raise ComiError(f"Cohort {own.cohort.name!r} has no event. Leave it out.")
    check_poolable(choices)
    if len({_per(own) for own in choices}) > 1:
        raise ComiError("Copy number is in steps in some of these cohorts, and not in others.")


def _per(request: CohortRequest) -> str:
    return (
        request.assay.hazard_ratio_unit if request.assay.facts["unit"] in (MUTANT, STEPS) else "SD"
    )


@scan_udf(EFFECT)
def scan_effect(genes: Genes) -> Columns:
    return effects_of(genes.design.request, scan_cox(genes))


def effects_of(request: CohortRequest, fits: Columns) -> Columns:
    """Cox models on a scale that cohorts share: per SD, but for mutations and steps."""
    per = _per(request)
    scale = fits["sd"] if per == "SD" else 1
    beta, se = fits["beta"] * scale, fits["se"] * scale
    labels = Labels(np.zeros(len(beta)), [per])
    ends = {name: fits[name] ** scale for name in _RATIOS}
    return fits | ends | {"beta": beta, "se": se, "per": labels}


@udf(struct(**_POOLED), effects=pa.list_(struct(beta=DOUBLE, se=DOUBLE)))
def pool(effects: Lists) -> Columns:
    """A NULL is left out. The order of a list changes nothing."""
    beta, se, count = effects.values["beta"], effects.values["se"], len(effects.offsets) - 1
    rows = np.repeat(np.arange(count), np.diff(effects.offsets))
    order = np.lexsort((beta, rows))
    order, out = order[~np.isnan(beta + se)[order]], blank(count, pooling.POOLED)
    offsets = offsets_of(np.bincount(rows[order], minlength=count))
    pooling.pool_rows(beta[order], se[order] ** 2, offsets, out)
    return fields(out) | ratios(out["beta"], out["se"])


@scalar_udf(TEXT, request_key=TEXTS)
def pooled_status(asked: list[str] | None) -> str:
    """Whether these cohorts' estimates can be pooled or, in words, why not."""
    if not asked or len(asked) < 2:
        return "Fewer than 2 cohorts have a hazard ratio."
    cohorts = [find_request(key) for key in sorted(asked)]
    if cohorts[0]["cohort_names"] == [ALL_COHORTS] and are_of_several_diseases(cohorts):
        return "The cohorts are not of one disease. To pool some, list them in cohort_names."
    try:
        _check(cohorts)
    except ComiError as error:
        return str(error)
    return "ok"
