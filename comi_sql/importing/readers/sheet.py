"""Any tabular source as numbered lines of delimited text, so that each layout is read once."""

import _csv
import csv
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...errors import ComiError
from . import frames, saved_tables, text, workbook
from .source import Source, member_of, name_of, path_of

# Enough to get past titles and comments, and then to see what the columns hold. A GEO platform
# starts with a comment for each sample that was ever run on it.
_HEAD_LINES = 200
_HEAD_CHARACTERS = 4_000_000
_MOST_HEAD_LINES = 1_000_000
_MOST_HEAD_CHARACTERS = 200_000_000

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
# East Asian keyboards have a wide form of each ASCII character.
_PLAIN = _INVISIBLE | {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}

# In order of preference: a semicolon file may hold decimal commas, and any file spaces.
_SEPARATORS = "\t;,|"


class EmptyFileError(ComiError):
    """A file has nothing in it, not even a header."""


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("#", "!", "sep="))


class Sheet:
    """The lines of a table, which can be read once.

    `head` has the first rows that are not blank, and can be looked at freely. `done` gives the
    share of the lines that has been read.
    """

    def __init__(self, name: str, lines: Iterable[str], done: Callable[[], float]) -> None:
        self.name = name
        self.done = done
        rest = iter(lines)
        self.first_lines = first = _first_lines(rest)
        if any("\0" in line for line in first):
            raise text.not_text(name)
        if re.match(r"(?i)\s*<(\?xml|!doctype|html|table)", "".join(first[:5])):
            raise ComiError(f"{name} is a web page or XML. Open it, and save it as xlsx or CSV.")
        self.separator = _find_separator(first)
        self.head = list(self._parse(first, strict=False))
        self._lines = itertools.chain(first, rest)
        if not self.head:
            raise EmptyFileError(f"{name} is empty.")

    def below(self, header: Row) -> list[Row]:
        """The rows of `head` under this one, less the comments."""
        return [row for row in self.head if row.line > header.line and not row.is_comment]

    def end_at(self, start: str) -> None:
        """Leave out the first line that starts so, and all after it."""
        self._lines = itertools.chain(
            itertools.takewhile(lambda line: not line.startswith(start), self._lines)
        )

    def rows(self, after: int = 0) -> Iterator[Row]:
        return (row for row in self._parse(self._lines, strict=True) if row.line > after)

    def lines(self, after: int) -> Iterator[tuple[int, str]]:
        """The numbered lines that are not blank, unparsed and without their line ends."""
        blank = self.separator + ' "\n'
        numbered = itertools.islice(enumerate(self._lines, 1), after, None)
        for number, line in numbered:
            if '"' in line and line.count('"') % 2:
                line = self._whole_row(number, line, (later for _, later in numbered))
            if line.lstrip(blank):
                yield number, line.rstrip("\n")

    def raw_lines(self, after: int = 0) -> Iterator[tuple[int, str]]:
        """The numbered lines that are not blank, for formats in which quotation marks mean
        nothing."""
        numbered = itertools.islice(enumerate(self._lines, 1), after, None)
        return ((number, line.rstrip("\n")) for number, line in numbered if line.strip())

    def _whole_row(self, number: int, line: str, rest: Iterator[str]) -> str:
        """Join a line to the following ones that a quoted cell runs on into."""
        lines, taken = itertools.tee(itertools.chain([line], rest))
        reader = _reader(lines, self.separator)
        self._check_quotes(number, next(reader))
        return "".join(itertools.islice(taken, reader.line_num)).rstrip("\n").replace("\n", " ")

    def split(self, line: str) -> list[str]:
        if '"' in line or self.separator == " ":
            return next(_reader([line.strip(" ")], self.separator))
        return line.split(self.separator)

    def _parse(self, lines: Iterable[str], strict: bool) -> Iterator[Row]:
        reader = _reader(lines, self.separator)
        line = 1
        for cells in reader:
            if strict and reader.line_num > line:
                self._check_quotes(line, cells)
            cells = clean_cells(cells)
            if any(cells):
                yield Row(line, cells)
            line = reader.line_num + 1

    def _check_quotes(self, line: int, cells: list[str]) -> None:
        """Refuse a quoted cell that has swallowed a whole row, which shows a stray quotation
        mark."""
        gaps = max(max(len(row.cells) for row in self.head) - 1, 1)
        continuations = (text for cell in cells for text in cell.split("\n")[1:])
        if any(text.count(self.separator) >= gaps for text in continuations):
            raise ComiError(f"{self.name}, line {line}: a quotation mark is never closed.")


def clean_cells(cells: list[str]) -> list[str]:
    """Normalise cells so that those that look alike are equal: no odd spaces or invisible marks."""
    joined = "".join(cells)
    if not joined.isascii():
        cells = [unicodedata.normalize("NFC", cell).translate(_PLAIN) for cell in cells]
    elif " " not in joined and joined.isprintable():
        return cells
    return [" ".join(cell.split()) for cell in cells]


@contextmanager
def open_sheet(source: Source) -> Iterator[Sheet]:
    """Open delimited text (compressed or not), a workbook, Parquet, a saved table or a frame."""
    name = name_of(source)
    path = path_of(source)
    member = member_of(source)
    if path and not path.is_file():
        raise ComiError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    try:
        if path and workbook.is_workbook(path):
            yield Sheet(name, *workbook.as_lines(path, member))
        elif path and saved_tables.recognises(path):
            yield Sheet(name, *frames.as_lines(saved_tables.read_frame(path, member)))
        elif path and member and not text.is_archive(path):
            raise ComiError(f"{path.name} is not a workbook, so it has no sheet {member!r}.")
        elif path is None or frames.is_parquet(path):
            yield Sheet(name, *frames.as_lines(source))
        else:
            with text.open_lines(name, path, member) as (lines, done):
                yield Sheet(name, lines, done)
    except csv.Error as error:
        raise ComiError(f"{name} cannot be read as a table: {error}.") from error


def _first_lines(lines: Iterator[str]) -> list[str]:
    first = []
    rows = 0
    size = 0
    for line in itertools.islice(lines, _MOST_HEAD_LINES):
        first.append(line)
        rows = rows + _is_content(line)
        size = size + len(line)
        if rows >= _HEAD_LINES or size > (_HEAD_CHARACTERS if rows > 10 else _MOST_HEAD_CHARACTERS):
            break
    return first


def _is_content(line: str) -> bool:
    return bool(line.strip(" \t,;\n")) and not line.startswith(("#", "!", "^", "sep=", '"#', '"!'))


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
