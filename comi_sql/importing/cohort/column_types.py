"""Giving a column of text its type, and cleaning out missing-value codes and stray words."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import polars as pl

from ...errors import ComiError, listed
from ..readers.numbers import Numbers, is_missing, is_missing_number, looks_numeric
from ..readers.table import key, one_spelling
from .dates import as_dates
from .missing_codes import missing_codes
from .report import Report
from .times import has_unit, without_units

_TRUTHS = {"true": True, "false": False}
# Whole numbers up to this, as grades and scores have, may be the names of levels.
_HIGHEST_LEVEL = 10
_CODES = re.compile(r"(^|_)(id|code|barcode|batch|plate|lot|accession)$")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_BOUND = re.compile(r"[<>≤≥]|\d+\+$")


def typed_column(cells: list[str], separator: str = "\t") -> pl.Series:
    """Convert cells to integers, decimals, booleans or dates if every one is such, or else to
    text."""
    texts = [None if is_missing(cell) else cell for cell in cells]
    known = {text for text in texts if text is not None}
    if not known:
        return pl.Series(texts, dtype=pl.Null)
    if {text.lower() for text in known} <= _TRUTHS.keys():
        return pl.Series([_TRUTHS[text.lower()] if text else None for text in texts])
    if dates := as_dates(known):
        return pl.Series([dates[text] if text else None for text in texts])
    # Durations of one unit, such as `300 days`, are numbers.
    if all(map(has_unit, known)) and len(set(without_units(list(known))[1])) == 1:
        cells = without_units(cells)[0]
    if _are_quantities({cell for cell in set(cells) if not is_missing_number(cell)}):
        with suppress(ComiError):
            values = Numbers("", separator).parse_cells(cells, str)
            series = pl.Series(values, nan_to_null=True)
            are_whole = (np.nan_to_num(values) % 1 == 0).all()
            if are_whole and np.nanmax(abs(values)) < 2**53:
                return series.cast(pl.Int64)
            return series
    return pl.Series(texts, dtype=pl.String)


def _are_quantities(texts: set[str]) -> bool:
    """Whether all are numbers that would lose no digits, as 007 or a 16-digit id would."""
    return bool(texts) and all(looks_numeric(t) and not re.match(r"0\d|\d{16}", t) for t in texts)


def cleaned_columns(
    columns: dict[str, list[str]], report: Report, separator: str = "\t"
) -> dict[str, list[str]]:
    """Clean columns of text for analysis, and note each change in the report.

    Missing-value codes become blanks, each level gets one spelling, and the few words in a column
    of numbers, such as >89, move to a new column NAME_text.
    """
    result = dict(columns)
    for name, given in columns.items():
        cells = result[name] = _blanked(name, given, missing_codes(name, given), report)
        if words := _stray_words(name, cells, separator, report):
            text_column = f"{name}_text"
            text_column = next(
                (each for each in columns if each.lower() == text_column.lower()), text_column
            )
            pairs = zip(cells, columns.get(text_column, [""] * len(cells)), strict=True)
            result[text_column] = [cell if cell in words else earlier for cell, earlier in pairs]
            result[name] = ["" if cell in words else cell for cell in cells]
            report.notes.append(
                f"Column {name!r} is numbers but for {listed(sorted(words), 4)} "
                f"({sum(cell in words for cell in cells):,}), which are NULL there and kept in "
                f"{text_column!r}."
            )
        elif errors := {cell for cell in cells if _SPREADSHEET_ERROR.fullmatch(cell)}:
            result[name] = _blanked(name, cells, errors, report)
        if not words and (
            respelled := one_spelling([cell for cell in cells if not is_missing(cell)])
        ):
            result[name] = [respelled.get(cell, cell) for cell in result[name]]
            example = min(respelled)
            report.notes.append(
                f"In column {name!r}, {example!r} is taken for {respelled[example]!r}."
            )
    return result


def _blanked(name: str, cells: list[str], codes: set[str], report: Report) -> list[str]:
    if not codes:
        return cells
    count = sum(cell in codes for cell in cells)
    report.notes.append(
        f"In column {name!r}, {listed(sorted(codes), 4)} ({count:,}) stands for a missing value."
    )
    return ["" if cell in codes else cell for cell in cells]


def _stray_words(name: str, cells: list[str], separator: str, report: Report) -> set[str]:
    """The words in a column that is mostly numbers. If the column must stay text, a note says
    so."""
    counts = {cell: n for cell, n in Counter(cells).items() if not is_missing_number(cell)}
    numbers = set(filter(looks_numeric, counts))
    words = counts.keys() - numbers
    if not _are_quantities(numbers) or as_dates(numbers) or _CODES.search(key(name)):
        return set()
    series = typed_column(sorted(numbers), separator)
    if not series.dtype.is_numeric():
        if not words:
            marked = sorted(cell for cell in numbers if not cell.isdigit())
            report.notes.append(
                f"Column {name!r} is text, as it is unclear what marks the decimals in "
                f"{listed(marked, 3)}. Save it with decimal points and no thousands separators."
            )
        return set()
    # A spreadsheet's errors are no values, however many there are.
    n_words = sum(counts[word] for word in words if not word.startswith("#"))
    is_minority = n_words < sum(counts[number] for number in numbers)
    are_levels = series.dtype.is_integer() and series.abs().le(_HIGHEST_LEVEL).all()
    if not n_words or (is_minority and not are_levels):
        return words
    if is_minority or any(map(_BOUND.match, words)):
        report.notes.append(
            f"Column {name!r} is text, and so a category: beside numbers it has "
            f"{listed(sorted(words), 4)}."
        )
    return set()


def as_text(series: pl.Series) -> list[str]:
    """A typed column as text again, with blanks for nulls."""
    return [(cell or "") for cell in series.cast(pl.String)]
