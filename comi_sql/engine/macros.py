"""The macros and views that every study has: those of `sql/`, and those of the declarations."""

import functools
import graphlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb

from ..catalog import Analysis
from ..catalog.registry import ROW_QUERIES
from ..catalog.signatures import arguments_as_json
from ..errors import listed
from ..numerics.arrow import sql_type
from ..sqltext import identifier, without_ending
from .catalog import analyses, functions, views

_MACRO_HEAD = re.compile(r"^CREATE MACRO (\w+)", re.MULTILINE)
_VIEW_HEAD = re.compile(r"^CREATE VIEW (\w+) AS", re.MULTILINE)


class Statement(NamedTuple):
    """A macro or a view. `text` follows the name: a macro's parameters on, or a view's query."""

    is_view: bool
    name: str
    text: str


@functools.cache
def macros() -> dict[str, str]:
    """The text after each macro's name, ordered so that a macro comes after those that it calls."""
    texts = {each.name: each.text for each in _statements() if not each.is_view}
    calls = {
        name: [called for called in re.findall(r"(\w+)\(", text) if called in texts]
        for name, text in texts.items()
    }
    return {name: texts[name] for name in graphlib.TopologicalSorter(calls).static_order()}


@functools.cache
def view_queries() -> dict[str, str]:
    """The query of each view, public or private."""
    return {each.name: each.text for each in _statements() if each.is_view}


def selected_columns(analysis: Analysis) -> dict[str, str]:
    """For each declared column, the SQL that selects it with its declared type."""
    return {
        column.name: "{0}::{1} AS {0}".format(identifier(column.name), sql_type(column.type))
        for column in analysis.columns
    }


def read_statements(path: Path) -> Iterator[Statement]:
    """The macros and views of a file, as DuckDB's parser divides it."""
    for statement in duckdb.extract_statements(path.read_text(encoding="utf-8")):
        sql = without_ending(statement.query)
        head = _MACRO_HEAD.search(sql) or _VIEW_HEAD.search(sql)
        if not head:
            raise ValueError(f"{path} may only have CREATE MACRO and CREATE VIEW, not: {sql}")
        yield Statement(head.re is _VIEW_HEAD, head[1], sql[head.end() :])


@functools.cache
def _statements() -> list[Statement]:
    folder = Path(__file__).parents[1] / "sql"
    if not folder.is_dir():  # In a clone without symbolic links, it is a small text file.
        folder = Path(__file__).parents[2] / "sql"
    written = [each for path in sorted(folder.rglob("*.sql")) for each in read_statements(path)]
    statements = [*written, *_declared_statements()]
    check_names(statements)
    return statements


def _declared_statements() -> Iterator[Statement]:
    for analysis in analyses().values():
        if query := ROW_QUERIES[analysis.name]:
            yield Statement(False, analysis.rows_macro, f"(_requests) AS TABLE {query}")
        yield Statement(False, analysis.name, _public_macro(analysis))
    for function in functions().values():
        yield Statement(False, function.name, f"({function.signature_sql}) AS {function.body}")
    for view in views().values():
        if view.query:
            yield Statement(True, view.name, view.query)


def _public_macro(analysis: Analysis) -> str:
    """The macro that hands its arguments to the resolver, and the requests to the rows' macro.

    Each argument stands in one place, with no column in sight. So a subquery runs once, and a
    column of the surrounding query cannot be taken for one of ours.
    """
    arguments = arguments_as_json(analysis.parameters)
    return f"""({analysis.signature_sql}) AS TABLE
        WITH _resolved AS MATERIALIZED (SELECT _comi_ask(_comi_study(), {arguments}) AS _cohorts),
        _comi_requests AS NOT MATERIALIZED (SELECT unnest(_cohorts, max_depth := 2) FROM _resolved)
        FROM {analysis.rows_macro}('_comi_requests') AS _rows
        SELECT {", ".join(f"_rows.{sql}" for sql in selected_columns(analysis).values())}"""


def check_names(statements: list[Statement]) -> None:
    """Each name is defined once, each declared one has its SQL, and each public one is declared."""
    defined: set[tuple[bool, str]] = set()
    for is_view, name, _ in statements:
        if (is_view, name) in defined:
            raise ValueError(f"{name} is defined twice, in sql/ or in a declaration.")
        defined.add((is_view, name))
    declared = {(True, name) for name in views()}
    declared |= {(False, name) for name in [*analyses(), *functions()]}
    declared |= {(False, analysis.rows_macro) for analysis in analyses().values()}
    if missing := sorted(name for _, name in declared - defined):
        raise ValueError(f"No file in sql/ defines {listed(missing)}.")
    if unknown := sorted(name for _, name in defined - declared if not name.startswith("_comi_")):
        raise ValueError(f"No module in udfs/ declares {listed(unknown)}, which sql/ defines.")
