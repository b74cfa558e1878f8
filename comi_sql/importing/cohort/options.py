"""The choices of an import, beside its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ...errors import ComiError, listed
from ..readers.matrix import Request

_CLINICAL = (
    *("sample_column", "patient_column", "sheet", "experiment", "disease", "rename"),
    "keep_calls",
    *("time", "event", "time_unit", "event_value", "endpoint", "start", "end", "date_order"),
)
_OF_VALUES = ("unit", "logged", "log_base", "samples_in_rows", "value_column")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each is the command-line option of the same name; docs/importing.md describes them.

    Once an import has checked them, `unit` is in lower case and `endpoint` in capitals.
    """

    unit: str | None = None
    logged: bool | None = None
    log_base: str | int | None = None
    samples_in_rows: bool = False
    value_column: str | None = None
    protein_coding: bool = False
    sheet: str | Sequence[str] = ()
    bulk: bool = False
    keep_calls: str | Sequence[str] = ()
    disease: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)

    sample_column: str | None = None
    patient_column: str | None = None
    state_column: str | None = None
    states: Mapping[str, str] = field(default_factory=dict)
    tumor_states: str | Sequence[str] = ()
    all_tumors: bool = False
    experiment: bool = False

    time: str | None = None
    event: str | None = None
    time_unit: str | None = None
    event_value: str | Sequence[str] = ()
    endpoint: str = "OS"
    start: str | None = None
    end: str | Sequence[str] = ()
    date_order: str | None = None

    def request(self, scratch: Path, **more: Any) -> Request:
        """The options that a reader needs. `more` sets the request's other fields."""
        return Request(
            scratch,
            self.unit,
            self.value_column,
            self.sample_column,
            self.samples_in_rows,
            is_bulk=self.bulk,
            **more,
        )


def make_options(given: dict[str, Any], *, is_update: bool, has_values: bool) -> Options:
    names = [each.name for each in fields(Options)]
    if unknown := sorted(given.keys() - names):
        raise ComiError(f"There is no option {listed(unknown)}. They are: {listed(names, 40)}.")
    if not isinstance(given.get("states", {}), Mapping):
        raise ComiError("states maps words to states, as in {'biopsy': 'tumor'}.")
    if not isinstance(given.get("rename", {}), Mapping):
        raise ComiError("rename maps columns to their new names, as in {'er_status': 'ER'}.")
    allowed = _CLINICAL + _OF_VALUES if has_values else _CLINICAL
    if is_update and (refused := [name for name in given if given[name] and name not in allowed]):
        raise ComiError(f"{listed(refused)} cannot change without --expression and --replace.")
    return Options(**given)


def as_list(value: object) -> list[str]:
    """The value of an option that takes one value or many, as a list of text."""
    return [str(item) for item in value] if isinstance(value, list | tuple | set) else [str(value)]
