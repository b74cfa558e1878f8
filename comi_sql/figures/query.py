"""Running the queries of figures and pages, with DuckDB's errors turned back into ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import duckdb
import polars as pl

from ..engine.messages import as_comi_error
from ..errors import ComiError, choices
from ..sqltext import without_ending

Connection = duckdb.DuckDBPyConnection
Row = dict[str, Any]

# The states of the samples that are analysed as tumors. An experiment's samples have the second.
ANALYSED_STATES = ("tumor", "sample")

_BAD_INPUT = duckdb.InvalidInputException, duckdb.ConversionException, duckdb.BinderException


@dataclass
class QueryLog:
    """The queries of one figure. `results` keeps their rows, so that none is run twice, and `calls`
    has the first query of each analysis, in the order in which they ran."""

    results: dict[tuple[object, ...], pl.DataFrame] = field(default_factory=dict)
    calls: dict[str, str] = field(default_factory=dict)


_current_log: ContextVar[QueryLog | None] = ContextVar("query_log", default=None)


@contextmanager
def logging_queries() -> Iterator[QueryLog]:
    """Record what this thread fetches inside the block, which must all be on one connection."""
    log = QueryLog()
    token = _current_log.set(log)
    try:
        yield log
    finally:
        _current_log.reset(token)


def fetch(con: Connection, query: str, *parameters: object, macro: str = "") -> pl.DataFrame:
    """All the rows of a query. `macro` names the analysis that it calls, for the log."""
    log = _current_log.get()
    if log is None or not all(isinstance(parameter, str) for parameter in parameters):
        rows = _run(con, query, parameters)
    else:
        key = (query, *parameters)
        if key not in log.results:
            log.results[key] = _run(con, query, parameters)
        rows = log.results[key]
    if log is not None and macro:
        log.calls.setdefault(macro, query)
    return rows


def _run(con: Connection, query: str, parameters: tuple[object, ...]) -> pl.DataFrame:
    try:
        rows: pl.DataFrame = con.sql(query, params=parameters).pl()
    except _BAD_INPUT as error:
        raise as_comi_error(error) from error
    return rows


def table_rows(con: Connection, table: Any) -> list[Row]:
    """The rows of a user's table, which may be a query, a data frame or a list of rows."""
    if isinstance(table, str):
        return _fetch_users_query(con, table).to_dicts()
    return pl.DataFrame(table).to_dicts()


def patients_of(con: Connection, query: str) -> list[Any]:
    """The patients that the query of a subset selects."""
    rows = _fetch_users_query(con, query)
    if rows.width != 1:
        raise ComiError(f"--subset's query must give one column of patients, not {rows.width}.")
    return rows.to_series().to_list()


def _fetch_users_query(con: Connection, query: str) -> pl.DataFrame:
    return fetch(con, f"FROM ({without_ending(query)}\n)")


def study_cohorts(con: Connection) -> list[str]:
    names: list[str] = fetch(con, "SELECT study_cohorts()").item().to_list()
    return names


def cohort_row(con: Connection, cohort: str) -> Row:
    """A cohort's row of the view `cohorts`. A wrong name is an error that lists the right ones."""
    if rows := fetch(con, "FROM cohorts WHERE cohort = ?", cohort).to_dicts():
        return rows[0]
    known = choices(cohort, study_cohorts(con))
    raise ComiError(f"There is no cohort {cohort!r}. The cohorts are: {known}.")
