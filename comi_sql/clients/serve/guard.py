"""What a client's query may contain.

The database's settings stop reads outside the study. They stop neither a COPY into the study nor
a table function that changes the database, so those are refused here.
"""

import functools

from pg_mimic.errors import UNDEFINED_TABLE, PgError

from ...engine.catalog import public_analyses, public_entries
from . import pg_catalog
from .tree import (
    Cursor,
    Node,
    cte_names,
    is_a,
    not_a_query,
    parse,
    path,
    render,
    tables_not_ctes,
    walk,
)

NOT_ALLOWED = "42501"

_QUERY_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_TABLE_FUNCTIONS = {"generate_series", "range", "unnest", "json_each", "json_tree"}
_REFUSED_FUNCTIONS = {
    "json_serialize_plan",
    "nextval",
    "pg_sleep",
    "set_config",
    "setseed",
    "setval",
    "sleep_ms",
    "write_log",
}
_SCHEMAS = set(pg_catalog.SCHEMAS.values())


def public(kind: str) -> set[str]:
    """The public names of one kind, such as 'view' or 'table macro'."""
    return {entry.name for entry in public_entries() if entry.kind == kind}


@functools.cache
def macro_parameters() -> dict[str, dict[str, str]]:
    """Each public table macro's parameters, with the SQL of their defaults or an empty text."""
    return {name: analysis.signature for name, analysis in public_analyses().items()}


def checked_sql(cursor: Cursor, tree: Node) -> str:
    """Render a tree as SQL. That text is parsed and checked again, because it is what will run."""
    sql = render(cursor, tree)
    check(parse(cursor, sql))
    return sql


def check(tree: Node) -> None:
    """Refuse a query that writes, or that names anything private, harmful or unknown."""
    for name in cte_names(tree):
        _check_name(name)
    for node in walk(tree):
        if "cte_map" in node and node["type"] not in _QUERY_NODES:
            raise not_a_query()
        if "function_name" in node:
            name = path(node)[-1]
            _check_name(name)
            if name in _REFUSED_FUNCTIONS:
                raise _refusal(name)
        elif is_a(node, "TABLE_FUNCTION"):
            *schema, name = path(node["function"])
            is_served = (
                schema == [pg_catalog.SCHEMAS["pg_catalog"]] and name in pg_catalog.functions()
            )
            if not is_served and name not in _TABLE_FUNCTIONS | public("table macro"):
                raise _refusal(name)
        elif is_a(node, "SHOW_REF") and node["query"] is None:
            raise _refusal("This form of SHOW or DESCRIBE")
    views = public("view") | {f"main.{view}" for view in public("view")}
    for parts in map(path, tables_not_ctes(tree)):
        if ".".join(parts[:-1]) not in _SCHEMAS and ".".join(parts) not in views:
            raise PgError(
                UNDEFINED_TABLE,
                f'relation "{".".join(parts)}" does not exist',
                H="The views are listed in comi_help.",
            )


def _check_name(name: str) -> None:
    if name.startswith("_comi_"):
        raise _refusal(name)


def _refusal(name: str) -> PgError:
    return PgError(
        NOT_ALLOWED,
        f"{name} is not available on this server.",
        H="The views and macros are listed in comi_help.",
    )
