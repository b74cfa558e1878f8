"""The terms of a survival model, and the patients who have them all."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ComiError, choices
from ..numerics.arrays import Floats, Ints, Labels
from ..study.tables import SCORE
from .assay import Assay
from .columns import combined_codes, numbers_of
from .covariates import contrasts, levels_of, refuse_outcome
from .designs import Design, for_mutations
from .follow_up import batch_strata, followed_places, outcomes
from .levels import natural_order
from .parameters import ALL_PATIENTS, ALL_SAMPLES
from .request import CohortRequest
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
    `terms`, of which `leading` are those of the variables that were named first. `followed` and
    `followed_events` also count the patients who lack a covariate, and their events. The strata
    are of the variables `stratified_by`."""

    patients: Floats
    covariates: Floats
    terms: list[Term]
    leading: int
    followed: int
    followed_events: int
    stratified_by: list[str]

    @property
    def adjusted_for(self) -> str | None:
        """The covariates and the strata, as a table gives them."""
        covariates = (term.variable for term in self.terms[self.leading :])
        return ", ".join(dict.fromkeys([*covariates, *self.stratified_by])) or None


@for_mutations
def cox_design(request: CohortRequest) -> Design:
    made = model_of(request, followed_places(request))
    if len(made.sample_index) < 2:
        raise request.lacks("fewer than 2 tumors with follow-up and every covariate.")
    return made


def model_of(
    request: CohortRequest,
    places: Ints,
    first: Sequence[tuple[Variable, str]] = (),
    references: Mapping[str, str] | None = None,
) -> Design:
    """The `Model` of those samples that have every covariate, in the Cox kernel's order.

    The terms of the `first` variables lead, each with the name that it was given by, and the others
    go by name. The user's references go before these `references`.
    """
    named: dict[str, tuple[Variable, str]] = {}
    for given in sorted(request["adjust_for"] or (), key=is_factor):
        variable = find_variable(request, given)
        named[variable.name] = variable, given
    split, is_split_used, references = request["split"], False, dict(references or {})
    for variable, given in first:
        if variable.name in named:
            raise adjusted_for_itself(variable.name)
        if split is not None and not is_category(variable, given, is_split=True):
            references[variable.name] = "low"
    leading = {variable.name: (variable, given) for variable, given in first}
    named = leading | dict(sorted(named.items()))
    references |= {name: GENOTYPES[0] for name, (own, _) in named.items() if own.is_mutation}
    references |= _references(request, named)

    def levels(variable: Variable, is_cut: bool) -> Labels:
        nonlocal is_split_used
        is_split_used |= is_cut
        return spelled_alike(
            variable.labels if variable.labels and not is_cut else variable.cut(split, places)
        )

    columns: dict[str, Floats | Labels] = {}
    pers: dict[str, str] = {}
    for name, (variable, given) in named.items():
        refuse_outcome(request, variable)
        is_side = references.get(name, "").lower() in ("low", "high")
        # Two numbers give the same hazard ratio as two levels, with the lower for the reference.
        is_pair = variable.labels is not None and len(variable.labels.names) == 2
        if is_category(variable, given, is_split=is_side or is_pair):
            columns[name] = levels(variable, False)
        elif name in references or is_factor(given):
            is_side = references.get(name, "low").lower() in ("low", "high")
            columns[name] = levels(variable, is_side or not variable.labels)
        else:
            columns[name] = variable.modelled
            if variable.assay:
                columns[name] = in_steps(request, variable.assay, variable.modelled[np.newaxis])[0]
            pers[name] = variable.assay.per if variable.assay else "unit"
    stratified_by, strata = request.cached(batch_strata)
    if (given := request["stratify_by"]) is not None:
        variable = find_variable(request, given)
        is_cut = variable.is_continuous or split is not None
        refuse_outcome(request, variable)
        is_cut = is_cut and not is_category(variable, given, is_split=True)
        codes = levels(variable, is_cut).codes
        strata = np.where(np.isnan(codes), np.nan, combined_codes([codes, strata]))
        stratified_by = [variable.name, *stratified_by]
    if "adjust_for" in request and split is not None and not is_split_used:
        raise unused_split(request)
    if not first and request.is_among_many:  # A gene's estimate is the same with any reference.
        references = {}
    whole = places[~np.isnan(sum(map(numbers_of, columns.values()), strata))[places]]

    months, events = request.cached(outcomes)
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
    followed = len(places), int(events[places].sum())
    model = Model(patients, covariates, list(terms), count, *followed, stratified_by)
    return Design(request, request["universe"] or "expressed", whole, model=model)


def in_steps(request: CohortRequest, assay: Assay, values: Floats) -> Floats:
    """Features by all of the cohort's samples. A gene set's score has no unit, so it goes in SDs
    of the cohort's tumors."""
    if assay.facts["unit"] != SCORE:
        return values
    tumors = request.with_arguments(subset=ALL_PATIENTS, samples=ALL_SAMPLES).sample_index("tumor")
    sds = np.ma.masked_invalid(values[:, tumors]).std(axis=1, ddof=1, keepdims=True)
    return np.asarray(values / np.where(sds.filled(0) > 0, sds, 1))


def _references(request: CohortRequest, named: dict[str, tuple[Variable, str]]) -> dict[str, str]:
    references = {}
    for given, level in request["reference"].items():
        name = given if given in named else find_variable(request, given).name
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
