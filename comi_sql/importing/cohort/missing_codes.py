"""The codes that registries and statistics programs write for a missing value."""

import re
import statistics
from collections import Counter

from ..readers.numbers import is_number
from ..readers.table import key

# Stata's and SAS's dots, SPSS's #NULL!, and HL7's null flavours.
_WORDS = re.compile(
    r"(?i)\.[a-z_]?|\?|#null!|unk\.?|unknown|asku|nask|missing|n\.a\.|no (data|information)"
    r"|not[ _](available|known|stated|recorded|done|assessed|evaluated)"
)
_NUMBERS = re.compile(r"-9+|-(9+[78]|88+|77+)|99+|99+[78]|888+|777+")
_OLDEST = 125


def missing_codes(name: str, cells: list[str]) -> set[str]:
    """The cells of a column that stand for a missing value."""
    counts = Counter(cells)
    words = {cell for cell in counts if _WORDS.fullmatch(cell)}
    # Alone, NI may be Northern Ireland or "not infected".
    if "NI" in counts and {"UNK", "ASKU", "NASK"} & counts.keys():
        words.add("NI")
    return words | numeric_codes(name, counts)


def numeric_codes(name: str, counts: Counter[str]) -> set[str]:
    """Numbers such as 999 and -99, where they lie far outside the column's other values."""
    numbers = {cell: float(cell.replace(",", ".")) for cell in counts if is_number(cell)}
    codes = {cell: x for cell, x in numbers.items() if _NUMBERS.fullmatch(f"{x:.12g}")}
    words = key(name).split("_")
    if not codes or {"id", "code", "batch", "plate", "site", "number", "no"} & set(words):
        return set()
    others = [x for cell, x in numbers.items() if cell not in codes]
    if len(others) < 2:
        return set()
    low = min(others)
    high = max(others)
    is_age = "age" in words and high <= _OLDEST

    def is_outlying(cell: str, code: float) -> bool:
        if code < 0:
            return low >= 0 or (counts[cell] > 1 and code < 5 * low)
        # One large value may be real where the column is skewed, as markers and counts are.
        is_doubtful = counts[cell] == 1 and (high > 8 * statistics.median(others) or code < 999)
        return code > (10 if is_doubtful else 2.5) * high or (is_age and code > _OLDEST)

    return {cell for cell, code in codes.items() if is_outlying(cell, code)}
