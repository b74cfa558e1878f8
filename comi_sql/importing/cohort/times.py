"""A column of follow-up times, or of dates, in months."""

import math
import re

from ...errors import ComiError, listed
from .. import ids
from ..readers.numbers import Numbers
from ..readers.table import Table, key
from .dates import is_date
from .missing_codes import missing_codes
from .options import Options

DAYS_PER_MONTH = 30.4375

_MONTHS_PER = {"days": 1 / DAYS_PER_MONTH, "weeks": 7 / DAYS_PER_MONTH, "months": 1, "years": 12}
UNITS = tuple(_MONTHS_PER)
_MAX_MONTHS = 1200
# As R and pandas write a difference of dates: `300 days`, and `300 days 12:00:00`.
_DURATION = re.compile(r"(?i)(.*\d) ?(day|week|month|year)s?,?(?: \+?(\d\d?):(\d\d):[\d.]+)?")


def check_time_unit(unit: str | None) -> None:
    if unit is not None and _unit_in(unit) is None:
        raise ComiError(f"--time-unit must be one of {listed(UNITS)}, not {unit!r}.")


def has_unit(cell: str) -> bool:
    return _DURATION.fullmatch(cell) is not None


def without_units(cells: list[str]) -> tuple[list[str], list[str | None]]:
    """Split cells such as "300 days" into numbers and units. The unit is None if there is none."""
    numbers = list(cells)
    units = list[str | None]([None] * len(cells))
    for row, cell in enumerate(cells):
        if match := _DURATION.fullmatch(cell):
            numbers[row] = match[1]
            units[row] = f"{match[2].lower()}s"
            if match[3] and match[1].removeprefix("-").isdecimal():
                days = int(match[1]) + (int(match[3]) + int(match[4]) / 60) / 24
                numbers[row] = f"{days:.6f}"
    return numbers, units


def time_unit(table: Table, column: str, endpoint: str, options: Options) -> str:
    """The unit of a column of times, from its cells, its name, a column beside it, or
    --time-unit."""
    times, cell_units = _times(table, column)
    if all(unit or math.isnan(time) for time, unit in zip(times, cell_units, strict=True)) and any(
        cell_units
    ):
        return next(filter(None, cell_units))
    given = _unit_in(options.time_unit or "")
    stated = _unit_in(column)
    unit_columns = (f"{key(endpoint)}_unit", *(("avalu", "param") if key(column) == "aval" else ()))
    for name in table.matching(unit_columns):
        units = set(filter(None, map(_unit_in, table.columns[name])))
        stated = stated or (units.pop() if len(units) == 1 else None)
    if given and stated and given != stated and endpoint == options.endpoint:
        raise ComiError(f"--time-unit is {given}, but {table.name} has {column!r} in {stated}.")
    # Xena and the TCGA-CDR workbook call it OS.time, and count days.
    is_tcga = column == f"{endpoint}.time" and any(
        ids.barcode(cells[0]) for cells in table.columns.values()
    )
    unit = stated or given
    if unit is None and is_tcga and _look_like_days(times):
        unit = "days"
    if unit is None:
        raise ComiError(
            f"{table.name}: the unit of column {column!r} is not known. "
            f"Give --time-unit, one of {listed(UNITS)}."
        )
    return unit


def read_months(table: Table, column: str, unit: str) -> list[float]:
    times, cell_units = _times(table, column)
    months = [
        time * _MONTHS_PER[cell_unit or unit]
        for time, cell_unit in zip(times, cell_units, strict=True)
    ]
    if (row := too_long(months)) is not None:
        raise ComiError(
            f"{table.location(row, column)}: {times[row]:.10g} {cell_units[row] or unit} is over a "
            "hundred years. Check the column's unit, and leave a missing time blank."
        )
    return months


def too_long(months: list[float]) -> int | None:
    """The first row whose time is over a hundred years, or None."""
    return next((row for row, time in enumerate(months) if time > _MAX_MONTHS), None)


def _unit_in(text: str) -> str | None:
    words = {word.rstrip("s") + "s" for word in re.sub(r"\d_?[a-z]+", "", key(text)).split("_")}
    return next((unit for unit in UNITS if unit in words), None)


def _look_like_days(times: list[float]) -> bool:
    """Whether times look like days: whole numbers, some too large to be months."""
    times = [time for time in times if not math.isnan(time)]
    return not times or (all(time % 1 == 0 for time in times) and max(times) > 370)


def _times(table: Table, column: str) -> tuple[list[float], list[str | None]]:
    # R's max() of no dates is -Inf.
    blank = {"inf", "-inf", *map(str.lower, missing_codes(column, table.columns[column]))}
    cells, units = without_units(["" if c.lower() in blank else c for c in table.columns[column]])
    if (first := next(filter(None, cells), "")) and is_date(first):
        raise ComiError(
            f"{table.name}: column {column!r} holds dates, such as {first!r}. Give the dates of "
            "the follow-up as --start and --end, in place of --time."
        )
    numbers = Numbers(f"{table.name}, column {column!r}", table.separator)
    values = numbers.parse_cells(cells, lambda row: table.location(row, column))
    return [float(value) for value in values], units
