"""Choosing the groups of samples to compare."""

import numpy as np

from ..errors import ComiError, choices, listed
from ..numerics.arrays import Flags, Labels
from . import rules
from .cohort_errors import InsufficientDataError, UnknownError
from .designs import Design, design
from .level_order import CONTROL
from .linear_models import build_group_design, is_tumor
from .parameters import ALL_SAMPLES
from .request import CohortRequest
from .user_variables import key_of
from .variables import (
    Variable,
    column_names,
    find_column,
    find_variable,
    is_category,
    is_factor,
    merge_spellings,
    unused_split,
)


@design
def comparison_design(request: CohortRequest) -> Design:
    """Two groups: the controls are 0, and the targets 1."""
    variable, control, target = _question(request)
    is_target = side_of(request, variable, target) if target else _rest(request, variable, control)
    is_control = (
        side_of(request, variable, control) if control else _rest(request, variable, target)
    )
    if (is_control & is_target).any():
        raise _overlap()
    names = (" or ".join(control) or "other", " or ".join(target) or "other")
    return build_group_design(request, variable.name, names, [is_control, is_target])


def is_all_tumors_against_normals(design: Design) -> bool:
    """Whether it is of all tumors and normals, for which the import stored what the genes say."""
    states = design.request.cohort.samples["state"]
    usual = np.select([states == "tumor", states == "normal"], [1, 0], -1)
    turned = np.where(usual < 0, -1, 1 - usual)
    is_same = any(np.array_equal(design.group_of_sample, sides) for sides in (usual, turned))
    return is_same and design.model.matrix.is_unadjusted and not design.repeats


def _question(request: CohortRequest) -> tuple[Variable, list[str], list[str]]:
    """The variable, with labels, and the values of each side. None stand for all the rest."""
    variable = find_variable(request, request["group_by"])
    if variable.name == "state" and request.cohort.is_experiment:
        raise request.lacks(
            "no groups of its own. Name a column with group_by. "
            f"Its columns are: {choices('condition', _grouping_columns(request))}."
        )
    control, target = request["control"] or [], request["target"] or []
    controls, targets = ({value.lower() for value in side} for side in (control, target))
    if controls & targets:
        raise _overlap()
    if _is_to_be_cut(request, variable, controls | targets):
        target = target or ["low" if "high" in controls else "high"]
        return _cut(request, variable), control or ["high" if "low" in targets else "low"], target
    check_split_is_used(request)
    if not target:
        usual = [
            own for own in ("tumor", "true") if own not in controls and _has(variable, own).any()
        ]
        target = usual[:1] or (["tumor"] if variable.name == "state" else [])
        targets = set(target)
    has_normals = targets == {"tumor"} and _has(variable, "normal").any()
    if not control and "normal" not in targets and (variable.name == "state" or has_normals):
        control = ["normal"]
    if control and target:
        return variable, control, target
    if not control and not target:
        values = values_of(request, variable)
        control = [value for value in values if CONTROL.fullmatch(value)]
        if variable.numbers is not None:
            control = sorted(values, key=rules.as_number)[:1]
        if len(control) != 1 or len(values) != 2:
            raise UnknownError(
                f"Say which values of {variable.name} to compare, with target and control. "
                f"In cohort {request.cohort.name!r} they are: {listed(values, 40)}."
                + (" Or cut them with split." if variable.numbers is not None else "")
            )
    rest = values_of(request, variable, _has_none(variable, control + target))
    if len(rest) == 1:
        return variable, control or rest, target or rest
    return variable, control, target


def _is_to_be_cut(request: CohortRequest, variable: Variable, named_sides: set[str]) -> bool:
    """A quantity is cut into low and high. Codes are too, if the user asks for that."""
    if not variable.labels:
        return True
    if variable.numbers is None or variable.is_mutation or named_sides - {"low", "high"}:
        return False
    is_asked = bool(named_sides) or request["split"] is not None
    return is_asked or not is_category(variable, request["group_by"])


