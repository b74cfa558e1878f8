"""Choosing the groups of samples to compare."""

import re
from collections.abc import Sequence

import numpy as np

from ..errors import ComiError, choices, listed
from ..udfs.core.arrays import Flags, Floats, Ints, Labels
from . import rules
from .choice import Choice
from .covariates import Covariates, covariates_of
from .designs import Design, design
from .lacking import LackingError, UnknownError
from .own_fields import key_of
from .parameters import ALL_SAMPLES
from .terms import Question, arranged, is_complete
from .variables import (
    Variable,
    column_names,
    find_column,
    find_variable,
    is_factor,
    spelled_alike,
    unused_split,
)

CONTROL = re.compile(
    r"controls?|ctrl|ctl|untreated|untrt|vehicle|dmso|placebo|mock|sham|wt|wild.?type|normal"
    r"|healthy|baseline|pre|before|no|negative|non.?responders?",
    re.IGNORECASE,
)
_REPLICATE = re.compile(r"^rep(\b|_|licate)|lane|aliquot")


@design
def comparison(choice: Choice) -> Design:
    """Two groups: the controls are 0, and the targets 1."""
    variable, control, target = _question(choice)
    is_target = side_of(choice, variable, target) if target else _rest(choice, variable, control)
    is_control = side_of(choice, variable, control) if control else _rest(choice, variable, target)
    if (is_control & is_target).any():
        raise _overlap()
    names = (" or ".join(control) or "other", " or ".join(target) or "other")
    return grouped(choice, variable.name, names, [is_control, is_target])


def grouped(choice: Choice, variable: str, names: Sequence[str], sides: list[Flags]) -> Design:
    """A patient counts once in each group. Paired, they must be in all, and their samples stand
    together in the groups' order."""
    covariates, patients = covariates_of(choice, variable), choice.cohort.patient_numbers
    complete = is_complete(choice, covariates)
    members = [independent(choice, side & complete, covariates) for side in sides]
    for name, own in zip(names, members, strict=True):
        if not len(own):
            raise choice.lacks(
                f"no sample whose {variable} is {name!r} and that has {listed(covariates)}."
            )
    dropped = sum(counted(choice, side) for side in sides) - sum(map(len, members))
    places = np.concatenate(members)
    codes = np.full(len(patients), np.nan)
    codes[places] = np.repeat(np.arange(len(sides)), list(map(len, members)))
    if choice["paired"]:
        places = places[np.bincount(patients[places])[patients[places]] == len(sides)]
        if len(places) < 2 * len(sides):
            raise choice.lacks(
                "fewer than 2 patients with a sample in each group, so it cannot be paired."
            )
    else:
        places = np.sort(places)
    tested = (codes == np.arange(1, len(sides))[:, np.newaxis]).astype(float)
    places, terms, adjusted_for = arranged(choice, variable, tested, places, covariates)
    question = Question(variable, names, terms, adjusted_for, dropped)
    return Design(choice, choice["universe"] or "coding", places, codes[places], settings=question)


def is_usual(design: Design) -> bool:
    """Whether it is of all tumors and normals, for which the import stored what the genes say."""
    states = design.choice.cohort.samples["state"]
    usual = np.select([states == "tumor", states == "normal"], [1, 0], -1)
    turned = np.where(usual < 0, -1, 1 - usual)
    is_same = any(np.array_equal(design.sides, sides) for sides in (usual, turned))
    return is_same and design.settings.terms.is_plain


def _question(choice: Choice) -> tuple[Variable, list[str], list[str]]:
    """The variable, with labels, and the values of each side. None stand for all the rest."""
    variable = find_variable(choice, choice["group_by"])
    if variable.name == "state" and choice.cohort.is_experiment:
        raise choice.lacks(
            "no groups of its own. Name a column with group_by. "
            f"Its columns are: {choices('condition', _grouping_columns(choice))}."
        )
    control, target = choice["control"] or [], choice["target"] or []
    controls, targets = ({value.lower() for value in side} for side in (control, target))
    if controls & targets:
        raise _overlap()
    if not variable.labels or (
        variable.numbers is not None
        and not variable.is_mutation
        and controls | targets <= {"low", "high"}
    ):
        target = target or ["low" if "high" in controls else "high"]
        return _cut(choice, variable), control or ["high" if "low" in targets else "low"], target
    check_split_is_used(choice)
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
        values = values_of(choice, variable)
        control = [value for value in values if CONTROL.fullmatch(value)]
        if len(control) != 1 or len(values) != 2:
            raise UnknownError(
                f"Say which values of {variable.name} to compare, with target and control. "
                f"In cohort {choice.cohort.name!r} they are: {listed(values, 40)}."
            )
    rest = values_of(choice, variable, _has_none(variable, control + target))
    if len(rest) == 1:
        return variable, control or rest, target or rest
    return variable, control, target


