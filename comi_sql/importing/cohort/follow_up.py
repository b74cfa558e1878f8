"""From a table's rows to one follow-up for each patient and endpoint."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ...errors import ComiError, listed
from ..readers.numbers import is_missing_number
from ..readers.table import Table
from .dates import read_days
from .endpoints import SurvivalColumns, find_columns, row_endpoints, survival_date_columns
from .events import DEATHS, has_event_values, read_events
from .options import Options, as_list
from .report import Report
from .times import DAYS_PER_MONTH, read_months, time_unit, too_long

NO_TIME = "no follow-up time"
NO_STATUS = "no event status"
NEGATIVE = "negative follow-up time"
CONTRADICTORY = "contradictory follow-up"


class FollowUp(NamedTuple):
    months: float
    event: int


# A patient's follow-up, or the reason why there is none.
Outcome = FollowUp | str
# The numbers of each patient's rows.
Rows = dict[str, list[int]]


class _Visit(NamedTuple):
    """The time and status in one row of a table. `months` is NaN if the row has no time."""

    months: float
    event: int | None
    is_contradictory: bool = False


class _EndpointData(NamedTuple):
    """The rows and columns that hold one endpoint."""

    endpoint: str
    table: Table
    rows: Rows
    columns: SurvivalColumns


def read_outcomes(
    table: Table, rows: Rows, options: Options, report: Report
) -> dict[str, dict[str, Outcome]]:
    """Each patient's outcome, for each endpoint that the table has. A note names the columns."""
    outcomes = {}
    sources = []
    endpoints = list(_split_by_endpoint(table, rows, options))
    values = as_list(options.event_value)
    with_event_values = _endpoints_of_event_values(endpoints, options) if values else []
    for data in endpoints:
        try:
            event_values = values if data.endpoint in with_event_values else []
            events = _events(data, event_values, options, report)
        except ComiError:
            if event_values or not values:
                raise
            report.notes.append(
                f"{data.endpoint} was not read: --event-value is for {with_event_values[0]}. "
                f"Add it afterwards, with --endpoint {data.endpoint} and its own --event-value."
            )
            continue
        visits, source = _visits(data, events, options)
        outcomes[data.endpoint] = _outcomes(data, visits, report)
        sources.append(f"{data.endpoint} from {source}")

    is_requested = options.time or options.end or options.endpoint != "OS"
    if not (endpoints or is_requested) and (columns := survival_date_columns(table)):
        # No option names these dates, so a fault in them does not stop the import.
        try:
            data = _EndpointData("OS", table, rows, columns)
            visits, source = _visits(data, _events(data, values, options, report), options)
            outcomes["OS"] = _outcomes(data, visits, report)
            sources.append(f"OS from {source}")
        except ComiError as error:
            report.notes.append(f"OS was not read from the dates. {error}")
    if sources:
        report.notes.append(f"{table.name} gave {'; '.join(sources)}.")
    return outcomes


def _split_by_endpoint(table: Table, rows: Rows, options: Options) -> Iterator[_EndpointData]:
    """Split a table by endpoint, whether each endpoint has columns or rows to itself."""
    for endpoint, columns in find_columns(table, options).items():
        is_chosen = endpoint == options.endpoint
        names = row_endpoints(table, columns) if is_chosen else None
        if names is None or (len(set(names)) == 1 and endpoint != "OS"):
            yield _EndpointData(endpoint, table, rows, columns)
            continue
        for name in dict.fromkeys(filter(None, names)):
            taken = [row for row, row_endpoint in enumerate(names) if row_endpoint == name]
            new_row = {row: i for i, row in enumerate(taken)}
            taken_rows = {
                patient: kept
                for patient, old_rows in rows.items()
                if (kept := [new_row[row] for row in old_rows if row in new_row])
            }
            yield _EndpointData(name, table.take(taken), taken_rows, columns)


def _endpoints_of_event_values(endpoints: list[_EndpointData], options: Options) -> list[str]:
    """The endpoints that --event-value applies to: --endpoint's, or else those that have the
    value."""
    chosen = options.endpoint
    values = as_list(options.event_value)
    preferred = [data for data in endpoints if data.endpoint == chosen] or endpoints[:1]
    with_values = [
        data
        for data in endpoints
        if data.columns.status and has_event_values(data.table.columns[data.columns.status], values)
    ]
    if preferred and any(data is preferred[0] for data in with_values):
        with_values = [
            data for data in endpoints if data.columns.status == preferred[0].columns.status
        ]
    return [data.endpoint for data in with_values] or [chosen]


def _events(
    data: _EndpointData, values: list[str], options: Options, report: Report
) -> list[int | None]:
    """Each row's event indicator. Without a status column, a row with an event's date has one."""
    table = data.table
    status = data.columns.status
    if status is None:
        cells = zip(*(table.columns[name] for name in data.columns.times), strict=True)
        return [int(not all(map(is_missing_number, event_times))) for event_times in cells]
    is_chosen = data.endpoint == options.endpoint
    return read_events(table, status, data.endpoint, values, is_chosen, report)


