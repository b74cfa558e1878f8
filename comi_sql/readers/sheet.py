"""Any tabular source as numbered lines of delimited text, so that each layout is read once."""

import _csv
import csv
import io
import itertools
import os
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from xopen import xopen

from ..errors import ComiError
from . import frames
from .frames import Source

MAX_LINE = 20_000_000

# Enough to get past titles and comments, and then to see what the columns hold.
_HEAD_LINES = 200
_MOST_HEAD_LINES = 10_000
_HEAD_CHARACTERS = 4_000_000

# In order of preference: a semicolon file may hold decimal commas, and any file spaces.
_SEPARATORS = "\t;,|"


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("#", "!", "sep="))


class Sheet:
    """Lines to be read once. `head` shows the first rows that are not blank."""

    def __init__(self, name: str, lines: Iterable[str], done: Callable[[], float]) -> None:
        self.name = name
        self.done = done
        rest = iter(lines)
        first, sizes = [], []
        for line in itertools.islice(rest, _MOST_HEAD_LINES):
            first.append(line)
            sizes += [len(line)] * _is_content(line)
            if len(sizes) >= _HEAD_LINES or (sum(sizes) > _HEAD_CHARACTERS and len(sizes) > 10):
                break
        if any("\0" in line for line in first):
            raise _not_text(name)
        self.separator = _find_separator(first)
        self.head = list(self._parse(first, strict=False))
        self._lines = itertools.chain(first, rest)
        if not self.head:
            raise ComiError(f"{name} is empty.")

    def rows(self, after: int = 0) -> Iterator[Row]:
        return (row for row in self._parse(self._lines, strict=True) if row.line > after)

    def lines(self, after: int) -> Iterator[tuple[int, str]]:
        """The numbered lines that are not blank, unparsed and without their line ends."""
        blank = self.separator + ' "\n'
        for number, line in itertools.islice(enumerate(self._lines, 1), after, None):
            if line.lstrip(blank):
                yield number, line.rstrip("\n")

    def split(self, line: str) -> list[str]:
        if '"' in line or self.separator == " ":
            return next(_reader([line.strip(" ")], self.separator))
        return line.split(self.separator)

    def _parse(self, lines: Iterable[str], strict: bool) -> Iterator[Row]:
        reader, line = _reader(lines, self.separator), 1
        for cells in reader:
            if strict and reader.line_num > line and any(map(self._swallowed_rows, cells)):
                raise ComiError(f"{self.name}, line {line}: a quotation mark is never closed.")
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield Row(line, cells)
            line = reader.line_num + 1

    def _swallowed_rows(self, cell: str) -> bool:
        """A cell may span lines, but one that holds a whole row began with a stray quote."""
        gaps = max(len(row.cells) for row in self.head) - 1
        return any(part.count(self.separator) >= max(gaps, 1) for part in cell.split("\n")[1:])


@contextmanager
def open_sheet(source: Source) -> Iterator[Sheet]:
    """Open delimited text (compressed or not), a workbook, Parquet or a data frame."""
    name = frames.name_of(source)
    path = frames.path_of(source)
    if path and not path.is_file():
        raise ComiError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    try:
        if path is None or frames.is_binary_table(path):
            yield Sheet(name, *frames.as_lines(source))
        else:
            with _open_text(path) as (text, done):
                yield Sheet(name, _bounded_lines(name, text), done)
    except csv.Error as error:
        raise ComiError(f"{name} cannot be read as a table: {error}.") from error


@contextmanager
def _open_text(path: Path) -> Iterator[tuple[IO[str], Callable[[], float]]]:
    if path.suffix.lower() == ".zip":
        with _only_member(path) as member:
            yield io.TextIOWrapper(member, encoding="utf-8-sig"), lambda: 0
        return
    size = max(path.stat().st_size, 1)
    # Opened by descriptor, so that xopen goes by the content: browsers unpack files named .gz.
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    with os.fdopen(descriptor, "rb") as raw, xopen(raw, "rb", threads=0) as plain:
        yield io.TextIOWrapper(plain, encoding="utf-8-sig"), lambda: raw.tell() / size


def _only_member(path: Path) -> IO[bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(names) == 1:
                return archive.open(names[0])
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise ComiError(f"{path.name} cannot be opened ({error}). Get it again.") from error
    raise ComiError(f"{path.name} holds {len(names)} files. Unpack it, and give the one meant.")


def _bounded_lines(name: str, text: IO[str]) -> Iterator[str]:
    number = 0
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise ComiError(
                    f"{name}, line {number}: over the limit of {MAX_LINE:,} characters."
                )
            yield line
    except UnicodeDecodeError as error:
        raise _not_text(name) from error
    except ComiError:
        raise
    except Exception as error:  # Each decompressor has an exception class of its own.
        raise ComiError(
            f"{name} is cut off or damaged after line {number:,} ({error}). Get it again."
        ) from error


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(("#", "!", "sep=", '"#', '"!'))


def _not_text(name: str) -> ComiError:
    return ComiError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8' or as an xlsx workbook.")


def _reader(lines: Iterable[str], separator: str) -> "_csv.Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into one same number of cells."""
    lines = (list(filter(_is_content, lines)) or lines)[:40]
    if all(line.count("\t") == lines[0].count("\t") > 0 for line in lines):
        return "\t"

    def agreement(separator: str) -> int:
        try:
            widths = Counter(len(cells) for cells in _reader(lines, separator))
        except csv.Error:
            return 0
        # R leaves the header one cell short.
        usable = [n + min(widths[w - 1], w > 2) for w, n in widths.items() if w > 1]
        return max(usable, default=0)

    best = max(_SEPARATORS, key=agreement)
    if 2 * agreement(best) <= len(lines) and agreement(" ") >= max(len(lines) - 1, 2):
        return " "
    return best