def check_split_is_used(request: CohortRequest) -> None:
    is_needed = any(map(is_factor, request["adjust_for"] or ()))
    if (
        ("group_by" in request or "variable" in request)
        and request["split"] is not None
        and not is_needed
    ):
        raise unused_split(request)


def values_of(request: CohortRequest, variable: Variable, among: Flags | bool = True) -> list[str]:
    """Those of the samples that would be compared."""
    assert variable.labels
    codes, names = merge_spellings(variable.labels)
    known = codes[compared(request, variable, variable.is_known & among)]
    return [names[int(code)] for code in np.unique(known)]


def _grouping_columns(request: CohortRequest) -> list[str]:
    columns = (find_column(request, name) for name in column_names(request))
    return [own.name for own in columns if len(values_of(request, own)) > 1]


def _cut(request: CohortRequest, variable: Variable) -> Variable:
    """The tumors give the cut, if they have values. A gene divides only them."""
    tumors = request.sample_index("tumor")
    among = tumors if variable.is_known[tumors].any() else np.flatnonzero(request.is_chosen)
    codes, names = variable.cut(request["split"], among)
    if variable.assay:
        codes = np.where(np.isin(np.arange(len(codes)), among), codes, np.nan)
    return Variable(variable.name, Labels(codes, names))


def _overlap() -> ComiError:
    return ComiError("control and target must be different values.")


def _has(variable: Variable, value: str) -> Flags:
    assert variable.labels
    codes, names = variable.labels
    has = np.isin(codes, [code for code, name in enumerate(names) if name.lower() == value.lower()])
    return has if variable.numbers is None else has | (variable.numbers == rules.as_number(value))


def _has_none(variable: Variable, values: list[str]) -> Flags:
    is_named: Flags = np.any([_has(variable, value) for value in values], axis=0)
    return ~is_named


def _rest(request: CohortRequest, variable: Variable, values: list[str]) -> Flags:
    side = compared(request, variable, variable.is_known & _has_none(variable, values))
    if not side.any():
        raise request.lacks(f"no sample whose {variable.name} is other than {listed(values)}.")
    return side


def side_of(request: CohortRequest, variable: Variable, values: list[str]) -> Flags:
    """A value that no sample has is a mistake, even beside others. One of a list may be missing
    from a subset, or from one of several cohorts."""
    each = {value: _has(variable, value) for value in values}
    side: Flags = np.any([compared(request, variable, has) for has in each.values()], axis=0)
    unknown = [value for value, has in each.items() if not has.any()]
    if side.any():
        unknown = [value for value in unknown if not _is_elsewhere(request, value)]
    if unknown or not side.any():
        assert variable.labels
        value, codes = (unknown or values)[0], variable.labels.codes[request.is_chosen]
        present = [variable.labels.names[int(code)] for code in np.unique(codes[codes >= 0])]
        is_default = variable.name == "state" and value.lower() in ("tumor", "normal")
        raise (UnknownError if unknown and not is_default else InsufficientDataError)(
            f"Cohort {request.cohort.name!r} has no sample whose {variable.name} is {value!r}"
            + request.among
            + f". The values are: {choices(value, present)}. "
            "Choose two groups with group_by, control and target."
        )
    return side


def _is_elsewhere(request: CohortRequest, value: str) -> bool:
    return request.holds_elsewhere(lambda other: _has(_question(other)[0], value).any())


def compared(request: CohortRequest, variable: Variable, has: Flags) -> Flags:
    """A value stands for the chosen tumors that have it or, if none does, for all samples that have
    it. What the user said of a sample itself holds for it, whatever its state."""
    if variable.name in request["variables"] and key_of(request) == "sample":
        return has & request.is_chosen
    if request["samples"] != [ALL_SAMPLES]:
        has = has & request.is_chosen
    tumors, originals = is_tumor(request), request.cohort.samples["original_state"]
    # A recurrence that stands in for a missing tumor does not shut the other recurrences out.
    is_later = (originals == "recurrent") | (originals == "metastatic")
    is_shut_out = np.where(is_later, (originals[has] == "tumor").any(), tumors[has].any())
    return has & request.is_chosen & (tumors | ~is_shut_out)
