"""Giving a DuckDB connection the UDFs, the macros and a study's views."""

import functools
import glob
import inspect
import os
import warnings
from collections.abc import Callable
from typing import Any

import duckdb
import numpy as np
from duckdb.func import FunctionNullHandling, PythonUDFType

from ..design.resolver import Hold, Study, find_study
from ..errors import ComiError, listed
from ..importing.studies import open_snapshot
from ..numerics.arrow import sql_type
from ..study.folder import StrPath
from ..study.snapshot import Snapshot
from ..udfs import udfs
from ..udfs.core.declare import Udf
from . import guarded
from .catalog import views
from .macros import macros, view_queries
from .schema import statements

_IS_IN_FILE = (
    "FROM duckdb_databases() WHERE database_name = current_database() AND path IS NOT NULL"
)

# The studies of connections that are not our own, whose cursors may outlive them unseen.
_held: list[Hold] = []


def connect(study: StrPath | None = None) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB connection with the study's views and every macro and function."""
    return connect_to(None if study is None else open_snapshot(study))


def connect_to(snapshot: Snapshot | None) -> duckdb.DuckDBPyConnection:
    """`connect`, for one state of a study."""
    con = duckdb.connect()
    hold = attach(con, snapshot, is_new=True)
    guarded.guard(con)
    guarded.sessions[con].held.append(hold)
    return con


def register(con: duckdb.DuckDBPyConnection, study: StrPath | None = None) -> None:
    """Equip a connection. Call it again to see later imports, or another study.

    Nothing is written to a database file, and no table, macro or setting of the user's changes.
    """
    hold = attach(con, None if study is None else open_snapshot(study))
    if con in guarded.sessions:
        guarded.sessions[con].held[:1] = [hold]
    else:
        _held.append(hold)


def attach(con: duckdb.DuckDBPyConnection, snapshot: Snapshot | None, is_new: bool = False) -> Hold:
    """`register`, for one state of a study, which can be queried while the result is kept.

    In a database that `is_new`, nothing can clash with our names.
    """
    hold = Hold(snapshot)
    known: set[str] = set()
    taken_views: set[str] = set()
    create = "CREATE OR REPLACE"
    if not is_new:
        function_names = con.execute("SELECT function_name FROM duckdb_functions()").fetchall()
        known = {name for (name,) in function_names}
        _refuse_clashing_macros(known)
        taken_views = views_taken_by(
            _users_tables(con), functools.partial(warnings.warn, stacklevel=4)
        )
        # Cursors cannot see temporary objects, so those serve only to keep a database file clean.
        if con.execute(_IS_IN_FILE).fetchall():
            create += " TEMP"
    keep_batch_memory()
    for udf in udfs():
        if udf.name not in known:
            con.create_function(
                udf.name,
                _CALLABLES.setdefault(udf.name, _callable(udf)),
                [duckdb.sqltype(sql_type(kind)) for kind in udf.parameters.values()],
                duckdb.sqltype(sql_type(udf.returns)),
                type=PythonUDFType.ARROW,
                null_handling=FunctionNullHandling.SPECIAL,
                side_effects=udf.is_volatile,
            )
    con.execute("".join(f"{create} {sql};\n" for sql in statements(hold.study, taken_views)))
    return hold


def study_of(con: duckdb.DuckDBPyConnection) -> Study:
    return find_study(con.execute("SELECT _comi_study()").fetchall()[0][0])


def keep_batch_memory() -> None:
    """Halve a scan's time under glibc, which otherwise maps and unmaps the memory of every batch.

    Once it has freed a block this large, it keeps smaller ones for reuse. No page is touched.
    """
    np.empty(31 << 20, np.uint8)


def _callable(udf: Udf) -> Callable[..., Any]:
    """DuckDB counts a callable's parameters by its signature."""

    def run(*batch: Any) -> Any:
        return udf.run(*batch)

    positional = inspect.Parameter.POSITIONAL_ONLY
    parameters = [inspect.Parameter(name, positional) for name in udf.parameters]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


# DuckDB crashes if a callable is freed with the cursor that registered it, so these live on.
_CALLABLES: dict[str, Callable[..., Any]] = {}


def _refuse_clashing_macros(function_names: set[str]) -> None:
    is_registered = "_comi_study" in function_names
    if not is_registered and (taken := sorted(function_names & {*macros(), *view_queries()})):
        raise ComiError(f"This connection has macros named {listed(taken)}. Rename them first.")


def _users_tables(con: duckdb.DuckDBPyConnection) -> set[str]:
    """The names of the connection's tables and views that are not ours."""
    relations = con.execute(
        "SELECT lower(table_name), '' FROM duckdb_tables()"
        " WHERE database_name IN (current_database(), 'temp')"
        " UNION ALL SELECT lower(view_name), sql FROM duckdb_views()"
        " WHERE database_name IN (current_database(), 'temp') AND NOT internal"
    ).fetchall()
    return {name for name, sql in relations if "_comi_" not in sql and "all_cohorts" not in sql}


def views_taken_by(users_tables: set[str], warn: Callable[[str], None]) -> set[str]:
    """Our views that are not to be made, since the user has tables of their names."""
    taken = users_tables & views().keys()
    if taken:
        warn(
            f"Your own {listed(sorted(taken))} stay, so comi-sql's views of that name are not made."
        )
    return taken


def lock_down(con: duckdb.DuckDBPyConnection, snapshot: Snapshot) -> None:
    """From here on, the database reads only the study, and keeps its settings."""
    folder = f"{snapshot.folder}{os.sep}"  # DuckDB checks it as a pattern, then as a path.
    con.execute("SET allowed_directories = ?", [[folder, glob.escape(folder)]])
    con.execute("SET allowed_configs = ['TimeZone', 'enable_progress_bar']")
    con.execute("SET enable_external_access = false; SET lock_configuration = true")
