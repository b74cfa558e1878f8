"""Which columns of a table hold the follow-up of which endpoint."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import ComiError, listed
from ..readers.gdc_clinical import LAST_VISIT
from ..readers.table import Table, key
from .events import has_event_words
from .options import Options, as_list
from .times import UNITS

_ENDPOINTS = ("OS", "DSS", "PFI", "PFS", "DFI", "DFS", "RFS", "EFS")
_LONG_NAMES = {
    "OS": ("overall_survival",),
    "DSS": ("disease_specific_survival",),
    "DFS": ("disease_free", "disease_free_survival"),
    "PFS": ("progress_free_survival", "progression_free", "progression_free_survival"),
    "RFS": ("relapse_free_survival", "recurrence_free_survival"),
    "EFS": ("event_free_survival",),
}
_STATUS_KEYS = ("event", "status", "vital_status")

_STARTS = "diagnosis|dx|surgery|operation|start|entry|enrol+ment|randomi[sz]ation|inclusion"
_CONTACTS = "(last_)?(contact|follow_?up|fu|visit|seen|known_alive)"


class SurvivalColumns(NamedTuple):
    """The columns of a table that hold one endpoint's follow-up.

    If there are `contacts` (times of last contact), the `times` are those of events alone. If there
    is a `start`, all of them are dates.
    """

    status: str | None
    times: tuple[str, ...]
    contacts: tuple[str, ...] = ()
    start: str | None = None


def find_columns(table: Table, options: Options) -> dict[str, SurvivalColumns]:
    """Each endpoint's columns, as the options name them or their names show. OS comes first."""
    chosen = options.endpoint
    by_endpoint = {}
    for endpoint in (*_ENDPOINTS, chosen):
        time, status = _columns_named_after(table, endpoint)
        if time and status:
            by_endpoint[endpoint] = SurvivalColumns(status, (time,))
    if options.start or options.end or options.time or options.event:
        by_endpoint.pop(chosen, None)
        named = _named_dates(table, options) if options.end else _named_times(table, options)
    else:
        named = None if any(_columns_named_after(table, chosen)) else _generic_columns(table)
    if named:
        by_endpoint[chosen] = named
    if "OS" not in by_endpoint and (vital := _vital_columns(table)):
        by_endpoint["OS"] = vital
    return dict(sorted(by_endpoint.items(), key=lambda item: (*_ENDPOINTS, chosen).index(item[0])))


def check_options(options: Options) -> None:
    if bool(options.start) != bool(options.end) or (options.end and options.time):
        raise ComiError("Give the follow-up as --time, or as dates with both --start and --end.")


def check_whole_pairs(table: Table, endpoints: Iterable[str], options: Options) -> None:
    """Refuse a table that has only the time, or only the status, of an existing endpoint.

    It would change that column, and leave the follow-up as it was.
    """
    for endpoint in set(endpoints) - find_columns(table, options).keys():
        if lone := next(filter(None, _columns_named_after(table, endpoint)), None):
            raise ComiError(
                f"{table.name} has {lone!r} without its pair. To change {endpoint}, give both the "
                "time and the status."
            )


def row_endpoints(table: Table, columns: SurvivalColumns) -> list[str] | None:
    """Each row's endpoint, if the table has a row for each endpoint as a trial's ADaM tables do."""
    if any(columns.times[0] == _columns_named_after(table, endpoint)[0] for endpoint in _ENDPOINTS):
        return None
    if name := table.find("paramcd"):
        return [key(cell).upper() for cell in table.columns[name]]
    known = {stem: endpoint for endpoint in _ENDPOINTS for stem in _stems(endpoint)}
    known = {stem: endpoint for stem, endpoint in known.items() if not stem.endswith("free")}
    for name, cells in table.columns.items():
        endpoint_of_cell = {
            cell: known.get(key(cell.partition("(")[0])) for cell in set(cells) - {""}
        }
        if len(set(endpoint_of_cell.values()) - {None}) > (
            0 if key(name) in ("endpoint", "param") else 1
        ):
            return [endpoint_of_cell.get(cell) or cell.upper() for cell in cells]
    return None


def survival_date_columns(table: Table) -> SurvivalColumns | None:
    """The date columns of overall survival, if their names leave no doubt of its start and end."""
    starts, deaths, contacts = (
        _date_columns(table, words) for words in (_STARTS, "death", _CONTACTS)
    )
    status = table.find("vital_status", "os_status", "os_event", "dead", "death", "status")
    if status and key(status) == "status" and not has_event_words(table.columns[status]):
        status = None
    if len(starts) != 1 or not contacts or not (deaths or (status and key(status) != "status")):
        return None
    return SurvivalColumns(status, deaths or contacts, contacts if deaths else (), starts[0])


