"""The tumors that have follow-up, and their outcomes."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ComiError, choices
from ..numerics.arrays import Floats, Ints
from .batches import named_batches, unnamed_batches
from .cohort_errors import InsufficientDataError
from .column_names import is_technical_name
from .columns import column_of, combined_codes, explaining_names, is_nested, numbers_of, strength_of
from .covariates import Covariates, covariate_rows
from .designs import Design, for_mutations
from .mutation_burden import burden_bands
from .request import CohortRequest
from .subjects import independent_tumors, without_repeats
from .variables import column_names

_TESTED = ("gene_name", "variable")
_NAMING = (*_TESTED, "adjust_for", "stratify_by")
_BURDEN_P = 0.05


class Outcomes(NamedTuple):
    months: Floats
    events: Floats


class Strata(NamedTuple):
    """Each of the cohort's samples has a code for its combination of the columns in `names`."""

    names: list[str]
    codes: Floats


class FollowUp(NamedTuple):
    """The patients of a log-rank test, by stratum and then by rising time."""

    months: Floats
    events: Floats
    strata: Floats


def chosen_endpoint(wanted: Sequence[str] | None, endpoints: Sequence[str]) -> str:
    """Of a cohort's endpoints, the first that is wanted; or else one that it lacks."""
    names = [name.upper() for name in wanted or (endpoints if len(endpoints) == 1 else ["OS"])]
    return next((name for name in names if name in endpoints), names[0])


def endpoint_of(request: CohortRequest) -> str:
    return chosen_endpoint(request["endpoint"], request.cohort.endpoints)


def has_follow_up(request: CohortRequest) -> bool:
    return endpoint_of(request) in request.cohort.endpoints


def outcomes(request: CohortRequest) -> Outcomes:
    """For each of the cohort's samples, censored at the horizon. Only chosen tumors have any."""
    cohort, endpoint, horizon = request.cohort, endpoint_of(request), request["horizon"] or math.inf
    if not cohort.endpoints and not request.is_among_many:
        raise request.lacks(
            "no survival data. Give its clinical table to comi-sql import with --clinical."
        )
    if not has_follow_up(request):
        anywhere = sorted(set().union(*request.study.snapshot.cohorts.values()))
        is_mistake = endpoint != "OS" and endpoint not in anywhere
        known = anywhere if request.is_among_many and is_mistake else cohort.endpoints
        raise (ComiError if is_mistake else InsufficientDataError)(
            f"There is no endpoint {endpoint!r}. The endpoints are: {choices(endpoint, known)}."
        )
    months, events = cohort.follow_up(endpoint)
    is_tumor = np.zeros(len(months), bool)
    is_tumor[request.with_only("endpoint").cached(_one_of_each_subject)] = True
    return Outcomes(
        np.where(is_tumor, np.minimum(months, horizon), np.nan),
        np.where(is_tumor, np.where(months > horizon, 0, events), np.nan),
    )


def _one_of_each_subject(request: CohortRequest) -> Ints:
    """Of the tumors with follow-up. A subject's samples all have the same."""
    months, events = request.cohort.follow_up(endpoint_of(request))
    places = independent_tumors(request)
    places = places[~np.isnan(months[places])]
    return without_repeats(request, places, np.nan_to_num(months) * (2 * events - 1))


def followed_sample_index(request: CohortRequest) -> Ints:
    return np.flatnonzero(~np.isnan(request.cached(outcomes).months))


def martingale_residuals(request: CohortRequest, places: Ints) -> Floats:
    """These patients' martingale residuals: each one's event less the cumulative hazard by then."""
    months, events = (column[places] for column in request.cached(outcomes))
    times = np.unique(months, return_inverse=True)[1]
    at_risk = np.bincount(times)[::-1].cumsum()[::-1]
    return np.asarray(events - np.cumsum(np.bincount(times, events) / at_risk)[times])


def batch_strata(request: CohortRequest) -> Strata:
    """The batches, within which survival is compared. A scan of mutations also has the bands of
    the burden, if that goes with survival."""
    request.cached(outcomes)
    is_of_column = bool(_columns_in_question(request, _TESTED))
    of_any_gene = {name: None for name in _TESTED if name in request and not is_of_column}
    shared = request.with_only("endpoint", "horizon", "batch", *_NAMING, **of_any_gene)
    return shared.cached(_batch_strata)


def _batch_strata(request: CohortRequest) -> Strata:
    places, in_question = followed_sample_index(request), _columns_in_question(request)
    batches: Covariates = {}
    is_about_batch = any(map(is_technical_name, _columns_in_question(request, _TESTED)))
    if len(places) > 1 and (request["batch"] or not is_about_batch):
        batches |= named_batches(request, in_question)
        excess = martingale_residuals(request, places)[np.newaxis]
        model = np.vstack([excess, covariate_rows(batches, places)])
        if excess.any():
            in_model = [*in_question, *batches, *_subdivisions_of_tested(request, places)]
            batches |= unnamed_batches(request, places, excess, model, in_model)
        if request.assay.is_mutation and "gene_name" not in request:
            for name, bands in burden_bands(request).items():
                trend = strength_of(excess, numbers_of(bands), places)
                if name not in in_question and trend.p_value < _BURDEN_P:
                    batches[name] = bands
    varying = {
        name: numbers_of(batch)
        for name, batch in sorted(batches.items())
        if np.ptp(numbers_of(batch)[places]) > 0
    }
    codes = combined_codes([np.zeros(len(request.is_chosen)), *varying.values()])
    return Strata(list(varying), codes.astype(float))


def _subdivisions_of_tested(request: CohortRequest, places: Ints) -> list[str]:
    """The columns within whose levels a tested column never varies."""
    return [
        name
        for tested in _columns_in_question(request, _TESTED)
        for name in explaining_names(request)
        if is_nested(*(column_of(request, each).levels.codes[places] for each in (name, tested)))
    ]


def _columns_in_question(request: CohortRequest, parameters: Sequence[str] = _NAMING) -> set[str]:
    """The columns that these parameters name."""
    arguments = (request[parameter] for parameter in parameters if parameter in request)
    names = [
        re.sub(r"^(factor\(|linear\(|column:)+|\)+$", "", name.lower())
        for argument in arguments
        for name in ([argument] if isinstance(argument, str) else argument or ())
    ]
    return set(names) & set(column_names(request))


def in_logrank_order(request: CohortRequest, places: Ints) -> tuple[Ints, FollowUp]:
    """These followed samples in the order of their `FollowUp`, and that."""
    (months, events), strata = request.cached(outcomes), request.cached(batch_strata).codes
    places = places[np.lexsort((months[places], strata[places]))]
    return places, FollowUp(months[places], events[places], strata[places])


@for_mutations
def survival_design(request: CohortRequest) -> Design:
    """The tumors of a log-rank scan, with their `FollowUp`."""
    if len(followed_sample_index(request)) < 2:
        raise request.lacks("fewer than 2 tumors with follow-up to test.")
    places, follow_up = in_logrank_order(request, followed_sample_index(request))
    return Design(request, request["universe"] or "expressed", places, model=follow_up)
