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
    con: duckdb.DuckDBPyConnection, query: str, file_format: str | None, output: Path | None
) -> None:
    """Run the statements, and write the last one's rows. A failure leaves `output` as it was."""
    suffix = output.suffix.lower()[1:] if output else ""
    file_format = file_format or (suffix if suffix not in ("", "txt") else "table")
    if file_format not in _FORMATS:
        raise ComiError(
            f"--format, or --output's ending, must be one of {listed(_FORMATS)}, "
            f"not {file_format!r}."
        )
    if output is None and file_format in _NEED_A_FILE:
        raise ComiError(f"{_NEED_A_FILE[file_format]} needs a file: give --output.")
    if output is None and file_format == "table":
        _print_table(con, query)
        return
    if output and file_format == "xlsx":
        _write_workbook(con, query, output)
        return
    destination = replacing(output) if output else _printing()
    with destination as draft, progress.query(con):
        result = _run(con, query)
        if result is None:
            return
        if file_format == "table":
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(table.pieces(con, result))
        else:
            copies.write(con, result, file_format, draft)


def _run(con: duckdb.DuckDBPyConnection, query: str) -> duckdb.DuckDBPyRelation | None:
    return con.sql(without_ending(query))


def _write_workbook(con: duckdb.DuckDBPyConnection, query: str, output: Path) -> None:
    """Build a workbook in a scratch folder, since it takes long and has many scratch files, and
    then copy it to `output`."""
    from .workbook import write_workbook

    check_target(output)
    with scratch_folder() as folder, progress.query(con):
        if (result := _run(con, query)) is not None:
            write_workbook(con, query, result, folder / output.name)
            with replacing(output) as draft:
                shutil.copyfile(folder / output.name, draft)


def _print_table(con: duckdb.DuckDBPyConnection, query: str) -> None:
    """Print rows as they come, so that a reader that has had enough, such as head, ends the
    query."""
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
    """Write to standard output. It is no error if the reader has closed the pipe."""
    try:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second.
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
