"""Finding a table's survival columns, and reading each row's time and event."""

import math
import re
from typing import NamedTuple

from ..errors import ComiError, listed
from ..readers.numbers import Numbers, is_missing_number, is_number
from ..readers.table import Table, key
from .options import Options, several

_DAYS_PER_MONTH = 30.4375
_MONTHS_PER = {"days": 1 / _DAYS_PER_MONTH, "weeks": 7 / _DAYS_PER_MONTH, "months": 1, "years": 12}
_ENDPOINTS = ("OS", "DSS", "PFI", "PFS", "DFI", "DFS", "RFS", "EFS")

_EVENT_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "y", "dead", "deceased", "died", "death", "event"), 1),
    **dict.fromkeys(("0", "false", "no", "n", "alive", "living", "censored", "censor"), 0),
}
# Vital status says nothing of whether these endpoints' own event took place.
_RELAPSE_WORDS = {
    **dict.fromkeys(("recurred", "progressed", "recurred/progressed", "progression"), 1),
    **dict.fromkeys(("diseasefree", "disease free", "disease-free"), 0),
}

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


def read_outcomes(table: Table, options: Options, is_tcga: bool) -> dict[str, list[Outcome]]:
    """For each endpoint that the table has, the outcome of each row."""
    outcomes = {}
    for endpoint, (time, event) in _find_columns(table, options).items():
        is_chosen = endpoint == options.endpoint.upper()
        scale = _MONTHS_PER[_time_unit(table, time, endpoint, options, is_tcga)]
        events = _events(table, event, endpoint, several(options.event_value), is_chosen)
        months = [value * scale for value in _times(table, time)]
        outcomes[endpoint] = list(map(_outcome, months, events))
    if "OS" not in outcomes and (columns := _vital_columns(table)):
        events = _events(table, columns[0], "OS", several(options.event_value), True)
        death, contact = (_times(table, name) for name in columns[1:])
        outcomes = {"OS": list(map(_vital_outcome, events, death, contact)), **outcomes}
    return outcomes


def _find_columns(table: Table, options: Options) -> dict[str, tuple[str, str]]:
    """Each endpoint's time and event columns."""
    found = {}
    chosen = options.endpoint.upper()
    for endpoint in dict.fromkeys((*_ENDPOINTS, chosen)):
        stem = key(endpoint)
        time = table.find(*(f"{stem}_{unit}" for unit in (*_MONTHS_PER, "time")), f"{stem}time")
        event = table.find(f"{stem}_status", f"{stem}_event", f"{stem}_ind", stem)
        if endpoint == chosen:
            time = table.named(options.time) if options.time else time
            event = table.named(options.event) if options.event else event
            if (options.time and time) or (options.event and event):
                event = event or table.find("event", "status", "vital_status")
                if not (time and event):
                    raise ComiError(
                        f"{table.name}: give both --time and --event, from its columns "
                        f"{listed(table.columns, 40)}."
                    )
        if time and event:
            found[endpoint] = time, event
    time, event = table.find(*_MONTHS_PER, "time"), table.find("event", "status", "vital_status")
    if found or options.time or options.event or not (time and event):
        return found
    # A lab's "time" and "status" may be about something else than survival.
    is_survival = set(map(_word, table.columns[event])) & _EVENT_WORDS.keys()
    return {chosen: (time, event)} if is_survival or key(event) != "status" else {}


def _vital_columns(table: Table) -> tuple[str, str, str] | None:
    """The GDC's and Firehose's way: vital status, days to death, and days to last follow-up."""

    def find(*names: str) -> str | None:
        forms = ("{}", "demographic_{}", "diagnoses_{}", "{}_demographic", "{}_diagnoses")
        return table.find(*(form.format(name) for name in names for form in forms))

    status, death = find("vital_status"), find("days_to_death")
    contact = find("days_to_last_follow_up", "days_to_last_followup")
    return (status, death, contact) if status and death and contact else None


def _unit_in(text: str) -> str | None:
    words = {word.rstrip("s") + "s" for word in key(text).split("_")}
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


def _word(cell: str) -> str:
    return f"{float(cell.replace(',', '.')):g}" if is_number(cell) else cell.casefold()


def _events(
    table: Table, column: str, endpoint: str, event_values: list[str], is_chosen: bool
) -> list[int | None]:
    """`--event-value` decides for the chosen endpoint, and for others whose words are unknown."""
    cells = table.columns[column]
    words = {cell: _word(cell) for cell in dict.fromkeys(cells) if not is_missing_number(cell)}
    vocabulary = _EVENT_WORDS if endpoint in ("OS", "DSS") else _EVENT_WORDS | _RELAPSE_WORDS
    # cBioPortal writes 1:DECEASED.
    codes = {c: vocabulary.get(re.sub(r"^([01]) ?:.*", r"\1", word)) for c, word in words.items()}
    # In a column called "censored" or "alive", 1 or yes may mean that there was no event.
    is_reversible = re.search("cens|alive|living", key(column)) and any(
        word in ("0", "1", "true", "false", "yes", "no", "y", "n") for word in words.values()
    )
    is_understood = None not in codes.values() and not is_reversible

    if event_values and (is_chosen or not is_understood):
        wanted = set(map(_word, event_values))
        if is_chosen and not wanted <= set(words.values()):
            raise ComiError(
                f"--event-value {listed(event_values)} is not in column {column!r} of "
                f"{table.name}, which has {listed(words)}."
            )
        if wanted & set(words.values()):
            return [int(words[cell] in wanted) if cell in words else None for cell in cells]
    if not is_understood:
        odd = next((cell for cell, code in codes.items() if code is None), next(iter(words)))
        raise ComiError(
            f"{table.place(cells.index(odd), column)}: which of {listed(sorted(words))} is the "
            "event? Say with --event-value; the others then count as censored."
        )
    return [codes.get(cell) for cell in cells]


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
    return _outcome((death if event else contact) * _MONTHS_PER["days"], event)


def combine(outcomes: list[Outcome]) -> Outcome:
    """One outcome from a patient's rows: those that have one must agree."""
    usable = {outcome for outcome in outcomes if isinstance(outcome, FollowUp)}
    if len(usable) > 1 or CONTRADICTORY in outcomes:
        return CONTRADICTORY
    return usable.pop() if usable else min(map(str, outcomes))
