"""Choosing two groups of samples to compare."""

import numpy as np

from ..errors import ComiError, choices, listed
from ..udfs.core.arrays import Flags, Labels
from . import rules
from .choice import Choice
from .designs import Design, design
from .lacking import LackingError, UnknownError
from .variables import Variable, find_variable


@design
def comparison(choice: Choice) -> Design:
    """A patient counts once on each side. Paired, each control is followed by its target."""
    variable, labels, control, target = _question(choice)
    is_target = _side(choice, variable, labels, target)
    if control:
        is_control = _side(choice, variable, labels, control)
    else:
        is_named = np.any([_has(variable, labels, value) for value in target], axis=0)
        is_control = _compared(choice, ~np.isnan(labels.codes) & ~is_named) & choice.is_chosen
        if not is_control.any():
            raise choice.lacks(f"no sample whose {variable.name} is other than {listed(target)}.")
    if (is_control & is_target).any():
        raise _overlap()

    patients = choice.cohort.patient_numbers
    controls, targets = (_one_each(choice, side) for side in (is_control, is_target))
    if choice["paired"]:
        _, a, b = np.intersect1d(patients[controls], patients[targets], return_indices=True)
        places = np.column_stack([controls[a], targets[b]]).ravel()
        if len(places) < 4:
            raise choice.lacks(
                "fewer than 2 patients with a sample in each group, so it cannot be paired."
            )
    else:
        places = np.sort(np.concatenate([controls, targets]))
    names = (" or ".join(control) or "other", " or ".join(target))
    universe = choice["universe"] or "coding"
    return Design(choice, universe, places, is_target[places].astype(float), settings=names)


def is_usual(design: Design) -> bool:
    """Whether it is of all tumors and normals, for which the import stored what the genes say."""
    states = design.choice.cohort.samples["state"]
    usual = np.select([states == "tumor", states == "normal"], [1, 0], -1)
    turned = np.where(usual < 0, -1, 1 - usual)
    return any(np.array_equal(design.sides, sides) for sides in (usual, turned))


def _question(choice: Choice) -> tuple[Variable, Labels, list[str], list[str]]:
    """The variable, its values, and those of each side. No control stands for all the rest."""
    variable = find_variable(choice, choice["group_by"])
    control, target = choice["control"] or [], choice["target"] or []
    asks_for_sides = {value.lower() for value in (*control, *target)} <= {"low", "high"}
    if not variable.labels or (variable.numbers is not None and asks_for_sides):
        labels = variable.cut(choice["split"], choice.places("tumor"))
        variable, target = Variable(variable.name, labels), target or ["high"]
    else:
        labels, target = variable.labels, target or ["tumor"]
    wanted = {value.lower() for value in target}
    if wanted & {value.lower() for value in control}:
        raise _overlap()
    has_normals = wanted == {"tumor"} and _has(variable, labels, "normal").any()
    if not control and "normal" not in wanted and (variable.name == "state" or has_normals):
        control = ["normal"]
    return variable, labels, control, target


def _overlap() -> ComiError:
    return ComiError("control and target must be different values.")


def _has(variable: Variable, labels: Labels, value: str) -> Flags:
    codes = [code for code, name in enumerate(labels.names) if name.lower() == value.lower()]
    has = np.isin(labels.codes, codes)
    return has if variable.numbers is None else has | (variable.numbers == rules.as_number(value))


def _side(choice: Choice, variable: Variable, labels: Labels, values: list[str]) -> Flags:
    """A value that no sample has is a mistake, even beside others. One of a list may be missing
    from a subset."""
    each = {value: _compared(choice, _has(variable, labels, value)) for value in values}
    side: Flags = np.any(list(each.values()), axis=0) & choice.is_chosen
    unknown = [value for value, has in each.items() if not has.any()]
    if unknown or not side.any():
        value, codes = (unknown or values)[0], labels.codes[choice.is_chosen]
        present = [
            labels.names[int(code)] for code in sorted(set(codes[~np.isnan(codes)].tolist()))
        ]
        is_default = variable.name == "state" and value.lower() in ("tumor", "normal")
        raise (UnknownError if unknown and not is_default else LackingError)(
            f"Cohort {choice.cohort.name!r} has no sample whose {variable.name} is {value!r}"
            + ("" if choice.is_chosen.all() else " among those of the subset")
            + f". The values are: {choices(value, present)}. "
            "Choose two groups with group_by, control and target."
        )
    return side


def _is_tumor(choice: Choice) -> Flags:
    states, originals = choice.states, choice.cohort.samples["original_state"]
    is_tumor: Flags = (states == "tumor") | ((states == "repeat") & (originals == "tumor"))
    return is_tumor


def _compared(choice: Choice, has: Flags) -> Flags:
    """A value stands for the tumors that have it or, if none does, for all samples that have it."""
    is_tumor, originals = _is_tumor(choice), choice.cohort.samples["original_state"]
    # A recurrence that stands in for a missing tumor does not shut the other recurrences out.
    is_later = (originals == "recurrent") | (originals == "metastatic")
    is_shut_out = np.where(is_later, (originals[has] == "tumor").any(), is_tumor[has].any())
    return has & (is_tumor | ~is_shut_out)


def _one_each(choice: Choice, side: Flags) -> np.typing.NDArray[np.int64]:
    """Each patient's first tumor on this side, or else first sample."""
    places = np.flatnonzero(side)
    places = places[np.argsort(~_is_tumor(choice)[places], kind="stable")]
    return places[np.unique(choice.cohort.patient_numbers[places], return_index=True)[1]]
