"""A choice: one cohort, with an analysis's arguments and the samples that they leave."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from ..errors import ComiError
from ..numerics.arrays import Flags, Ints
from .assay import Assay
from .cohort import Cohort, Texts
from .cohort_errors import InsufficientDataError, UnknownError
from .parameters import ALL_COHORTS, ID_LISTS, PARAMETERS, Parameter

if TYPE_CHECKING:
    from .resolver import Study

Made = TypeVar("Made")
Value = TypeVar("Value")


# If one of these is given and no cohort can answer, the question is at fault.
_WHO = (
    *("group_by", "control", "target", "levels", "paired", "adjust_for", "stratify_by"),
    *("subset", "samples", "variables", "test", "batch", "subject"),
)
_OF_SAMPLES = ("cohort_name", "subset", "samples", "variables", "assay", "subject")


def _name(parameter: Parameter[Any] | str) -> str:
    return parameter if isinstance(parameter, str) else parameter.name


def _default(name: str) -> Any:
    return PARAMETERS[name].rule.check(name, PARAMETERS[name].default)


class CohortRequest:
    """`choice["horizon"]` is an argument, checked; or the default, if the analysis has no such."""

    def __init__(self, study: "Study", arguments_key: str, cohort: Cohort) -> None:
        self.study, self.arguments_key, self.cohort = study, arguments_key, cohort
        self.key = f"{study.key}/{arguments_key}/{cohort.name}"
        self.has_passed_over = False
        self._arguments = study.arguments(arguments_key)
        self._cached: dict[Callable[..., Any], Any] = {}

    @overload
    def __getitem__(self, parameter: Parameter[Value]) -> Value: ...
    @overload
    def __getitem__(self, parameter: str) -> Any: ...
    def __getitem__(self, parameter: Parameter[Any] | str) -> Any:
        name = _name(parameter)
        return self._arguments[name] if name in self._arguments else _default(name)

    def __contains__(self, parameter: Parameter[Any] | str) -> bool:
        return _name(parameter) in self._arguments

    def is_given(self, parameter: Parameter[Any] | str) -> bool:
        """Whether an argument differs from the parameter's declared default."""
        return bool(self[parameter] != _default(_name(parameter)))

    @property
    def is_among_many(self) -> bool:
        return bool(self._arguments.get("cohort_name", ALL_COHORTS) == ALL_COHORTS)

    @property
    def assay(self) -> Assay:
        return self.cohort.assay(self["assay"])

    def with_arguments(self, **changes: Any) -> "CohortRequest":
        return self.study.request(
            self.study.with_arguments(self.arguments_key, changes), self.cohort.name
        )

    def with_only(self, *names: str, **changes: Any) -> "CohortRequest":
        """With only these arguments and those that choose the samples, so that the many questions
        which agree in them share what is made."""
        arguments_key = self.study.with_arguments(
            self.arguments_key, changes, only=(*_OF_SAMPLES, *names)
        )
        return self.study.request(arguments_key, self.cohort.name)

    def cached(self, make: Callable[["CohortRequest"], Made]) -> Made:
        """What `make` gives for this choice, which it is asked only once."""
        if make not in self._cached:
            self._cached.setdefault(make, make(self))
        made: Made = self._cached[make]
        return made

    def unless_insufficient(self, make: Callable[["CohortRequest"], Made]) -> Made | None:
        """A cohort that lacks the data is an error if it was asked for by name, and else None."""
        try:
            return make(self)
        except InsufficientDataError as error:
            if not self.is_among_many:
                raise
            is_own = isinstance(error, UnknownError) or any(map(self.is_given, _WHO))
            if is_own and not self.holds_elsewhere(lambda other: make(other) or True):
                raise ComiError(str(error)) from None
            self.has_passed_over = True
            return None

    def holds_elsewhere(self, holds: Callable[["CohortRequest"], object]) -> bool:
        """Whether it does in another cohort that is asked for."""
        for name in self.study.cohorts_of(self._arguments):
            if name not in (self.cohort.name, *self.study.faults):
                with suppress(InsufficientDataError):
                    if holds(self.study.request(self.arguments_key, name)):
                        return True
        return False

    @cached_property
    def is_chosen(self) -> Flags:
        """Whether each sample has the assay, and is left by `subset` and `samples`."""
        samples, cohort = self.cohort.samples, self.cohort.name
        is_chosen = ~np.isnan(self.assay.factors)
        for name, kind, everyone in ID_LISTS:
            if (ids := set(self[name])) != {everyone}:
                is_chosen &= [own in ids or f"{cohort}/{own}" in ids for own in samples[kind]]
                if not is_chosen.any():
                    raise InsufficientDataError(
                        f"No {kind} of {name} is left in cohort {cohort!r}."
                    )
        return is_chosen

    @cached_property
    def states(self) -> Texts:
        """Each sample's state, where a repeat stands in for a sample that `samples` left out."""
        stored, patients = self.cohort.samples, self.cohort.patient_numbers
        states = stored["state"].copy()
        for place in np.flatnonzero(self.is_chosen & (states == "repeat")):
            state = stored["original_state"][place]
            own = (patients == patients[place]) & (states == state)
            if own.any() and not self.is_chosen[own].any():
                states[place] = state
        return states

    def sample_index(self, *states: str) -> Ints:
        """Where the chosen samples of these states are. In an experiment, each patient's first
        sample takes the place of a tumor."""
        if self.cohort.is_experiment and "tumor" in states:
            chosen = np.flatnonzero(self.is_chosen)
            firsts = np.unique(self.cohort.patient_numbers[chosen], return_index=True)[1]
            return np.sort(chosen[firsts])
        is_wanted = np.any([self.states == state for state in states], axis=0)
        return np.flatnonzero(self.is_chosen & is_wanted)

    @property
    def among(self) -> str:
        """For a message, if only some of the cohort's samples count."""
        if np.isnan(self.assay.factors).any():
            return f" among those that have {self.assay.name}"
        return "" if self.is_chosen.all() else " among those of the subset"

    def lacks(self, what: str) -> InsufficientDataError:
        return InsufficientDataError(f"Cohort {self.cohort.name!r} has {what}")
