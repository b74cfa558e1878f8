"""What each column of a query's result means.

A column is followed back through the query to the view or macro that gave it, so that a user's
column is never explained as one of ours that has the same name.
"""

import json
from contextlib import suppress
from typing import Any, NamedTuple

import duckdb

from ...engine.catalog import column_meaning, column_meanings

Node = dict[str, Any]


class Meaning(NamedTuple):
    """What a column means, and the table or macro that has it. Either field may be empty."""

    source: str
    text: str


_UNKNOWN = Meaning("", "")
_COMPUTED = Meaning("", "Computed by the query.")


def meanings(con: duckdb.DuckDBPyConnection, query: str, columns: list[str]) -> list[Meaning]:
    """The meaning of each of the columns of the query's last statement."""
    parsed = _parsed(con, con.extract_statements(query)[-1].query)
    if parsed["error"]:
        return [_UNKNOWN] * len(columns)
    tree = parsed["statements"][0]["node"]
    tracer = _ColumnTracer(con)
    names = [name.lower() for name in columns]
    otherwise = _COMPUTED if tree["type"] == "SELECT_NODE" else _UNKNOWN
    return [
        (tracer.in_query(tree, name, {}) or otherwise) if names.count(name) == 1 else _UNKNOWN
        for name in names
    ]


def _parsed(con: duckdb.DuckDBPyConnection, sql: str) -> Any:
    ((text,),) = con.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    return json.loads(text)


class _ColumnTracer:
    """Follows a column's name down DuckDB's syntax tree of a query.

    Each method returns None if its piece of the query has no column of that name. `ctes` maps the
    name of each CTE in scope to its node and to the CTEs that it can see.
    """

    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self._con = con
        self._columns: dict[int, set[str] | None] = {}

    def in_query(self, query: Node, name: str, ctes: dict[str, Any]) -> Meaning | None:
        for entry in query["cte_map"]["map"]:
            ctes = ctes | {entry["key"].lower(): (entry["value"], ctes)}
        if query["type"] == "SET_OPERATION_NODE":
            return self._in_union(query, name, ctes)
        if query["type"] != "SELECT_NODE":
            return _UNKNOWN
        for item in query["select_list"]:
            if meaning := self._in_item(item, query["from_table"], name, ctes):
                return meaning
        return None

    def _in_union(self, query: Node, name: str, ctes: dict[str, Any]) -> Meaning | None:
        """A column of a UNION has a meaning only if that is the same in every branch."""
        branches = [self.in_query(branch, name, ctes) for branch in query["children"]]
        if not any(branches):
            return None
        first, *others = branches
        if first and all(other and other.text == first.text for other in others):
            sources = dict.fromkeys(each.source for each in branches if each and each.source)
            return Meaning(", ".join(sources), first.text)
        return _UNKNOWN

    def _in_item(self, item: Node, table: Node, name: str, ctes: dict[str, Any]) -> Meaning | None:
        if item["type"] == "STAR":
            return self._in_star(item, table, name, ctes)
        *qualifiers, column = [word.lower() for word in item.get("column_names", [""])]
        if (item["alias"].lower() or column) != name:
            return None
        if item["type"] != "COLUMN_REF":
            return _COMPUTED
        return (
            self._in_table(table, column, qualifiers[-1] if qualifiers else "", ctes) or _COMPUTED
        )

    def _in_star(self, star: Node, table: Node, name: str, ctes: dict[str, Any]) -> Meaning | None:
        if star["columns"] or star["expr"] or star["qualified_exclude_list"]:
            return _UNKNOWN
        renamed = {e["value"].lower(): e["key"]["column"].lower() for e in star["rename_list"]}
        excluded = {*map(str.lower, star["exclude_list"]), *renamed.values()}
        if name in excluded and name not in renamed:
            return None
        if name in (entry["key"].lower() for entry in star["replace_list"]):
            return _COMPUTED
        return self._in_table(table, renamed.get(name, name), star["relation_name"].lower(), ctes)

    def _in_table(
        self, table: Node, name: str, qualifier: str, ctes: dict[str, Any]
    ) -> Meaning | None:
        """Look in a FROM clause. `qualifier` is the table name written before the column, if
        any."""
        if table["type"] == "JOIN":
            in_left = self._in_table(table["left"], name, qualifier, ctes)
            return in_left or self._in_table(table["right"], name, qualifier, ctes)
        source = (
            table.get("table_name") or table.get("function", {}).get("function_name", "")
        ).lower()
        if table["type"] == "EMPTY" or qualifier not in ("", table["alias"].lower() or source):
            return None
        if table.get("column_name_alias"):
            return _UNKNOWN
        if table["type"] == "SUBQUERY":
            return self.in_query(table["subquery"]["node"], name, ctes)
        if table["type"] == "BASE_TABLE" and source in ctes and not table["schema_name"]:
            cte, ctes_in_scope = ctes[source]
            return (
                _UNKNOWN
                if cte["aliases"]
                else self.in_query(cte["query_node"], name, ctes_in_scope)
            )
        return self._in_source(table, source, name) if source else _UNKNOWN

    def _in_source(self, table: Node, source: str, name: str) -> Meaning | None:
        """Look in a stored table, a view or a macro's call."""
        if id(table) not in self._columns:
            self._columns[id(table)] = self._column_names(table)
        columns = self._columns[id(table)]
        if columns is not None and name not in columns:
            return None
        is_ours = bool(column_meanings(source))
        if (
            is_ours
            and not table.get("catalog_name")
            and table.get("schema_name", "") in ("", "main")
        ):
            with suppress(KeyError):
                return Meaning(source, column_meaning(source, name))
        return _UNKNOWN if columns is None else Meaning(source, "")

    def _column_names(self, table: Node) -> set[str] | None:
        """The columns of a table or a call, or None if its arguments need the query around it."""
        alone = _parsed(self._con, "FROM t")
        alone["statements"][0]["node"]["from_table"] = table
        try:
            deserialize = "SELECT json_deserialize_sql(?)"
            ((sql,),) = self._con.execute(deserialize, [json.dumps(alone)]).fetchall()
            return {name.lower() for name in self._con.sql(sql).columns}
        except duckdb.Error:
            return None
