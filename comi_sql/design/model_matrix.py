"""The model matrix, or design matrix: the columns of numbers that stand for a model's variables.

Linear, Cox and logistic models all get their columns here. A number is one column. A category has
treatment contrasts, as in R: a column of 0 and 1 for each level but its reference level.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..errors import choices
from ..numerics.arrays import Floats, Ints, Labels
from . import rules
from .cohort_errors import UnknownError
from .level_order import natural_order


class Term(NamedTuple):
    """One column of a model matrix, with the fields that `cox_model` shows.

    `term` is its name, such as "age" or "stage = III", and `per` says what one step of it is.
    Only a category's term has a `level` and a `reference` level.
    """

    term: str
    variable: str
    per: str
    level: str | None = None
    reference: str | None = None


class ModelMatrix(NamedTuple):
    """`values` is samples by `terms`. It is not centred, and has no column for the intercept."""

    values: Floats
    terms: list[Term]


def build_model_matrix(
    variables: Mapping[str, Floats | Labels],
    sample_index: Ints,
    *,
    references: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
) -> ModelMatrix:
    """Code the variables, in their order, for the samples at `sample_index`.

    Each variable has a value for all of the cohort's samples, and none may be missing in these.
    A category's reference level is its commonest, unless `references` names another. `units` says
    what one step of a number is, where that is not simply a "unit".
    """
    references = references or {}
    units = units or {}
    columns: list[tuple[Term, Floats]] = []
    for name, variable in variables.items():
        if isinstance(variable, Labels):
            labels = Labels(variable.codes[sample_index], variable.names)
            columns += _treatment_contrasts(name, labels, references.get(name))
        else:
            columns.append((Term(name, name, units.get(name, "unit")), variable[sample_index]))
    values = np.empty((len(sample_index), len(columns)))
    for position, (_, column) in enumerate(columns):
        values[:, position] = column
    return ModelMatrix(values, [term for term, _ in columns])


def _treatment_contrasts(
    name: str, labels: Labels, reference: str | None
) -> list[tuple[Term, Floats]]:
    """An indicator for each level that a sample has, but for the reference, in natural order."""
    if not len(labels.codes):
        return []
    counts = np.bincount(labels.codes.astype(int))
    levels = {code: labels.names[code] for code in np.flatnonzero(counts).tolist()}
    if reference is None:
        reference_code = int(counts.argmax())
    else:
        reference_code = _find_reference(name, levels, reference)
    reference_level = levels.pop(reference_code)
    columns = []
    for code, level in sorted(levels.items(), key=lambda item: natural_order(item[1])):
        term = Term(
            f"{name} = {level}", name, "level against the reference", level, reference_level
        )
        columns.append((term, (labels.codes == code).astype(float)))
    return columns


def _find_reference(name: str, levels: Mapping[int, str], reference: str) -> int:
    """The code of the level that is `reference` in any letter case, or is the same number."""
    number = rules.as_number(reference)
    for code, level in levels.items():
        if level.lower() == reference.lower() or rules.as_number(level) == number:
            return code
    raise UnknownError(
        f"No patient of the model has {name} {reference!r} to be the reference. "
        f"The levels are: {choices(reference, levels.values())}."
    )
