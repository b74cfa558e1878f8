"""Numbers as people's files spell them: missing-value words, decimal commas, thousands."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...errors import ComiError
from ...numerics import decimals

_MISSING = frozenset(
    {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na", "--", "'--", "not reported"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"}
    | {"[completed]", "[pending]", "[not reported]"}
)
# These could be real answers in a column of text, but not in a column of numbers.
_MISSING_NUMBER = _MISSING | {
    "-",
    ".",
    "?",
    "none",
    "unknown",
    "missing",
    "not available",
    "not known",
    "nd",
    "n.d.",
    "n.a.",
    "not stated",
    "not done",
    "\N{EN DASH}",
    "\N{EM DASH}",
}

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_SPACED = re.compile(r"[+-]?\d{1,3}([ '\N{RIGHT SINGLE QUOTATION MARK}]\d{3})+([.,]\d+)?")
# What a qPCR instrument writes for a well in which nothing was amplified.
_NO_CT = re.compile(r"(?i)undet(ermined|ected|\.)?|no ?(c[tq]|amp)\w*|n/d")
_MAX_CYCLES = 50
_OTHER_MARK = {",": ".", ".": ","}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or cell == "NaT"  # NAT is normal adjacent tissue.


def is_missing_number(cell: str) -> bool:
    return cell.lower() in _MISSING_NUMBER or cell == "NaT"


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number in any spelling, even with thousands separators."""
    return is_number(cell) or re.fullmatch(r"[+-]?\d[\d.,\s']*", cell) is not None


def without_undetermined(text: str) -> str:
    """Blank out the words, such as Undetermined, that qPCR instruments write for no Ct."""
    return _NO_CT.sub("", text)


def possible_cycles(cycles: NDArray[np.floating]) -> NDArray[np.floating]:
    """Ct values, with NaN for the 0, -1 or 999 that some instruments write for none."""
    return np.where((cycles > 0) & (cycles <= _MAX_CYCLES), cycles, np.nan)


class Numbers:
    """A parser for the numbers of one file or column, which learns its decimal mark from the
    cells."""

    def __init__(self, where: str, separator: str) -> None:
        self._where = where
        # Where cells are set apart by semicolons, 1.234 may be a thousand and more.
        self._doubtful = ",." if separator == ";" else ","
        self._decimal: str | None = None
        self._example = ""
        self._has_thousands = False

    def parse(self, text: str, count: int, locate: Callable[[int], str]) -> NDArray[np.float64]:
        """Parse `count` tab-separated cells, with NaN where missing.

        `locate` says where the cell with a given index is, for an error message.
        """
        text = self._with_points(text)
        values = np.empty(count)
        data = np.frombuffer(f"{text}\t".encode(), np.uint8)
        if np.count_nonzero(data == ord("\t")) != count:
            raise ComiError(f"{self._where} has a tab inside a cell of numbers.")
        if decimals.parse(data, values):
            left = np.flatnonzero(np.isinf(values))
            cells = text.split("\t")
            values[left] = _parse_each([cells[i] for i in left], lambda i: locate(left[i]))
        return values

    def parse_cells(
        self, cells: Sequence[str], locate: Callable[[int], str]
    ) -> NDArray[np.float64]:
        text = "\t".join(cell.replace("\t", " ") for cell in cells)
        return _parse_each(self._with_points(text).split("\t"), locate) if cells else np.empty(0)

    def _with_points(self, text: str) -> str:
        """The text with decimal points, and no comma or point between thousands."""
        for mark in ",.":
            if mark != self._decimal and mark in text:
                self._learn(mark, text)
        for mark in ",.":
            if mark != self._decimal and mark in text:
                text = self._without_thousands(mark, text)
        return text.replace(",", ".") if self._decimal == "," else text

    def _learn(self, mark: str, text: str) -> None:
        """Settle the decimal mark from a cell with this mark that can be read in only one way."""
        if self._decimal is None or not self._has_thousands:
            other = _OTHER_MARK[mark]
            if example_cell := _cell(
                rf"\d{{1,3}}([{mark}]\d{{3}})+([{mark}]\d{{3}}|[{other}]\d+)", text
            ):
                self._decide(other, example_cell)
                self._has_thousands = True
        ambiguous = rf"[1-9]\d{{0,2}}[{mark}]\d{{3}} *(\t|$)"
        if example_cell := _cell(
            rf"(?!{ambiguous})[\d \xa0\u202f']*[{mark}]\d+([eE][+-]?\d+)?", text
        ):
            self._decide(mark, example_cell)

    def _decide(self, decimal: str, example: str) -> None:
        if self._decimal not in (None, decimal):
            raise self._unclear(f"it has both {self._example!r} and {example!r}")
        self._decimal = decimal
        self._example = example

    def _without_thousands(self, mark: str, text: str) -> str:
        if self._has_thousands:
            return re.sub(rf"(?<=\d)[{mark}](?=\d{{3}}(?!\d))", "", text)
        example = _cell(rf"\d+[{mark}]\d+", text)
        if example and (mark in self._doubtful or self._decimal):
            raise self._unclear(f"in {example!r} the {mark!r} may mark decimals or thousands")
        if example:
            self._decide(mark, example)
        return text

    def _unclear(self, finding: str) -> ComiError:
        return ComiError(
            f"{self._where}: {finding}, so its decimal mark is unclear. Save it comma-separated, "
            "with decimal points and no thousands separators."
        )


def _cell(pattern: str, text: str) -> str | None:
    """The first cell that the pattern matches whole."""
    example_cell = re.search(rf"(?<![^\t]) *+[+-]?{pattern} *(?![^\t])", text)
    return example_cell[0].strip() if example_cell else None


def _parse_each(cells: list[str], locate: Callable[[int], str]) -> NDArray[np.float64]:
    values = {cell: _parse_cell(cell) for cell in set(cells)}
    if None in values.values():
        index = next(i for i, cell in enumerate(cells) if values[cell] is None)
        advice = " For Ct values, give --unit ct." if _NO_CT.match(cells[index].strip()) else ""
        raise ComiError(f"{locate(index)}: {cells[index].strip()[:40]!r} is not a number.{advice}")
    return np.array([values[cell] for cell in cells])


def _parse_cell(cell: str) -> float | None:
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    if _SPACED.fullmatch(cell):
        cell = re.sub(r"[^\d.,+-]", "", cell)
    if is_number(cell) and "," not in cell and math.isfinite(value := float(cell)):
        return value
    return math.nan if is_missing_number(cell) else None
