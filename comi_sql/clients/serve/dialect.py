"""The PostgreSQL spellings that clients write, turned into DuckDB's."""

import functools
import re
from typing import NamedTuple

import duckdb
from pg_mimic.arrays import parse_array_literal

from ...sqltext import identifier, literal
from . import pg_catalog
from .guard import public
from .parameters import constant
from .pg_text import is_duckdbs_format
from .tree import (
    Cursor,
    Node,
    arrays_of_any,
    cte_names,
    expression,
    filled,
    is_a,
    parse,
    path,
    rename,
    replace,
    string,
    walk,
)

_CATALOG = pg_catalog.SCHEMAS["pg_catalog"]
_STUDY_SCHEMAS = ("public", "main")
_SESSION_WORDS = {
    "current_catalog",
    "current_role",
    "current_schema",
    "current_user",
    "session_user",
}
_TYPES = {
    "name": "varchar",
    "oid": "bigint",
    "jsonb": "json",
    "int2vector": "varchar",
    "regnamespace": "varchar",
}
_FUNCTIONS = {"json_build_object": "json_object", "btrim": "trim"}
_OBJECT_TYPES = ("regclass", "regtype", "regproc")
_ROUTINES = ("typinput", "typoutput", "typreceive", "typsend")
_LIKES = {"~~": "like", "!~~": "not_like", "~~*": "ilike", "!~~*": "not_ilike"}


class SettingChange(NamedTuple):
    name: str
    value: str
    local: bool


def take_setting_changes(cursor: Cursor, tree: Node) -> list[SettingChange]:
    """The settings that a plain SELECT set_config(...) asks for. In the tree, each such call is
    replaced by its value."""
    if not is_a(tree, "SELECT_NODE") or not is_a(tree["from_table"], "EMPTY"):
        return []
    if tree["where_clause"]:
        return []
    changes = []
    for node in tree["select_list"]:
        if node.get("function_name") != "set_config" or len(node["arguments"]) != 3:
            continue
        arguments = [argument["expression"] for argument in node["arguments"]]
        uncast = [argument.get("child", argument) for argument in arguments]
        if all(is_a(argument, "VALUE_CONSTANT") for argument in uncast):
            name, value, local = (argument["literal"].get("text", "") for argument in uncast)
            changes.append(SettingChange(name.lower(), value, local.lower() in ("t", "true")))
            node["alias"] = node["alias"] or "set_config"
            replace(node, expression(cursor, literal(value)))
    return changes


def translate(cursor: Cursor, sql: str, tree: Node) -> None:
    """Rewrite a query's tree in place, from PostgreSQL's dialect to DuckDB's. `sql` is the text
    that the tree came from."""
    _name_columns(tree)
    ctes = cte_names(tree)
    reads_catalog = any(
        is_a(n, "BASE_TABLE") and _schema_of(n) in pg_catalog.SCHEMAS for n in walk(tree)
    )
    if reads_catalog:
        _fold_aliases(sql, tree)
        _series_as_rows(cursor, tree)
    for node in walk(tree):
        if is_a(node, "BASE_TABLE"):
            _translate_table(node, ctes)
        elif is_a(node, "TABLE_FUNCTION"):
            _name_series_column(node)
            _lists_for_macro(cursor, node["function"])
            _scalar_in_from(cursor, node)
        elif is_a(node, "COLUMN_REF"):
            _translate_column(cursor, node)
        elif "function_name" in node:
            _translate_function(node)
            _translate_like(cursor, node)
            _translate_format(cursor, node)
        elif node.get("class") == "COMPARISON" and reads_catalog:
            _routine_as_number(cursor, node["left"], node["right"])
            _routine_as_number(cursor, node["right"], node["left"])
        elif is_a(node, "TYPE"):
            _translate_type(node)
        elif is_a(node, "OPERATOR_CAST"):
            _translate_cast(cursor, node)
        elif is_a(node, "COLLATE") and node["collation"].lower().endswith(("default", ".c")):
            replace(node, node["child"])
        elif node.get("subquery_type") == "ANY":
            for array in arrays_of_any(node):
                _translate_array(cursor, array)
        elif is_a(node, "COMPARE_IN"):
            _list_views_as_tables(cursor, node)


def _name_columns(tree: Node) -> None:
    """A call that is about to be renamed keeps the column name that PostgreSQL gives it."""
    for node in tree.get("select_list", ()):
        name = node.get("function_name") or node.get("column_names", [""])[0]
        if not node["alias"] and name.lower() in (*pg_catalog.functions(), "format"):
            node["alias"] = name.lower()


def _fold_aliases(sql: str, tree: Node) -> None:
    """A tool that reads the catalogue expects a name that it did not quote back in lower case."""
    for node in walk(tree):
        for item in node.get("select_list", ()):
            if identifier(item["alias"]) not in sql:
                item["alias"] = item["alias"].lower()


def _series_as_rows(cursor: Cursor, tree: Node) -> None:
    """A tool that selects generate_series expects rows, where DuckDB gives one list."""
    for node in walk(tree):
        for item in node.get("select_list", ()):
            if item.get("function_name") == "generate_series":
                item["alias"] = item["alias"] or "generate_series"
                replace(item, filled(cursor, "unnest($1)", dict(item)))


def _schema_of(table: Node) -> str:
    *qualifiers, name = path(table)
    if qualifiers:
        return qualifiers[-1]
    return "pg_catalog" if name in pg_catalog.tables() else ""


def _translate_table(node: Node, ctes: set[str]) -> None:
    schema = _schema_of(node)
    name = path(node)[-1]
    if schema in pg_catalog.SCHEMAS:
        rename(node, pg_catalog.SCHEMAS[schema], name)
    elif schema in _STUDY_SCHEMAS:
        rename(node, "main" if name in ctes else "", name)


