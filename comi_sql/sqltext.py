"""Values, names and paths as SQL."""

import glob
import json
import math
from collections.abc import Iterable
from pathlib import Path

import duckdb


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def constant(value: object) -> str:
    """A value as SQL."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{constant(k)}: {constant(v)}' for k, v in value.items())}}}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"'{value}'::DOUBLE"
    if isinstance(value, list):
        return f"[{', '.join(map(constant, value))}]"
    if isinstance(value, str):
        return literal(value)
    return "NULL" if value is None else json.dumps(value, default=float)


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
