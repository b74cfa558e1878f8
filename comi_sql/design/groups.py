"""Choosing the groups of samples to compare, from `group_by`, `control` and `target`."""

from typing import NamedTuple

import numpy as np

from ..errors import ComiError, choices, listed
from ..numerics.arrays import Flags, Labels
from . import parameters, rules
from .cohort_errors import InsufficientDataError, UnknownError
from .designs import Design, design
from .level_order import CONTROL
from .linear_models import build_group_design, is_tumor
from .request import CohortRequest
from .user_variables import id_field
from .variables import (
    LOW_AND_HIGH,
    Variable,
    column_names,
    find_column,
    find_variable,
    is_category,
    is_factor,
    merge_spellings,
    unused_split,
)


class _Contrast(NamedTuple):
    """A variable with labels, and the values of each group. An empty list is all other values."""

    variable: Variable
    control: list[str]
    target: list[str]


@design
def comparison_design(request: CohortRequest) -> Design:
    """Two groups: the controls are group 0, and the targets group 1."""
    variable, control, target = _contrast_of(request)

    def mask_of(values: list[str], other_values: list[str]) -> Flags:
        if values:
            return samples_with(request, variable, values)
        return _samples_without(request, variable, other_values)

    is_target = mask_of(target, control)
    is_control = mask_of(control, target)
    if (is_control & is_target).any():
        raise _overlap()
    levels = (" or ".join(control) or "other", " or ".join(target) or "other")
    return build_group_design(request, variable.name, levels, [is_control, is_target])


def is_all_tumors_against_normals(design: Design) -> bool:
    """Whether a design is the unadjusted comparison of all tumors with all normals, either way
    round. For that one, the import has stored what a scan must first know of all genes."""
    states = design.request.cohort.samples["state"]
    masks = [states == "tumor", states == "normal"]
    is_same = any(
        np.array_equal(design.group_of_sample, np.select(masks, groups, -1))
        for groups in ([1, 0], [0, 1])
    )
    return is_same and design.model.matrix.is_unadjusted and not design.repeats


def _contrast_of(request: CohortRequest) -> _Contrast:
    variable = find_variable(request, request[parameters.GROUP_BY])
    if variable.name == "state" and request.cohort.is_experiment:
        raise request.lacks(
            "no groups of its own. Name a column with group_by. "
            f"Its columns are: {choices('condition', _grouping_columns(request))}."
        )
    control = request[parameters.CONTROL] or []
    target = request[parameters.TARGET] or []
    if _lower_case(control) & _lower_case(target):
        raise _overlap()
    if _is_to_be_cut(request, variable, _lower_case(control + target)):
        default_control = "high" if "low" in _lower_case(target) else "low"
        default_target = "low" if "high" in _lower_case(control) else "high"
        cut = _cut(request, variable)
        return _Contrast(cut, control or [default_control], target or [default_target])
    check_split_is_used(request)
    target = target or _default_target(variable, control)
    control = control or _default_control(request, variable, target)
    if control and target:
        return _Contrast(variable, control, target)
    # If the other group has a single value, it goes by that name.
    rest = compared_values(request, variable, _has_none_of(variable, control + target))
    if len(rest) == 1:
        return _Contrast(variable, control or rest, target or rest)
    return _Contrast(variable, control, target)


def _lower_case(values: list[str]) -> set[str]:
    return {value.lower() for value in values}


def _default_target(variable: Variable, control: list[str]) -> list[str]:
    """'tumor' or 'true', if the variable has that value and it is not the control."""
    for value in ("tumor", "true"):
        if value not in _lower_case(control) and _has_value(variable, value).any():
            return [value]
    return ["tumor"] if variable.name == "state" else []


def _default_control(request: CohortRequest, variable: Variable, target: list[str]) -> list[str]:
    """'normal' against a state or against tumors, and all the rest against any other target.

    With no target, the variable must have two values, of which one is plainly the control: the
    lower number, or a word such as 'untreated'.
    """
    targets = _lower_case(target)
    has_normals = targets == {"tumor"} and _has_value(variable, "normal").any()
    if "normal" not in targets and (variable.name == "state" or has_normals):
        return ["normal"]
    if target:
        return []
    values = compared_values(request, variable)
    if variable.numbers is None:
        control = [value for value in values if CONTROL.fullmatch(value)]
    else:
        control = sorted(values, key=rules.as_number)[:1]
    if len(control) != 1 or len(values) != 2:
        message = (
            f"Say which values of {variable.name} to compare, with target and control. "
            f"In cohort {request.cohort.name!r} they are: {listed(values, 40)}."
        )
        if variable.numbers is not None:
            message += " Or cut them with split."
        raise UnknownError(message)
    return control


def _is_to_be_cut(request: CohortRequest, variable: Variable, named_values: set[str]) -> bool:
    """A quantity is cut into low and high. So are numeric codes, if the user asks for that."""
    if not variable.labels:
        return True
    if variable.numbers is None or variable.is_mutation or named_values - set(LOW_AND_HIGH):
        return False
    if named_values or request[parameters.SPLIT] is not None:
        return True
    return not is_category(variable, request[parameters.GROUP_BY] or "")


