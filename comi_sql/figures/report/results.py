"""A cohort's analyses, as the report asks for them."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from ...design.follow_up import chosen_endpoint
from ...engine.catalog import column_help
from ...engine.sqltext import literal
from ..plots.query import Analysis, Connection, Row, fetch
from .parts import Table, table


@dataclass(frozen=True)
class Depth:
    """How much a cohort gets: the rows of a table, the genes drawn, and the lesser figures."""

    rows: int
    genes: int
    is_full: bool


@dataclass
class Results:
    """The public views' rows for one cohort, or for the whole study if there is none."""

    con: Connection
    depth: Depth
    cohort: Row = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.cohort["cohort"])

    @property
    def is_experiment(self) -> bool:
        return set(self.rows("samples")["state"]) == {"sample"}

    @property
    def noun(self) -> str:
        return "sample" if self.is_experiment else "tumor"

    @property
    def endpoint(self) -> str | None:
        """The one that the analyses take by default."""
        own = chosen_endpoint(None, self.cohort["endpoints"])
        return own if own in self.cohort["endpoints"] else None

    def analysis(self, macro: str) -> Analysis:
        return Analysis(self.con, macro, {})

    def rows(self, view: str) -> pl.DataFrame:
        return fetch(self.con, f"FROM {view}{self._where('')}")

    def table(
        self,
        title: str,
        view: str,
        columns: str,
        order: str,
        *,
        where: str = "",
        group: str = "",
        note: str = "",
    ) -> Table:
        """The SQL shown is the SQL run."""
        sql = textwrap.fill(f"SELECT {columns}", 96, subsequent_indent="    ")
        sql += f"\nFROM {view}{self._where(where)}"
        sql += f"\nGROUP BY {group}" * bool(group) + f"\nORDER BY {order}"
        rows, known = fetch(self.con, sql), self.con.sql(f"FROM {view}").columns
        if len(rows) > self.depth.rows:
            sql += f"\nLIMIT {self.depth.rows}"
        own = [name for name in rows.columns if name in known and not group]
        meanings = {name: column_help(view, name) for name in own}
        return table(title, note, sql, rows.head(self.depth.rows), len(rows), meanings)

    def _where(self, condition: str) -> str:
        conditions = [f"cohort = {literal(self.name)}"] if self.cohort else []
        conditions += [condition] if condition else []
        return f"\nWHERE {' AND '.join(conditions)}" if conditions else ""


def series(names: Iterable[str], most: int = 5) -> str:
    """Names in a sentence, each once."""
    unique = list(dict.fromkeys(names))
    if len(unique) > most + 1:
        return f"{', '.join(unique[:most])} and {len(unique) - most:,} more"
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))
