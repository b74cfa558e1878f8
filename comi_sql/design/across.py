"""Several cohorts in one question: which they are, and whether their evidence can be added up."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..errors import ComiError
from .choice import Choice
from .designs import Design
from .follow_up import endpoint_of, is_followed
from .lacking import LackingError
from .overlap import overlap_of
from .parameters import ALL_COHORTS
from .survival_model import survival_model


def in_cohorts(choice: Choice, names: Sequence[str], must_be_followed: bool = True) -> list[Choice]:
    """The same question of each of these. `all_cohorts()` stands for all that can answer it."""
    study = choice.study
    if list(names) != [ALL_COHORTS]:
        return [study.choice(choice.request, name) for name in dict.fromkeys(names)]
    every = (study.choice(choice.request, name) for name in study.snapshot.cohorts)
    return [
        own
        for own in every
        if choice["assay"].lower() in own.cohort.assay_names
        and (is_followed(own) or not must_be_followed)
    ]


def named_tests(
    choice: Choice, names: Sequence[str], must_be_followed: bool = True
) -> list[Choice]:
    """As `in_cohorts`, where `all_cohorts()` leaves out the choice's own."""
    if choice.is_among_many:
        raise ComiError(
            "This analysis starts from one cohort, and cannot take all_cohorts() for it."
        )
    tests = in_cohorts(choice, names, must_be_followed)
    if list(names) == [ALL_COHORTS]:
        tests = [own for own in tests if own.cohort is not choice.cohort]
        if not tests:
            raise ComiError(f"No cohort but {choice.cohort.name!r} has the data for a test.")
    return tests


@contextmanager
def needed(choice: Choice) -> Iterator[None]:
    """What this cohort lacks is an error that names it, since the others cannot stand in for it."""
    try:
        yield
    except LackingError as error:
        name = repr(choice.cohort.name)
        raise ComiError(
            str(error) if name in str(error) else f"In cohort {name}: {error}"
        ) from None


def needed_model(choice: Choice) -> Design:
    with needed(choice):
        if not choice.cohort.endpoints:
            raise choice.lacks("no survival data.")
        return choice.made(survival_model)


def check_poolable(choices: Sequence[Choice]) -> None:
    check_independent(choices)
    endpoints = {endpoint_of(own): own.cohort.name for own in choices}
    if len(endpoints) > 1 and not choices[0]["endpoint"]:
        words = " and ".join(f"{name!r} has {endpoint}" for endpoint, name in endpoints.items())
        raise ComiError(
            f"The endpoints differ: {words}. To put them together, give "
            f"endpoint := {list(endpoints)}."
        )


def check_independent(choices: Sequence[Choice]) -> None:
    for a, b in itertools.combinations(choices, 2):
        if overlap := overlap_of(a, b):
            raise ComiError(
                f"Cohorts {a.cohort.name!r} and {b.cohort.name!r} are not independent: {overlap}."
            )
