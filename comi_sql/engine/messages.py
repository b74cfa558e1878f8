"""DuckDB's errors as plain text."""

import itertools
import re
from pathlib import Path
from urllib.parse import unquote

import duckdb

from ..errors import choices
from ..study import checksums
from .catalog import analyses, functions


def plain_message(error: duckdb.Error, query: str = "") -> str:
    """A query's error without the traceback and the preamble that DuckDB puts around ours."""
    message = str(error).split("\n\nAt:\n")[0]
    if fault := unexplained(message, query):
        return fault
    if match := re.search(
        r'Failed to read file "(.*[/\\]cohort=([^/\\]*).assay=.*parquet)"', message
    ):
        return checksums.damage(Path(match[1]), checksums.CHANGED, unquote(match[2]))
    if message.startswith("Invalid Input Error: "):
        message = message.split("\n\nLINE ")[0].removeprefix("Invalid Input Error: ")
    return message


def is_interruption(error: Exception) -> bool:
    """Whether it came of Ctrl-C, inside a UDF or between two of DuckDB's steps."""
    return str(error) == "Query interrupted" or "the UDF: KeyboardInterrupt" in str(error)


def unexplained(message: str, query: str) -> str | None:
    """A message in place of one of DuckDB's that hides its cause, or does not name it."""
    if "the UDF: ComiError: " in message:
        return message.split("\n\nAt:\n")[0].split("ComiError: ")[-1]
    if message.endswith("Out of buffer"):
        from ..design.resolver import find_damage

        return find_damage()
    return _call_fault(message, query)


def _call_fault(message: str, query: str) -> str | None:
    """What is wrong with the query's call of one of our macros, where DuckDB does not say."""
    match = re.search(
        r'Macro (\w+)\(\) does not support|recursively expand table macro "(\w+)"', message
    )
    if not match:
        return None
    name = (match[1] or match[2]).lower()
    macro = analyses().get(name) or functions().get(name)
    if macro is None:
        return None
    if match[2]:
        return (
            f"DuckDB cannot run {name} inside its own argument. Put the inner one in a CTE "
            "(WITH chosen AS ...), and let the argument select from that."
        )
    for given in _named_arguments(query, name):
        if given.lower() not in macro.signature:
            known = choices(given, macro.signature)
            return f"{name} has no parameter {given!r}. Its parameters are: {known}."
    return f"The arguments do not fit {name}({macro.signature_sql})."


def _named_arguments(query: str, macro: str) -> list[str]:
    text = query.encode()
    starts = [start for start, kind in duckdb.tokenize(query)]
    words = (text[a:b].decode().strip() for a, b in itertools.pairwise([*starts, len(text)]))
    names, calls, last = [], [""], ""
    for word in (own for own in words if not own.startswith(("--", "/*"))):
        if word in ("(", "[", "{"):
            calls.append(last.lower())
        elif word in (")", "]", "}") and len(calls) > 1:
            calls.pop()
        elif word.startswith((":=", "=>")) and calls[-1] == macro:
            names.append(last)
        last = word.strip('"')
    return names
