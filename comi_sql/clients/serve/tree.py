"""SQL as DuckDB's own syntax tree, so that what is checked is what DuckDB will run."""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb
from pg_mimic.errors import SYNTAX_ERROR, PgError

Node = dict[str, Any]
Cursor = duckdb.DuckDBPyConnection


def split(text: str) -> list[str]:
    """The statements of a text, each without the comments around it. Empty ones are left out."""
    data = text.encode()  # Tokens are placed in bytes.
    tokens = duckdb.tokenize(text)
    ends = [start for start, _ in tokens[1:]] + [len(data)]
    statements: list[list[int]] = [[]]
    for (start, kind), end in zip(tokens, ends, strict=False):
        if data.startswith(b";", start):
            statements.append([])
        elif kind != duckdb.token_type.comment:
            statements[-1] += start, end
    return [data[offsets[0] : offsets[-1]].decode().strip() for offsets in statements if offsets]


def parse(cursor: Cursor, sql: str) -> Node:
    """The tree of one query. Any other kind of statement is refused."""
    ((text,),) = cursor.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    parsed = json.loads(text)
    if parsed["error"] and parsed["error_type"] == "parser":
        raise PgError(SYNTAX_ERROR, parsed["error_message"])
    if parsed["error"] and re.search(r"\bPIVOT\b", sql, re.IGNORECASE):
        raise PgError("0A000", "On this server, a PIVOT must list its values with IN.")
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise not_a_query()
    tree: Node = parsed["statements"][0]["node"]
    return tree


def not_a_query() -> PgError:
    return PgError("25006", "This server is read-only: it runs only SELECT queries.")


def render(cursor: Cursor, tree: Node) -> str:
    document = json.dumps({"error": False, "statements": [{"node": tree}]})
    ((sql,),) = cursor.execute("SELECT json_deserialize_sql(?)", [document]).fetchall()
    return str(sql)


def expression(cursor: Cursor, sql: str) -> Node:
    node: Node = parse(cursor, f"SELECT {sql}")["select_list"][0]
    return node


def filled(cursor: Cursor, sql: str, *operands: Node) -> Node:
    """Parse an expression, and put the `operands` in place of its $1, $2 and so on."""
    node = expression(cursor, sql)
    placeholders = [inner for inner in walk(node) if is_a(inner, "VALUE_PARAMETER")]
    for placeholder in placeholders:
        replace(placeholder, operands[int(placeholder["identifier"]) - 1])
    return node


def walk(tree: Any) -> Iterator[Node]:
    """Every node, children first, so that the caller may replace the node that it is given."""
    for child in list(tree.values() if isinstance(tree, dict) else tree):
        if isinstance(child, dict | list):
            yield from walk(child)
    if isinstance(tree, dict):
        yield tree


def replace(node: Node, other: Node) -> None:
    """Put another expression or table in a node's place, under the same alias."""
    kept = {key: node[key] for key in ("alias", "sample", "column_name_alias") if key in node}
    node.clear()
    node.update(other | kept)


def is_a(node: Node, kind: str) -> bool:
    return bool(node.get("type") == kind)


def path(node: Node) -> list[str]:
    """The parts of a table's, function's or type's name, in lower case."""
    return [name.lower() for name in node["qualified_name"]["path"] if name]


def rename(node: Node, schema: str, name: str) -> None:
    """Give a table, function or type another name. The schema may be empty."""
    for keys, value in (
        (("catalog", "catalog_name"), ""),
        (("schema", "schema_name"), schema),
        (("table_name", "function_name", "type_name"), name),
    ):
        node.update({key: value for key in keys if key in node})
    node["qualified_name"] = {"path": [schema, name] if schema else [name]}


def string(node: Node) -> str | None:
    """The text of a string constant, or None for any other node."""
    if is_a(node, "VALUE_CONSTANT") and node["literal"]["kind"] == "STRING":
        return str(node["literal"].get("text", ""))
    return None


def arrays_of_any(node: Node) -> list[Node]:
    """The array of x = ANY(array), which DuckDB parses as x = ANY(SELECT unnest(array))."""
    return [
        call["arguments"][0]["expression"]
        for call in node["subquery"]["node"].get("select_list", ())
        if call.get("function_name") == "unnest" and call["arguments"]
    ]


def cte_names(tree: Node) -> set[str]:
    maps = (node["cte_map"]["map"] for node in walk(tree) if "cte_map" in node)
    return {entry["key"].lower() for entries in maps for entry in entries}


def tables_not_ctes(tree: Any, ctes: frozenset[str] = frozenset()) -> Iterator[Node]:
    """Every table that is named, but for a CTE that is in scope there."""
    if isinstance(tree, list):
        for child in tree:
            yield from tables_not_ctes(child, ctes)
    elif isinstance(tree, dict):
        if is_a(tree, "BASE_TABLE") and not (len(path(tree)) == 1 and path(tree)[0] in ctes):
            yield tree
        for entry in tree.get("cte_map", {}).get("map", ()):
            yield from tables_not_ctes(entry["value"], ctes)
            ctes |= {entry["key"].lower()}
        for key, child in tree.items():
            if key == "right" and is_a(tree, "RECURSIVE_CTE_NODE"):
                yield from tables_not_ctes(child, ctes | {tree["cte_name"].lower()})
            elif key != "cte_map":
                yield from tables_not_ctes(child, ctes)
