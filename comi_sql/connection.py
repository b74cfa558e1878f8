"""Giving a DuckDB connection the UDFs, the macros and a study's views."""

import glob
import inspect
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import duckdb
import numpy as np
from duckdb.func import FunctionNullHandling, PythonUDFType

from .catalog import Definition, definitions
from .errors import ComiError, listed
from .sqltext import literal
from .study import Snapshot, StrPath, open_snapshot
from .tables import SCHEMAS
from .udfs import UDFS
from .udfs.arrow import sql_type
from .udfs.declare import Udf

_PATH_COLUMN = "_comi_file"


def connect(study: StrPath | None = None) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB connection with the study's views and every macro and function."""
    connection = duckdb.connect()
    register(connection, study)
    return connection


def register(con: duckdb.DuckDBPyConnection, study: StrPath | None = None) -> None:
    """Equip a connection. Call it again to see later imports, or another study.

    Nothing is written to a database file, and no table, macro or setting of the user's changes.
    """
    snapshot = None if study is None else open_snapshot(study)
    functions = con.execute("SELECT function_name, macro_definition FROM duckdb_functions()")
    known = dict(functions.fetchall())
    wanted = _without_clashes(con, known)
    _keep_batch_memory()
    for udf in UDFS:
        if udf.name not in known:
            con.create_function(
                udf.name,
                _CALLABLES[udf.name],
                [duckdb.sqltype(sql_type(kind)) for kind in udf.parameters.values()],
                duckdb.sqltype(sql_type(udf.returns)),
                type=PythonUDFType.ARROW,
                null_handling=FunctionNullHandling.SPECIAL,
            )

    # Cursors cannot see temporary objects, so those serve only to keep a database file clean.
    in_file = con.execute(
        "FROM duckdb_databases() WHERE database_name = current_database() AND path IS NOT NULL"
    ).fetchall()
    create = "CREATE OR REPLACE TEMP" if in_file else "CREATE OR REPLACE"
    for statement in (*_study_objects(con, snapshot), *map(_statement, wanted)):
        con.execute(f"{create} {statement}")


def _keep_batch_memory() -> None:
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
_CALLABLES = {udf.name: _callable(udf) for udf in UDFS}


def _without_clashes(con: duckdb.DuckDBPyConnection, functions: dict[str, Any]) -> list[Definition]:
    """The definitions, less the views whose names the user's own tables have."""
    relations = con.execute(
        "SELECT lower(table_name), '' FROM duckdb_tables()"
        " WHERE database_name IN (current_database(), 'temp')"
        " UNION ALL SELECT lower(view_name), sql FROM duckdb_views()"
        " WHERE database_name IN (current_database(), 'temp') AND NOT internal"
    ).fetchall()
    ours = {item.name for item in definitions()}
    if "_comi_endpoints" not in functions and (taken := sorted(ours & functions.keys())):
        raise ComiError(f"This connection has macros named {listed(taken)}. Rename them first.")
    theirs = {name for name, sql in relations if "_comi_" not in sql and "all_cohorts" not in sql}
    hidden = [item for item in definitions() if item.kind == "view" and item.name in theirs]
    if hidden:
        names = listed(item.name for item in hidden)
        warnings.warn(
            f"Your own {names} stay, so comi-sql's views of that name are not made.", stacklevel=3
        )
    return [item for item in definitions() if item not in hidden]


def _statement(item: Definition) -> str:
    if item.kind == "view":
        return _view(item.name, item.body)
    return f"MACRO {item.name}({item.parameters}) AS {item.body}"


def _view(name: str, query: str) -> str:
    return f"VIEW {name} WITH (defer_binding) AS {query}"


def _study_objects(con: duckdb.DuckDBPyConnection, snapshot: Snapshot | None) -> Iterable[str]:
    """What the files in `sql/` take as given: the stored tables, the cohorts and the catalogue."""
    for table, schema in SCHEMAS.items():
        columns = ", ".join(f't."{name}"' for name in schema.names)
        yield _view(
            f"_comi_stored_{table}", f"SELECT cohort, {columns} FROM {_scan(snapshot, table)} AS t"
        )
    for table in ("samples", "patients"):
        yield _view(f"_comi_wide_{table}", f"FROM {_scan(snapshot, table, wide=True)}")

    cohorts = con.execute(f"SELECT cohort, endpoints FROM {_scan(snapshot, 'cohorts')} ORDER BY 1")
    entries = ", ".join(
        f"{literal(cohort)}: [{', '.join(map(literal, endpoints))}]"
        for cohort, endpoints in cohorts.fetchall()
    )
    yield f"MACRO _comi_endpoints() AS (MAP {{{entries}}})::MAP(VARCHAR, VARCHAR[])"

    rows = ", ".join(
        "({}, {})".format(
            place, ", ".join(map(literal, (d.name, d.kind, d.parameters, d.description, d.example)))
        )
        for place, d in enumerate(definitions())
        if d.is_public
    )
    columns = "place, name, kind, parameters, description, example"
    yield _view("_comi_catalog", f"FROM (VALUES {rows}) AS entries({columns})")


def _scan(snapshot: Snapshot | None, table: str, *, wide: bool = False) -> str:
    """A subquery over one table's files. A filter on `cohort` opens only that cohort's file.

    The cohort is read from the file's own folder: DuckDB's Hive partitioning would also take it
    from a folder above the study, and would turn names such as 001 into numbers.
    """
    if snapshot is None or not snapshot.cohorts:
        nulls = ", ".join(f'NULL::{sql_type(f.type)} AS "{f.name}"' for f in SCHEMAS[table])
        return f"(SELECT NULL::VARCHAR AS cohort, {nulls} WHERE false)"
    files = ", ".join(literal(glob.escape(str(snapshot.file(table, c)))) for c in snapshot.cohorts)
    return (
        f"(SELECT url_decode(parse_path({_PATH_COLUMN})[-2][8:]) AS cohort,"
        f" * EXCLUDE ({_PATH_COLUMN}) FROM read_parquet([{files}], filename = '{_PATH_COLUMN}',"
        f" hive_partitioning = false, union_by_name = {wide}))"
    )
