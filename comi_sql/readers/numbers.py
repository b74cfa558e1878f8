"""Numbers as people's files spell them: missing-value words and decimal commas."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import ComiError

_MISSING = frozenset(
    {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na", "--", "'--", "not reported"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"}
    | {"[completed]", "[pending]", "[not reported]"}
)
# These could be real answers in a column of text, but not in a column of numbers.
_MISSING_NUMBER = _MISSING | {"-", ".", "?", "none", "unknown", "missing", "not available", "nd"}

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_missing_number(cell: str) -> bool:
    return cell.lower() in _MISSING_NUMBER


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


class Numbers:
    """Parses the numbers of one file or column, and notes how it marks decimals.

    A comma is read as a decimal mark. `finish` refuses the whole if that was not certain.
    """

    def __init__(self, where: str, separator: str) -> None:
        self._where = where
        # Where cells are set apart by semicolons, 1.234 may be a thousand and more.
        self._doubtful = ",." if separator == ";" else ","
        self._examples: dict[str, str] = {}
        self._certain: set[str] = set()

    def parse(self, text: str, count: int, place: Callable[[int], str]) -> NDArray[np.float64]:
        """`count` tab-separated cells, with NaN where missing. `place` names a cell."""
        self._note_marks(text)
        try:
            values = pl.read_csv(
                (text.replace(",", ".") + "\t").encode(),
                has_header=False,
                separator="\n",
                eol_char="\t",
                quote_char=None,
                schema={"value": pl.Float64},
                null_values=["NA", "null", "#N/A"],
            )["value"].to_numpy()
            if len(values) == count and not np.isinf(values).any():
                return values
        except pl.exceptions.PolarsError:
            pass
        return np.array([_parse_cell(cell, i, place) for i, cell in enumerate(text.split("\t"))])

    def parse_cells(self, cells: Sequence[str], place: Callable[[int], str]) -> NDArray[np.float64]:
        self._note_marks("\t".join(cells))
        return np.array([_parse_cell(cell, i, place) for i, cell in enumerate(cells)])

    def finish(self) -> None:
        if len(self._examples) == 2:
            raise ComiError(
                f"{self._where} has both {self._examples[',']!r} and {self._examples['.']!r}, so "
                "its decimal mark is unclear. Save it with one mark and no thousands separators."
            )
        for mark, example in self._examples.items():
            if mark in self._doubtful and mark not in self._certain:
                raise ComiError(
                    f"{self._where}: in {example!r} the {mark!r} may mark decimals or thousands. "
                    "Save it comma-separated, with decimal points and no thousands separators."
                )

    def _note_marks(self, text: str) -> None:
        for mark in ",.":
            if mark in self._certain or mark not in text:
                continue
            for cell in re.finditer(rf"[^\t]*\d[{mark}]\d[^\t]*", text):
                self._examples.setdefault(mark, cell[0])
                if not re.fullmatch(rf"\s*[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*", cell[0]):
                    self._certain.add(mark)
                    break


def _parse_cell(cell: str, index: int, place: Callable[[int], str]) -> float:
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    if is_number(cell) and math.isfinite(value := float(cell.replace(",", "."))):
        return value
    if is_missing_number(cell):
        return math.nan
    raise ComiError(f"{place(index)}: {cell[:40]!r} is not a number.")
