"""The design of a Cox model: its model matrix, its strata, and the patients who have them all."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ComiError, choices
from ..numerics.arrays import Floats, Ints, Labels
from ..study.tables import SCORE
from . import parameters
from .assay import Assay
from .columns import combined_codes
from .covariates import (
    Coding,
    Covariates,
    NamedVariable,
    adjustment_variables,
    checked_levels,
    coded_levels,
    coding_of,
    has_all_covariates,
    refuse_outcome,
)
from .designs import Design, for_mutations
from .follow_up import Strata, batch_strata, followed_sample_index, outcomes
from .model_matrix import ModelMatrix, build_model_matrix
from .request import CohortRequest
from .variables import (
    GENOTYPES,
    Variable,
    adjusted_for_itself,
    find_variable,
    is_category,
    merge_spellings,
    unused_split,
)

_MOST_LEVELS = 30


class CoxModelSpec(NamedTuple):
    """All that a Cox fit needs but the gene.

    `follow_up` is patients by (months, event, stratum), sorted by stratum and then by falling time,
    and `matrix` has the same rows. Its first `n_tested_terms` terms are of the tested variables.
    `n_followed` and `n_followed_events` also count the patients who lack a covariate.
    """

    follow_up: Floats
    matrix: ModelMatrix
    n_tested_terms: int
    n_followed: int
    n_followed_events: int
    stratified_by: list[str]

    @property
    def covariate_names(self) -> list[str]:
        """The variables that have a term and are not tested."""
        terms = self.matrix.terms[self.n_tested_terms :]
        return list(dict.fromkeys(term.variable for term in terms))

    @property
    def adjusted_for_text(self) -> str | None:
        """The covariates and the strata, as the column `adjusted_for` lists them."""
        return ", ".join(dict.fromkeys([*self.covariate_names, *self.stratified_by])) or None


@for_mutations
def cox_design(request: CohortRequest) -> Design:
    """The tumors that have follow-up and every covariate, with their `CoxModelSpec`."""
    design = build_cox_design(request, followed_sample_index(request))
    if len(design.sample_index) < 2:
        raise request.lacks("fewer than 2 tumors with follow-up and every covariate.")
    return design


def build_cox_design(
    request: CohortRequest,
    sample_index: Ints,
    tested: Sequence[tuple[Variable, str]] = (),
    references: Mapping[str, str] | None = None,
) -> Design:
    """The complete cases among the samples at `sample_index`, with their `CoxModelSpec`.

    `tested` has any variables whose terms come before the covariates', each with its name as the
    user wrote it. `references` has reference levels, which the argument `reference` overrides.
    """
    tested_variables = {variable.name: NamedVariable(variable, name) for variable, name in tested}
    covariates = adjustment_variables(request)
    for name in tested_variables:
        if name in covariates:
            raise adjusted_for_itself(name)
    variables = tested_variables | covariates
    references = {
        **(references or {}),
        **_default_references(request, tested, variables),
        **_requested_references(request, variables),
    }

    coded: Covariates = {}
    units = {}
    codings = []
    for name, named in variables.items():
        variable = named.variable
        refuse_outcome(request, variable)
        # Two numbers give the same hazard ratio as two levels, with the lower for the reference.
        coding = coding_of(named, references.get(name), keep_binary_numbers=True)
        codings.append(coding)
        if coding is not Coding.NUMBER:
            coded[name] = _levels(request, variable, coding, sample_index)
        elif variable.assay:
            one_row = variable.modelled[np.newaxis]
            coded[name] = in_hazard_ratio_units(request, variable.assay, one_row)[0]
            units[name] = variable.assay.hazard_ratio_unit
        else:
            coded[name] = variable.modelled
    strata, is_stratum_cut = _strata(request, sample_index)
    is_split_given = parameters.ADJUST_FOR in request and request[parameters.SPLIT] is not None
    if is_split_given and Coding.CUT not in codings and not is_stratum_cut:
        raise unused_split(request)
    if not tested and request.is_among_many:  # A gene's estimate is the same with any reference.
        references = {}

    months, events = request.cached(outcomes)
    is_complete = has_all_covariates(request, coded) & ~np.isnan(strata.codes)
    patients = sample_index[is_complete[sample_index]]
    patients = patients[np.lexsort((events[patients], -months[patients], strata.codes[patients]))]
    _check_categories(coded, patients)
    matrix = build_model_matrix(coded, patients, references=references, units=units)
    model = CoxModelSpec(
        follow_up=np.column_stack([months[patients], events[patients], strata.codes[patients]]),
        matrix=matrix,
        n_tested_terms=sum(term.variable in tested_variables for term in matrix.terms),
        n_followed=len(sample_index),
        n_followed_events=int(events[sample_index].sum()),
        stratified_by=strata.names,
    )
    return Design(request, request[parameters.UNIVERSE] or "expressed", patients, model=model)


def in_hazard_ratio_units(request: CohortRequest, assay: Assay, values: Floats) -> Floats:
    """Scale features by all of the cohort's samples so that 1 is the assay's `hazard_ratio_unit`.

    Only gene set scores change. They have no unit, so they are divided by their SD in all tumors.
    """
    if assay.facts["unit"] != SCORE:
        return values
    whole_cohort = request.with_arguments(
        subset=parameters.ALL_PATIENTS, samples=parameters.ALL_SAMPLES
    )
    tumors = whole_cohort.sample_index("tumor")
    sds = np.ma.masked_invalid(values[:, tumors]).std(axis=1, ddof=1, keepdims=True)
    return np.asarray(values / np.where(sds.filled(0) > 0, sds, 1))


def _levels(request: CohortRequest, variable: Variable, coding: Coding, cut_among: Ints) -> Labels:
    """A variable's levels in alphabetical order, which breaks a tie for the commonest."""
    return merge_spellings(coded_levels(request, variable, coding, cut_among))


