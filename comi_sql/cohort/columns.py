"""Giving a column of text its type."""

import datetime
import re
from contextlib import suppress

import numpy as np
import polars as pl

from ..errors import ComiError
from ..readers.numbers import Numbers, is_missing, is_missing_number, looks_numeric

_TRUTHS = {"true": True, "false": False}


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
    if _are_quantities({text for text in known if not is_missing_number(text)}):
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


def as_text(series: pl.Series) -> list[str]:
    """The reverse of `typed`."""
    return [(cell or "") for cell in series.cast(pl.String)]
