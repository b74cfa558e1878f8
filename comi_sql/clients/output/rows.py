"""A result's rows, without holding them all."""

from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

Rows = Sequence[Sequence[Any]]

VIEW = "_comi_result"
_ROWS_PER_BATCH = 2048


def batches(con: duckdb.DuckDBPyConnection, result: duckdb.DuckDBPyRelation) -> Iterator[Rows]:
    """The query runs no further ahead than its rows are taken. `con` is busy until the last."""
    if is_plan(result):  # Which cannot stand in a view.
        yield result.fetchall()
        return
    con.register(VIEW, result)
    con.execute(f"FROM {VIEW}")
    while rows := con.fetchmany(_ROWS_PER_BATCH):
        yield rows


def is_plan(result: duckdb.DuckDBPyRelation) -> bool:
    return result.columns == ["explain_key", "explain_value"]
