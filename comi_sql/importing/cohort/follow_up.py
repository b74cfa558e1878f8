"""From a table's rows to one follow-up for each patient and endpoint."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ...errors import ComiError, listed
from ..readers.numbers import is_missing_number
from ..readers.table import Table
from .dates import read_days
from .endpoints import Columns, find_columns, plain_dates, row_endpoints
from .events import DEATHS, has_event_values, read_events
from .options import Options, several
from .report import Report
from .times import DAYS_PER_MONTH, read_months, time_unit, too_long

NO_TIME, NO_STATUS = "no follow-up time", "no event status"
NEGATIVE, CONTRADICTORY = "negative follow-up time", "contradictory follow-up"


class FollowUp(NamedTuple):
    months: float
    event: int


# A patient's follow-up, or the reason why there is none.
Outcome = FollowUp | str
# The numbers of each patient's rows.
Rows = dict[str, list[int]]


class _Visit(NamedTuple):
    """What one row says. `months` is NaN where it has no time."""

    months: float
    event: int | None
    is_contradictory: bool = False


class _Part(NamedTuple):
    """The rows and columns that hold one endpoint."""

    endpoint: str
    table: Table
    rows: Rows
    columns: Columns


def read_outcomes(
    table: Table, rows: Rows, options: Options, report: Report
) -> dict[str, dict[str, Outcome]]:
    """For each endpoint that the table has, each patient's outcome. Says which columns it read."""
    outcomes, sources = {}, []
    parts = list(_parts(table, rows, options))
    values = several(options.event_value)
    takers = _takers_of_event_values(parts, options) if values else []
    for part in parts:
        try:
            own = values if part.endpoint in takers else []
            events = _events(part, own, options, report)
        except ComiError:
            if own or not values:
                raise
            report.notes.append(
                f"{part.endpoint} was not read: --event-value is for {takers[0]}. "
                f"Add it afterwards, with --endpoint {part.endpoint} and its own --event-value."
            )
            continue
        visits, source = _visits(part, events, options)
        outcomes[part.endpoint] = _outcomes(part, visits, report)
        sources.append(f"{part.endpoint} from {source}")

    is_asked = options.time or options.end or options.endpoint != "OS"
    if not (parts or is_asked) and (columns := plain_dates(table)):
        # No one asked for these dates, so a fault in them does not stop the import.
        try:
            part = _Part("OS", table, rows, columns)
            visits, source = _visits(part, _events(part, values, options, report), options)
            outcomes["OS"] = _outcomes(part, visits, report)
            sources.append(f"OS from {source}")
        except ComiError as error:
            report.notes.append(f"OS was not read from the dates. {error}")
    if sources:
        report.notes.append(f"{table.name} gave {'; '.join(sources)}.")
    return outcomes


def _parts(table: Table, rows: Rows, options: Options) -> Iterator[_Part]:
    for endpoint, columns in find_columns(table, options).items():
        is_chosen = endpoint == options.endpoint
        names = row_endpoints(table, columns) if is_chosen else None
        if names is None or (len(set(names)) == 1 and endpoint != "OS"):
            yield _Part(endpoint, table, rows, columns)
            continue
        for name in dict.fromkeys(filter(None, names)):
            taken = [row for row, own in enumerate(names) if own == name]
            place = {row: i for i, row in enumerate(taken)}
            own = {p: [place[row] for row in some if row in place] for p, some in rows.items()}
            yield _Part(
                name, table.take(taken), {p: some for p, some in own.items() if some}, columns
            )


def _takers_of_event_values(parts: list[_Part], options: Options) -> list[str]:
    """--event-value is for --endpoint's column, or else for the other columns that have it."""
    chosen, values = options.endpoint, several(options.event_value)
    own = [part for part in parts if part.endpoint == chosen] or parts[:1]
    having = [
        part
        for part in parts
        if part.columns.status and has_event_values(part.table.columns[part.columns.status], values)
    ]
    if own and any(part is own[0] for part in having):
        having = [part for part in parts if part.columns.status == own[0].columns.status]
    return [part.endpoint for part in having] or [chosen]


def _events(part: _Part, values: list[str], options: Options, report: Report) -> list[int | None]:
    table, status = part.table, part.columns.status
    if status is None:
        cells = zip(*(table.columns[name] for name in part.columns.times), strict=True)
        return [int(not all(map(is_missing_number, own))) for own in cells]
    is_chosen = part.endpoint == options.endpoint
    return read_events(table, status, part.endpoint, values, is_chosen, report)


