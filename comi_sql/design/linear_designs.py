"""Designs of a linear model's test: of two groups, of any number, and of a trend with a number."""

from collections.abc import Callable

import numpy as np

from ..errors import ComiError, listed
from .blocked_matrix import residual_df
from .covariates import Covariates
from .designs import Design, design, refuse_mutations
from .groups import check_split_is_used, compared, comparison_design, side_of, values_of
from .level_order import natural_order
from .linear_models import LinearModelSpec, build_group_design, build_trend_design
from .mutation_burden import burden_bands
from .request import CohortRequest
from .variables import Variable, adjusted_for_itself, find_variable, is_category

_MOST_GROUPS, _MOST_NUMBERED_GROUPS = 100, 10


@design
def two_group_design(request: CohortRequest) -> Design:
    """`comparison`, with enough samples for a test."""
    return _testable(request.cached(comparison_design))


@design
def many_group_design(request: CohortRequest) -> Design:
    """`grouping`, with enough samples for a test."""
    if request["test"] == "negative_binomial":
        raise ComiError("Only differential_expression has that test. Here it is 'limma' or 'voom'.")
    return _testable(request.cached(grouping))


def grouping(request: CohortRequest) -> Design:
    """A group for each level. The state, a measure, and a target or a control make two."""
    variable, levels = find_variable(request, request["group_by"]), request["levels"]
    is_two_sided = request["control"] or request["target"]
    if levels and is_two_sided:
        raise ComiError("Give levels, or control and target, but not both.")
    if levels and not variable.labels:
        raise ComiError(f"{variable.name} has no levels. split cuts it into 'low' and 'high'.")
    if not levels:
        if is_two_sided or variable.name == "state" or _is_measure(request, variable):
            return request.cached(comparison_design)
        levels = sorted(values_of(request, variable), key=natural_order)
    check_split_is_used(request)
    if not 2 <= len(levels) <= _MOST_GROUPS:
        raise request.lacks(
            f"{listed(levels, 5)} for {variable.name}, and 2 to {_MOST_GROUPS} groups are needed."
        )
    sides = [side_of(request, variable, [level]) for level in levels]
    if (np.sum(sides, axis=0) > 1).any():
        raise ComiError("levels lists a value twice.")
    return build_group_design(request, variable.name, levels, sides)


@design
def continuous_design(request: CohortRequest) -> Design:
    """The tumors that have the variable, which is the model's last term."""
    variable = find_variable(request, request["variable"], gene_first=True)
    if variable.numbers is None:
        raise request.lacks(f"words for {variable.name}, not numbers. Use group_scan for it.")
    check_split_is_used(request)
    always: Covariates = burden_bands(request, variable.name) if request.assay.is_mutation else {}
    return _testable(
        build_trend_design(
            request, variable, compared(request, variable, variable.is_known), always
        )
    )


def design_and_variable(
    request: CohortRequest, kind: Callable[[CohortRequest], Design]
) -> tuple[Design, Variable]:
    """The design of an analysis of one variable, which all variables share, and that variable."""
    variable = find_variable(request, request["variable"], gene_first=True)
    refuse_mutations(variable.assay or request.assay)
    assay = (variable.assay or request.assay).name
    own = request.with_arguments(variable=None, assay=assay).cached(kind)
    names = {variable.name, f"{assay}:{variable.feature}"}
    if own.model.variable in names:
        raise ComiError(f"{variable.name!r} makes the groups, so it cannot be tested on them.")
    if variable.numbers is not None and names.intersection(own.model.adjusted_for):
        raise adjusted_for_itself(variable.name)
    return own, variable


def _testable(own: Design) -> Design:
    question: LinearModelSpec = own.model
    if own.request["test"] in ("voom", "negative_binomial"):
        own.request.assay.require_counts(f"test := '{own.request['test']}' needs raw counts. ")
    for code, level in enumerate(question.levels):
        if np.count_nonzero(own.targets == code) < 2:
            advice = " Choose the others with levels." if len(question.levels) > 2 else ""
            unit = f"value of {question.averaged_by[-1]}" if question.averaged_by else "sample"
            raise own.request.lacks(
                f"one {unit} whose {question.variable} is {level!r}, and a group needs at least "
                f"two.{advice}"
            )
    if residual_df(question.matrix) < 1:
        raise own.request.lacks(
            f"too few samples ({len(own.sample_index)}) to measure the noise once "
            f"{listed(question.adjusted_for)} is adjusted for. Give adjust_for fewer variables."
        )
    return own


def _is_measure(request: CohortRequest, variable: Variable) -> bool:
    if is_category(variable, request["group_by"], is_split=request["split"] is not None):
        return False
    is_asked = request["split"] is not None or variable.is_continuous
    return is_asked or len(values_of(request, variable)) > _MOST_NUMBERED_GROUPS