def _default_references(
    request: CohortRequest,
    tested: Sequence[tuple[Variable, str]],
    variables: Mapping[str, NamedVariable],
) -> dict[str, str]:
    """'low' for a tested number that `split` cuts, and the wild type for a mutation."""
    references = {}
    if request[parameters.SPLIT] is not None:
        for variable, written in tested:
            if not is_category(variable, written, is_split=True):
                references[variable.name] = "low"
    for name, named in variables.items():
        if named.variable.is_mutation:
            references[name] = GENOTYPES[0]
    return references


def _requested_references(
    request: CohortRequest, variables: Mapping[str, NamedVariable]
) -> dict[str, str]:
    references = {}
    for written, level in request[parameters.REFERENCE].items():
        name = written if written in variables else find_variable(request, written).name
        if name not in variables:
            raise ComiError(
                f"reference names {written!r}, which is not in the model. "
                f"Its variables are: {choices(written, variables)}."
            )
        references[name] = level
    return references


def _strata(request: CohortRequest, sample_index: Ints) -> tuple[Strata, bool]:
    """The batches crossed with any `stratify_by`, and whether that is a number that was cut."""
    batches = request.cached(batch_strata)
    written = request[parameters.STRATIFY_BY]
    if written is None:
        return batches, False
    variable = find_variable(request, written)
    refuse_outcome(request, variable)
    may_be_cut = variable.is_continuous or request[parameters.SPLIT] is not None
    is_cut = may_be_cut and not is_category(variable, written, is_split=True)
    levels = _levels(request, variable, Coding.CUT if is_cut else Coding.CATEGORY, sample_index)
    codes = np.where(np.isnan(levels.codes), np.nan, combined_codes([levels.codes, batches.codes]))
    return Strata([variable.name, *batches.names], codes), is_cut


def _check_categories(variables: Covariates, sample_index: Ints) -> None:
    for name, variable in variables.items():
        if isinstance(variable, Labels):
            n_levels = len(checked_levels(name, variable, sample_index))
            if n_levels > _MOST_LEVELS:
                raise ComiError(
                    f"Column {name!r} has {n_levels} levels, and adjust_for takes up to "
                    f"{_MOST_LEVELS}. Use stratify_by for it."
                )
