"""The tumors that have follow-up, and the terms of their survival model."""

import math
from collections.abc import Mapping, Sequence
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
from .levels import natural_order
from .parameters import ALL_PATIENTS, ALL_SAMPLES
from .variables import (
    GENOTYPES,
    Variable,
    adjusted_for_itself,
    find_variable,
    is_category,
    is_factor,
    spelled_alike,
    unused_split,
)

_MOST_LEVELS = 30


class Outcomes(NamedTuple):
    months: Floats
    events: Floats


class Term(NamedTuple):
    """A column of a model. A number has what its hazard ratio is `per`, and a level its
    `reference`."""

    term: str
    variable: str
    per: str
    level: str | None = None
    reference: str | None = None


class Model(NamedTuple):
    """`patients` has a row of months, event and stratum for each, and `covariates` one of
    `terms`, of which `leading` are those of the variables that were named first. `followed` also
    counts the patients who lack a covariate."""

    patients: Floats
    covariates: Floats
    terms: list[Term]
    leading: int
    followed: int


def chosen_endpoint(wanted: Sequence[str] | None, endpoints: Sequence[str]) -> str:
    """Of a cohort's endpoints, the first that is wanted; or else one that it lacks."""
    names = [name.upper() for name in wanted or (endpoints if len(endpoints) == 1 else ["OS"])]
    return next((name for name in names if name in endpoints), names[0])


def endpoint_of(choice: Choice) -> str:
    return chosen_endpoint(choice["endpoint"], choice.cohort.endpoints)


def is_followed(choice: Choice) -> bool:
    return endpoint_of(choice) in choice.cohort.endpoints


def outcomes(choice: Choice) -> Outcomes:
    """For each of the cohort's samples, censored at the horizon. Only chosen tumors have any."""
    cohort, endpoint, horizon = choice.cohort, endpoint_of(choice), choice["horizon"] or math.inf
    if not cohort.endpoints and not choice.is_among_many:
        raise choice.lacks(
            "no survival data. Give its clinical table to comi-sql import with --clinical."
        )
    if not is_followed(choice):
        anywhere = sorted(set().union(*choice.study.snapshot.cohorts.values()))
        is_mistake = endpoint != "OS" and endpoint not in anywhere
        known = anywhere if choice.is_among_many and is_mistake else cohort.endpoints
        raise (ComiError if is_mistake else LackingError)(
            f"There is no endpoint {endpoint!r}. The endpoints are: {choices(endpoint, known)}."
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


def model_of(
    choice: Choice,
    places: Ints,
    first: Sequence[tuple[Variable, str]] = (),
    references: Mapping[str, str] | None = None,
) -> Design:
    """The `Model` of those samples that have every covariate, in the Cox kernel's order.

    The terms of the `first` variables lead, each with the name that it was given by, and the others
    go by name. The user's references go before these `references`.
    """
    named: dict[str, tuple[Variable, str]] = {}
    for given in sorted(choice["adjust_for"] or (), key=is_factor):
        variable = find_variable(choice, given)
        named[variable.name] = variable, given
    split, is_split_used, references = choice["split"], False, dict(references or {})
    for variable, given in first:
        if variable.name in named:
            raise adjusted_for_itself(variable.name)
        if split is not None and not is_category(variable, given):
            references[variable.name] = "low"
    leading = {variable.name: (variable, given) for variable, given in first}
    named = leading | dict(sorted(named.items()))
    references |= {name: GENOTYPES[0] for name, (own, _) in named.items() if own.is_mutation}
    references |= _references(choice, named)

    def levels(variable: Variable, is_cut: bool) -> Labels:
        nonlocal is_split_used
        is_split_used |= is_cut
        return spelled_alike(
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
    if not first and choice.is_among_many:  # A gene's estimate is the same with any reference.
        references = {}
    whole = places[~np.isnan(sum(map(numbers_of, columns.values()), strata))[places]]

    months, events = choice.made(outcomes)
    whole = whole[np.lexsort((events[whole], -months[whole], strata[whole]))]
    terms: dict[Term, Floats] = {}
    for name, own in columns.items():
        if isinstance(own, Labels):
            terms |= _contrasts(name, Labels(own.codes[whole], own.names), references.get(name))
        else:
            terms[Term(name, name, pers[name])] = own[whole]
    patients = np.column_stack([months[whole], events[whole], strata[whole]])
    covariates = np.column_stack([np.empty((len(whole), 0)), *terms.values()])
    count = sum(term.variable in leading for term in terms)
    model = Model(patients, covariates, list(terms), count, len(places))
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


def _contrasts(name: str, labels: Labels, reference: str | None) -> dict[Term, Floats]:
    if len(levels := levels_of(name, labels)) > _MOST_LEVELS:
        raise ComiError(
            f"Column {name!r} has {len(levels)} levels, and adjust_for takes up to {_MOST_LEVELS}. "
            "Use stratify_by for it."
        )
    columns = contrasts(name, labels, reference)
    terms = {level: f"{name} = {level}" for level in sorted(levels, key=natural_order)}
    base = next((level for level, term in terms.items() if term not in columns), None)
    return {
        Term(term, name, "level against the reference", level, base): columns[term]
        for level, term in terms.items()
        if level != base
    }
