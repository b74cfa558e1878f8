"""The tumors that have follow-up, their outcomes, and the strata within which they are compared."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import ComiError, choices
from ..numerics.arrays import Floats, Ints
from . import parameters
from .batches import named_batches, unnamed_batches
from .cohort_errors import InsufficientDataError
from .column_names import is_technical_name
from .columns import column_of, combined_codes, explaining_names, is_nested, numbers_of, strength_of
from .covariates import Covariates, covariate_rows
from .designs import Design, for_mutations
from .mutation_burden import burden_bands
from .parameters import Parameter
from .request import CohortRequest
from .subjects import independent_tumors, without_repeats
from .variables import column_names

# The parameters that name what is tested, and all that name a variable of the model.
_TESTED: tuple[Parameter[Any], ...] = (parameters.GENE_NAME, parameters.VARIABLE)
_IN_MODEL: tuple[Parameter[Any], ...] = (*_TESTED, parameters.ADJUST_FOR, parameters.STRATIFY_BY)
_BURDEN_P = 0.05


class Outcomes(NamedTuple):
    """Each sample's time to its event or to censoring, and 1 for an event or 0 for censoring."""

    months: Floats
    events: Floats


class Strata(NamedTuple):
    """Each of the cohort's samples has a code for its combination of the columns in `names`."""

    names: list[str]
    codes: Floats


class FollowUp(NamedTuple):
    """The patients of a log-rank test, sorted by stratum and then by rising time."""

    months: Floats
    events: Floats
    strata: Floats


def chosen_endpoint(wanted: Sequence[str] | None, endpoints: Sequence[str]) -> str:
    """The first of the `wanted` endpoints that a cohort has or, if it has none, the first of all.

    By default OS is wanted, or a cohort's only endpoint.
    """
    if not wanted:
        wanted = endpoints if len(endpoints) == 1 else ["OS"]
    names = [name.upper() for name in wanted]
    return next((name for name in names if name in endpoints), names[0])


def endpoint_of(request: CohortRequest) -> str:
    return chosen_endpoint(request[parameters.ENDPOINT], request.cohort.endpoints)


def has_follow_up(request: CohortRequest) -> bool:
    """Whether the cohort has the endpoint that is requested."""
    return endpoint_of(request) in request.cohort.endpoints


def outcomes(request: CohortRequest) -> Outcomes:
    """The outcome of each of the cohort's samples, censored at the horizon. It is NaN but for one
    chosen tumor of each subject."""
    _check_endpoint(request)
    horizon = request[parameters.HORIZON] or math.inf
    months, events = request.cohort.follow_up(endpoint_of(request))
    is_counted = np.zeros(len(months), bool)
    is_counted[request.with_only(parameters.ENDPOINT).cached(_one_tumor_per_subject)] = True
    return Outcomes(
        np.where(is_counted, np.minimum(months, horizon), np.nan),
        np.where(is_counted, np.where(months > horizon, 0, events), np.nan),
    )


def _check_endpoint(request: CohortRequest) -> None:
    """A cohort that lacks the endpoint may be passed over. One that no cohort has is a mistake."""
    if not request.cohort.endpoints and not request.is_among_many:
        raise request.lacks(
            "no survival data. Give its clinical table to comi-sql import with --clinical."
        )
    if has_follow_up(request):
        return
    endpoint = endpoint_of(request)
    in_study = sorted(set().union(*request.study.snapshot.cohorts.values()))
    is_mistake = endpoint != "OS" and endpoint not in in_study
    known = in_study if request.is_among_many and is_mistake else request.cohort.endpoints
    message = f"There is no endpoint {endpoint!r}. The endpoints are: {choices(endpoint, known)}."
    if is_mistake:
        raise ComiError(message)
    raise InsufficientDataError(message)


def _one_tumor_per_subject(request: CohortRequest) -> Ints:
    """The tumors with follow-up, less repeats. Repeats of a subject all have the same outcome."""
    months, events = request.cohort.follow_up(endpoint_of(request))
    tumors = independent_tumors(request)
    followed = tumors[~np.isnan(months[tumors])]
    # One number for each outcome: the months, with a minus if they are censored.
    signed_months = np.nan_to_num(months) * (2 * events - 1)
    return without_repeats(request, followed, signed_months)


def followed_sample_index(request: CohortRequest) -> Ints:
    """The samples that have an outcome."""
    return np.flatnonzero(~np.isnan(request.cached(outcomes).months))


