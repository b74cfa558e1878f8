"""Covariates: the variables that a model takes into account, and the terms that stand for them."""

import math

import numpy as np

from ..errors import ComiError, choices, listed
from ..numerics.arrays import Floats, Ints, Labels, midranks
from . import rules
from .cohort_errors import UnknownError
from .column_names import is_technical_name
from .request import CohortRequest
from .variables import (
    Variable,
    adjusted_for_itself,
    find_variable,
    folded,
    is_category,
    is_factor,
)

# For each of a cohort's samples: a number, or a level.
Covariates = dict[str, Floats | Labels]

# A column that agrees this well with an endpoint, in this many patients or more, is a copy of it.
_SAME_ORDER, _SAME_EVENTS, _LEAST_PATIENTS = 0.99, 0.98, 12


def listed_covariates(request: CohortRequest, tested: str) -> Covariates:
    """Those of `adjust_for`. `tested` is the model's variable."""
    found: Covariates = {}
    for given in sorted(request["adjust_for"] or (), key=is_factor):
        variable = find_variable(request, given)
        if variable.name == tested:
            raise adjusted_for_itself(tested)
        refuse_outcome(request, variable)
        if is_category(variable, given):
            assert variable.labels
            found[variable.name] = folded(variable.labels)
        elif is_factor(given):
            found[variable.name] = variable.cut(request["split"], request.sample_index("tumor"))
        else:
            found[variable.name] = variable.modelled
    return dict(sorted(found.items()))


def refuse_outcome(request: CohortRequest, variable: Variable) -> None:
    """A column that repeats an endpoint's times or events, under any name, is no covariate."""
    for endpoint in request.cohort.endpoints if variable.labels and not variable.assay else ():
        months, events = request.cohort.follow_up(endpoint)
        if _repeats_times(variable, months, events) or _repeats_events(variable, events):
            raise ComiError(
                f"{variable.name!r} is the outcome {endpoint} itself, so it cannot be a term of "
                "the model. Leave it out."
            )


def _repeats_times(variable: Variable, months: Floats, events: Floats) -> bool:
    """In all patients, or in those with an event, who alone have a time to death."""
    if variable.numbers is None:
        return False
    is_known = variable.is_known & ~np.isnan(months)
    for patients in (is_known, is_known & (events == 1)):
        ranks = np.array([midranks(variable.numbers[patients]), midranks(months[patients])])
        can_tell = len(np.unique(ranks[0])) >= _LEAST_PATIENTS and np.ptp(ranks[1]) > 0
        if can_tell and abs(np.corrcoef(ranks)[0, 1]) >= _SAME_ORDER:
            return True
    return False


def _repeats_events(variable: Variable, events: Floats) -> bool:
    assert variable.labels
    is_known = variable.is_known & ~np.isnan(events)
    table = np.zeros((len(variable.labels.names), 2))
    np.add.at(table, (variable.labels.codes[is_known].astype(int), events[is_known].astype(int)), 1)
    rarer_outcome = table.sum(axis=0).min()
    if 2 * rarer_outcome < _LEAST_PATIENTS or 3 * np.count_nonzero(table.any(axis=1)) > table.sum():
        return False
    return bool(1 - table.min(axis=1).sum() / rarer_outcome >= _SAME_EVENTS)


def model_rows(covariates: Covariates, places: Ints) -> Floats:
    """Terms by these samples: a row for a number, and one for each level but the first. A
    missing number is the mean, and a missing level the first."""
    rows = [np.empty((0, len(places)))]
    for covariate in covariates.values():
        if isinstance(covariate, Labels):
            codes = covariate.codes[places]
            rows.append(np.asarray(codes == np.unique(codes)[1:, np.newaxis], float))
        else:
            centred = np.ma.masked_invalid(covariate[np.newaxis, places]).anom(axis=1)
            rows.append(centred.filled(0))
    return np.vstack(rows)


def levels_of(name: str, labels: Labels) -> dict[str, int]:
    """The code of each level that a sample has."""
    levels = {labels.names[code]: code for code in np.unique(labels.codes).astype(int).tolist()}
    words = [level for level in levels if math.isnan(rules.as_number(level))]
    if len(levels) > 10 and 0 < 2 * len(words) < len(levels) and not is_technical_name(name):
        raise ComiError(
            f"Column {name!r} is mostly numbers, but also has {listed(words[:5])}. "
            "Correct those with comi-sql import --clinical."
        )
    return levels


def contrasts(name: str, labels: Labels, reference: str | None = None) -> dict[str, Floats]:
    """A term for each level but the reference, which is the commonest unless one is given."""
    if not (levels := levels_of(name, labels)):
        return {}
    base = labels.names[int(np.bincount(labels.codes.astype(int)).argmax())]
    if reference is not None:
        number = rules.as_number(reference)
        same = [
            own
            for own in levels
            if own.lower() == reference.lower() or rules.as_number(own) == number
        ]
        if not same:
            raise UnknownError(
                f"No patient of the model has {name} {reference!r} to be the reference. "
                f"The levels are: {choices(reference, levels)}."
            )
        base = same[0]
    return {
        f"{name} = {level}": (labels.codes == code).astype(float)
        for level, code in levels.items()
        if level != base
    }
