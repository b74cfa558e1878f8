"""Several cohorts in one question: which they are, and whether their evidence can be added up."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..errors import ComiError, listed
from .cohort_errors import InsufficientDataError, UnknownError
from .designs import Design
from .follow_up import endpoint_of, has_follow_up
from .overlap import overlap_of
from .parameters import ALL_COHORTS
from .request import CohortRequest
from .survival_model import cox_design


def requests_in_cohorts(
    request: CohortRequest, names: Sequence[str], must_be_followed: bool = True
) -> list[CohortRequest]:
    """The same question of each of these. `all_cohorts()` stands for all that can answer it."""
    study = request.study
    if list(names) != [ALL_COHORTS]:
        return [study.request(request.arguments_key, name) for name in dict.fromkeys(names)]
    every = (study.request(request.arguments_key, name) for name in study.snapshot.cohorts)
    return [
        own
        for own in every
        if request["assay"].lower() in own.cohort.assay_names
        and (has_follow_up(own) or not must_be_followed)
    ]


def requests_of_test_cohorts(
    request: CohortRequest, names: Sequence[str], must_be_followed: bool = True
) -> list[CohortRequest]:
    """As `requests_in_cohorts`, where `all_cohorts()` leaves out this cohort, and those of
    other diseases."""
    if request.is_among_many:
        raise ComiError(
            "This analysis starts from one cohort, and cannot take all_cohorts() for it."
        )
    tests = requests_in_cohorts(request, names, must_be_followed)
    if list(names) == [ALL_COHORTS]:
        tests = [own for own in tests if own.cohort is not request.cohort]
        if not tests:
            raise ComiError(f"No cohort but {request.cohort.name!r} has the data for a test.")
        tests = [test for test in tests if not are_of_several_diseases([request, test])]
        if not tests:
            raise ComiError(
                f"The other cohorts are of other diseases than {request.cohort.name!r}. To test it "
                "in any of them, name them."
            )
    return tests


def are_of_several_diseases(choices: Sequence[CohortRequest]) -> bool:
    """As far as their diseases are known."""
    return len({request.cohort.disease for request in choices} - {None}) > 1


def with_test_covariates(test: CohortRequest) -> CohortRequest:
    """A test cohort's question. Its `test_adjust_for`, if it has any, takes the place of the
    covariates, strata and batch columns of the discovery."""
    covariates = test["test_adjust_for"]
    if isinstance(covariates, dict):
        if unknown := [name for name in covariates if name not in test.study.snapshot.cohorts]:
            raise ComiError(f"test_adjust_for names {listed(unknown)}, which is no cohort.")
        covariates = covariates.get(test.cohort.name)
    if covariates is None:
        return test
    batch: list[str] | None = [] if test["batch"] == [] else None
    return test.with_arguments(
        adjust_for=covariates or None, stratify_by=None, reference=None, split=None, batch=batch
    )


@contextmanager
def required_cohort(request: CohortRequest) -> Iterator[None]:
    """What this cohort lacks is an error that names it, since the others cannot stand in for it."""
    try:
        yield
    except InsufficientDataError as error:
        name, message = repr(request.cohort.name), str(error)
        is_test = "test_adjust_for" in request and request["cohort_name"] != request.cohort.name
        if is_test and request["adjust_for"] and isinstance(error, UnknownError):
            message += " A test cohort's own covariates go in test_adjust_for."
        raise ComiError(message if name in message else f"In cohort {name}: {message}") from None


def required_cox_design(request: CohortRequest) -> Design:
    with required_cohort(request):
        if not request.cohort.endpoints:
            raise request.lacks("no survival data.")
        return request.cached(cox_design)


def check_poolable(choices: Sequence[CohortRequest]) -> None:
    check_independent(choices)
    endpoints = {endpoint_of(own): own.cohort.name for own in choices}
    if len(endpoints) > 1 and not choices[0]["endpoint"]:
        words = " and ".join(f"{name!r} has {endpoint}" for endpoint, name in endpoints.items())
        raise ComiError(
            f"The endpoints differ: {words}. To put them together, give "
            f"endpoint := {list(endpoints)}."
        )


def check_independent(choices: Sequence[CohortRequest]) -> None:
    for a, b in itertools.combinations(choices, 2):
        if overlap := overlap_of(a, b):
            raise ComiError(
                f"Cohorts {a.cohort.name!r} and {b.cohort.name!r} are not independent: {overlap}."
            )
