"""The types of parameters that a client leaves open, and asks to be told.

asyncpg and pgx encode a value as the type that they are told, so they could not send a number to a
server that called every parameter text. DuckDB does not report what it infers, so it is asked by
binding altered copies of the query. Nothing is run.
"""

import copy
import re
from collections.abc import Callable, Sequence

import duckdb
from pg_mimic import types as pg
from pg_mimic.arrays import ARRAY_OID

from ...design.parameters import PARAMETERS
from . import parameters
from .pgtypes import IN_DUCKDB, TYPES, oid_of
from .tree import Cursor, Node, arrays_of_any, expression, filled, is_a, path, replace, walk

# A number is numeric, which is bound as it is written: whole if it is whole.
_OID_OF_RULE = {"DOUBLE": pg.NUMERIC, "BOOLEAN": pg.BOOL}
_MARK = "the type is "
_OIDS_TO_TRY = (pg.TEXT, pg.FLOAT8, pg.INT8, pg.INT4, pg.INTERVAL, pg.TIMESTAMPTZ, pg.BOOL)
_OID_OF_NAME = {kind.name: kind.oid for kind in TYPES} | {"decimal": pg.NUMERIC, "float": pg.FLOAT8}

# Binds a tree for its shape. A macro's argument that holds the given node is bound as it stands.
Binder = Callable[[Node, Sequence[int | None], Node], object]


class Inference:
    """Works out the types of one query's parameters. An OID is PostgreSQL's number for a type."""

    def __init__(
        self, cursor: Cursor, tree: Node, oids: Sequence[int | None], bind: Binder
    ) -> None:
        self._cursor = cursor
        self._tree = tree
        self._oids = list(oids)
        self._bind = bind

    def oids(self) -> list[int | None]:
        """Each parameter's type, by the surest evidence first. It is None where text will do."""
        for evidence in (self._infer_from_position, self._infer_from_comparison):
            for node in walk(self._tree):
                evidence(node)
        for node in walk(self._tree):
            if self._is_open(node):
                self._assign(node, self._first_that_binds(node))
        return [oid if oid not in (pg.TEXT, pg.VARCHAR) else None for oid in self._oids]

    def _is_open(self, node: Node | None) -> bool:
        """Whether a node is a parameter whose type is not yet known."""
        if node is None or not is_a(node, "VALUE_PARAMETER"):
            return False
        return self._oids[parameters.number(node) - 1] is None

    def _assign(self, node: Node | None, oid: int | None) -> None:
        if node and self._is_open(node):
            self._oids[parameters.number(node) - 1] = oid

    def _infer_from_position(self, node: Node) -> None:
        """Give a type to a parameter that is cast, a LIMIT, a macro's argument or a condition."""
        is_logic = node.get("class") == "CONJUNCTION" or is_a(node, "OPERATOR_NOT")
        conditions = [node.get(key) for key in ("when_expr", "where_clause", "having", "condition")]
        for condition in node["children"] if is_logic else conditions:
            self._assign(condition, pg.BOOL)
        if is_a(node, "OPERATOR_CAST") and self._is_open(node["child"]):
            self._assign(node["child"], self._oid_of_type(node["type_expr"]))
        elif is_a(node, "LIMIT_MODIFIER"):
            self._assign(node["limit"], pg.INT8)
            self._assign(node["offset"], pg.INT8)
        elif is_a(node, "TABLE_FUNCTION"):
            for argument, name, _ in parameters.macro_arguments(node["function"]):
                self._assign(argument["expression"], _oid_of_argument(name))

    def _oid_of_type(self, kind: Node) -> int | None:
        name = path(kind)[-1]
        if name == "list":
            return ARRAY_OID.get(self._oid_of_type(kind["children"][0]) or pg.TEXT)
        try:
            return _OID_OF_NAME.get(name) or oid_of(self._cursor.sqltype(name))
        except duckdb.Error:  # Such as regclass.
            return pg.TEXT

    def _infer_from_comparison(self, node: Node) -> None:
        """Give a parameter the type of what it is compared with."""
        if node.get("subquery_type") == "ANY":
            for array in filter(self._is_open, arrays_of_any(node)):
                self._assign(array, ARRAY_OID.get(self._type_of(node["child"]) or pg.TEXT))
            return
        if node.get("class") == "COMPARISON":
            operands = [node["left"], node["right"]]
        elif node.get("class") == "BETWEEN":
            operands = [node["input"], node["lower"], node["upper"]]
        elif node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"):
            operands = node["children"]
        else:
            return
        known = [operand for operand in operands if not self._is_open(operand)]
        if 0 < len(known) < len(operands):
            oid = self._type_of(known[0])
            for operand in operands:
                self._assign(operand, oid)

    def _type_of(self, node: Node) -> int | None:
        """The type of an expression where it stands in the query.

        It is replaced by a look-up of a missing field that is named after the type, so that the
        binder's error shows the type.
        """
        sql = f"struct_extract({{'a': 1}}, '{_MARK}' || typeof($1))"
        probe = filled(self._cursor, sql, copy.deepcopy(node))
        match = re.search(rf'Could not find key "{_MARK}([^"]+)"', self._binder_error(node, probe))
        return oid_of(self._cursor.sqltype(match[1])) if match else None

    def _first_that_binds(self, node: Node) -> int | None:
        for oid in _OIDS_TO_TRY:
            if not self._binder_error(node, expression(self._cursor, f"NULL::{IN_DUCKDB[oid]}")):
                return oid
        return None

    def _binder_error(self, node: Node, other: Node) -> str:
        """The binder's error, if any, for the query with `other` in place of `node`."""
        copies: dict[int, Node] = {}
        tree = copy.deepcopy(self._tree, copies)
        replace(copies[id(node)], other)
        try:
            self._bind(tree, self._oids, copies[id(node)])
        except duckdb.BinderException as error:
            return str(error)
        except (duckdb.InvalidInputException, duckdb.ConversionException):
            pass  # About the stand-in's value, and not its type.
        return ""


def _oid_of_argument(name: str) -> int:
    kind = PARAMETERS[name].rule.kind if name in PARAMETERS else "VARCHAR"
    oid: int = _OID_OF_RULE.get(kind.removesuffix("[]"), pg.TEXT)
    return ARRAY_OID[oid] if kind.endswith("[]") else oid
