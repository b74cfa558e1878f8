"""A connection's PostgreSQL settings. None of them reaches DuckDB or another connection."""

import re

from pg_mimic.errors import PgError

from .guard import NOT_ALLOWED
from .options import USER

REPORTED = {
    "server_version": "15.0",
    "server_encoding": "UTF8",
    "client_encoding": "UTF8",
    "DateStyle": "ISO, MDY",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "integer_datetimes": "on",
    "standard_conforming_strings": "on",
    "is_superuser": "off",
    "session_authorization": USER,
}

_DEFAULTS = {name.lower(): value for name, value in REPORTED.items()} | {
    "application_name": "",
    "client_min_messages": "notice",
    "default_transaction_isolation": "repeatable read",
    "default_transaction_read_only": "on",
    "extra_float_digits": "1",
    "lc_collate": "C",
    "max_identifier_length": "63",
    "max_index_keys": "32",
    "search_path": "public",
    "server_version_num": "150000",
    "statement_timeout": "0",
    "transaction_isolation": "repeatable read",
    "transaction_read_only": "on",
}

# What drivers set as they connect, and the values with which the answers stay true.
_SETTABLE = {
    "application_name": r".{0,200}",
    "client_encoding": r"utf-?8|unicode",
    "client_min_messages": r"\w+",
    "datestyle": r"iso(, ?\w+)?",
    "default_transaction_isolation": r"[a-z ]+",
    "default_transaction_read_only": r"on|true",
    "extra_float_digits": r"[0-3]",
    "intervalstyle": r"postgres",
    "search_path": r".*\bpublic\b.*",
    "standard_conforming_strings": r"on",
    "statement_timeout": r"(\d{1,9}) ?(ms|s|min|h|)",
    "timezone": r"(etc/)?(utc|gmt)",
}
_SECONDS = {"": 0.001, "ms": 0.001, "s": 1, "min": 60, "h": 3600}


class Settings:
    def __init__(self, database: str, pid: int) -> None:
        self._initial = _DEFAULTS | {"database": database, "backend_pid": str(pid)}
        self.values = dict(self._initial)

    def show(self, name: str) -> str:
        if name not in self.values:
            raise PgError("42704", f'unrecognized configuration parameter "{name}"')
        return self.values[name]

    def set(self, name: str, value: str) -> None:
        if name in _SETTABLE and value.lower() == "default":
            self.values[name] = self._initial[name]
        elif name in _SETTABLE and re.fullmatch(_SETTABLE[name], value, re.IGNORECASE):
            self.values[name] = value
        else:
            raise PgError(NOT_ALLOWED, f"{name} cannot be set to {value!r} on this server.")

    def reset(self) -> None:
        self.values = dict(self._initial)

    def time_limit(self, most: float) -> float:
        """In seconds. A client may shorten the server's limit, not lengthen it."""
        match = re.fullmatch(
            _SETTABLE["statement_timeout"], self.values["statement_timeout"].lower()
        )
        assert match
        return min(most, int(match[1]) * _SECONDS[match[2]] or most)
