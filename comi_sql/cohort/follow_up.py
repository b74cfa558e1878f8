"""Finding a table's survival columns, and reading each row's time and event."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import ComiError, listed
from ..readers.numbers import Numbers
from ..readers.table import Table, key
from .events import has_event_words, read_events
from .options import Options, several
from .report import Report

_DAYS_PER_MONTH = 30.4375
_MONTHS_PER = {"days": 1 / _DAYS_PER_MONTH, "weeks": 7 / _DAYS_PER_MONTH, "months": 1, "years": 12}
_ENDPOINTS = ("OS", "DSS", "PFI", "PFS", "DFI", "DFS", "RFS", "EFS")

_LONG_NAMES = {
    "OS": ("overall_survival",),
    "DFS": ("disease_free",),
    "PFS": ("progress_free_survival", "progression_free", "progression_free_survival"),
}
_MOST_MONTHS = 1200

NO_TIME, NO_STATUS = "no follow-up time", "no event status"
NEGATIVE, CONTRADICTORY = "negative follow-up time", "contradictory follow-up"


class FollowUp(NamedTuple):
    months: float
    event: int


# A row's follow-up, or the reason why it has none.
Outcome = FollowUp | str


def check_time_unit(unit: str | None) -> None:
    if unit is not None and _unit_in(unit) is None:
        raise ComiError(f"--time-unit must be one of {listed(_MONTHS_PER)}, not {unit!r}.")


def read_outcomes(
    table: Table, options: Options, is_tcga: bool, report: Report
) -> dict[str, list[Outcome]]:
    """For each endpoint that the table has, the outcome of each row. Says which columns it read."""
    outcomes, sources = {}, []
    chosen, event_values = options.endpoint.upper(), several(options.event_value)
    for endpoint, (time, event) in _find_columns(table, options).items():
        try:
            events = read_events(table, event, endpoint, event_values * (endpoint == chosen))
        except ComiError:
            if endpoint == chosen or not event_values:
                raise
            report.notes.append(
                f"{endpoint} was not read: --event-value is for {chosen}. Add it afterwards, with "
                f"--endpoint {endpoint} and its own --event-value."
            )
            continue
        unit = _time_unit(table, time, endpoint, options, is_tcga)
        outcomes[endpoint] = list(map(_outcome, _months(table, time, unit), events))
        sources.append(f"{endpoint} from {time} ({unit}) and {event}")
    if "OS" not in outcomes and (columns := _vital_columns(table)):
        events = read_events(table, columns[0], "OS", event_values * (chosen == "OS"))
        death, contact = (_months(table, name, "days") for name in columns[1:])
        outcomes = {"OS": list(map(_vital_outcome, events, death, contact)), **outcomes}
        sources.insert(0, f"OS from {', '.join(columns)}")
    if sources:
        report.notes.append(f"{table.name} gave {'; '.join(sources)}.")
    return outcomes


def check_whole_pairs(table: Table, endpoints: Iterable[str], options: Options) -> None:
    """A correction of a time or a status alone would change its column, and not the follow-up."""
    for endpoint in set(endpoints) - _find_columns(table, options).keys():
        if lone := next(filter(None, _own_columns(table, endpoint)), None):
            raise ComiError(
                f"{table.name} has {lone!r} without its pair. To change {endpoint}, give both the "
                "time and the status."
            )


def _own_columns(table: Table, endpoint: str) -> tuple[str | None, str | None]:
    """The time and event columns that are named after the endpoint."""
    stems = [key(endpoint), *_LONG_NAMES.get(endpoint, ())]
    times = (f"{stem}_{unit}" for stem in stems for unit in (*_MONTHS_PER, "time"))
    events = (f"{stem}_{word}" for stem in stems for word in ("status", "event", "ind"))
    return table.find(*times, f"{stems[0]}time"), table.find(*events, stems[0])


def _find_columns(table: Table, options: Options) -> dict[str, tuple[str, str]]:
    """Each endpoint's time and event columns."""
    chosen = options.endpoint.upper()
    own = {endpoint: _own_columns(table, endpoint) for endpoint in (*_ENDPOINTS, chosen)}
    named = [name and table.named(name) for name in (options.time, options.event)]
    if any(named):
        time, event = (given or usual for given, usual in zip(named, own[chosen], strict=True))
        # One of the user's columns is never paired with a column that they did not name.
        if not (time and event and (all(named) or (time, event) == own[chosen])):
            raise ComiError(
                f"{table.name}: give both --time and --event, from its columns "
                f"{listed(table.columns, 40)}."
            )
        for endpoint, columns in own.items():
            if endpoint != chosen and time == columns[0]:
                raise ComiError(f"{time!r} is not {chosen}. Add --endpoint {endpoint}.")
        own[chosen] = time, event
    elif options.time or options.event:
        del own[chosen]
    elif not any(own[chosen]):
        time, event = (
            table.find("months", "days", "time"),
            table.find("event", "status", "vital_status"),
        )
        # A lab's "time" and "status" may be about something else than survival.
        if event and (key(event) != "status" or has_event_words(table.columns[event])):
            own[chosen] = time, event
    return {endpoint: (time, event) for endpoint, (time, event) in own.items() if time and event}


