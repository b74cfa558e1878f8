"""Several cohorts in one question: which they are, and whether their evidence can be added up."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ..errors import ComiError
from ..study.snapshot import EXPRESSION
from .choice import Choice
from .designs import Design
from .follow_up import endpoint_of, followed_places, is_followed, outcomes, survival_model
from .lacking import LackingError
from .parameters import ALL_COHORTS

_MANY = 20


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
        if overlap := _overlap(a, b):
            raise ComiError(
                f"Cohorts {a.cohort.name!r} and {b.cohort.name!r} are not independent: {overlap}."
            )


def _overlap(a: Choice, b: Choice) -> str | None:
    """Ids such as P1 are shared by chance, so they count only if most have the same follow-up, or
    like values."""
    ours, theirs = a.made(_patients), b.made(_patients)
    shared = sorted(ours.keys() & theirs.keys())
    are_alike = [ours[p] == theirs[p] for p in shared if ours[p] and theirs[p]]
    is_public = any(patient.startswith(("TCGA-", "GSM")) for patient in shared)
    if is_public or sum(are_alike) > max(len(are_alike) / 2, 4) or _have_like_values(a, b, shared):
        return f"patient {shared[0]} is in both"
    follow_up = set(ours.values()) if len(ours) == len(theirs) else set()
    if len(follow_up) >= _MANY and sorted(ours.values()) == sorted(theirs.values()):
        return "they have the very same follow-up"
    return None


def _have_like_values(a: Choice, b: Choice, patients: list[str]) -> bool:
    """Whether some of the genes that both have go closely together over these patients."""
    if len(patients) < _MANY:
        return False
    assays, columns = [own.cohort.assay(EXPRESSION) for own in (a, b)], []
    usual = assays[0].usual_genes(len(patients) / 2)[:200]
    twins = zip(usual, assays[1].genes.find(usual), strict=True)
    genes = [gene for gene, twin in twins if gene == twin]
    for own, assay in zip((a, b), assays, strict=True):
        places = own.places("tumor")
        first = dict(zip(own.cohort.samples["patient"][places], places, strict=True))
        values = assay.log2(assay.read(genes[:20]).astype(float))
        columns.append(
            np.array(
                [values[:, first[p]] if p in first else values[:, 0] * np.nan for p in patients]
            )
        )
    x, y = (own[~np.isnan(sum(columns)).any(axis=1)] for own in columns)
    if len(x) < _MANY or not genes:
        return False
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    sizes = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
    return bool(np.median((x * y).sum(axis=0) / (sizes + 1e-12)) > 0.6)


def _patients(choice: Choice) -> dict[str, tuple[float, ...]]:
    """Each with any follow-up."""
    patients = choice.cohort.samples["patient"]
    found = dict.fromkeys(patients[choice.is_chosen], tuple[float, ...]())
    if is_followed(choice):
        places = followed_places(choice)
        months, events = (own[places].tolist() for own in choice.made(outcomes))
        found |= zip(patients[places], zip(months, events, strict=True), strict=True)
    return found
