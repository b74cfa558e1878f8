"""The tumors that have follow-up, and the terms of their survival model."""

import math
from typing import NamedTuple

import numpy as np

from ..errors import ComiError, choices
from ..study.tables import SCORE
from ..udfs.core.arrays import Floats, Ints, Labels
from .assay import Assay
from .choice import Choice
from .covariates import contrasts, levels_of, numbers_of
from .designs import Design, for_mutations
from .lacking import LackingError
from .parameters import ALL_PATIENTS, ALL_SAMPLES
from .variables import (
    GENOTYPES,
    Variable,
    find_variable,
    folded,
    is_category,
    is_factor,
    unused_split,
)

_MOST_LEVELS = 30


class Outcomes(NamedTuple):
    months: Floats
    events: Floats


class Model(NamedTuple):
    """`patients` has a row of months, event and stratum for each, and `covariates` one of
    `terms`, of which `leading` are the first variable's. `followed` also counts the patients who
    lack a covariate. `pers` says what one unit is, of each term that is a number."""

    patients: Floats
    covariates: Floats
    terms: list[str]
    leading: int
    followed: int
    pers: dict[str, str]


def outcomes(choice: Choice) -> Outcomes:
    """For each of the cohort's samples, censored at the horizon. Only chosen tumors have any."""
    cohort, endpoint, horizon = (
        choice.cohort,
        choice["endpoint"].upper(),
        choice["horizon"] or math.inf,
    )
    if not cohort.endpoints and not choice.is_among_many:
        raise choice.lacks(
            "no survival data. Give its clinical table to comi-sql import with --clinical."
        )
    if endpoint not in cohort.endpoints:
        anywhere = sorted(set().union(*choice.study.snapshot.cohorts.values()))
        is_mistake = endpoint != "OS" and endpoint not in anywhere
        known = anywhere if choice.is_among_many else cohort.endpoints
        raise (ComiError if is_mistake else LackingError)(
            f"There is no endpoint {choice['endpoint']!r}. "
            f"The endpoints are: {choices(endpoint, known)}."
        )
    months, events = cohort.follow_up(endpoint)
    is_tumor = np.zeros(len(months), bool)
    is_tumor[choice.places("tumor")] = True
    return Outcomes(
        np.where(is_tumor, np.minimum(months, horizon), np.nan),
        np.where(is_tumor, np.where(months > horizon, 0, events), np.nan),
    )


def followed_places(choice: Choice) -> Ints:
    return np.flatnonzero(~np.isnan(choice.made(outcomes).months))


@for_mutations
def followed(choice: Choice) -> Design:
    """In order of time, with their `Outcomes`."""
    (months, events), places = choice.made(outcomes), followed_places(choice)
    if len(places) < 2:
        raise choice.lacks("fewer than 2 tumors with follow-up to test.")
    places = places[np.argsort(months[places], kind="stable")]
    own = Outcomes(months[places], events[places])
    return Design(choice, choice["universe"] or "expressed", places, settings=own)


@for_mutations
def survival_model(choice: Choice) -> Design:
    made = model_of(choice, followed_places(choice))
    if len(made.places) < 2:
        raise choice.lacks("fewer than 2 tumors with follow-up and every covariate.")
    return made


def model_of(choice: Choice, places: Ints, first: str | None = None) -> Design:
    """The `Model` of those samples that have every covariate, in the Cox kernel's order.

    The terms of the variable that is named `first` lead, and the others go by name.
    """
    named: dict[str, tuple[Variable, str]] = {}
    for given in sorted(choice["adjust_for"] or (), key=is_factor):
        variable = find_variable(choice, given)
        named[variable.name] = variable, given
    named, split, is_split_used = dict(sorted(named.items())), choice["split"], False
    references = {}
    if first is not None:
        variable = find_variable(choice, first, gene_first=True)
        if variable.name in named:
            raise ComiError(f"{variable.name!r} cannot be adjusted for itself.")
        named = {variable.name: (variable, first), **named}
        if split is not None and not is_category(variable, first):
            references[variable.name] = "low"
    references |= {name: GENOTYPES[0] for name, (own, _) in named.items() if own.is_mutation}
    references |= _references(choice, named)

    def levels(variable: Variable, is_cut: bool) -> Labels:
        nonlocal is_split_used
        is_split_used |= is_cut
        return folded(
            variable.labels if variable.labels and not is_cut else variable.cut(split, places)
        )

    columns: dict[str, Floats | Labels] = {}
    pers: dict[str, str] = {}
    for name, (variable, given) in named.items():
        if is_category(variable, given):
            columns[name] = levels(variable, False)
        elif name in references or is_factor(given):
            is_side = references.get(name, "low").lower() in ("low", "high")
            columns[name] = levels(variable, is_side or not variable.labels)
        else:
            columns[name] = variable.modelled
            if variable.assay:
                columns[name] = in_steps(choice, variable.assay, variable.modelled[np.newaxis])[0]
            pers[name] = variable.assay.per if variable.assay else "unit"
    strata = np.zeros(len(choice.is_chosen))
    if (given := choice["stratify_by"]) is not None:
        variable = find_variable(choice, given)
        is_cut = variable.is_continuous or split is not None
        strata = levels(variable, is_cut and not is_category(variable, given)).codes
    if "adjust_for" in choice and split is not None and not is_split_used:
        raise unused_split(choice)
    if first is None and choice.is_among_many:  # A gene's estimate is the same with any reference.
        references = {}
    whole = places[~np.isnan(sum(map(numbers_of, columns.values()), strata))[places]]

    months, events = choice.made(outcomes)
    whole = whole[np.lexsort((events[whole], -months[whole], strata[whole]))]
    by_variable = [
        _contrasts(name, Labels(own.codes[whole], own.names), references.get(name))
        if isinstance(own, Labels)
        else {name: own[whole]}
        for name, own in columns.items()
    ]
    terms = {term: x for own in by_variable for term, x in own.items()}
    patients = np.column_stack([months[whole], events[whole], strata[whole]])
    covariates = np.column_stack([np.empty((len(whole), 0)), *terms.values()])
    model = Model(
        patients, covariates, list(terms), sum(map(len, by_variable[:1])), len(places), pers
    )
    return Design(choice, choice["universe"] or "expressed", whole, settings=model)


def in_steps(choice: Choice, assay: Assay, values: Floats) -> Floats:
    """Features by all of the cohort's samples. A gene set's score has no unit, so it goes in SDs
    of the cohort's tumors."""
    if assay.facts["unit"] != SCORE:
        return values
    tumors = choice.amended(subset=ALL_PATIENTS, samples=ALL_SAMPLES).places("tumor")
    sds = np.ma.masked_invalid(values[:, tumors]).std(axis=1, ddof=1, keepdims=True)
    return np.asarray(values / np.where(sds.filled(0) > 0, sds, 1))


def _references(choice: Choice, named: dict[str, tuple[Variable, str]]) -> dict[str, str]:
    references = {}
    for given, level in choice["reference"].items():
        name = given if given in named else find_variable(choice, given).name
        if name not in named:
            raise ComiError(
                f"reference names {given!r}, which is not in the model. "
                f"Its variables are: {choices(given, named)}."
            )
        references[name] = level
    return references


def _contrasts(name: str, labels: Labels, reference: str | None) -> dict[str, Floats]:
    if (count := len(levels_of(name, labels))) > _MOST_LEVELS:
        raise ComiError(
            f"Column {name!r} has {count} levels, and adjust_for takes up to {_MOST_LEVELS}. "
            "Use stratify_by for it."
        )
    return contrasts(name, labels, reference)