def _visits(part: _Part, events: list[int | None], options: Options) -> tuple[list[_Visit], str]:
    """Each row's visit, and the columns that it comes from, in words."""
    table, columns = part.table, part.columns
    names = (*columns.times, *columns.contacts)
    if columns.start:
        months = _months_since_start(part, columns.start, names, options)
        source = f"{columns.start} to {' or '.join(names)}"
        if columns.status:
            source += f", and {columns.status}"
    elif columns.contacts:
        months = [read_months(table, name, "days") for name in names]
        source = ", ".join([str(columns.status), *names])
    else:
        unit = time_unit(table, names[0], part.endpoint, options)
        months = [read_months(table, names[0], unit)]
        source = f"{names[0]} ({unit}) and {columns.status}"

    visits, split = [], len(columns.times)
    for event, own in zip(events, zip(*months, strict=True), strict=True):
        times, contacts = (
            [t for t in some if not math.isnan(t)] for some in (own[:split], own[split:])
        )
        if not columns.contacts:
            visits.append(_Visit(max(times, default=math.nan), event))
        elif event:
            visits.append(_Visit(min(times, default=math.nan), event))
        else:
            visits.append(
                _Visit(max(contacts, default=math.nan), event, event == 0 and bool(times))
            )
    return visits, source


def _months_since_start(
    part: _Part, start: str, ends: tuple[str, ...], options: Options
) -> list[list[float]]:
    """For each end, the months of each row. A patient's start need only be on one of the rows."""
    table = part.table
    days = read_days(table, (start, *ends), options.date_order)
    starts = [math.nan] * len(table)
    for patient, own in part.rows.items():
        known = {days[cell]: cell for row in own if (cell := table.columns[start][row]) in days}
        if len(known) > 1:
            raise ComiError(
                f"{table.place(own[-1], start)}: patient {patient!r} has several starts, "
                f"{listed(known.values())}. Keep one."
            )
        for row in own:
            starts[row] = next(iter(known), math.nan)
    months = []
    for name in ends:
        pairs = zip(table.columns[name], starts, strict=True)
        months.append([(days.get(cell, math.nan) - day) / DAYS_PER_MONTH for cell, day in pairs])
        if (late := too_long(months[-1])) is not None:
            raise ComiError(f"{table.place(late, name)}: over a hundred years after the start.")
    return months


def _outcomes(part: _Part, visits: list[_Visit], report: Report) -> dict[str, Outcome]:
    own = {patient: [visits[row] for row in rows] for patient, rows in part.rows.items()}
    is_death = part.endpoint in DEATHS
    outcomes = {patient: _combine(some, is_death) for patient, some in own.items()}
    seen_often = [some for some in own.values() if len({v.months for v in _usable(some)}) > 1]
    with_event = [some for some in seen_often if any(visit.event for visit in some)]
    always = sum(all(visit.event for visit in _usable(some)) for some in with_event)
    if always > max(len(with_event) / 2, 1):
        raise ComiError(
            f"{part.table.name}: column {part.columns.status!r} marks the event on every one of a "
            "patient's rows, so its time is unclear. Mark it only on the row of the event, or "
            "keep one row for each patient."
        )
    if seen_often:
        report.notes.append(
            f"Where a patient has rows at several times ({len(seen_often):,}), {part.endpoint} "
            "runs to the first event, or else to the last contact."
        )
    censored = [p for p, some in own.items() if {visit.event for visit in some} == {0}]
    if 2 * (untimed := sum(outcomes[p] == NO_TIME for p in censored)) > max(len(censored), 2):
        report.notes.append(
            f"{untimed:,} of the {len(censored):,} patients without an event have no time, so "
            f"{part.endpoint} looks far worse than it is. In a GDC download, their times are in "
            "follow_up.tsv."
        )
    return outcomes


def _usable(visits: list[_Visit]) -> list[_Visit]:
    return [visit for visit in visits if visit.months >= 0 and visit.event is not None]


def _combine(visits: list[_Visit], is_death: bool) -> Outcome:
    """The first event, or else the last contact. No one is seen alive after their death."""
    if any(visit.is_contradictory for visit in visits):
        return CONTRADICTORY
    events = {visit.months for visit in _usable(visits) if visit.event}
    contacts = {visit.months for visit in _usable(visits) if not visit.event}
    if events:
        is_unclear = events == contacts or (len(events) > 1 and not contacts)
        is_revived = is_death and max(contacts, default=0) > min(events)
        return CONTRADICTORY if is_unclear or is_revived else FollowUp(min(events), 1)
    # An event whose time is not known is not made a censored time by an earlier visit.
    known = [visit for visit in visits if visit.event] or visits
    if contacts and not known[0].event:
        return FollowUp(max(contacts), 0)
    if any(visit.months < 0 and visit.event is not None for visit in known):
        return NEGATIVE
    return NO_TIME if all(math.isnan(visit.months) for visit in known) else NO_STATUS