def check_split_is_used(choice: Choice) -> None:
    is_needed = any(map(is_factor, choice["adjust_for"] or ()))
    if (
        ("group_by" in choice or "variable" in choice)
        and choice["split"] is not None
        and not is_needed
    ):
        raise unused_split(choice)


def values_of(choice: Choice, variable: Variable, among: Flags | bool = True) -> list[str]:
    """Those of the samples that would be compared."""
    assert variable.labels
    codes, names = spelled_alike(variable.labels)
    known = codes[compared(choice, variable, variable.is_known & among)]
    return [names[int(code)] for code in np.unique(known)]


def _grouping_columns(choice: Choice) -> list[str]:
    columns = (find_column(choice, name) for name in column_names(choice))
    return [own.name for own in columns if len(values_of(choice, own)) > 1]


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


def _has_none(variable: Variable, values: list[str]) -> Flags:
    is_named: Flags = np.any([_has(variable, value) for value in values], axis=0)
    return ~is_named


def _rest(choice: Choice, variable: Variable, values: list[str]) -> Flags:
    side = compared(choice, variable, variable.is_known & _has_none(variable, values))
    if not side.any():
        raise choice.lacks(f"no sample whose {variable.name} is other than {listed(values)}.")
    return side


def side_of(choice: Choice, variable: Variable, values: list[str]) -> Flags:
    """A value that no sample has is a mistake, even beside others. One of a list may be missing
    from a subset, or from one of several cohorts."""
    each = {value: _has(variable, value) for value in values}
    side: Flags = np.any([compared(choice, variable, has) for has in each.values()], axis=0)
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
            + choice.among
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


def compared(choice: Choice, variable: Variable, has: Flags) -> Flags:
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


def independent(choice: Choice, side: Flags, covariates: Covariates) -> Ints:
    """One sample of each patient; but in an experiment all, if the patient is in the model.

    An experiment's samples that differ in their design are no repeats, and none is picked.
    """
    places, patients = np.flatnonzero(side), choice.cohort.patient_numbers
    if not choice.cohort.is_experiment or len(set(patients[places].tolist())) == len(places):
        return _one_each(choice, side)

    def kinds(*columns: Floats | Ints) -> int:
        return len(set(zip(*(np.nan_to_num(own[places], nan=-1) for own in columns), strict=True)))

    codes = (own.codes for own in covariates.values() if isinstance(own, Labels))
    if not choice["paired"] and any(
        kinds(own) == kinds(patients) == kinds(own, patients) for own in codes
    ):
        return places
    for name in column_names(choice):
        labels = find_column(choice, name).labels
        assert labels
        is_of_design = 2 * len(labels.names) <= len(patients) and not _REPLICATE.search(name)
        if is_of_design and kinds(labels.codes, patients) > kinds(patients):
            raise choice.lacks(
                f"donors with several samples in a group, which differ in {name}. To use them all, "
                f"give adjust_for := ['patient', '{name}'] and no pairs. Or choose with samples."
            )
    return _one_each(choice, side)


def counted(choice: Choice, side: Flags) -> int:
    """How many samples one would expect in a group: an experiment's all, and else one a patient."""
    patients = choice.cohort.patient_numbers[side].tolist()
    return len(patients if choice.cohort.is_experiment else set(patients))


def _one_each(choice: Choice, side: Flags) -> Ints:
    """Each patient's first tumor on this side, or else first sample."""
    places = np.flatnonzero(side)
    places = places[np.argsort(~_is_tumor(choice)[places], kind="stable")]
    return places[np.unique(choice.cohort.patient_numbers[places], return_index=True)[1]]