def _date_columns(table: Table, words: str) -> tuple[str, ...]:
    pattern = rf"date_(of_)?({words})|({words})_(date|dt)"
    return tuple(name for name in table.columns if re.fullmatch(pattern, key(name)))


def _stems(endpoint: str) -> list[str]:
    return [key(endpoint), *_LONG_NAMES.get(endpoint, ())]


def _columns_named_after(table: Table, endpoint: str) -> tuple[str | None, str | None]:
    """The time and status columns that are named after an endpoint, such as OS_MONTHS,
    OS_STATUS."""
    stems = _stems(endpoint)
    units = (*UNITS, "time", *(f"{word}_{unit}" for word in ("time", "in") for unit in UNITS))
    times = (f"{stem}_{unit}" for stem in stems for unit in units)
    events = (f"{stem}_{word}" for stem in stems for word in ("status", "event", "ind", "cnsr"))
    return table.find(*times, f"{stems[0]}time"), table.find(*events, stems[0])


def _named_times(table: Table, options: Options) -> SurvivalColumns | None:
    """The columns that --time and --event name, or None if the table has neither."""
    chosen = options.endpoint
    named = [name and table.named(name) for name in (options.time, options.event)]
    if not any(named):
        return None
    standard = _columns_named_after(table, chosen)
    time, status = (given or default for given, default in zip(named, standard, strict=True))
    # One of the user's columns is never paired with a column that they did not name.
    if not (time and status and (all(named) or (time, status) == standard)):
        raise ComiError(
            f"{table.name}: give both --time and --event, from its columns "
            f"{listed(table.columns, 40)}."
        )
    for endpoint in _ENDPOINTS:
        if endpoint != chosen and time == _columns_named_after(table, endpoint)[0]:
            raise ComiError(f"{time!r} is not {chosen}. Add --endpoint {endpoint}.")
    return SurvivalColumns(status, (time,))


def _named_dates(table: Table, options: Options) -> SurvivalColumns | None:
    """The columns that --start, --end and --event name, or None if the table has no such end.

    Of several ends, the last contacts are those whose names say so, or else the last one.
    """
    if not any(map(table.named, as_list(options.end))):
        return None
    start = table.require(options.start or "", "--start")
    ends = tuple(dict.fromkeys(table.require(name, "--end") for name in as_list(options.end)))
    status = options.event and table.require(options.event, "--event")
    contacts = tuple(n for n in ends if re.search("contact|follow|visit|seen|alive|cens", key(n)))
    if events := tuple(name for name in ends if name not in (contacts or ends[-1:])):
        is_overall = options.endpoint == "OS"
        status = status or (table.find("vital_status", "os_status") if is_overall else None)
        return SurvivalColumns(status, events, contacts or ends[-1:], start)
    if not status:
        raise ComiError(
            f"{table.name}: give --event the column of statuses, or --end both the date of the "
            "event and that of the last contact."
        )
    return SurvivalColumns(status, ends, (), start)


def _generic_columns(table: Table) -> SurvivalColumns | None:
    """Time and status columns that name no endpoint, such as ADaM's AVAL and CNSR."""
    if (time := table.find("aval")) and (status := table.find("cnsr")):
        return SurvivalColumns(status, (time,))
    time = table.find("months", "days", "time")
    status = table.find(*_STATUS_KEYS)
    # A lab's "time" and "status" may be about something else than survival.
    if time and status and (key(status) != "status" or has_event_words(table.columns[status])):
        return SurvivalColumns(status, (time,))
    return None


def _vital_columns(table: Table) -> SurvivalColumns | None:
    """The GDC's and Firehose's columns: vital status, days to death, and days to last contact."""

    def find(*names: str) -> list[str]:
        groups = ("demographic", "diagnoses", "follow_ups")
        forms = ["{}", *(f"{g}_{{}}" for g in groups), *(f"{{}}_{g}" for g in groups)]
        return table.matching(form.format(name) for name in names for form in forms)

    statuses = find("vital_status")
    deaths = find("days_to_death")
    last = find("days_to_last_follow_up", "days_to_last_followup")[:1]
    contacts = (*last, *find("days_to_follow_up", LAST_VISIT))
    if not (statuses and deaths and contacts):
        return None
    return SurvivalColumns(statuses[0], (deaths[0],), contacts)
