"""Adding a query's rows to a panel, as a table that shows the SQL which was run."""

import re
import textwrap
from collections.abc import Mapping

import polars as pl

from ...engine.catalog import column_meanings
from ...errors import ComiError
from ..query import fetch
from .context import PageContext
from .parts import Panel, Table, file_name

_MOST_ROWS = 200_000
# A longer table's numbers are rounded, to keep the page small.
_MOST_EXACT_ROWS = 500


def add_table(
    panel: Panel,
    context: PageContext,
    title: str,
    columns: str,
    source: str,
    order: str = "",
    note: str = "",
    role: str = "",
) -> pl.DataFrame:
    """Add the table `SELECT columns FROM source ORDER BY order`, and return its rows."""
    sql = textwrap.fill(f"SELECT {columns}", 96, subsequent_indent="    ") + f"\nFROM {source}"
    if order:
        sql += f"\nORDER BY {order}"
    meanings = column_meanings(re.split(r"\W", source)[0])
    return add_query_table(panel, context, title, sql, meanings, note, role)


def add_query_table(
    panel: Panel,
    context: PageContext,
    title: str,
    sql: str,
    meanings: Mapping[str, str],
    note: str = "",
    role: str = "",
) -> pl.DataFrame:
    """Add the table of any query unless it has no row, and return its rows."""
    rows = fetch(context.con, f"{sql}\nLIMIT {_MOST_ROWS + 1}")
    if len(rows) > _MOST_ROWS:
        raise ComiError(
            f"The table has over {_MOST_ROWS:,} rows. Choose less, or save it with comi-sql sql."
        )
    if rows.is_empty():
        return rows
    digits = 15
    if len(rows) > _MOST_EXACT_ROWS:
        digits = 6 if context.is_detailed else 4
    name = file_name(context.gene, context.cohort, title.lower())
    shown = {column: meanings[column] for column in rows.columns if column in meanings}
    panel.tables.append(Table(title, name, sql, rows, shown, note, role, digits))
    return rows
