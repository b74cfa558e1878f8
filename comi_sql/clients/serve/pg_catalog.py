"""PostgreSQL's catalogues, as tables that describe the public views and nothing else.

Those that come with DuckDB list the private objects, bind every view at each query, and give the
types other numbers.
"""

import functools
import json
import re
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

from duckdb.sqltypes import DuckDBPyType
from pg_mimic.arrays import ARRAY_OID

from ...engine import catalog
from ...sqltext import literal
from .activity import Activity
from .pg_text import parse_ident, pg_format
from .pgtypes import TYPES, oid_of
from .tree import Cursor

# The names that clients use, and the schemas that answer to them.
SCHEMAS = {"pg_catalog": "served_pg", "information_schema": "served_information"}

_FILES = ("pg_tables", "pg_empty", "pg_functions", "pg_privileges", "information_schema")
_FIRST_OID = 16384


def register_functions(connection: Cursor, activity: Activity) -> list[Callable[..., Any]]:
    """Register the Python functions behind some of the catalogue's macros. Returns the callables,
    which must outlive every cursor."""
    reserved = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    keywords = frozenset(word for (word,) in connection.execute(reserved).fetchall())
    declared: list[tuple[str, Callable[..., Any], list[str], str]] = [
        (
            "format",
            lambda text, values: pg_format(text, values, keywords),
            ["TEXT", "TEXT[]"],
            "TEXT",
        ),
        ("parse_ident", parse_ident, ["TEXT", "BOOL"], "TEXT[]"),
        ("activity", activity.as_json, [], "TEXT"),
        ("stop", activity.stop, ["BIGINT", "BOOL"], "BOOL"),
    ]
    for name, function, parameter_types, return_type in declared:
        connection.create_function(
            f"_comi_pg_{name}",
            function,
            [connection.sqltype(kind) for kind in parameter_types],
            connection.sqltype(return_type),
            side_effects=name in ("activity", "stop"),
        )
    return [function for _, function, *_ in declared]


def create(connection: Cursor, views: Mapping[str, Mapping[str, DuckDBPyType]]) -> None:
    """Create the catalogue's schemas, for these views and their columns' types."""
    descriptions = {name: view.description for name, view in catalog.views().items()}
    numbered = list(enumerate(views, _FIRST_OID))
    seed_tables = {
        "types": [
            kind._asdict() | {"array_oid": ARRAY_OID[kind.oid], "routines": kind.routines}
            for kind in TYPES
        ],
        "views": [
            {"oid": oid, "name": view, "description": descriptions[view]} for oid, view in numbered
        ],
        "columns": [
            {"view_oid": oid, "column_number": position, "name": name, "type_oid": oid_of(kind)}
            for oid, view in numbered
            for position, (name, kind) in enumerate(views[view].items(), 1)
        ],
    }
    for schema in SCHEMAS.values():
        connection.execute(f"CREATE SCHEMA {schema}")
    for table, rows in seed_tables.items():
        shape = {key: "INTEGER" if isinstance(v, int) else "VARCHAR" for key, v in rows[0].items()}
        connection.execute(
            f"CREATE TABLE served_pg.given_{table} AS"
            f" SELECT unnest(from_json(?, {literal(json.dumps([shape]))}), recursive := true)",
            [json.dumps(rows)],
        )
    connection.execute(_sql())


def set_session(cursor: Cursor, settings: Mapping[str, str]) -> None:
    """Give one cursor a client's time zone, and the values that current_setting() returns."""
    cursor.execute(f"SET SESSION TimeZone = {literal(settings['timezone'])}")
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
    folder = resources.files("comi_sql.clients.serve")
    return "\n".join((folder / f"{name}.sql").read_text(encoding="utf-8") for name in _FILES)