def _name_series_column(node: Node) -> None:
    """In PostgreSQL, the alias of a function with one column also names the column."""
    one_column = path(node["function"])[-1] in ("generate_series", "unnest")
    if one_column and node["alias"] and not node["column_name_alias"]:
        node["column_name_alias"] = [node["alias"]]


def _scalar_in_from(cursor: Cursor, node: Node) -> None:
    """In PostgreSQL, any function may stand in FROM, as one row with one column."""
    name = path(node["function"])[-1]
    if name in _scalar_function_names():
        node["alias"] = node["alias"] or name
        node["column_name_alias"] = node["column_name_alias"] or [node["alias"]]
        table = parse(cursor, "FROM (SELECT NULL)")["from_table"]
        table["subquery"]["node"]["select_list"] = [node["function"]]
        replace(node, table)


@functools.cache
def _scalar_function_names() -> frozenset[str]:
    with duckdb.connect() as connection:
        rows = connection.sql(
            "SELECT function_name FROM duckdb_functions() GROUP BY ALL"
            " HAVING bool_and(function_type IN ('scalar', 'macro'))"
        ).fetchall()
    names = {name for (name,) in rows} | pg_catalog.functions()
    return frozenset(names - {"pg_get_keywords"} - public("table macro"))


def _lists_for_macro(cursor: Cursor, call: Node) -> None:
    """Read the arrays among a macro's arguments, since psycopg sends a list of texts with no type.
    The first argument is the cohort."""
    if path(call)[-1] in public("table macro"):
        for argument in call["arguments"][1:]:
            _translate_array(cursor, argument["expression"])


def _translate_column(cursor: Cursor, node: Node) -> None:
    names = node["column_names"]
    if len(names) > 2 and names[-3].lower() in (*_STUDY_SCHEMAS, *pg_catalog.SCHEMAS):
        node["column_names"] = names[-2:]
    elif len(names) == 1 and names[0].lower() in _SESSION_WORDS:
        replace(node, expression(cursor, f"{_CATALOG}.{identifier(names[0])}()"))


def _translate_function(node: Node) -> None:
    *qualifiers, name = path(node)
    if not qualifiers or qualifiers[-1] in (*_STUDY_SCHEMAS, *pg_catalog.SCHEMAS):
        rename(node, _CATALOG if name in pg_catalog.functions() else "", _FUNCTIONS.get(name, name))


def _translate_like(cursor: Cursor, node: Node) -> None:
    """In PostgreSQL's LIKE, a backslash escapes _ and % by default. In DuckDB's, nothing does."""
    if name := _LIKES.get(path(node)[-1]):
        operands = [argument["expression"] for argument in node["arguments"]]
        pattern = string(operands[-1]) if len(operands) == 2 else ""
        if pattern is None or "\\" in pattern:
            replace(node, filled(cursor, f"{name}_escape($1, $2, '\\')", *operands))


def _translate_format(cursor: Cursor, node: Node) -> None:
    """Call PostgreSQL's format(), with %s, unless the text is written for DuckDB's, with {}."""
    if path(node) == ["format"] and node["arguments"]:
        text, *values = (argument["expression"] for argument in node["arguments"])
        if not is_duckdbs_format(string(text) or ""):
            items = ", ".join(f"${number}::VARCHAR" for number in range(2, len(values) + 2))
            call = f"{_CATALOG}.format_values($1, [{items}]::VARCHAR[])"
            replace(node, filled(cursor, call, text, *values))


def _routine_as_number(cursor: Cursor, column: Node, other: Node) -> None:
    """In pg_type, a function is at once a name and a number. It is stored as the name, so convert
    it where it is compared with a number."""
    is_number = other.get("literal", {}).get("kind") == "INTEGER" or _column_name(other) == "oid"
    if is_number and _column_name(column) in _ROUTINES:
        replace(column, filled(cursor, f"{_CATALOG}.regproc_oid($1)", dict(column)))


def _column_name(node: Node) -> str:
    return str(node.get("column_names", [""])[-1].lower())


def _translate_type(node: Node) -> None:
    name = path(node)[-1]
    if name in ("decimal", "numeric") and not node["children"]:
        rename(node, "", "double")  # DuckDB's default of three decimals would erase a p-value.
    elif name == "float" and node["query_location_length"] == len("float"):
        rename(node, "", "double")  # As in PostgreSQL. The tree has this name for REAL too.
    elif name in _TYPES or path(node)[0] == "pg_catalog":
        rename(node, "", _TYPES.get(name, name))


def _translate_cast(cursor: Cursor, node: Node) -> None:
    kind = path(node["type_expr"])[-1]
    child = node["child"]
    if kind == "list":
        _translate_array(cursor, child)
    elif kind in _OBJECT_TYPES:
        # Such a value is at once a name and a number. A cast is written to get the other one.
        direction = "name" if string(child) is None else "number"
        replace(node, filled(cursor, f"{_CATALOG}.{kind}_{direction}($1)", child))


def _translate_array(cursor: Cursor, node: Node) -> None:
    """Turn an array literal such as '{a,b}' into the list ['a', 'b']."""
    text = string(node)
    if text is not None and re.fullmatch(r"\s*\{.*\}\s*", text, re.DOTALL):
        replace(node, expression(cursor, constant(parse_array_literal(text), None)))


def _list_views_as_tables(cursor: Cursor, node: Node) -> None:
    """psql's \\dt asks for these kinds, and would find nothing: a study has only views."""
    column, *kinds = node["children"]
    is_kind = column.get("column_names") == ["c", "relkind"]
    if is_kind and list(map(string, kinds)) in (["r", "p", ""], ["r", "p", "t", "s", ""]):
        node["children"].append(expression(cursor, "'v'"))
