"""The formats that DuckDB writes itself, made safe for the programs that read them."""

import re
from pathlib import Path

import duckdb

from ...sqltext import identifier, literal
from .rows import VIEW

_OPTIONS = {
    "csv": "FORMAT csv",
    "tsv": "FORMAT csv, DELIMITER '\t'",
    "json": "FORMAT json, ARRAY true",
    "parquet": "FORMAT parquet",
}

# Text that a spreadsheet would run as a formula. A lone sign or a signed number is harmless.
_FORMULA = r"^(\s*[=@]|\s*[+-]([^0-9.]|[0-9.]+[^0-9.])|[\t\r])"

# A whole string, which is left alone, or a number that JSON does not have.
_STRING_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(-?)(?:(nan)|(inf)(?:inity)?)', re.I)


def write(
    con: duckdb.DuckDBPyConnection, result: duckdb.DuckDBPyRelation, form: str, draft: Path
) -> None:
    """The draft's folder is the caller's own, and serves for scratch."""
    con.register(VIEW, _defused(result) if form in ("csv", "tsv") else result)
    scratch = draft.with_name("_raw" if draft.name == "raw" else "raw")
    copy = scratch if form == "json" else draft
    con.execute(f"COPY {VIEW} TO {literal(str(copy))} ({_OPTIONS[form]})")
    if form == "json":
        _write_strict_json(copy, draft)


def _defused(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """With an apostrophe before text, or a column's name, that a spreadsheet would run."""
    columns = []
    for position, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1):
        value = f"#{position}"
        if kind.id in ("varchar", "enum"):
            value = f"regexp_replace({value}, {literal(_FORMULA)}, '''\\0')"
        title = f"'{name}" if re.match(_FORMULA, name) else name
        columns.append(f"{value} AS {identifier(title)}")
    return result.project(", ".join(columns))


def _write_strict_json(source: Path, target: Path) -> None:
    """NaN becomes null, and an infinity a string, at any depth. DuckDB writes them bare."""
    from xopen import xopen

    with source.open("rb") as lines, xopen(target, "wb", threads=0) as file:
        for line in lines:
            small = line.lower()
            is_plain = b"nan" not in small and b"inf" not in small
            file.write(line if is_plain else _STRING_OR_NOT_FINITE.sub(_strict, line))


def _strict(match: re.Match[bytes]) -> bytes:
    sign, nan, infinity = match.groups()
    if nan:
        return b"null"
    return b'"%sInfinity"' % sign if infinity else match[0]
