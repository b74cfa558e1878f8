"""Recognising the statements that are not queries. Only a query inside one reaches DuckDB."""

import re
from typing import NamedTuple

_WORD = r'"[^"]+"|\w+'
_NAME = rf"(?P<name>{_WORD})"
_PHRASE = r"TIME ZONE|TRANSACTION ISOLATION LEVEL|SESSION AUTHORIZATION"
_BINARY = r"""BINARY|\(\s*FORMAT ['"]?BINARY['"]?\s*\)"""
_SET = r"SET (?:SESSION |(?P<local>LOCAL) )?"

# The first that fits wins. A space stands for any white space.
_PATTERNS = (
    ("BEGIN", r"(?:BEGIN|START TRANSACTION)\b[\w\s,]*"),
    ("ROLLBACK TO", rf"ROLLBACK (?:WORK |TRANSACTION )?TO (?:SAVEPOINT )?{_NAME}"),
    ("ROLLBACK", r"(?:ROLLBACK|ABORT)(?: WORK| TRANSACTION)?"),
    ("COMMIT", r"(?:COMMIT|END)(?: WORK| TRANSACTION)?"),
    ("SAVEPOINT", rf"SAVEPOINT {_NAME}"),
    ("RELEASE", rf"RELEASE (?:SAVEPOINT )?{_NAME}"),
    ("SET", r"SET (?:SESSION CHARACTERISTICS AS )?TRANSACTION [\w\s,]+"),
    ("SET", rf"{_SET}{_NAME}(?: TO |\s*=\s*)(?P<value>.+)"),
    ("SET", rf"{_SET}(?P<name>{_PHRASE}|NAMES|ROLE) (?P<value>.+)"),
    ("RESET", rf"RESET (?P<name>{_PHRASE}|{_WORD})"),
    ("SHOW", rf"SHOW (?P<name>{_PHRASE}|{_WORD})"),
    ("DISCARD ALL", r"DISCARD ALL"),
    ("DISCARD", r"DISCARD (?:PLANS|SEQUENCES|TEMP|TEMPORARY)"),
    ("UNLISTEN", rf"UNLISTEN (?:\*|{_WORD})"),
    ("COPY", rf"COPY\s*\((?P<value>.+)\)\s*TO STDOUT\s*(?:WITH\s*)?(?:{_BINARY})"),
    ("DEALLOCATE", rf"DEALLOCATE (?:PREPARE )?{_NAME}"),
    (
        "DECLARE CURSOR",
        rf"DECLARE {_NAME} (?:NO SCROLL )?CURSOR (?:WITH(?:OUT)? HOLD )?FOR\b(?P<value>.+)",
    ),
    ("FETCH", rf"FETCH (?:FORWARD |NEXT )?(?:(?P<value>[1-9]\d*|ALL) )?(?:FROM |IN )?{_NAME}"),
    ("CLOSE CURSOR", rf"CLOSE {_NAME}"),
)
_COMPILED = [
    (tag, re.compile(pattern.replace(" ", r"\s++"), re.IGNORECASE | re.DOTALL))
    for tag, pattern in _PATTERNS
]
_SYNONYMS = {
    "time zone": "timezone",
    "transaction isolation level": "transaction_isolation",
    "session authorization": "session_authorization",
    "names": "client_encoding",
}

# The only commands that a failed transaction takes.
ENDING_FAILURE = ("ROLLBACK", "ROLLBACK TO", "COMMIT")


class Command(NamedTuple):
    """A statement that is no query. `tag` is its kind, such as SET, and the others may be empty."""

    tag: str
    name: str
    value: str

    @property
    def query(self) -> str:
        """The query inside the command, if it has one."""
        return self.value if self.tag in ("DECLARE CURSOR", "COPY") else ""


def recognise(sql: str) -> Command | None:
    """The command that a statement is, or None if it may be a query."""
    for tag, pattern in _COMPILED:
        if match := pattern.fullmatch(sql):
            groups = match.groupdict()
            name = groups.get("name") or ""
            value = groups.get("value") or ""
            name = name[1:-1] if name.startswith('"') else " ".join(name.lower().split())
            if tag in ("SET", "RESET", "SHOW"):  # A setting has no letter case, even in quotes.
                name = name.lower()
            if tag == "SET" and value.startswith("'") and value.endswith("'"):
                value = value[1:-1].replace("''", "'")
            if groups.get("local"):
                tag = "SET LOCAL"
            return Command(tag, _SYNONYMS.get(name, name), value)
    return None
