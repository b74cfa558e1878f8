"""Choosing a result's format and where it goes."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import duckdb

from ... import progress
from ...errors import ComiError, listed
from ...files import check_target, replacing, scratch_folder
from ...sqltext import without_ending
from . import copies, table

_FORMATS = ("table", "csv", "tsv", "json", "parquet", "xlsx")
_NEED_A_FILE = {"parquet": "Parquet", "xlsx": "A workbook"}
_MOST_ROWS_ON_SCREEN = 1000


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
    if output is None and form in _NEED_A_FILE:
        raise ComiError(f"{_NEED_A_FILE[form]} needs a file: give --output.")
    if output is None and form == "table":
        _print_table(con, query)
        return
    if output and form == "xlsx":
        _write_workbook(con, query, output)
        return
    with replacing(output) if output else _printing() as draft, progress.query(con):
        result = _run(con, query)
        if result is None:
            return
        if form == "table":
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(table.pieces(con, result))
        else:
            copies.write(con, result, form, draft)


def _run(con: duckdb.DuckDBPyConnection, query: str) -> duckdb.DuckDBPyRelation | None:
    return con.sql(without_ending(query))


def _write_workbook(con: duckdb.DuckDBPyConnection, query: str, output: Path) -> None:
    """A workbook takes long and has many scratch files, which stay out of the user's folder."""
    from .workbook import write_workbook

    check_target(output)
    with scratch_folder() as folder, progress.query(con):
        if (result := _run(con, query)) is not None:
            write_workbook(con, query, result, folder / output.name)
            with replacing(output) as draft:
                shutil.copyfile(folder / output.name, draft)


def _print_table(con: duckdb.DuckDBPyConnection, query: str) -> None:
    """As the rows come, so that a reader that has had enough, such as head, ends the query."""
    with progress.query(con):  # The bar is gone before the first line is printed.
        result = _run(con, query)
        if result is None:
            return
        if sys.stdout.isatty():
            pieces = iter([table.as_table(result, _MOST_ROWS_ON_SCREEN)])
        else:
            pieces = table.pieces(con, result)
        first = next(pieces)
    _print(piece.encode() for piece in chain([first], pieces))


@contextmanager
def _printing() -> Iterator[Path]:
    """A draft that goes to standard output only if the block ends without an error."""
    with scratch_folder() as folder:
        draft = Path(folder, "result")
        draft.touch()
        yield draft
        with draft.open("rb") as file:
            _print(iter(lambda: file.read(1 << 20), b""))


def _print(pieces: Iterable[bytes]) -> None:
    """A reader that leaves early is no error."""
    try:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second.
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
