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
    con: duckdb.DuckDBPyConnection, result: duckdb.DuckDBPyRelation, file_format: str, draft: Path
) -> None:
    """Write a result to `draft` with DuckDB's COPY. A scratch file may be left in its folder."""
    if file_format in ("csv", "tsv"):
        result = _with_formulas_escaped(result)
    con.register(VIEW, result)
    target = draft
    if file_format == "json":
        target = draft.with_name("_raw" if draft.name == "raw" else "raw")
    con.execute(f"COPY {VIEW} TO {literal(str(target))} ({_OPTIONS[file_format]})")
    if file_format == "json":
        _write_strict_json(target, draft)


def _with_formulas_escaped(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Put an apostrophe before any text, or column name, that a spreadsheet would run."""
    columns = []
    for position, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1):
        value = f"#{position}"
        if kind.id in ("varchar", "enum"):
            value = f"regexp_replace({value}, {literal(_FORMULA)}, '''\\0')"
        title = f"'{name}" if re.match(_FORMULA, name) else name
        columns.append(f"{value} AS {identifier(title)}")
    return result.project(", ".join(columns))


def _write_strict_json(source: Path, target: Path) -> None:
    """Copy DuckDB's JSON, in which NaN and infinities are bare words, as valid JSON. NaN becomes
    null, and an infinity a string, at any depth."""
    from xopen import xopen

    with source.open("rb") as lines, xopen(target, "wb", threads=0) as file:
        for line in lines:
            lower_case = line.lower()
            is_finite = b"nan" not in lower_case and b"inf" not in lower_case
            file.write(line if is_finite else _STRING_OR_NOT_FINITE.sub(_as_valid_json, line))


def _as_valid_json(match: re.Match[bytes]) -> bytes:
    sign, nan, infinity = match.groups()
    if nan:
        return b"null"
    return b'"%sInfinity"' % sign if infinity else match[0]
