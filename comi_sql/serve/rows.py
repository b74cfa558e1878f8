"""Rows as DataRow messages. Going column by column is several times as fast as pg-mimic's way."""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pg_mimic import types as pg
from pg_mimic.messages import DATA_ROW
from pg_mimic.results import ResultColumn, format_code_for

_length = struct.Struct("!i").pack
_header = struct.Struct("!cih").pack
_NULL = _length(-1)


def encode(
    values: Sequence[Sequence[Any]], columns: list[ResultColumn], formats: list[int]
) -> list[bytes]:
    """One message a row, from one sequence of values a column."""
    fields = [
        _fields(cells, columns[place].oid, bool(format_code_for(formats, place)))
        for place, cells in enumerate(values)
    ]
    bodies = map(b"".join, zip(*fields, strict=True))
    return [_header(DATA_ROW, len(body) + 6, len(columns)) + body for body in bodies]


def _fields(values: Sequence[Any], oid: int, binary: bool) -> list[bytes]:
    if binary:
        encoded = [v if v is None else pg.encode_value_binary(oid, v) for v in values]
    else:
        plain = oid in (pg.TEXT, pg.INT2, pg.INT4, pg.INT8)
        text: Callable[[Any], str] = str if plain else partial(pg.encode_value, oid)
        encoded = [v if v is None else text(v).encode() for v in values]
    return [_NULL if data is None else _length(len(data)) + data for data in encoded]
