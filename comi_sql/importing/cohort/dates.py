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
    """The dates, if every cell is one with its century, and the order of day and month is sure."""
    if not all(re.search(r"(?<!\d)\d{4}(?!\d)", c) and ":" not in c and is_date(c) for c in cells):
        return None
    readings = [{cell: _day(cell, order) for cell in cells} for order in ORDERS]
    whole = [days for days in readings if all(days.values())]
    if not whole or whole[0] != whole[-1]:
        return None
    return {cell: datetime.date.fromordinal(day) for cell, day in whole[0].items()}


def read_days(table: Table, columns: Iterable[str], order: str | None) -> dict[str, int]:
    """The day's number of each date in the columns, which share one order of day and month."""
    places = {
        cell: (row, column)
        for column in columns
        for row, cell in reversed(list(enumerate(table.columns[column])))
        if not is_missing_number(cell)
    }
    readings = [{c: _day(c, each) for c in places} for each in ([order] if order else ORDERS)]
    whole = [days for days in readings if all(days.values())]
    if not whole:
        best = max(readings, key=lambda days: sum(map(bool, days.values())))
        odd = min((cell for cell in best if not best[cell]), key=places.__getitem__)
        raise ComiError(
            f"{table.place(*places[odd])}: {odd!r} is not a date like the others. Write dates as "
            "2020-01-31."
        )
    if unclear := [cell for cell in places if whole[0][cell] != whole[-1][cell]]:
        raise ComiError(
            f"{table.place(*places[unclear[-1]])}: in {unclear[-1]!r}, the day or the month may "
            "come first. Give --date-order dmy or --date-order mdy."
        )
    return whole[0]


def _day(cell: str, order: str) -> int:
    """0 if the cell is no date in this order."""
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", cell):
        return _SERIAL_START + int(float(cell))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _CLOCK.sub("", cell))
    parts = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    if len(parts) != 3:
        return 0
    # Those who write dates with points, or months as words, leave no doubt.
    is_day_first = order == "dmy" or "." in text or parts[1].isalpha()
    if len(parts[0]) == 4 and parts[0].isdigit():
        year, month, day = parts
    elif is_day_first and not parts[0].isalpha():
        day, month, year = parts
    else:
        month, day, year = parts
    with suppress(ValueError, OverflowError):
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        full = datetime.datetime.strptime(year, "%y" if len(year) == 2 else "%Y").year
        return datetime.date(full, number, int(day)).toordinal()
    return 0
