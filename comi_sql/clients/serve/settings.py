"""A connection's PostgreSQL settings. Only the time zone reaches DuckDB, for its own queries."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pg_mimic.errors import PgError

from .guard import NOT_ALLOWED
from .options import USER
from .zones import zone_name

# A client is told these as it connects, and again when one changes.
_REPORTED = {
    "application_name": "",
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

_DEFAULTS = {name.lower(): value for name, value in _REPORTED.items()} | {
    "bytea_output": "hex",
    "client_min_messages": "notice",
    "default_transaction_isolation": "repeatable read",
    "default_transaction_read_only": "on",
    "extra_float_digits": "1",
    "jit": "off",
    "lc_collate": "C",
    "lock_timeout": "0",
    "max_identifier_length": "63",
    "max_index_keys": "32",
    "role": "none",
    "search_path": "public",
    "server_version_num": "150000",
    "statement_timeout": "0",
    "transaction_isolation": "repeatable read",
    "transaction_read_only": "on",
}

_DURATION = r"(\d{1,9}) ?(ms|s|min|h|)"
_SECONDS = {"": 0.001, "ms": 0.001, "s": 1, "min": 60, "h": 3600}

# What drivers set as they connect, and the values with which the answers stay true.
_SETTABLE = {
    "application_name": r"[^\0]{0,200}",
    "client_min_messages": r"\w+",
    "default_transaction_isolation": r"[a-z ]+",
    "extra_float_digits": r"[0-3]",
    "lock_timeout": _DURATION,
    "search_path": r".*\bpublic\b.*",
    "statement_timeout": _DURATION,
}

# What they may also set, because it is another way to say what holds already.
_FIXED = {
    "bytea_output": r"hex",
    "client_encoding": r"utf-?8|unicode",
    "datestyle": r"iso(, ?\w+)?",
    "default_transaction_read_only": r"on|true",
    "intervalstyle": r"postgres",
    "jit": r"off|false",
    "role": rf'none|"?{USER}"?',
    "session_authorization": rf'"?{USER}"?',
    "standard_conforming_strings": r"on",
}


class SettingsState(NamedTuple):
    """The settings at one moment. The local ones last until the transaction ends."""

    lasting: Mapping[str, str]
    local: Mapping[str, str]


class Settings:
    def __init__(self, database: str, pid: int) -> None:
        self._initial = _DEFAULTS | {"database": database, "backend_pid": str(pid)}
        self.state = SettingsState({}, {})

    @property
    def values(self) -> dict[str, str]:
        return {**self._initial, **self.state.lasting, **self.state.local}

    def start_with(self, startup: Mapping[str, str]) -> list[str]:
        """Take what a client asked for as it logged in. Returns a warning for each that fails."""
        options = re.findall(r"(?:-c\s*|--)(\w+)=((?:\\.|\S)+)", startup.get("options", ""))
        requested = {name: re.sub(r"\\(.)", r"\1", value) for name, value in options}
        requested.update(startup)
        warnings = []
        for name, value in requested.items():
            if name.lower() in (*_SETTABLE, "timezone"):
                try:
                    self._initial[name.lower()] = self._checked(name.lower(), value)
                except PgError as error:
                    warnings.append(f"{error.message} It stays {self.show(name.lower())!r}.")
        return warnings

    def reported(self) -> dict[str, str]:
        values = self.values
        return {name: values[name.lower()] for name in _REPORTED}

    def show(self, name: str) -> str:
        if name not in self.values:
            raise PgError("42704", f'unrecognized configuration parameter "{name}"')
        return self.values[name]

    def set(self, name: str, value: str, *, local: bool = False) -> None:
        change = {name: self._checked(name, value)}
        lasting = self.state.lasting if local else {**self.state.lasting, **change}
        self.state = SettingsState(lasting, {**self.state.local, **change})

    def end_transaction(self) -> None:
        self.state = SettingsState(self.state.lasting, {})

    def reset(self) -> None:
        self.state = SettingsState({}, {})

    def time_limit(self, server_limit: float) -> float:
        """The seconds that a statement may take. A client may only shorten the server's limit."""
        match = re.fullmatch(_DURATION, self.show("statement_timeout").lower())
        assert match
        client_limit = int(match[1]) * _SECONDS[match[2]]
        return min(server_limit, client_limit) if client_limit else server_limit

    def _checked(self, name: str, value: str) -> str:
        """The value that a setting gets when a client sets it to `value`, if it may."""
        if name == "timezone":
            if value.lower() in ("default", "local"):
                return self._initial[name]
            zone = zone_name(value)
            if zone is None:
                raise PgError(
                    "22023",
                    f"The time zone must be a name, such as 'Asia/Kolkata', or an offset of whole"
                    f" hours, not {value!r}.",
                )
            return zone
        pattern = (_SETTABLE | _FIXED).get(name)
        if pattern is None or not re.fullmatch(f"default|{pattern}", value, re.IGNORECASE):
            raise PgError(NOT_ALLOWED, f"{name} cannot be set to {value!r} on this server.")
        return self._initial[name] if name in _FIXED or value.lower() == "default" else value