def martingale_residuals(request: CohortRequest, sample_index: Ints) -> Floats:
    """Each of these patients' event, less the Nelson-Aalen cumulative hazard at their time."""
    months, events = (column[sample_index] for column in request.cached(outcomes))
    time_rank = np.unique(months, return_inverse=True)[1]
    at_risk = np.bincount(time_rank)[::-1].cumsum()[::-1]
    cumulative_hazard = np.cumsum(np.bincount(time_rank, events) / at_risk)
    return np.asarray(events - cumulative_hazard[time_rank])


def batch_strata(request: CohortRequest) -> Strata:
    """The batches, within which survival is compared. A scan of mutations is also stratified by
    bands of the mutation burden, if that is associated with survival."""
    request.cached(outcomes)  # A missing endpoint is reported for this request.
    # The strata are the same whichever gene is tested, so all genes share one request for them.
    without_gene = {}
    if not _named_columns(request, _TESTED):
        without_gene = {parameter.name: None for parameter in _TESTED if parameter in request}
    shared = request.with_only(*parameters.FOLLOW_UP, parameters.BATCH, *_IN_MODEL, **without_gene)
    return shared.cached(_find_batch_strata)


def _find_batch_strata(request: CohortRequest) -> Strata:
    followed = followed_sample_index(request)
    is_batch_tested = any(map(is_technical_name, _named_columns(request, _TESTED)))
    batches: Covariates = {}
    if len(followed) > 1 and (request[parameters.BATCH] or not is_batch_tested):
        batches = _survival_batches(request, followed)
    varying = {
        name: numbers_of(batch)
        for name, batch in sorted(batches.items())
        if np.ptp(numbers_of(batch)[followed]) > 0
    }
    codes = combined_codes([np.zeros(len(request.is_chosen)), *varying.values()])
    return Strata(list(varying), codes.astype(float))


def _survival_batches(request: CohortRequest, followed: Ints) -> Covariates:
    """The columns to stratify by. To find them, martingale residuals stand for the survival."""
    named = _named_columns(request, _IN_MODEL)
    batches: Covariates = dict(named_batches(request, named))
    residuals = martingale_residuals(request, followed)[np.newaxis]
    if residuals.any():
        model_rows = np.vstack([residuals, covariate_rows(batches, followed)])
        in_model = [*named, *batches, *_nested_in_tested(request, followed)]
        batches |= unnamed_batches(request, followed, residuals, model_rows, in_model)
    if request.assay.is_mutation and parameters.GENE_NAME not in request:
        for name, bands in burden_bands(request).items():
            trend = strength_of(residuals, numbers_of(bands), followed)
            if name not in named and trend.p_value < _BURDEN_P:
                batches[name] = bands
    return batches


def _nested_in_tested(request: CohortRequest, sample_index: Ints) -> list[str]:
    """The columns within whose levels a tested column never varies."""

    def codes(name: str) -> Floats:
        return column_of(request, name).levels.codes[sample_index]

    return [
        name
        for tested in _named_columns(request, _TESTED)
        for name in explaining_names(request)
        if is_nested(codes(name), codes(tested))
    ]


def _named_columns(request: CohortRequest, naming: Sequence[Parameter[Any]]) -> set[str]:
    """The cohort's columns that the arguments of these parameters name."""
    names = set()
    for parameter in naming:
        if parameter in request:
            argument = request[parameter]
            for written in [argument] if isinstance(argument, str) else argument or ():
                names.add(re.sub(r"^(factor\(|linear\(|column:)+|\)+$", "", written.lower()))
    return names & set(column_names(request))


def in_logrank_order(request: CohortRequest, sample_index: Ints) -> tuple[Ints, FollowUp]:
    """Sort samples that have an outcome by stratum and time. Returns them, and their `FollowUp`."""
    months, events = request.cached(outcomes)
    strata = request.cached(batch_strata).codes
    ordered = sample_index[np.lexsort((months[sample_index], strata[sample_index]))]
    return ordered, FollowUp(months[ordered], events[ordered], strata[ordered])


@for_mutations
def survival_design(request: CohortRequest) -> Design:
    """The tumors of a log-rank scan, with their `FollowUp`."""
    followed = followed_sample_index(request)
    if len(followed) < 2:
        raise request.lacks("fewer than 2 tumors with follow-up to test.")
    sample_index, follow_up = in_logrank_order(request, followed)
    universe = request[parameters.UNIVERSE] or "expressed"
    return Design(request, universe, sample_index, model=follow_up)
