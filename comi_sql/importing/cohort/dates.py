"""Dates as people and spreadsheets write them."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress

from ...errors import ComiError, listed
from ..readers.numbers import is_missing_number
from ..readers.table import Table

ORDERS = ("dmy", "mdy")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(r"(?i)[ T]\d\d?:\d\d.*")
# A spreadsheet counts days from here.
_SERIAL_START = datetime.date(1899, 12, 30).toordinal()


def check_date_order(order: str | None) -> None:
    if order is not None and order not in ORDERS:
        raise ComiError(f"--date-order must be one of {listed(ORDERS)}, not {order!r}.")


def is_date(cell: str) -> bool:
    return not cell.isdigit() and any(_day(cell, order) for order in ORDERS)


def as_dates(cells: set[str]) -> dict[str, datetime.date] | None:
    """Each cell's date, or None unless all have four-digit years and an unambiguous order."""
    if not all(re.search(r"(?<!\d)\d{4}(?!\d)", c) and ":" not in c and is_date(c) for c in cells):
        return None
    readings = [{cell: _day(cell, order) for cell in cells} for order in ORDERS]
    complete = [days for days in readings if all(days.values())]
    if not complete or complete[0] != complete[-1]:
        return None
    return {cell: datetime.date.fromordinal(day) for cell, day in complete[0].items()}


def read_days(table: Table, columns: Iterable[str], order: str | None) -> dict[str, int]:
    """Map each date in the columns to its ordinal day. All share one order of day and month."""
    first_location = {
        cell: (row, column)
        for column in columns
        for row, cell in reversed(list(enumerate(table.columns[column])))
        if not is_missing_number(cell)
    }
    readings = [
        {c: _day(c, each) for c in first_location} for each in ([order] if order else ORDERS)
    ]
    complete = [days for days in readings if all(days.values())]
    if not complete:
        best = max(readings, key=lambda days: sum(map(bool, days.values())))
        invalid = min((cell for cell in best if not best[cell]), key=first_location.__getitem__)
        where = table.location(*first_location[invalid])
        raise ComiError(
            f"{where}: {invalid!r} is not a date like the others. Write dates as 2020-01-31."
        )
    if ambiguous := [cell for cell in first_location if complete[0][cell] != complete[-1][cell]]:
        where = table.location(*first_location[ambiguous[-1]])
        raise ComiError(
            f"{where}: in {ambiguous[-1]!r}, the day or the month may come first. Give "
            "--date-order dmy or --date-order mdy."
        )
    return complete[0]


def _day(cell: str, order: str) -> int:
    """The ordinal day of a date in this order ("dmy" or "mdy"), or 0 if the cell is no such
    date."""
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", cell):
        return _SERIAL_START + int(float(cell))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _CLOCK.sub("", cell))
    fields = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    if len(fields) != 3:
        return 0
    # Those who write dates with points, or months as words, leave no doubt.
    is_day_first = order == "dmy" or "." in text or fields[1].isalpha()
    if len(fields[0]) == 4 and fields[0].isdigit():
        year, month, day = fields
    elif is_day_first and not fields[0].isalpha():
        day, month, year = fields
    else:
        month, day, year = fields
    with suppress(ValueError, OverflowError):
        month_number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        full_year = datetime.datetime.strptime(year, "%y" if len(year) == 2 else "%Y").year
        return datetime.date(full_year, month_number, int(day)).toordinal()
    return 0
