"""The PostgreSQL spellings that clients write, turned into DuckDB's."""

import re

from pg_mimic.arrays import parse_array_literal

from ..sqltext import identifier
from . import pg_catalog
from .guard import public
from .parameters import constant
from .tree import Cursor, Node, cte_names, expression, is_a, path, rename, replace, string, walk

_CATALOG = pg_catalog.SCHEMAS["pg_catalog"]
_OWN_SCHEMAS = ("public", "main")
_SESSION_WORDS = {"current_catalog", "current_role", "current_schema", "current_user"}
_SESSION_WORDS |= {"session_user"}
_TYPES = {
    "name": "varchar",
    "oid": "bigint",
    "jsonb": "json",
    "int2vector": "varchar",
    "regnamespace": "varchar",
}
_FUNCTIONS = {"json_build_object": "json_object", "btrim": "trim"}
_OBJECT_TYPES = ("regclass", "regtype", "regproc")


def translate(cursor: Cursor, tree: Node) -> None:
    _name_columns(tree)
    ctes = cte_names(tree)
    for node in walk(tree):
        if is_a(node, "BASE_TABLE"):
            _table(node, ctes)
        elif is_a(node, "TABLE_FUNCTION"):
            _series(node)
            _lists_for_macro(cursor, node["function"])
        elif is_a(node, "COLUMN_REF"):
            _column(cursor, node)
        elif "function_name" in node:
            _function(node)
        elif is_a(node, "TYPE"):
            _type(node)
        elif is_a(node, "OPERATOR_CAST"):
            _cast(cursor, node)
        elif is_a(node, "COLLATE") and node["collation"].lower().endswith(("default", ".c")):
            replace(node, node["child"])
        elif node.get("subquery_type") == "ANY":
            _any(cursor, node)
        elif is_a(node, "COMPARE_IN"):
            _list_views_as_tables(cursor, node)


def _name_columns(tree: Node) -> None:
    """A call that is about to be renamed keeps the column name that PostgreSQL gives it."""
    for node in tree.get("select_list", ()):
        name = node.get("function_name") or node.get("column_names", [""])[0]
        if not node["alias"] and name.lower() in pg_catalog.functions():
            node["alias"] = name.lower()


def _table(node: Node, ctes: set[str]) -> None:
    *above, name = path(node)
    schema = above[-1] if above else "pg_catalog" if name in pg_catalog.tables() else ""
    if schema in pg_catalog.SCHEMAS:
        rename(node, pg_catalog.SCHEMAS[schema], name)
    elif schema in _OWN_SCHEMAS:
        rename(node, "main" if name in ctes else "", name)


def _series(node: Node) -> None:
    """In PostgreSQL, the alias of a function with one column also names the column."""
    one_column = path(node["function"])[-1] in ("generate_series", "unnest")
    if one_column and node["alias"] and not node["column_name_alias"]:
        node["column_name_alias"] = [node["alias"]]


def _lists_for_macro(cursor: Cursor, call: Node) -> None:
    """psycopg sends a list of texts with no type. A macro's first argument is the cohort."""
    if path(call)[-1] in public("table macro"):
        for argument in call["arguments"][1:]:
            _array(cursor, argument["expression"])


def _column(cursor: Cursor, node: Node) -> None:
    names = node["column_names"]
    if len(names) > 2 and names[-3].lower() in (*_OWN_SCHEMAS, *pg_catalog.SCHEMAS):
        node["column_names"] = names[-2:]
    elif len(names) == 1 and names[0].lower() in _SESSION_WORDS:
        replace(node, expression(cursor, f"{_CATALOG}.{identifier(names[0])}()"))


def _function(node: Node) -> None:
    *above, name = path(node)
    if not above or above[-1] in (*_OWN_SCHEMAS, *pg_catalog.SCHEMAS):
        rename(node, _CATALOG if name in pg_catalog.functions() else "", _FUNCTIONS.get(name, name))


def _type(node: Node) -> None:
    name = path(node)[-1]
    if name in ("decimal", "numeric") and not node["children"]:
        rename(node, "", "double")  # DuckDB's default of three decimals would erase a p-value.
    elif name == "float" and node["query_location_length"] == len("float"):
        rename(node, "", "double")  # As in PostgreSQL. The tree has this name for REAL too.
    elif name in _TYPES or path(node)[0] == "pg_catalog":
        rename(node, "", _TYPES.get(name, name))


def _cast(cursor: Cursor, node: Node) -> None:
    kind, child = path(node["type_expr"])[-1], node["child"]
    if kind == "list":
        _array(cursor, child)
    elif kind in _OBJECT_TYPES:
        # Such a value is at once a name and a number. A cast is written to get the other one.
        direction = "name" if string(child) is None else "number"
        call = expression(cursor, f"{_CATALOG}.{kind}_{direction}(NULL)")
        call["arguments"][0]["expression"] = child
        replace(node, call)


def _any(cursor: Cursor, node: Node) -> None:
    """DuckDB parses x = ANY(array) as x = ANY(SELECT unnest(array))."""
    for call in node["subquery"]["node"].get("select_list", ()):
        if call.get("function_name") == "unnest" and call["arguments"]:
            _array(cursor, call["arguments"][0]["expression"])


def _array(cursor: Cursor, node: Node) -> None:
    """'{a,b}' as ['a', 'b']."""
    text = string(node)
    if text is not None and re.fullmatch(r"\s*\{.*\}\s*", text, re.DOTALL):
        replace(node, expression(cursor, constant(parse_array_literal(text), None)))


def _list_views_as_tables(cursor: Cursor, node: Node) -> None:
    """psql's \\dt asks for these kinds, and would find nothing: a study has only views."""
    column, *kinds = node["children"]
    is_kind = column.get("column_names") == ["c", "relkind"]
    if is_kind and list(map(string, kinds)) in (["r", "p", ""], ["r", "p", "t", "s", ""]):
        node["children"].append(expression(cursor, "'v'"))
