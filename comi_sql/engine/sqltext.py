"""Users' text in SQL, and DuckDB's errors as plain text."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import duckdb

from ..study import checksums
from .catalog import definitions


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_parquet(paths: Iterable[str | Path], *options: str) -> str:
    """Just these files: DuckDB would take a path for a pattern, and a folder for a column."""
    files = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{files}], {', '.join(('hive_partitioning = false', *options))})"


def without_ending(query: str) -> str:
    """Without the last semicolons and comments, which DuckDB cannot take in a subquery."""
    text = query.encode()  # Tokens are placed in bytes.
    for start, kind in reversed(duckdb.tokenize(query)):
        if kind != duckdb.token_type.comment and not text.startswith(b";", start):
            break
        text = text[:start]
    return text.decode()


def plain_message(error: duckdb.Error) -> str:
    """A query's error without the traceback and the preamble that DuckDB puts around ours."""
    message = str(error).split("\n\nAt:\n")[0]
    if "Correlated columns not supported in LIMIT" in message:
        return "A macro's argument must be a constant or a subquery, not a column of the query."
    if "infinite recursion detected" in message:
        return (
            "These two analyses cannot run one inside the other. Put the inner one in a CTE "
            "(WITH chosen AS ...), and let the argument select from that."
        )
    if match := re.search(r"value ('.*') can't be cast to the destination type VARCHAR\[", message):
        return f"A list is needed where {match[1]} stands. Write [{match[1]}]."
    if match := re.search(r"Macro (\w+)\(\) does not support the supplied arguments", message):
        parameters = {item.name: item.parameters for item in definitions() if item.kind != "view"}
        if match[1] in parameters:
            return f"The arguments do not fit {match[1]}({parameters[match[1]]})."
    if match := re.search(
        r'Failed to read file "(.*[/\\]cohort=([^/\\]*).assay=.*parquet)"', message
    ):
        return checksums.damage(Path(match[1]), checksums.CHANGED, unquote(match[2]))
    if message.startswith("Invalid Input Error: "):
        message = message.split("\n\nLINE ")[0].removeprefix("Invalid Input Error: ")
    return message.split("ComiError: ", 1)[-1]