def _visits(
    data: _EndpointData, events: list[int | None], options: Options
) -> tuple[list[_Visit], str]:
    """Each row's visit, and a phrase for the report that names the columns that were read."""
    table = data.table
    columns = data.columns
    names = (*columns.times, *columns.contacts)
    if columns.start:
        months = _months_since_start(data, columns.start, names, options)
        source = f"{columns.start} to {' or '.join(names)}"
        if columns.status:
            source += f", and {columns.status}"
    elif columns.contacts:
        months = [read_months(table, name, "days") for name in names]
        source = ", ".join([str(columns.status), *names])
    else:
        unit = time_unit(table, names[0], data.endpoint, options)
        months = [read_months(table, names[0], unit)]
        source = f"{names[0]} ({unit}) and {columns.status}"

    visits = []
    n_times = len(columns.times)
    for event, row_months in zip(events, zip(*months, strict=True), strict=True):
        times = [time for time in row_months[:n_times] if not math.isnan(time)]
        contacts = [time for time in row_months[n_times:] if not math.isnan(time)]
        if not columns.contacts:
            visits.append(_Visit(max(times, default=math.nan), event))
        elif event:
            visits.append(_Visit(min(times, default=math.nan), event))
        else:
            is_contradictory = event == 0 and bool(times)
            visits.append(_Visit(max(contacts, default=math.nan), event, is_contradictory))
    return visits, source


def _months_since_start(
    data: _EndpointData, start: str, ends: tuple[str, ...], options: Options
) -> list[list[float]]:
    """For each column of end dates, every row's months since its patient's start date.

    The start need only be on one of the patient's rows.
    """
    table = data.table
    days = read_days(table, (start, *ends), options.date_order)
    starts = [math.nan] * len(table)
    for patient, patient_rows in data.rows.items():
        known = {
            days[cell]: cell for row in patient_rows if (cell := table.columns[start][row]) in days
        }
        if len(known) > 1:
            raise ComiError(
                f"{table.location(patient_rows[-1], start)}: patient {patient!r} has several "
                f"starts, {listed(known.values())}. Keep one."
            )
        for row in patient_rows:
            starts[row] = next(iter(known), math.nan)
    months = []
    for name in ends:
        pairs = zip(table.columns[name], starts, strict=True)
        months.append([(days.get(cell, math.nan) - day) / DAYS_PER_MONTH for cell, day in pairs])
        if (late := too_long(months[-1])) is not None:
            raise ComiError(f"{table.location(late, name)}: over a hundred years after the start.")
    return months


def _outcomes(data: _EndpointData, visits: list[_Visit], report: Report) -> dict[str, Outcome]:
    """Combine each patient's visits into one outcome, and note what looks doubtful."""
    visits_by_patient = {
        patient: [visits[row] for row in rows] for patient, rows in data.rows.items()
    }
    is_death = data.endpoint in DEATHS
    outcomes = {
        patient: _combine(history, is_death) for patient, history in visits_by_patient.items()
    }
    longitudinal = [
        history
        for history in visits_by_patient.values()
        if len({v.months for v in _usable(history)}) > 1
    ]
    with_event = [history for history in longitudinal if any(visit.event for visit in history)]
    n_always_event = sum(all(visit.event for visit in _usable(history)) for history in with_event)
    if n_always_event > max(len(with_event) / 2, 1):
        raise ComiError(
            f"{data.table.name}: column {data.columns.status!r} marks the event on every one of a "
            "patient's rows, so its time is unclear. Mark it only on the row of the event, or "
            "keep one row for each patient."
        )
    if longitudinal:
        report.notes.append(
            f"Where a patient has rows at several times ({len(longitudinal):,}), {data.endpoint} "
            "runs to the first event, or else to the last contact."
        )
    censored = [
        p for p, history in visits_by_patient.items() if {visit.event for visit in history} == {0}
    ]
    untimed = sum(outcomes[patient] == NO_TIME for patient in censored)
    if 2 * untimed > max(len(censored), 2):
        report.notes.append(
            f"{untimed:,} of the {len(censored):,} patients without an event have no time, so "
            f"{data.endpoint} looks far worse than it is. In a GDC download, their times are in "
            "follow_up.tsv."
        )
    return outcomes


def _usable(visits: list[_Visit]) -> list[_Visit]:
    return [visit for visit in visits if visit.months >= 0 and visit.event is not None]


def _combine(visits: list[_Visit], is_death: bool) -> Outcome:
    """One patient's outcome: the first event, or else the last contact.

    A contact after a death is a contradiction.
    """
    if any(visit.is_contradictory for visit in visits):
        return CONTRADICTORY
    events = {visit.months for visit in _usable(visits) if visit.event}
    contacts = {visit.months for visit in _usable(visits) if not visit.event}
    if events:
        is_unclear = events == contacts or (len(events) > 1 and not contacts)
        is_seen_after_death = is_death and max(contacts, default=0) > min(events)
        return CONTRADICTORY if is_unclear or is_seen_after_death else FollowUp(min(events), 1)
    # An event whose time is not known is not made a censored time by an earlier visit.
    known = [visit for visit in visits if visit.event] or visits
    if contacts and not known[0].event:
        return FollowUp(max(contacts), 0)
    if any(visit.months < 0 and visit.event is not None for visit in known):
        return NEGATIVE
    return NO_TIME if all(math.isnan(visit.months) for visit in known) else NO_STATUS
