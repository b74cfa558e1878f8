"""Designs of a linear model's test: of two groups, of any number, and of a trend with a number."""

import re
from collections.abc import Callable

import numpy as np

from ..errors import ComiError, listed
from . import rules
from .choice import Choice
from .covariates import Covariates
from .designs import Design, design, refuse_mutations
from .groups import (
    CONTROL,
    check_split_is_used,
    compared,
    comparison,
    side_of,
    values_of,
)
from .linear_models import grouped, trend
from .mutation_burden import burden_bands
from .terms import Question, residual_df
from .variables import Variable, adjusted_for_itself, find_variable, is_category

_GRADES = {"low": 1, "medium": 2, "middle": 2, "intermediate": 2, "high": 3}
_MOST_GROUPS, _MOST_NUMBERED_GROUPS = 100, 10


@design
def replicated(choice: Choice) -> Design:
    """`comparison`, with enough samples for a test."""
    return _testable(choice.made(comparison))


@design
def all_groups(choice: Choice) -> Design:
    """`grouping`, with enough samples for a test."""
    if choice["test"] == "negative_binomial":
        raise ComiError("Only differential_expression has that test. Here it is 'limma' or 'voom'.")
    return _testable(choice.made(grouping))


def grouping(choice: Choice) -> Design:
    """A group for each level. The state, a measure, and a target or a control make two."""
    variable, levels = find_variable(choice, choice["group_by"]), choice["levels"]
    is_two_sided = choice["control"] or choice["target"]
    if levels and is_two_sided:
        raise ComiError("Give levels, or control and target, but not both.")
    if levels and not variable.labels:
        raise ComiError(f"{variable.name} has no levels. split cuts it into 'low' and 'high'.")
    if not levels:
        if is_two_sided or variable.name == "state" or _is_measure(choice, variable):
            return choice.made(comparison)
        levels = sorted(values_of(choice, variable), key=natural_order)
    check_split_is_used(choice)
    if not 2 <= len(levels) <= _MOST_GROUPS:
        raise choice.lacks(
            f"{listed(levels, 5)} for {variable.name}, and 2 to {_MOST_GROUPS} groups are needed."
        )
    sides = [side_of(choice, variable, [level]) for level in levels]
    if (np.sum(sides, axis=0) > 1).any():
        raise ComiError("levels lists a value twice.")
    return grouped(choice, variable.name, levels, sides)


@design
def gradient(choice: Choice) -> Design:
    """The tumors that have the variable, which is the model's last term."""
    variable = find_variable(choice, choice["variable"], gene_first=True)
    if variable.numbers is None:
        raise choice.lacks(f"words for {variable.name}, not numbers. Use group_scan for it.")
    check_split_is_used(choice)
    always: Covariates = burden_bands(choice, variable.name) if choice.assay.is_mutation else {}
    return _testable(trend(choice, variable, compared(choice, variable, variable.is_known), always))


def with_variable(choice: Choice, kind: Callable[[Choice], Design]) -> tuple[Design, Variable]:
    """The design of an analysis of one variable, which all variables share, and that variable."""
    variable = find_variable(choice, choice["variable"], gene_first=True)
    refuse_mutations(variable.assay or choice.assay)
    assay = (variable.assay or choice.assay).name
    own = choice.amended(variable=None, assay=assay).made(kind)
    names = {variable.name, f"{assay}:{variable.feature}"}
    if own.settings.variable in names:
        raise ComiError(f"{variable.name!r} makes the groups, so it cannot be tested on them.")
    if variable.numbers is not None and names.intersection(own.settings.adjusted_for):
        raise adjusted_for_itself(variable.name)
    return own, variable


def _testable(own: Design) -> Design:
    question: Question = own.settings
    if own.choice["test"] in ("voom", "negative_binomial"):
        own.choice.assay.require_counts(f"test := '{own.choice['test']}' needs raw counts. ")
    for code, level in enumerate(question.levels):
        if np.count_nonzero(own.targets == code) < 2:
            advice = " Choose the others with levels." if len(question.levels) > 2 else ""
            unit = f"value of {question.averaged_by[-1]}" if question.averaged_by else "sample"
            raise own.choice.lacks(
                f"one {unit} whose {question.variable} is {level!r}, and a group needs at least "
                f"two.{advice}"
            )
    if residual_df(question.terms) < 1:
        raise own.choice.lacks(
            f"too few samples ({len(own.places)}) to measure the noise once "
            f"{listed(question.adjusted_for)} is adjusted for. Give adjust_for fewer variables."
        )
    return own


def _is_measure(choice: Choice, variable: Variable) -> bool:
    if is_category(variable, choice["group_by"], is_split=choice["split"] is not None):
        return False
    is_asked = choice["split"] is not None or variable.is_continuous
    return is_asked or len(values_of(choice, variable)) > _MOST_NUMBERED_GROUPS


def natural_order(level: str) -> tuple[bool, float, list[str]]:
    """The control first, low before high, and T2 before T10."""
    parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", level)]
    number = float(np.nan_to_num(rules.as_number(_GRADES.get(level.lower(), level)), nan=np.inf))
    return not CONTROL.fullmatch(level), number, [part.lower() for part in parts]
