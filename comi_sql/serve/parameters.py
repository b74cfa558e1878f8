"""Bound parameters as constants: the macros check their arguments as a query is bound."""

from collections.abc import Sequence
from typing import Any

from pg_mimic import types as pg
from pg_mimic.arrays import ELEMENT_OID
from pg_mimic.errors import PgError

from ..sqltext import literal
from .guard import macro_parameters
from .pgtypes import TYPES
from .tree import Cursor, Node, expression, is_a, path, replace, walk

_MOST = 32767
_TYPES = {kind.oid: kind.duckdb for kind in TYPES}


def count(tree: Node) -> int:
    return max(map(_number, _parameters(tree)), default=0)


def bind(cursor: Cursor, tree: Node, oids: Sequence[int | None], values: Sequence[Any]) -> None:
    """A value is None, a text, or a list of such. One of no type takes the type of its place."""
    for node in _parameters(tree):
        place = _number(node) - 1
        if place >= len(values):
            raise PgError("42P02", f"there is no parameter ${place + 1}")
        replace(node, expression(cursor, constant(values[place], oids[place])))


def bind_for_shape(cursor: Cursor, tree: Node, oids: Sequence[int | None], cohort: str) -> None:
    """Bind stand-ins that give the query's columns: for a macro, its defaults and `cohort`."""
    macros = macro_parameters()
    for node in walk(tree):
        if is_a(node, "TABLE_FUNCTION") and (macro := macros.get(path(node["function"])[-1])):
            for argument, placed in zip(node["function"]["arguments"], macro, strict=False):
                if _parameters(argument):
                    name = argument["name"].lower() or placed
                    stand_in = cohort if name == "cohort_name" else macro.get(name) or "NULL"
                    argument["expression"] = expression(cursor, stand_in)
    bind(cursor, tree, oids, [None] * len(oids))


def constant(value: Any, oid: int | None) -> str:
    if isinstance(value, list):
        element = ELEMENT_OID.get(oid or 0)
        items = ", ".join(constant(v, oid if isinstance(v, list) else element) for v in value)
        return f"[{items}]"
    if value is not None and oid == pg.BYTEA:
        return f"from_hex({literal(value[2:])})"
    text = "NULL" if value is None else literal(value)
    kind = _TYPES.get(oid or 0, "VARCHAR")
    return text if kind == "VARCHAR" else f"{text}::{kind}"


def _parameters(tree: Node) -> list[Node]:
    return [node for node in walk(tree) if is_a(node, "VALUE_PARAMETER")]


def _number(node: Node) -> int:
    name = node["identifier"]
    if not name.isdecimal() or not 0 < int(name) <= _MOST:
        raise PgError("42P02", f"there is no parameter ${name}")
    return int(name)
