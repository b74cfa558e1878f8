"""PostgreSQL's catalogues, as tables that describe the public views and nothing else.

DuckDB's own list the private objects, bind every view at each query and give other type numbers.
"""

import functools
import json
import re
from collections.abc import Mapping
from importlib import resources

from duckdb.sqltypes import DuckDBPyType
from pg_mimic.arrays import ARRAY_OID

from ..catalog import definitions
from ..sqltext import literal
from .pgtypes import TYPES, oid_of
from .tree import Cursor

# The names that clients use, and the schemas that answer to them.
SCHEMAS = {"pg_catalog": "served_pg", "information_schema": "served_information"}

_FILES = ("pg_tables", "pg_empty", "pg_functions", "information_schema")
_FIRST_OID = 16384


def create(connection: Cursor, views: Mapping[str, Mapping[str, DuckDBPyType]]) -> None:
    descriptions = {item.name: item.description for item in definitions() if item.kind == "view"}
    numbered = list(enumerate(views, _FIRST_OID))
    given = {
        "types": [kind._asdict() | {"array_oid": ARRAY_OID[kind.oid]} for kind in TYPES],
        "views": [
            {"oid": oid, "name": view, "description": descriptions[view]} for oid, view in numbered
        ],
        "columns": [
            {"view_oid": oid, "place": place, "name": name, "type_oid": oid_of(kind)}
            for oid, view in numbered
            for place, (name, kind) in enumerate(views[view].items(), 1)
        ],
    }
    for schema in SCHEMAS.values():
        connection.execute(f"CREATE SCHEMA {schema}")
    for table, rows in given.items():
        shape = {key: "INTEGER" if isinstance(v, int) else "VARCHAR" for key, v in rows[0].items()}
        connection.execute(
            f"CREATE TABLE served_pg.given_{table} AS"
            f" SELECT unnest(from_json(?, {literal(json.dumps([shape]))}), recursive := true)",
            [json.dumps(rows)],
        )
    connection.execute(_sql())


def set_session(cursor: Cursor, settings: Mapping[str, str]) -> None:
    """For current_setting() and its like. Only this cursor sees the variable."""
    entries = ", ".join(f"{literal(name)}: {literal(value)}" for name, value in settings.items())
    cursor.execute(f"SET VARIABLE settings = MAP {{{entries}}}")


@functools.cache
def tables() -> frozenset[str]:
    return frozenset(re.findall(r"CREATE (?:TABLE|VIEW) served_pg\.(\w+)", _sql()))


@functools.cache
def functions() -> frozenset[str]:
    return frozenset(re.findall(r'CREATE MACRO served_pg\."?(\w+)', _sql()))


@functools.cache
def _sql() -> str:
    folder = resources.files("comi_sql.serve")
    return "\n".join((folder / f"{name}.sql").read_text(encoding="utf-8") for name in _FILES)
