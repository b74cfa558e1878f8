"""Choosing two groups of samples to compare."""

import numpy as np

from ..errors import ComiError, choices, listed
from ..udfs.core.arrays import Flags, Labels
from . import rules
from .choice import Choice
from .designs import Design, design
from .lacking import LackingError, UnknownError
from .parameters import ALL_SAMPLES
from .variables import Variable, find_variable, key_of, unused_split


@design
def comparison(choice: Choice) -> Design:
    """A patient counts once on each side. Paired, each control is followed by its target."""
    variable, control, target = _question(choice)
    is_target = _side(choice, variable, target) if target else _rest(choice, variable, control)
    is_control = _side(choice, variable, control) if control else _rest(choice, variable, target)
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
    names = (" or ".join(control) or "other", " or ".join(target) or "other")
    universe = choice["universe"] or "coding"
    return Design(choice, universe, places, is_target[places].astype(float), settings=names)


def is_usual(design: Design) -> bool:
    """Whether it is of all tumors and normals, for which the import stored what the genes say."""
    states = design.choice.cohort.samples["state"]
    usual = np.select([states == "tumor", states == "normal"], [1, 0], -1)
    turned = np.where(usual < 0, -1, 1 - usual)
    return any(np.array_equal(design.sides, sides) for sides in (usual, turned))


def _question(choice: Choice) -> tuple[Variable, list[str], list[str]]:
    """The variable, with labels, and the values of each side. None stand for all the rest."""
    variable = find_variable(choice, choice["group_by"])
    control, target = choice["control"] or [], choice["target"] or []
    controls, targets = ({value.lower() for value in side} for side in (control, target))
    if controls & targets:
        raise _overlap()
    if not variable.labels or (
        variable.numbers is not None and controls | targets <= {"low", "high"}
    ):
        target = target or ["low" if "high" in controls else "high"]
        return _cut(choice, variable), control or ["high" if "low" in targets else "low"], target
    if "group_by" in choice and choice["split"] is not None:
        raise unused_split(choice)
    if not target:
        usual = [
            own for own in ("tumor", "true") if own not in controls and _has(variable, own).any()
        ]
        target = usual[:1] or ([] if control and variable.name != "state" else ["tumor"])
        targets = set(target)
    has_normals = targets == {"tumor"} and _has(variable, "normal").any()
    if not control and "normal" not in targets and (variable.name == "state" or has_normals):
        control = ["normal"]
    return variable, control, target


def _cut(choice: Choice, variable: Variable) -> Variable:
    """The tumors give the cut, if they have values. A gene divides only them."""
    tumors = choice.places("tumor")
    among = tumors if variable.is_known[tumors].any() else np.flatnonzero(choice.is_chosen)
    codes, names = variable.cut(choice["split"], among)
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


def _rest(choice: Choice, variable: Variable, values: list[str]) -> Flags:
    is_named = np.any([_has(variable, value) for value in values], axis=0)
    side = _compared(choice, variable, variable.is_known & ~is_named)
    if not side.any():
        raise choice.lacks(f"no sample whose {variable.name} is other than {listed(values)}.")
    return side


def _side(choice: Choice, variable: Variable, values: list[str]) -> Flags:
    """A value that no sample has is a mistake, even beside others. One of a list may be missing
    from a subset, or from one of several cohorts."""
    each = {value: _has(variable, value) for value in values}
    side: Flags = np.any([_compared(choice, variable, has) for has in each.values()], axis=0)
    unknown = [value for value, has in each.items() if not has.any()]
    if side.any():
        unknown = [value for value in unknown if not _is_elsewhere(choice, value)]
    if unknown or not side.any():
        assert variable.labels
        value, codes = (unknown or values)[0], variable.labels.codes[choice.is_chosen]
        present = [variable.labels.names[int(code)] for code in np.unique(codes[codes >= 0])]
        is_default = variable.name == "state" and value.lower() in ("tumor", "normal")
        raise (UnknownError if unknown and not is_default else LackingError)(
            f"Cohort {choice.cohort.name!r} has no sample whose {variable.name} is {value!r}"
            + ("" if choice.is_chosen.all() else " among those of the subset")
            + f". The values are: {choices(value, present)}. "
            "Choose two groups with group_by, control and target."
        )
    return side


def _is_elsewhere(choice: Choice, value: str) -> bool:
    return choice.holds_elsewhere(lambda other: _has(_question(other)[0], value).any())


def _is_tumor(choice: Choice) -> Flags:
    states, originals = choice.states, choice.cohort.samples["original_state"]
    is_tumor: Flags = (states == "tumor") | ((states == "repeat") & (originals == "tumor"))
    return is_tumor


def _compared(choice: Choice, variable: Variable, has: Flags) -> Flags:
    """A value stands for the chosen tumors that have it or, if none does, for all samples that have
    it. What the user said of a sample itself holds for it, whatever its state."""
    if variable.name in choice["variables"] and key_of(choice) == "sample":
        return has & choice.is_chosen
    if choice["samples"] != [ALL_SAMPLES]:
        has = has & choice.is_chosen
    is_tumor, originals = _is_tumor(choice), choice.cohort.samples["original_state"]
    # A recurrence that stands in for a missing tumor does not shut the other recurrences out.
    is_later = (originals == "recurrent") | (originals == "metastatic")
    is_shut_out = np.where(is_later, (originals[has] == "tumor").any(), is_tumor[has].any())
    return has & choice.is_chosen & (is_tumor | ~is_shut_out)


def _one_each(choice: Choice, side: Flags) -> np.typing.NDArray[np.int64]:
    """Each patient's first tumor on this side, or else first sample."""
    places = np.flatnonzero(side)
    places = places[np.argsort(~_is_tumor(choice)[places], kind="stable")]
    return places[np.unique(choice.cohort.patient_numbers[places], return_index=True)[1]]
