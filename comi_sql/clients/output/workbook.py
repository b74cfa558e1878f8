"""An Excel workbook: the rows, what the columns mean, and the query.

Each cell is written with its own type, so that no text turns into a formula, a date or a link.
"""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import xlsxwriter

from ...errors import ComiError
from .meanings import meanings
from .rows import batches

if TYPE_CHECKING:
    from ...figures.pages.parts import Table

_MOST_ROWS = 1_048_575
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_LARGEST_EXACT = 10**15  # Excel keeps 15 digits.
_FIRST_YEAR = 1901  # Excel has no earlier dates, and miscounts those of 1900.


def write_workbook(
    con: duckdb.DuckDBPyConnection, query: str, result: duckdb.DuckDBPyRelation, draft: Path
) -> None:
    """Write a query's result, its columns' meanings and the query itself as three sheets. The
    folder of `draft` gets scratch files."""
    names = result.columns
    if len(names) > _MOST_COLUMNS:
        raise _too_large(f"A sheet holds {_MOST_COLUMNS:,} columns, and the result has more.")
    explained = [
        (name, text, source)
        for name, (source, text) in zip(names, meanings(con, query, names), strict=True)
    ]
    about = [(program, version(program)) for program in ("comi-sql", "duckdb")]
    about += [("query", query[i : i + _LONGEST_TEXT]) for i in range(0, len(query), _LONGEST_TEXT)]
    rows = (row for batch in batches(con, result) for row in batch)
    with _book(draft) as book:
        _Sheet(book, "Results", names, _widths(names)).fill(rows)
        _Sheet(book, "Columns", ["column", "meaning", "from"], [24, 100, 24]).fill(explained)
        _Sheet(book, "About", ["name", "value"], [12, 100]).fill(about)


def write_tables(tables: Sequence["Table"], draft: Path) -> None:
    """Write a sheet for each of a page's tables, after one that lists them with their SQL."""
    sheets = {_sheet_title(number, table.title): table for number, table in enumerate(tables, 1)}
    contents = [
        (title, table.name, table.note, table.sql[:_LONGEST_TEXT])
        for title, table in sheets.items()
    ]
    explained = [
        (title, column, meaning)
        for title, table in sheets.items()
        for column, meaning in sorted(table.meanings.items())
    ]
    with _book(draft) as book:
        headings = ["sheet", "table", "note", "sql"]
        _Sheet(book, "Contents", headings, [32, 50, 50, 100]).fill(contents)
        for title, table in sheets.items():
            names = table.rows.columns
            _Sheet(book, title, names, _widths(names)).fill(table.rows.iter_rows())
        _Sheet(book, "Columns", ["sheet", "column", "meaning"], [32, 24, 100]).fill(explained)


def _sheet_title(number: int, title: str) -> str:
    """Excel takes up to 31 characters for a sheet's title, and refuses some punctuation."""
    return f"{number} {re.sub(r'[^ a-zA-Z0-9-]', '', title)}"[:31]


@contextmanager
def _book(draft: Path) -> Iterator[Any]:
    """A workbook that is saved when the block ends. It is zipped in memory, since XlsxWriter leaves
    a file open if the disk fills."""
    options = {"constant_memory": True, "tmpdir": str(draft.parent), "use_zip64": True}
    content = io.BytesIO()
    book = xlsxwriter.Workbook(content, options)
    yield book
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise ComiError(f"{draft.name} could not be written: {error}") from None
    draft.write_bytes(content.getbuffer())


def _widths(names: list[str]) -> list[int]:
    return [max(len(name) + 4, 12) for name in names]


class _Sheet:
    """A sheet with a frozen row of headings, to be filled with rows."""

    def __init__(self, book: Any, title: str, names: list[str], widths: list[int]) -> None:
        self._sheet = book.add_worksheet(title)
        self._names = names
        self._text = book.add_format({"num_format": "@"})  # It stays text when it is edited, too.
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._timestamp = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        heading = book.add_format({"num_format": "@", "bold": True})
        for column, (name, width) in enumerate(zip(names, widths, strict=True)):
            self._sheet.set_column(column, column, width)
            self._write_text(0, column, name, heading)
        self._sheet.freeze_panes(1, 0)

    def fill(self, rows: Iterable[Sequence[Any]]) -> None:
        row = 0
        for row, values in enumerate(rows, 1):
            if row > _MOST_ROWS:
                raise _too_large(f"A sheet holds {_MOST_ROWS:,} rows, and the result has more.")
            for column, value in enumerate(values):
                self._write(row, column, value)
        self._sheet.autofilter(0, 0, row, len(self._names) - 1)

    def _write(self, row: int, column: int, value: Any) -> None:
        match value:
            case None:
                pass
            case bool():
                self._sheet.write_boolean(row, column, value)
            case float() if math.isnan(value):
                pass
            case float() if math.isfinite(value):
                self._sheet.write_number(row, column, value)
            case int() | Decimal() if -_LARGEST_EXACT < value < _LARGEST_EXACT:
                self._sheet.write_number(row, column, value)
            case datetime(tzinfo=None) if value.year >= _FIRST_YEAR:
                self._sheet.write_datetime(row, column, value, self._timestamp)
            case date() if not isinstance(value, datetime) and value.year >= _FIRST_YEAR:
                self._sheet.write_datetime(row, column, value, self._date)
            case _:
                self._write_text(row, column, _as_text(value), self._text)

    def _write_text(self, row: int, column: int, text: str, style: Any) -> None:
        if len(text) > _LONGEST_TEXT:
            raise _too_large(
                f"A cell holds {_LONGEST_TEXT:,} characters, and one in the column"
                f" {self._names[column]!r} has {len(text):,}."
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML.
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
        else:
            self._sheet.write_string(row, column, text, style)


def _as_text(value: Any) -> str:
    """Write a flat list as 'a, b', and anything more deeply nested as JSON."""
    is_list = isinstance(value, list | tuple)
    if is_list and not any(isinstance(item, list | tuple | dict) for item in value):
        return ", ".join("NULL" if item is None else _as_text(item) for item in value)
    if isinstance(value, list | tuple | dict | float | bool):
        return json.dumps(_with_text_keys(value), default=str, ensure_ascii=False)
    return str(value)


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    return list(map(_with_text_keys, value)) if isinstance(value, list | tuple) else value


def _too_large(what: str) -> ComiError:
    return ComiError(f"{what} Select less, or write .csv or .parquet.")
