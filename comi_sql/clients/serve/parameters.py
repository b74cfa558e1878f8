"""Writing a client's parameters ($1, $2...) into its query as constants.

The macros check their arguments as a query is bound, so DuckDB must see the values by then.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pg_mimic import types as pg
from pg_mimic.arrays import ELEMENT_OID
from pg_mimic.errors import PgError

from ...sqltext import literal
from .guard import macro_parameters
from .pgtypes import IN_DUCKDB
from .tree import Cursor, Node, expression, is_a, path, replace, walk

_MOST_PARAMETERS = 32767


def count(tree: Node) -> int:
    return max(map(number, _parameters(tree)), default=0)


def bind(cursor: Cursor, tree: Node, oids: Sequence[int | None], values: Sequence[Any]) -> None:
    """Replace each parameter by its value, which is None, a text, or a list of those. A value with
    no type gets one from where it stands."""
    calls = (node for node in walk(tree) if is_a(node, "TABLE_FUNCTION"))
    arguments = {id(node) for call in calls for node in _parameters(call)}
    for node in _parameters(tree):
        index = number(node) - 1
        if index >= len(values):
            raise PgError("42P02", f"there is no parameter ${index + 1}")
        sql = constant(values[index], oids[index], as_written=id(node) in arguments)
        replace(node, expression(cursor, sql))


def bind_for_shape(
    cursor: Cursor, tree: Node, oids: Sequence[int | None], kept: Node | None = None
) -> None:
    """Replace the parameters by stand-ins that are enough to give the query's columns.

    A macro's argument becomes its default or NULL, unless it holds the node `kept`.
    """
    for node in walk(tree):
        if is_a(node, "TABLE_FUNCTION"):
            for argument, _, default in macro_arguments(node["function"]):
                if _parameters(argument) and not any(inner is kept for inner in walk(argument)):
                    argument["expression"] = expression(cursor, default or "NULL")
    bind(cursor, tree, oids, [None] * len(oids))


def macro_arguments(call: Node) -> Iterator[tuple[Node, str, str]]:
    """Each argument of a call to one of our macros, with its parameter's name and default."""
    macro = macro_parameters().get(path(call)[-1], {})
    for argument, positional_name in zip(call["arguments"], macro, strict=False):
        name = argument["name"].lower() or positional_name
        yield argument, name, macro.get(name, "")


def with_zone(value: Any, oid: int | None, binary: int) -> Any:
    """Add the zone to a binary timestamp with time zone. It is in UTC, and pg-mimic's text for it
    does not say so."""
    if not binary or value is None or pg.TIMESTAMPTZ not in (oid, ELEMENT_OID.get(oid or 0)):
        return value
    if isinstance(value, list):
        return [with_zone(item, oid, binary) for item in value]
    return f"{value}+00"


def constant(value: Any, oid: int | None, as_written: bool = False) -> str:
    """A parameter's value as SQL. With `as_written`, a numeric that is whole becomes an integer, as
    a count of genes must be."""
    if isinstance(value, list):
        element = ELEMENT_OID.get(oid or 0)
        items = ", ".join(
            constant(v, oid if isinstance(v, list) else element, as_written) for v in value
        )
        return f"[{items}]"
    if value is not None and oid == pg.BYTEA:
        return f"from_hex({literal(value[2:])})"
    is_whole = value is not None and re.fullmatch(r"\s*[+-]?\d+\s*", value)
    if is_whole and oid == pg.NUMERIC and as_written:
        return str(int(value))
    if value is not None and not is_whole and oid in (pg.INT2, pg.INT4, pg.INT8):
        raise PgError("22P02", f'invalid input syntax for an integer: "{value}"')  # Not rounded.
    text = "NULL" if value is None else literal(value)
    kind = IN_DUCKDB.get(oid or 0, "VARCHAR")
    return text if kind == "VARCHAR" else f"{text}::{kind}"


def _parameters(tree: Node) -> list[Node]:
    return [node for node in walk(tree) if is_a(node, "VALUE_PARAMETER")]


def number(node: Node) -> int:
    """The n of the parameter $n."""
    name = node["identifier"]
    if not name.isdecimal() or not 0 < int(name) <= _MOST_PARAMETERS:
        raise PgError("42P02", f"there is no parameter ${name}")
    return int(name)