def _vital_columns(table: Table) -> tuple[str, str, str] | None:
    """The GDC's and Firehose's way: vital status, days to death, and days to last follow-up."""

    def find(*names: str) -> str | None:
        forms = ("{}", "demographic_{}", "diagnoses_{}", "{}_demographic", "{}_diagnoses")
        return table.find(*(form.format(name) for name in names for form in forms))

    status, death = find("vital_status"), find("days_to_death")
    contact = find("days_to_last_follow_up", "days_to_last_followup")
    return (status, death, contact) if status and death and contact else None


def _unit_in(text: str) -> str | None:
    words = {word.rstrip("s") + "s" for word in re.sub(r"\d_?[a-z]+", "", key(text)).split("_")}
    return next((unit for unit in _MONTHS_PER if unit in words), None)


def _time_unit(table: Table, column: str, endpoint: str, options: Options, is_tcga: bool) -> str:
    given = _unit_in(options.time_unit or "")
    stated = _unit_in(column)
    if unit_column := table.find(f"{key(endpoint)}_unit"):
        units = set(filter(None, map(_unit_in, table.columns[unit_column])))
        stated = stated or (units.pop() if len(units) == 1 else None)
    if given and stated and given != stated and endpoint == options.endpoint.upper():
        raise ComiError(f"--time-unit is {given}, but {table.name} has {column!r} in {stated}.")
    # Xena and the TCGA-CDR workbook call it OS.time, and count days.
    usual = (
        "days" if is_tcga and column == f"{endpoint}.time" and _count_days(table, column) else None
    )
    if (unit := stated or given or usual) is None:
        raise ComiError(
            f"{table.name}: the unit of column {column!r} is not known. "
            f"Give --time-unit, one of {listed(_MONTHS_PER)}."
        )
    return unit


def _count_days(table: Table, column: str) -> bool:
    """Whole numbers, some beyond anyone's follow-up in months: not converted by the user."""
    times = [time for time in _times(table, column) if not math.isnan(time)]
    return not times or (all(time % 1 == 0 for time in times) and max(times) > 370)


def _times(table: Table, column: str) -> list[float]:
    numbers = Numbers(f"{table.name}, column {column!r}", table.separator)
    values = numbers.parse_cells(table.columns[column], lambda row: table.place(row, column))
    return [float(value) for value in values]


def _months(table: Table, column: str, unit: str) -> list[float]:
    months = [time * _MONTHS_PER[unit] for time in _times(table, column)]
    if row := next((i for i, time in enumerate(months, 1) if time > _MOST_MONTHS), 0):
        raise ComiError(
            f"{table.place(row - 1, column)}: {table.columns[column][row - 1]} {unit} is over a "
            "hundred years. Check the column's unit, and leave a missing time blank."
        )
    return months


def _outcome(months: float, event: int | None) -> Outcome:
    if math.isnan(months):
        return NO_TIME
    if event is None:
        return NO_STATUS
    return NEGATIVE if months < 0 else FollowUp(months, event)


def _vital_outcome(event: int | None, death: float, contact: float) -> Outcome:
    if event == 0 and not math.isnan(death):
        return CONTRADICTORY
    if event is None:
        return NO_STATUS
    return _outcome(death if event else contact, event)


def combine(outcomes: list[Outcome]) -> Outcome:
    """One outcome from a patient's rows: those that have one must agree."""
    usable = {outcome for outcome in outcomes if isinstance(outcome, FollowUp)}
    if len(usable) > 1 or CONTRADICTORY in outcomes:
        return CONTRADICTORY
    return usable.pop() if usable else min(map(str, outcomes))
