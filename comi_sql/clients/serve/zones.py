"""PostgreSQL's ways to write a time zone, as the names that DuckDB and Python both know."""

import functools
import re
import zoneinfo

import duckdb

# An offset counts east of Greenwich as a number or an interval, and west in the POSIX form.
_HOURS = r"(?P<hours>[+-]?\d{1,2})"
_OFFSETS = (
    (1, rf"{_HOURS}(\.0*)?"),
    (1, rf"interval\s*'{_HOURS}(:00(:00)?|\s*hours?)'(\s*hour(\s+to\s+minute)?)?"),
    (-1, rf"([a-z]{{3,}}|<[^>]+>)?{_HOURS}(:00){{0,2}}"),
)


def zone_name(text: str) -> str | None:
    """The name of a time zone, or None if there is none. An offset has a name only if it is of
    whole hours."""
    text = text.strip('"').lower()
    if text in _names():
        return _names()[text]
    for east, pattern in _OFFSETS:
        if match := re.fullmatch(pattern, text):
            hours = east * int(match["hours"])
            return _names().get(f"etc/gmt{-hours:+d}") if hours else "UTC"
    return None


@functools.cache
def _names() -> dict[str, str]:
    with duckdb.connect() as connection:
        known = {
            name for (name,) in connection.sql("SELECT name FROM pg_timezone_names()").fetchall()
        }
    return {name.lower(): name for name in known & zoneinfo.available_timezones()}
