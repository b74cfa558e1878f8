"""The designs that a linear model tests: two groups, any number of groups, and a trend."""

from collections.abc import Callable

import numpy as np

from ..errors import ComiError, listed
from . import parameters
from .blocked_matrix import residual_df
from .covariates import Covariates
from .designs import Design, design, refuse_mutations
from .groups import (
    check_split_is_used,
    compared_samples,
    compared_values,
    comparison_design,
    samples_with,
)
from .level_order import natural_order
from .linear_models import LinearModelSpec, build_group_design, build_trend_design
from .mutation_burden import burden_bands
from .request import CohortRequest
from .variables import Variable, adjusted_for_itself, find_variable, is_category

_MOST_GROUPS = 100
_MOST_NUMBERED_GROUPS = 10


@design
def two_group_design(request: CohortRequest) -> Design:
    """A control and a target group, with enough samples for a test."""
    return _checked_for_test(request.cached(comparison_design))


@design
def many_group_design(request: CohortRequest) -> Design:
    """Two or more groups, with enough samples for a test."""
    if request[parameters.TEST] == "negative_binomial":
        raise ComiError("Only differential_expression has that test. Here it is 'limma' or 'voom'.")
    return _checked_for_test(request.cached(_group_for_each_level))


def _group_for_each_level(request: CohortRequest) -> Design:
    """A group for each level of `group_by`. There are just two for the state, for a quantity, and
    where a target or a control is given."""
    variable = find_variable(request, request[parameters.GROUP_BY])
    levels = request[parameters.LEVELS]
    names_two_groups = request[parameters.CONTROL] or request[parameters.TARGET]
    if levels and names_two_groups:
        raise ComiError("Give levels, or control and target, but not both.")
    if levels and not variable.labels:
        raise ComiError(f"{variable.name} has no levels. split cuts it into 'low' and 'high'.")
    if not levels:
        if names_two_groups or variable.name == "state" or _is_quantity(request, variable):
            return request.cached(comparison_design)
        levels = sorted(compared_values(request, variable), key=natural_order)
    check_split_is_used(request)
    if not 2 <= len(levels) <= _MOST_GROUPS:
        raise request.lacks(
            f"{listed(levels, 5)} for {variable.name}, and 2 to {_MOST_GROUPS} groups are needed."
        )
    group_masks = [samples_with(request, variable, [level]) for level in levels]
    if (np.sum(group_masks, axis=0) > 1).any():
        raise ComiError("levels lists a value twice.")
    return build_group_design(request, variable.name, levels, group_masks)


@design
def continuous_design(request: CohortRequest) -> Design:
    """The tumors that have a number for `variable`, which is the model's last term."""
    variable = find_variable(request, request[parameters.VARIABLE], gene_first=True)
    if variable.numbers is None:
        raise request.lacks(f"words for {variable.name}, not numbers. Use group_scan for it.")
    check_split_is_used(request)
    burden: Covariates = burden_bands(request, variable.name) if request.assay.is_mutation else {}
    mask = compared_samples(request, variable, variable.is_known)
    return _checked_for_test(build_trend_design(request, variable, mask, burden))


def design_and_variable(
    request: CohortRequest, build: Callable[[CohortRequest], Design]
) -> tuple[Design, Variable]:
    """For an analysis of one `variable` between groups: the design that `build` makes, which is
    shared by the requests for all variables, and the variable itself."""
    variable = find_variable(request, request[parameters.VARIABLE], gene_first=True)
    assay = variable.assay or request.assay
    refuse_mutations(assay)
    shared = request.with_arguments(variable=None, assay=assay.name).cached(build)
    names = {variable.name, f"{assay.name}:{variable.feature}"}
    if shared.model.variable in names:
        raise ComiError(f"{variable.name!r} makes the groups, so it cannot be tested on them.")
    if variable.numbers is not None and names.intersection(shared.model.adjusted_for):
        raise adjusted_for_itself(variable.name)
    return shared, variable


def _checked_for_test(design: Design) -> Design:
    """Return the design if it has any counts that its test needs, two samples in each group, and
    a residual degree of freedom."""
    request = design.request
    model: LinearModelSpec = design.model
    test = request[parameters.TEST]
    if test in ("voom", "negative_binomial"):
        request.assay.require_counts(f"test := '{test}' needs raw counts. ")
    for group, level in enumerate(model.levels):
        if np.count_nonzero(design.targets == group) < 2:
            advice = " Choose the others with levels." if len(model.levels) > 2 else ""
            unit = f"value of {model.averaged_by[-1]}" if model.averaged_by else "sample"
            raise request.lacks(
                f"one {unit} whose {model.variable} is {level!r}, and a group needs at least "
                f"two.{advice}"
            )
    if residual_df(model.matrix) < 1:
        raise request.lacks(
            f"too few samples ({len(design.sample_index)}) to measure the noise once "
            f"{listed(model.adjusted_for)} is adjusted for. Give adjust_for fewer variables."
        )
    return design


def _is_quantity(request: CohortRequest, variable: Variable) -> bool:
    """Whether `group_by` is a number to be cut in two, rather than one whose values are groups."""
    is_split = request[parameters.SPLIT] is not None
    if is_category(variable, request[parameters.GROUP_BY] or "", is_split=is_split):
        return False
    if is_split or variable.is_continuous:
        return True
    return len(compared_values(request, variable)) > _MOST_NUMBERED_GROUPS