def check_split_is_used(request: CohortRequest) -> None:
    """Where the tested variable is not cut, refuse a `split` that cuts no covariate either.

    An analysis that tests no variable of the user's has its `split` for another of its parts.
    """
    if parameters.GROUP_BY in request or parameters.VARIABLE in request:
        check_split_cuts_a_covariate(request)


def check_split_cuts_a_covariate(request: CohortRequest) -> None:
    adjust_for = request[parameters.ADJUST_FOR] or []
    if request[parameters.SPLIT] is not None and not any(map(is_factor, adjust_for)):
        raise unused_split(request)


def compared_values(
    request: CohortRequest, variable: Variable, mask: Flags | bool = True
) -> list[str]:
    """The variable's distinct values, in the samples of `mask` that would be compared."""
    assert variable.labels
    codes, names = merge_spellings(variable.labels)
    is_compared = compared_samples(request, variable, variable.is_known & mask)
    return [names[int(code)] for code in np.unique(codes[is_compared])]


def _grouping_columns(request: CohortRequest) -> list[str]:
    columns = (find_column(request, name) for name in column_names(request))
    return [column.name for column in columns if len(compared_values(request, column)) > 1]


def _cut(request: CohortRequest, variable: Variable) -> Variable:
    """Cut a number into 'low' and 'high'. The tumors give the cut, if they have values, and a gene
    then divides only them."""
    cut_among = request.sample_index("tumor")
    if not variable.is_known[cut_among].any():
        cut_among = np.flatnonzero(request.is_chosen)
    codes, names = variable.cut(request[parameters.SPLIT], cut_among)
    if variable.assay:
        codes = np.where(np.isin(np.arange(len(codes)), cut_among), codes, np.nan)
    return Variable(variable.name, Labels(codes, names))


def _overlap() -> ComiError:
    return ComiError("control and target must be different values.")


def _has_value(variable: Variable, value: str) -> Flags:
    """Whether each sample has this value, in any letter case or as the same number."""
    assert variable.labels
    codes, names = variable.labels
    matching = [code for code, name in enumerate(names) if name.lower() == value.lower()]
    mask = np.isin(codes, matching)
    if variable.numbers is not None:
        mask |= variable.numbers == rules.as_number(value)
    return mask


def _has_none_of(variable: Variable, values: list[str]) -> Flags:
    has_any: Flags = np.any([_has_value(variable, value) for value in values], axis=0)
    return ~has_any


def _samples_without(request: CohortRequest, variable: Variable, values: list[str]) -> Flags:
    """The mask of the group that has any known value but these."""
    mask = compared_samples(request, variable, variable.is_known & _has_none_of(variable, values))
    if not mask.any():
        raise request.lacks(f"no sample whose {variable.name} is other than {listed(values)}.")
    return mask


def samples_with(request: CohortRequest, variable: Variable, values: list[str]) -> Flags:
    """The mask of the group that has any of these values.

    A value that no sample has is a mistake, even beside others. But one value of a list may be
    missing from a subset, or from one of several cohorts.
    """
    masks = {value: _has_value(variable, value) for value in values}
    in_group: Flags = np.any(
        [compared_samples(request, variable, mask) for mask in masks.values()], axis=0
    )
    unknown = [value for value, mask in masks.items() if not mask.any()]
    if in_group.any():
        unknown = [value for value in unknown if not _is_in_another_cohort(request, value)]
        if not unknown:
            return in_group
    assert variable.labels
    value = (unknown or values)[0]
    codes = variable.labels.codes[request.is_chosen]
    present = [variable.labels.names[int(code)] for code in np.unique(codes[codes >= 0])]
    message = (
        f"Cohort {request.cohort.name!r} has no sample whose {variable.name} is {value!r}"
        f"{request.among}. The values are: {choices(value, present)}. "
        "Choose two groups with group_by, control and target."
    )
    is_default = variable.name == "state" and value.lower() in ("tumor", "normal")
    if unknown and not is_default:
        raise UnknownError(message)
    raise InsufficientDataError(message)


def _is_in_another_cohort(request: CohortRequest, value: str) -> bool:
    return request.holds_elsewhere(
        lambda other: _has_value(_contrast_of(other).variable, value).any()
    )


def compared_samples(request: CohortRequest, variable: Variable, has_value: Flags) -> Flags:
    """Narrow the samples that have a value to those that are compared.

    `group_by` compares tumors. A value that no tumor has, such as 'normal', selects the samples
    that do have it. A variable that the user gave by sample holds for any sample, whatever its
    state.
    """
    if variable.name in request[parameters.VARIABLES] and id_field(request) == "sample":
        return has_value & request.is_chosen
    if request[parameters.SAMPLES] != [parameters.ALL_SAMPLES]:
        has_value = has_value & request.is_chosen
    tumors = is_tumor(request)
    original_states = request.cohort.samples["original_state"]
    # A recurrence that stands in for a missing tumor does not shut the other recurrences out.
    is_later_tumor = (original_states == "recurrent") | (original_states == "metastatic")
    any_primary_has_it = (original_states[has_value] == "tumor").any()
    is_shut_out = np.where(is_later_tumor, any_primary_has_it, tumors[has_value].any())
    return has_value & request.is_chosen & (tumors | ~is_shut_out)
