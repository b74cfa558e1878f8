"""Aligned columns for the eye, with decimals cut to six digits."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import duckdb

from .rows import Rows, batches, is_plan

Columns = list[Sequence[str]]

_NUMBER = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal")
_CHARACTERS_MEASURED = 1 << 24  # About a genome-wide scan.
_WIDEST = 500  # A longer cell is written whole, but others are not padded to match it.


def as_table(result: duckdb.DuckDBPyRelation, most_rows: int | None = None) -> str:
    """A result as aligned text: all of a small one, or the first `most_rows` rows of any."""
    if most_rows is None or is_plan(result):
        return "".join(_pieces(result, [result.fetchall()]))
    rows = result.limit(most_rows + 1).fetchall()
    text = "".join(_pieces(result, [rows[:most_rows]]))
    if len(rows) > most_rows:
        text += f"These are the first {most_rows:,} rows. For all, give --output or a pipe.\n"
    return text


def pieces(con: duckdb.DuckDBPyConnection, result: duckdb.DuckDBPyRelation) -> Iterator[str]:
    """A result of any length as aligned text, in one piece or more."""
    return _pieces(result, batches(con, result))


def _pieces(result: duckdb.DuckDBPyRelation, row_batches: Iterable[Rows]) -> Iterator[str]:
    """Format batches of rows. The first rows set the columns' widths, and a later cell that is
    wider widens its column from there on."""
    if is_plan(result):
        yield "".join(f"{plan}\n" for rows in row_batches for _, plan in rows)
        return
    alignments = [">" if _NUMBER.fullmatch(kind.id) else "<" for kind in result.types]
    blocks = (_as_text(rows) for rows in row_batches if rows)
    measured = [_as_text([result.columns])]
    size = 0
    for block in blocks:
        measured.append(block)
        size += sum(len(column) + sum(map(len, column)) for column in block)
        if size > _CHARACTERS_MEASURED:
            break
    widths = [0] * len(alignments)
    for block in measured:
        widths = _widened(widths, block)
    measured.insert(1, [["-" * width] for width in widths])
    for block in measured:
        yield _lines(block, alignments, widths)
    for block in blocks:
        widths = _widened(widths, block)
        yield _lines(block, alignments, widths)


def _widened(widths: list[int], block: Columns) -> list[int]:
    return [
        min(max(width, *map(len, column)), _WIDEST)
        for width, column in zip(widths, block, strict=True)
    ]


def _lines(block: Columns, alignments: list[str], widths: list[int]) -> str:
    line = "  ".join(
        f"{{:{align}{width}}}" for align, width in zip(alignments, widths, strict=True)
    )
    return "\n".join(map(str.rstrip, map(line.format, *block))) + "\n"


def _as_text(rows: Rows) -> Columns:
    """Turn rows of values into columns of text."""
    return [_cells(column) for column in zip(*rows, strict=True)]


def _cells(values: Sequence[Any]) -> Sequence[str]:
    """Format a column. Most hold only plain text or only decimals, and need no look at each
    value."""
    kinds = set(map(type, values))
    if kinds == {str} and "".join(values).isprintable():
        return values
    return list(map("{:.6g}".format if kinds == {float} else _cell, values))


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
