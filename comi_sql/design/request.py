"""A request: one cohort, with an analysis's arguments and the samples that they leave."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..errors import ComiError
from ..numerics.arrays import Flags, Ints
from . import parameters
from .assay import Assay
from .cohort import Cohort, Texts
from .cohort_errors import InsufficientDataError, UnknownError
from .parameters import ALL_COHORTS, ID_LISTS, Parameter

if TYPE_CHECKING:
    from .resolver import Study

Result = TypeVar("Result")
Value = TypeVar("Value")


# The parameters that choose samples, whatever the question is.
_CHOOSING_SAMPLES = (parameters.COHORT_NAME, *parameters.SAMPLE_CHOICE, parameters.SUBJECT)
# If one of these is given and no cohort can answer, the question is at fault.
_NAMING_SAMPLES = (
    *parameters.TWO_GROUPS,
    *parameters.MODEL,
    *parameters.SAMPLING,
    parameters.LEVELS,
    parameters.PAIRED,
    parameters.SUBSET,
    parameters.SAMPLES,
    parameters.VARIABLES,
    parameters.TEST,
)


class CohortRequest:
    """One cohort's share of a call of an analysis.

    `request[parameters.HORIZON]` is an argument, checked. If the analysis has no such parameter, it
    is the parameter's default, so that designs can serve analyses with fewer parameters.
    """

    def __init__(self, study: "Study", arguments_key: str, cohort: Cohort) -> None:
        self.study = study
        self.arguments_key = arguments_key
        self.cohort = cohort
        self.key = f"{study.key}/{arguments_key}/{cohort.name}"
        self.has_passed_over = False
        self._arguments = study.arguments(arguments_key)
        self._cached: dict[Callable[..., Any], Any] = {}

    def __getitem__(self, parameter: Parameter[Value]) -> Value:
        if parameter.name not in self._arguments:
            return parameter.checked_default
        argument: Value = self._arguments[parameter.name]
        return argument

    def __contains__(self, parameter: Parameter[Any]) -> bool:
        return parameter.name in self._arguments

    def is_given(self, parameter: Parameter[Any]) -> bool:
        """Whether an argument differs from the parameter's declared default."""
        return bool(self[parameter] != parameter.checked_default)

    @property
    def is_among_many(self) -> bool:
        return bool(self._arguments.get("cohort_name", ALL_COHORTS) == ALL_COHORTS)

    @property
    def assay(self) -> Assay:
        return self.cohort.assay(self[parameters.ASSAY])

    def with_arguments(self, **changes: Any) -> "CohortRequest":
        """The same request with some other arguments."""
        return self.study.request(
            self.study.with_arguments(self.arguments_key, changes), self.cohort.name
        )

    def with_only(self, *kept: Parameter[Any], **changes: Any) -> "CohortRequest":
        """The request with only the `kept` arguments and those that choose the samples.

        All requests that agree in these then share what it has `cached`.
        """
        names = [parameter.name for parameter in (*_CHOOSING_SAMPLES, *kept)]
        arguments_key = self.study.with_arguments(self.arguments_key, changes, only=names)
        return self.study.request(arguments_key, self.cohort.name)

    def cached(self, make: Callable[["CohortRequest"], Result]) -> Result:
        """The result of `make` for this request, which is computed only once."""
        if make not in self._cached:
            self._cached.setdefault(make, make(self))
        result: Result = self._cached[make]
        return result

    def unless_insufficient(self, make: Callable[["CohortRequest"], Result]) -> Result | None:
        """The result of `make`, or None for a cohort without the data that was not named."""
        try:
            return make(self)
        except InsufficientDataError as error:
            if not self.is_among_many:
                raise
            may_be_mistaken = isinstance(error, UnknownError) or any(
                map(self.is_given, _NAMING_SAMPLES)
            )
            if may_be_mistaken and not self.holds_elsewhere(lambda other: make(other) or True):
                raise ComiError(str(error)) from None
            self.has_passed_over = True
            return None

    def holds_elsewhere(self, holds: Callable[["CohortRequest"], object]) -> bool:
        """Whether a condition holds in another of the cohorts that are asked for."""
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
            if (ids := set(self[parameters.PARAMETERS[name]])) != {everyone}:
                is_chosen &= [each in ids or f"{cohort}/{each}" in ids for each in samples[kind]]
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
            is_original = (patients == patients[place]) & (states == state)
            if is_original.any() and not self.is_chosen[is_original].any():
                states[place] = state
        return states

    def sample_index(self, *states: str) -> Ints:
        """The positions of the chosen samples of these states.

        In an experiment, each patient's first sample takes the place of a tumor.
        """
        if self.cohort.is_experiment and "tumor" in states:
            chosen = np.flatnonzero(self.is_chosen)
            firsts = np.unique(self.cohort.patient_numbers[chosen], return_index=True)[1]
            return np.sort(chosen[firsts])
        is_wanted = np.any([self.states == state for state in states], axis=0)
        return np.flatnonzero(self.is_chosen & is_wanted)

    @property
    def among(self) -> str:
        """The words that end a message, if only some of the cohort's samples count."""
        if np.isnan(self.assay.factors).any():
            return f" among those that have {self.assay.name}"
        return "" if self.is_chosen.all() else " among those of the subset"

    def lacks(self, what: str) -> InsufficientDataError:
        """The error that says "Cohort 'X' has", and then `what`."""
        return InsufficientDataError(f"Cohort {self.cohort.name!r} has {what}")
