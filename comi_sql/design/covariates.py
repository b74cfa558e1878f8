"""Covariates: the variables that a model takes into account, and the terms that stand for them."""

import math

import numpy as np

from ..errors import ComiError, choices, listed
from ..udfs.core.arrays import Floats, Labels
from . import rules
from .choice import Choice
from .lacking import UnknownError
from .variables import (
    BATCH,
    adjusted_for_itself,
    column_names,
    find_column,
    find_variable,
    folded,
    is_category,
    is_factor,
    plain_name,
)

# For each of a cohort's samples: a number, or a level.
Covariates = dict[str, Floats | Labels]


def covariates_of(choice: Choice, tested: str) -> Covariates:
    """Those of `adjust_for` or, by default, the batches. `tested` is the model's variable."""
    found: Covariates = {}
    if choice["adjust_for"] is None:
        for name in sorted(column_names(choice)):
            if BATCH.search(plain_name(name)) and name != tested:
                labels = find_column(choice, name).labels
                assert labels
                # No sample is dropped for a covariate that the user did not ask for.
                codes, names = folded(labels)
                if len(names) < len(codes):  # One for each sample is an id, and no batch.
                    found[name] = Labels(np.nan_to_num(codes, nan=len(names)), [*names, "unknown"])
        return found
    for given in sorted(choice["adjust_for"], key=is_factor):
        variable = find_variable(choice, given)
        if variable.name == tested:
            raise adjusted_for_itself(tested)
        if is_category(variable, given):
            assert variable.labels
            found[variable.name] = folded(variable.labels)
        elif is_factor(given):
            found[variable.name] = variable.cut(choice["split"], choice.places("tumor"))
        else:
            found[variable.name] = variable.modelled
    return dict(sorted(found.items()))


def numbers_of(covariate: Floats | Labels) -> Floats:
    """Its values, or the codes of its levels."""
    return covariate.codes if isinstance(covariate, Labels) else covariate


def levels_of(name: str, labels: Labels) -> dict[str, int]:
    """The code of each level that a sample has."""
    levels = {labels.names[code]: code for code in np.unique(labels.codes).astype(int).tolist()}
    words = [level for level in levels if math.isnan(rules.as_number(level))]
    if len(levels) > 10 and 0 < 2 * len(words) < len(levels) and not BATCH.search(plain_name(name)):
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
