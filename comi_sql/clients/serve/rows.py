"""Rows as messages. Going column by column is several times as fast as pg-mimic's way."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pg_mimic import types as pg
from pg_mimic.results import ResultColumn, format_code_for

_length = struct.Struct("!i").pack
_header = struct.Struct("!cih").pack
_NULL = _length(-1)

COPY_DATA = b"d"
COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)  # No flags and no extension.
COPY_TRAILER = b"\xff\xff"


def message(tag: bytes, body: bytes) -> bytes:
    return tag + _length(len(body) + 4) + body


def with_copy_header(row: bytes) -> bytes:
    return message(COPY_DATA, COPY_HEADER + row[5:])


def copy_response(columns: int) -> bytes:
    return message(b"H", struct.pack(f"!bh{columns}h", 1, columns, *[1] * columns))


def encode(
    values: Sequence[Sequence[Any]], columns: list[ResultColumn], formats: list[int], tag: bytes
) -> list[bytes]:
    """Encode a sequence of values for each column as a message for each row. `tag` is that of a
    data row, or of COPY data."""
    fields = [
        _fields(cells, columns[index].oid, bool(format_code_for(formats, index)))
        for index, cells in enumerate(values)
    ]
    bodies = map(b"".join, zip(*fields, strict=True))
    return [_header(tag, len(body) + 6, len(columns)) + body for body in bodies]


def _fields(values: Sequence[Any], oid: int, binary: bool) -> list[bytes]:
    """Encode one column's values, each after its length."""
    if binary:
        encoded = [v if v is None else pg.encode_value_binary(oid, v) for v in values]
    else:
        is_finite_float = oid == pg.FLOAT8 and math.isfinite(sum(filter(None, values)))
        is_like_python = is_finite_float or oid in (pg.TEXT, pg.INT2, pg.INT4, pg.INT8)
        text: Callable[[Any], str] = str if is_like_python else partial(pg.encode_value, oid)
        encoded = [v if v is None else text(v).encode() for v in values]
    return [_NULL if data is None else _length(len(data)) + data for data in encoded]
