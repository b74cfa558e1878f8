"""Pointing a query at cached analyses, and computing those that it needs and the cache lacks.

A call of a table macro is kept whole, under the values of its arguments. A view is kept cohort by
cohort, so that a query of one cohort does not pay for the others.
"""

import copy
import hashlib
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import duckdb

from ...engine.sqltext import identifier, literal
from .database import Database
from .guard import checked_sql, public
from .tree import Cursor, Node, cte_names, expression, is_a, parse, path, replace, string, walk

_PROBE = "comi probe"


@dataclass
class _Analysis:
    """A place in the query, and the SQL of all its rows. Only a view has cohorts."""

    node: Node
    name: str
    sql: str
    cohorts: list[str]

    def key(self, cohort: str | None = None) -> str:
        return hashlib.sha256(repr((self.sql, cohort)).encode()).hexdigest()


class Reuse:
    """For one query. The tables that it is given stay in the cache until `held` closes."""

    def __init__(
        self, database: Database, cursor: Cursor, check: Callable[[], None], held: ExitStack
    ) -> None:
        self._database = database
        self._cursor = cursor
        self._check = check
        self._held = held

    def rewrite(self, tree: Node) -> None:
        ctes = cte_names(tree)
        if ctes & public("view"):
            return  # The name may mean the CTE, also inside a macro.
        if any(node.get("show_type") == "DESCRIBE" for node in walk(tree)):
            return
        missing = []
        for node in _outermost(tree):
            if analysis := self._analysis(node, ctes):
                if table := self._find(analysis.key()):
                    self._substitute(analysis, f"FROM {table}")
                else:
                    missing.append(analysis)
        if missing:
            for analysis, needed in zip(missing, self._needed(tree, missing), strict=True):
                self._substitute(analysis, self._source(analysis, needed))

    def _analysis(self, node: Node, ctes: set[str]) -> _Analysis | None:
        if is_a(node, "BASE_TABLE"):
            (name,) = path(node)
            has_cohort = "cohort" in self._database.views[name]
            cohorts = list(self._database.snapshot.cohorts) if has_cohort else []
            return _Analysis(node, name, f"FROM {name}", cohorts)
        call = node["function"]
        for part in walk(call):
            table = path(part)[-1] if is_a(part, "BASE_TABLE") else (string(part) or "").lower()
            if table in ctes:
                return None
        with suppress(duckdb.BinderException):  # An argument that refers to the query around it.
            for argument in call["arguments"]:
                self._evaluate(argument["expression"])
            alone = parse(self._cursor, "FROM f()")
            alone["from_table"]["function"] = call
            return _Analysis(node, path(call)[-1], checked_sql(self._cursor, alone), [])
        return None

    def _evaluate(self, argument: Node) -> None:
        """Replace an argument by its value: the same text, as random(), need not be the same."""
        if is_a(argument, "VALUE_CONSTANT"):
            return
        # Like a macro's argument, VALUES takes no unnest() or aggregate.
        query = parse(self._cursor, "FROM (VALUES ($1)) AS argument(value)")
        (place,) = (node for node in walk(query) if is_a(node, "VALUE_PARAMETER"))
        replace(place, copy.deepcopy(argument))
        self.rewrite(query)
        sql = checked_sql(self._cursor, query)
        self._check()
        ((text, kind),) = self._cursor.execute(
            f"SELECT value::VARCHAR, typeof(value) FROM ({sql})"
        ).fetchall()
        value = "NULL" if text is None else literal(text)
        replace(argument, expression(self._cursor, f"{value}::{kind}"))

    def _needed(self, tree: Node, analyses: list[_Analysis]) -> list[list[str | None]]:
        """For each analysis, the cohorts that the query reads; None stands for a whole call.

        The optimiser is asked, with a marked stand-in for each cohort: it drops those that a
        filter, a join or a LIMIT 0 rules out. A wrong answer here would cost time, not rows.
        """
        parts: list[list[str | None]] = [[*analysis.cohorts] or [None] for analysis in analyses]
        stand_ins = [self._stand_in(a, parts[place], place) for place, a in enumerate(analyses)]
        for analysis, stand_in in zip(analyses, stand_ins, strict=True):
            self._substitute(analysis, stand_in)
        sql = checked_sql(self._cursor, tree)
        plan = str(self._cursor.execute(f"EXPLAIN (FORMAT JSON) {sql}").fetchall())
        left = set(re.findall(rf"{_PROBE} (\d+ \d+)", plan))
        return [
            [cohort for number, cohort in enumerate(cohorts) if f"{place} {number}" in left]
            for place, cohorts in enumerate(parts)
        ]

    def _stand_in(self, analysis: _Analysis, cohorts: list[str | None], place: int) -> str:
        described = self._cursor.execute(f"DESCRIBE {analysis.sql}").fetchall()
        unknown = ", ".join(
            f"try_cast(nullif(random()::VARCHAR, '') AS {kind}) AS {identifier(name)}"
            for name, kind, *_ in described
        )
        return f"WITH _unknown AS MATERIALIZED (SELECT {unknown} FROM range(9)) " + (
            " UNION ALL ".join(
                f"SELECT * {f'REPLACE ({literal(cohort)} AS cohort)' if cohort else ''}"
                f" FROM _unknown WHERE random()::VARCHAR = '{_PROBE} {place} {number}'"
                for number, cohort in enumerate(cohorts)
            )
        )

    def _source(self, analysis: _Analysis, needed: list[str | None]) -> str:
        """SQL for all the analysis's rows, in which those needed come from the cache."""
        if needed and len(needed) >= len(analysis.cohorts):
            found = {cohort: self._find(analysis.key(cohort)) for cohort in analysis.cohorts}
            sql = self._assemble(analysis, found)
            table = self._fill(analysis.key(), sql)
            return f"FROM {table}" if table else sql
        filled = {
            cohort: self._fill(
                analysis.key(cohort), f"{analysis.sql} WHERE cohort = {literal(cohort)}"
            )
            for cohort in needed
            if cohort
        }
        return self._assemble(analysis, filled)

    def _assemble(self, view: _Analysis, tables: dict[str, str | None]) -> str:
        """All of a view: the cached cohorts, and the other cohorts live."""
        parts = [f"FROM {table}" for table in tables.values() if table]
        if not parts:
            return view.sql
        if others := [literal(cohort) for cohort in view.cohorts if not tables.get(cohort)]:
            # With the cohort as a constant, a filter that rules them all out removes the branch.
            names = " UNION ALL ".join(f"SELECT {cohort} AS name" for cohort in others)
            parts.append(
                f"SELECT v.* REPLACE (c.name AS cohort)"
                f" FROM ({view.sql} WHERE cohort IN ({', '.join(others)})) AS v"
                f" JOIN ({names}) AS c ON c.name = v.cohort"
            )
        return " UNION ALL ".join(parts)

    def _find(self, key: str) -> str | None:
        return self._held.enter_context(self._database.cache.find(key))

    def _fill(self, key: str, sql: str) -> str | None:
        self._check()
        return self._held.enter_context(
            self._database.cache.fill(key, sql, self._cursor, self._check)
        )

    def _substitute(self, analysis: _Analysis, sql: str) -> None:
        analysis.node["alias"] = analysis.node["alias"] or analysis.name
        replace(analysis.node, parse(self._cursor, f"FROM ({sql})")["from_table"])


def _outermost(tree: Node) -> list[Node]:
    """The analyses that a query reads, less those in another's arguments."""
    macros = public("table macro")
    views = macros & public("view")
    found = [
        node
        for node in walk(tree)
        if (is_a(node, "BASE_TABLE") and ".".join(path(node)) in views)
        or (
            is_a(node, "TABLE_FUNCTION")
            and ".".join(path(node["function"])) in macros
            and node["with_ordinality"] == "WITHOUT_ORDINALITY"
        )
    ]
    inner = {id(part) for node in found for part in walk(node.get("function", []))}
    return [node for node in found if id(node) not in inner]
