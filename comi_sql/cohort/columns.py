"""Giving a column of text its type."""

import datetime
import re
from contextlib import suppress

import numpy as np
import polars as pl

from ..errors import ComiError, listed
from ..readers.numbers import Numbers, is_missing, is_missing_number, looks_numeric
from .report import Report
from .times import without_units

_TRUTHS = {"true": True, "false": False}
# Whole numbers up to this, as grades and scores have, may be the names of levels.
_HIGHEST_LEVEL = 10
_BOUND = re.compile(r"[<>≤≥]|\d+\+$")


def typed(cells: list[str], separator: str = "\t") -> pl.Series:
    """Integers, decimals, truth values or ISO dates if every cell is one; else text."""
    texts = [None if is_missing(cell) else cell for cell in cells]
    known = {text for text in texts if text is not None}
    if not known:
        return pl.Series(texts, dtype=pl.Null)
    if {text.lower() for text in known} <= _TRUTHS.keys():
        return pl.Series([_TRUTHS[text.lower()] if text else None for text in texts])
    with suppress(ValueError):
        if all(re.fullmatch(r"\d{4}-\d\d-\d\d", text) for text in known):
            return pl.Series([text and datetime.date.fromisoformat(text) for text in texts])
    numbers, units = without_units(cells)
    if len({unit for cell, unit in zip(cells, units, strict=True) if cell in known}) == 1:
        cells = numbers
    if _are_quantities({cell for cell in set(cells) if not is_missing_number(cell)}):
        with suppress(ComiError):
            values = Numbers("", separator).parse_cells(cells, str)
            series = pl.Series(values, nan_to_null=True)
            whole = np.nan_to_num(values) % 1 == 0
            return (
                series.cast(pl.Int64) if whole.all() and np.nanmax(abs(values)) < 2**53 else series
            )
    return pl.Series(texts, dtype=pl.String)


def _are_quantities(texts: set[str]) -> bool:
    """Codes such as 007, and ids too long for a double, would lose digits as numbers."""
    return bool(texts) and all(looks_numeric(t) and not re.match(r"0\d|\d{16}", t) for t in texts)


def with_numbers(
    columns: dict[str, list[str]], report: Report, separator: str = "\t"
) -> dict[str, list[str]]:
    """The columns, with the few words of a column of numbers, such as >89, moved beside it."""
    result = dict(columns)
    for name, cells in columns.items():
        known = [cell for cell in cells if not is_missing_number(cell)]
        words = {cell for cell in set(known) if not looks_numeric(cell)}
        numbers = [cell for cell in known if cell not in words]
        # A spreadsheet's errors are no values, however many there are.
        is_minority = 2 * sum(cell in words and cell[0] != "#" for cell in known) < len(known)
        if not _are_quantities(set(numbers)):
            continue
        blanked = ["" if cell in words else cell for cell in cells]
        series = typed(blanked, separator)
        if not series.dtype.is_numeric():
            if not words:
                report.notes.append(
                    f"Column {name!r} is text, as it is unclear what marks the decimals in "
                    f"{listed(sorted(cell for cell in set(numbers) if not cell.isdigit()), 3)}. Save it with "
                    "decimal points and no thousands separators."
                )
            continue
        are_levels = series.dtype.is_integer() and series.abs().le(_HIGHEST_LEVEL).all()
        are_levels = are_levels and any(word[0] != "#" for word in words)
        if words and is_minority and not are_levels:
            beside = next(
                (n for n in columns if n.lower() == f"{name}_text".lower()), f"{name}_text"
            )
            earlier = columns.get(beside, [""] * len(cells))
            result[name] = blanked
            result[beside] = [c if c in words else e for c, e in zip(cells, earlier, strict=True)]
            report.notes.append(
                f"Column {name!r} is numbers but for {listed(sorted(words), 4)} "
                f"({len(known) - len(numbers):,}), which are NULL there and kept in {beside!r}."
            )
        elif words and (is_minority or any(map(_BOUND.match, words))):
            report.notes.append(
                f"Column {name!r} is text, and so a category: beside numbers it has "
                f"{listed(sorted(words), 4)}."
            )
    return result


def as_text(series: pl.Series) -> list[str]:
    """The reverse of `typed`."""
    return [(cell or "") for cell in series.cast(pl.String)]
