"""Recognising the statements that concern the connection, and never reach DuckDB."""

import re
from typing import NamedTuple

_NAME = r'(?P<name>"[^"]+"|\w+)'
_SET = r"SET (?:SESSION |LOCAL )?"

# The first that fits wins. A space stands for any white space.
_PATTERNS = (
    ("BEGIN", r"(?:BEGIN|START TRANSACTION)\b[\w\s,]*"),
    ("ROLLBACK TO", rf"ROLLBACK (?:WORK |TRANSACTION )?TO (?:SAVEPOINT )?{_NAME}"),
    ("ROLLBACK", r"(?:ROLLBACK|ABORT)(?: WORK| TRANSACTION)?"),
    ("COMMIT", r"(?:COMMIT|END)(?: WORK| TRANSACTION)?"),
    ("SAVEPOINT", rf"SAVEPOINT {_NAME}"),
    ("RELEASE", rf"RELEASE (?:SAVEPOINT )?{_NAME}"),
    ("SET", r"SET (?:SESSION CHARACTERISTICS AS )?TRANSACTION [\w\s,]+"),
    ("SET", rf"{_SET}(?P<name>TIME ZONE) (?P<value>.+)"),
    ("SET", rf"{_SET}{_NAME}(?: TO |\s*=\s*)(?P<value>.+)"),
    ("RESET", rf"RESET {_NAME}"),
    ("SHOW", r"SHOW (?P<name>TIME ZONE|TRANSACTION ISOLATION LEVEL|\w+)"),
    ("DISCARD ALL", r"DISCARD ALL"),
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
_SYNONYMS = {"time zone": "timezone", "transaction isolation level": "transaction_isolation"}

ENDING_FAILURE = ("ROLLBACK", "ROLLBACK TO", "COMMIT")


class Command(NamedTuple):
    tag: str
    name: str
    value: str


def recognise(sql: str) -> Command | None:
    for tag, pattern in _COMPILED:
        if match := pattern.fullmatch(sql):
            name, value = (match.groupdict().get(key) or "" for key in ("name", "value"))
            name = name[1:-1] if name.startswith('"') else " ".join(name.lower().split())
            if tag == "SET" and value.startswith("'") and value.endswith("'"):
                value = value[1:-1].replace("''", "'")
            return Command(tag, _SYNONYMS.get(name, name), value)
    return None
