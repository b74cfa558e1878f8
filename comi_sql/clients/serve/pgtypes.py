"""DuckDB's types and values as PostgreSQL's."""

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from duckdb.sqltypes import DuckDBPyType
from pg_mimic import types as pg
from pg_mimic.arrays import ARRAY_OID


class PgType(NamedTuple):
    """A row of pg_type, with the DuckDB type that stands for it."""

    oid: int
    name: str
    sql_name: str
    category: str
    length: int
    duckdb: str

    @property
    def routines(self) -> str:
        """The start of the names of the type's functions, as in int4recv and date_recv."""
        return (
            f"{self.name}_" if self.category in "DT" or self.name in _WITH_UNDERSCORE else self.name
        )


_WITH_UNDERSCORE = ("json", "jsonb", "numeric", "uuid")

TYPES = (
    PgType(pg.BOOL, "bool", "boolean", "B", 1, "BOOLEAN"),
    PgType(pg.BYTEA, "bytea", "bytea", "U", -1, "BLOB"),
    PgType(pg.NAME, "name", "name", "S", 64, "VARCHAR"),
    PgType(pg.INT8, "int8", "bigint", "N", 8, "BIGINT"),
    PgType(pg.INT2, "int2", "smallint", "N", 2, "SMALLINT"),
    PgType(pg.INT4, "int4", "integer", "N", 4, "INTEGER"),
    PgType(pg.TEXT, "text", "text", "S", -1, "VARCHAR"),
    PgType(pg.OID, "oid", "oid", "N", 4, "BIGINT"),
    PgType(pg.JSON, "json", "json", "U", -1, "JSON"),
    PgType(pg.FLOAT4, "float4", "real", "N", 4, "REAL"),
    PgType(pg.FLOAT8, "float8", "double precision", "N", 8, "DOUBLE"),
    PgType(pg.BPCHAR, "bpchar", "character", "S", -1, "VARCHAR"),
    PgType(pg.VARCHAR, "varchar", "character varying", "S", -1, "VARCHAR"),
    PgType(pg.DATE, "date", "date", "D", 4, "DATE"),
    PgType(pg.TIME, "time", "time without time zone", "D", 8, "TIME"),
    PgType(pg.TIMESTAMP, "timestamp", "timestamp without time zone", "D", 8, "TIMESTAMP"),
    PgType(pg.TIMESTAMPTZ, "timestamptz", "timestamp with time zone", "D", 8, "TIMESTAMPTZ"),
    PgType(pg.INTERVAL, "interval", "interval", "T", 16, "INTERVAL"),
    PgType(pg.NUMERIC, "numeric", "numeric", "N", -1, "DOUBLE"),
    PgType(pg.UUID, "uuid", "uuid", "U", 16, "UUID"),
    PgType(pg.JSONB, "jsonb", "jsonb", "U", -1, "JSON"),
)
IN_DUCKDB = {kind.oid: kind.duckdb for kind in TYPES}

_SCALARS = {
    "boolean": pg.BOOL,
    "blob": pg.BYTEA,
    **dict.fromkeys(("tinyint", "utinyint", "smallint"), pg.INT2),
    **dict.fromkeys(("usmallint", "integer"), pg.INT4),
    **dict.fromkeys(("uinteger", "bigint"), pg.INT8),
    **dict.fromkeys(("ubigint", "hugeint", "uhugeint", "decimal"), pg.NUMERIC),
    "float": pg.FLOAT4,
    "double": pg.FLOAT8,
    "date": pg.DATE,
    "time": pg.TIME,
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), pg.TIMESTAMP),
    "timestamp with time zone": pg.TIMESTAMPTZ,
    "interval": pg.INTERVAL,
    "uuid": pg.UUID,
}
_LISTS = ("list", "array")
_NESTED = (*_LISTS, "struct", "tuple", "map")


def oid_of(kind: DuckDBPyType) -> int:
    """The PostgreSQL type of a DuckDB type. A list of scalars is an array, anything else nested is
    JSON, and an unknown type is text."""
    if kind.id in _LISTS:
        # A list of pg_attribute's type numbers must be oid[]: asyncpg looks any other up, with it.
        element = pg.OID if _element(kind).id == "uinteger" else oid_of(_element(kind))
        return pg.JSON if _element(kind).id in _NESTED else ARRAY_OID[element]
    if kind.id in _NESTED or str(kind) == "JSON":
        return pg.JSON
    return _SCALARS.get(kind.id, pg.TEXT)


def converter(kind: DuckDBPyType) -> Callable[[Any], Any] | None:
    """The function, if one is needed, that prepares a non-NULL value for pg-mimic's encoder."""
    if kind.id in _NESTED and oid_of(kind) == pg.JSON:
        return lambda value: json.dumps(_finite(value), default=str)
    if kind.id in _LISTS:
        convert = converter(_element(kind))
        if convert is None:
            return list
        return lambda values: [None if value is None else convert(value) for value in values]
    if kind.id == "float":  # The shortest digits that give the same 32 bits, as PostgreSQL prints.
        return lambda value: float(str(np.float32(value)))
    return None


def _element(kind: DuckDBPyType) -> DuckDBPyType:
    element = kind.children[0][1]
    assert isinstance(element, DuckDBPyType)
    return element


def _finite(value: Any) -> Any:
    """Turn NaN and infinities into strings at any depth, as PostgreSQL does in JSON."""
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value
