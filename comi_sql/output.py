"""A query's result as an aligned table, CSV, JSON or Parquet."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from . import progress
from .errors import ComiError, listed
from .files import replacing
from .sqltext import identifier, literal, without_ending

_COPY_OPTIONS = {
    "csv": "FORMAT csv",
    "tsv": "FORMAT csv, DELIMITER '\t'",
    "json": "FORMAT json, ARRAY true",
    "parquet": "FORMAT parquet",
}
_FORMATS = ("table", *_COPY_OPTIONS)
_MOST_ROWS_ON_SCREEN = 1000

# Text that a spreadsheet would run as a formula. A lone sign or a signed number is harmless.
_FORMULA = r"^(\s*[=@]|\s*[+-]([^0-9.]|[0-9.]+[^0-9.])|[\t\r])"


def write_result(
    con: duckdb.DuckDBPyConnection, query: str, form: str | None, output: Path | None
) -> None:
    """Run the statements, and write the last one's rows. A failure leaves `output` as it was."""
    suffix = output.suffix.lower()[1:] if output else ""
    form = form or (suffix if suffix not in ("", "txt") else "table")
    if form not in _FORMATS:
        raise ComiError(
            f"--format, or --output's ending, must be one of {listed(_FORMATS)}, not {form!r}."
        )
    if form == "parquet" and output is None:
        raise ComiError("Parquet needs a file: give --output.")
    with replacing(output) if output else _printing() as draft, progress.query(con):
        result: duckdb.DuckDBPyRelation | None = con.sql(without_ending(query))
        if result is None:
            return
        if form == "table":
            most = _MOST_ROWS_ON_SCREEN if output is None and sys.stdout.isatty() else None
            draft.write_text(as_table(result, most), encoding="utf-8")
        else:
            (_defused(result) if form in ("csv", "tsv") else result).create_view("_comi_result")
            con.execute(f"COPY _comi_result TO {literal(str(draft))} ({_COPY_OPTIONS[form]})")


@contextmanager
def _printing() -> Iterator[Path]:
    """A draft that goes to standard output only if the block ends without an error."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "result")
        draft.touch()
        yield draft
        with draft.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)


def as_table(result: duckdb.DuckDBPyRelation, most: int | None = None) -> str:
    """Aligned columns, with decimals cut to six digits."""
    rows = (result if most is None else result.limit(most + 1)).fetchall()
    if result.columns == ["explain_key", "explain_value"]:
        return "".join(f"{plan}\n" for _, plan in rows)
    cells = [list(map(_cell, row)) for row in (result.columns, *rows[:most])]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    is_number = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal")
    pads = [str.rjust if is_number.fullmatch(kind.id) else str.ljust for kind in result.types]
    lines = [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in cells
    ]
    if most is not None and len(rows) > most:
        lines.append(f"These are the first {most:,} rows. For all, give --output or a pipe.")
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _cell(value: Any) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.6g}"
        case list():
            return f"[{', '.join(map(_cell, value))}]"
        case dict():
            return "{" + ", ".join(f"{name}: {_cell(item)}" for name, item in value.items()) + "}"
    text = str(value)
    return text if text.isprintable() else repr(text)[1:-1]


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
