"""Covariates: the variables that a model adjusts for, and whether each is a number or a category.

`model_matrix.py` then turns them into columns.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ..errors import ComiError, listed
from ..numerics.arrays import Flags, Floats, Ints, Labels, midranks
from . import parameters, rules
from .column_names import is_technical_name
from .columns import numbers_of
from .model_matrix import build_model_matrix
from .request import CohortRequest
from .variables import (
    LOW_AND_HIGH,
    Variable,
    adjusted_for_itself,
    find_variable,
    is_category,
    is_factor,
    merge_spellings,
)

# By its name, each covariate's number or level in all of a cohort's samples.
Covariates = dict[str, Floats | Labels]

# A column is a copy of an endpoint if, in enough patients, it has this rank correlation with the
# times or this agreement with the events.
_COPY_CORRELATION = 0.99
_COPY_AGREEMENT = 0.98
_LEAST_PATIENTS = 12


class NamedVariable(NamedTuple):
    """A variable, with the name as the user wrote it, such as `factor(dose)`."""

    variable: Variable
    written: str


class Coding(Enum):
    """How a variable enters a model."""

    NUMBER = auto()
    CATEGORY = auto()
    CUT = auto()  # A number that is cut into the levels 'low' and 'high'.


def adjustment_variables(request: CohortRequest) -> dict[str, NamedVariable]:
    """The variables of `adjust_for`, sorted by name. One that is listed both plainly and in
    `factor()` is a factor."""
    variables = {}
    for written in sorted(request[parameters.ADJUST_FOR] or (), key=is_factor):
        variable = find_variable(request, written)
        variables[variable.name] = NamedVariable(variable, written)
    return dict(sorted(variables.items()))


def coding_of(
    named: NamedVariable, reference: str | None = None, *, keep_binary_numbers: bool = False
) -> Coding:
    """Decide whether a variable is a number, a category, or a number that is cut in two.

    A `reference` level makes a category of a number, and 'low' or 'high' asks for a cut. A column
    of just two numbers is a category, unless `keep_binary_numbers` is set.
    """
    variable, written = named
    wants_cut = reference is not None and reference.lower() in LOW_AND_HIGH
    is_binary = variable.labels is not None and len(variable.labels.names) == 2
    if is_category(variable, written, is_split=wants_cut or (is_binary and keep_binary_numbers)):
        return Coding.CATEGORY
    if reference is None and not is_factor(written):
        return Coding.NUMBER
    return Coding.CUT if wants_cut or not variable.labels else Coding.CATEGORY


def coded_levels(
    request: CohortRequest, variable: Variable, coding: Coding, cut_among: Ints
) -> Labels:
    """Each sample's level of a category, or of a number that is cut where `split` says. The median
    or the quartiles are those of the samples at `cut_among`."""
    if coding is Coding.CUT or not variable.labels:
        return variable.cut(request[parameters.SPLIT], cut_among)
    return merge_spellings(variable.labels)


def listed_covariates(request: CohortRequest, tested: str) -> Covariates:
    """The covariates of `adjust_for`, for a model that tests the variable named `tested`."""
    covariates: Covariates = {}
    for name, named in adjustment_variables(request).items():
        if name == tested:
            raise adjusted_for_itself(tested)
        refuse_outcome(request, named.variable)
        coding = coding_of(named)
        if coding is Coding.NUMBER:
            covariates[name] = named.variable.modelled
        else:
            tumors = request.sample_index("tumor")
            covariates[name] = coded_levels(request, named.variable, coding, tumors)
    return covariates


def has_all_covariates(request: CohortRequest, covariates: Covariates) -> Flags:
    """Whether each of the cohort's samples is a complete case."""
    is_complete = np.ones(len(request.is_chosen), bool)
    for covariate in covariates.values():
        is_complete &= ~np.isnan(numbers_of(covariate))
    return is_complete


def covariate_rows(covariates: Covariates, sample_index: Ints) -> Floats:
    """The model matrix as terms by samples, for an adjustment that may drop no sample.

    A missing number is taken to be the mean. A missing level is taken to be the first, which is the
    reference level.
    """
    imputed: Covariates = {}
    references = {}
    for name, covariate in covariates.items():
        values = numbers_of(covariate)[sample_index]
        is_known = np.isfinite(values)
        if not is_known.any():
            continue
        if isinstance(covariate, Labels):
            first = int(values[is_known].min())
            # The terms' names are not shown, and combined batches have none, so codes serve.
            level_names = [str(code) for code in range(int(values[is_known].max()) + 1)]
            imputed[name] = Labels(np.where(is_known, values, first), level_names)
            references[name] = level_names[first]
        else:
            imputed[name] = np.where(is_known, values - values[is_known].mean(), 0)
    matrix = build_model_matrix(imputed, np.arange(len(sample_index)), references=references)
    return np.ascontiguousarray(matrix.values.T)


def checked_levels(name: str, labels: Labels, sample_index: Ints) -> list[str]:
    """The levels that these samples have. Many numbers with a few words among them are refused,
    since that is a numeric column with typing errors."""
    levels = [labels.names[int(code)] for code in np.unique(labels.codes[sample_index])]
    words = [level for level in levels if math.isnan(rules.as_number(level))]
    if len(levels) > 10 and 0 < 2 * len(words) < len(levels) and not is_technical_name(name):
        raise ComiError(
            f"Column {name!r} is mostly numbers, but also has {listed(words[:5])}. "
            "Correct those with comi-sql import --clinical."
        )
    return levels


def refuse_outcome(request: CohortRequest, variable: Variable) -> None:
    """Raise an error if a column repeats an endpoint's times or events, under any name."""
    if variable.assay or not variable.labels:
        return
    for endpoint in request.cohort.endpoints:
        months, events = request.cohort.follow_up(endpoint)
        if _repeats_times(variable, months, events) or _repeats_events(variable, events):
            raise ComiError(
                f"{variable.name!r} is the outcome {endpoint} itself, so it cannot be a term of "
                "the model. Leave it out."
            )


def _repeats_times(variable: Variable, months: Floats, events: Floats) -> bool:
    """Whether a column ranks the patients as their times do: either all patients, or those with an
    event, who alone have a time to death."""
    if variable.numbers is None:
        return False
    is_known = variable.is_known & ~np.isnan(months)
    for mask in (is_known, is_known & (events == 1)):
        column_ranks = midranks(variable.numbers[mask])
        time_ranks = midranks(months[mask])
        can_tell = len(np.unique(column_ranks)) >= _LEAST_PATIENTS and np.ptp(time_ranks) > 0
        if can_tell and abs(np.corrcoef(column_ranks, time_ranks)[0, 1]) >= _COPY_CORRELATION:
            return True
    return False


def _repeats_events(variable: Variable, events: Floats) -> bool:
    """Whether a patient's level of the column nearly always says if there was an event."""
    assert variable.labels
    is_known = variable.is_known & ~np.isnan(events)
    levels = variable.labels.codes[is_known].astype(int)
    table = np.zeros((len(variable.labels.names), 2))
    np.add.at(table, (levels, events[is_known].astype(int)), 1)
    n_rarer_outcome = table.sum(axis=0).min()
    n_levels = np.count_nonzero(table.any(axis=1))
    if 2 * n_rarer_outcome < _LEAST_PATIENTS or 3 * n_levels > table.sum():
        return False
    n_mispredicted = table.min(axis=1).sum()
    return bool(1 - n_mispredicted / n_rarer_outcome >= _COPY_AGREEMENT)
