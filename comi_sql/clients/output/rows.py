"""Fetching a result's rows in batches, so that they are never all in memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

Rows = Sequence[Sequence[Any]]

VIEW = "_comi_result"
_ROWS_PER_BATCH = 2048


def batches(con: duckdb.DuckDBPyConnection, result: duckdb.DuckDBPyRelation) -> Iterator[Rows]:
    """Yield the rows as the query makes them. `con` is busy until the last batch is taken."""
    if is_plan(result):  # EXPLAIN cannot be registered as a view.
        yield result.fetchall()
        return
    con.register(VIEW, result)
    con.execute(f"FROM {VIEW}")
    while rows := con.fetchmany(_ROWS_PER_BATCH):
        yield rows


def is_plan(result: duckdb.DuckDBPyRelation) -> bool:
    """Whether the result is that of EXPLAIN."""
    return result.columns == ["explain_key", "explain_value"]
