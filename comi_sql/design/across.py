"""Analyses of several cohorts: which cohorts take part, and whether they can be pooled."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..errors import ComiError, listed
from . import parameters
from .cohort_errors import InsufficientDataError, UnknownError
from .designs import Design
from .follow_up import endpoint_of, has_follow_up
from .overlap import overlap_of
from .request import CohortRequest
from .survival_model import cox_design


def requests_in_cohorts(
    request: CohortRequest, names: Sequence[str], must_be_followed: bool = True
) -> list[CohortRequest]:
    """The same request in each of the named cohorts. `all_cohorts()` stands for those that have the
    assay and, if `must_be_followed`, the endpoint."""
    study = request.study
    if list(names) != [parameters.ALL_COHORTS]:
        return [study.request(request.arguments_key, name) for name in dict.fromkeys(names)]
    assay = request[parameters.ASSAY].lower()
    candidates = (study.request(request.arguments_key, name) for name in study.snapshot.cohorts)
    return [
        candidate
        for candidate in candidates
        if assay in candidate.cohort.assay_names
        and (has_follow_up(candidate) or not must_be_followed)
    ]


def requests_of_test_cohorts(
    request: CohortRequest, names: Sequence[str], must_be_followed: bool = True
) -> list[CohortRequest]:
    """The same request in each cohort that a finding is tested in. Here `all_cohorts()` leaves out
    the discovery cohort, and the cohorts of other diseases."""
    if request.is_among_many:
        raise ComiError(
            "This analysis starts from one cohort, and cannot take all_cohorts() for it."
        )
    tests = requests_in_cohorts(request, names, must_be_followed)
    if list(names) != [parameters.ALL_COHORTS]:
        return tests
    tests = [test for test in tests if test.cohort is not request.cohort]
    if not tests:
        raise ComiError(f"No cohort but {request.cohort.name!r} has the data for a test.")
    tests = [test for test in tests if not are_of_several_diseases([request, test])]
    if not tests:
        raise ComiError(
            f"The other cohorts are of other diseases than {request.cohort.name!r}. To test it "
            "in any of them, name them."
        )
    return tests


def are_of_several_diseases(requests: Sequence[CohortRequest]) -> bool:
    """Whether the cohorts' diseases differ. A cohort whose disease is unknown does not count."""
    return len({request.cohort.disease for request in requests} - {None}) > 1


def with_test_covariates(test: CohortRequest) -> CohortRequest:
    """A test cohort's request, in which any `test_adjust_for` takes the place of the discovery
    cohort's covariates, strata and batch columns."""
    covariates = test[parameters.TEST_ADJUST_FOR]
    if isinstance(covariates, dict):
        if unknown := [name for name in covariates if name not in test.study.snapshot.cohorts]:
            raise ComiError(f"test_adjust_for names {listed(unknown)}, which is no cohort.")
        covariates = covariates.get(test.cohort.name)
    if covariates is None:
        return test
    batch: list[str] | None = [] if test[parameters.BATCH] == [] else None
    return test.with_arguments(
        adjust_for=covariates or None, stratify_by=None, reference=None, split=None, batch=batch
    )


@contextmanager
def required_cohort(request: CohortRequest) -> Iterator[None]:
    """Within this block, a cohort that lacks data is not passed over. It is an error that names the
    cohort, since the others cannot stand in for it."""
    try:
        yield
    except InsufficientDataError as error:
        name = repr(request.cohort.name)
        message = str(error)
        is_test_cohort = (
            parameters.TEST_ADJUST_FOR in request
            and request[parameters.COHORT_NAME] != request.cohort.name
        )
        if is_test_cohort and request[parameters.ADJUST_FOR] and isinstance(error, UnknownError):
            message += " A test cohort's own covariates go in test_adjust_for."
        if name not in message:
            message = f"In cohort {name}: {message}"
        raise ComiError(message) from None


def required_cox_design(request: CohortRequest) -> Design:
    """The Cox design of a cohort that may not be passed over."""
    with required_cohort(request):
        if not request.cohort.endpoints:
            raise request.lacks("no survival data.")
        return request.cached(cox_design)


def check_poolable(requests: Sequence[CohortRequest]) -> None:
    """Refuse cohorts that share patients, or whose endpoints differ without the user saying so."""
    check_independent(requests)
    cohort_of_endpoint = {endpoint_of(request): request.cohort.name for request in requests}
    if len(cohort_of_endpoint) > 1 and not requests[0][parameters.ENDPOINT]:
        examples = " and ".join(
            f"{cohort!r} has {endpoint}" for endpoint, cohort in cohort_of_endpoint.items()
        )
        raise ComiError(
            f"The endpoints differ: {examples}. To put them together, give "
            f"endpoint := {list(cohort_of_endpoint)}."
        )


def check_independent(requests: Sequence[CohortRequest]) -> None:
    """Refuse cohorts of which any two seem to share patients."""
    for first, second in itertools.combinations(requests, 2):
        if overlap := overlap_of(first, second):
            raise ComiError(
                f"Cohorts {first.cohort.name!r} and {second.cohort.name!r} are not independent: "
                f"{overlap}."
            )
