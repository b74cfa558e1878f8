"""A locked DuckDB database for each state of the study, which its clients share."""

import threading
from functools import partial

import duckdb
from duckdb.sqltypes import DuckDBPyType

from ...engine import catalog
from ...engine.connection import attach, lock_down
from ...engine.reuse import Reuse
from ...importing.studies import open_snapshot
from ...study.folder import StrPath
from . import pg_catalog
from .activity import Activity
from .options import Options
from .tree import Cursor

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


class Database:
    """One snapshot of the study in DuckDB, with PostgreSQL's catalogue and a cache of results."""

    def __init__(self, study: StrPath, options: Options, activity: Activity) -> None:
        memory = options.memory_bytes()
        connection = duckdb.connect(config=_SETTINGS | {"memory_limit": f"{memory}B"})
        self._connection = connection
        self._lock = threading.Lock()
        self.snapshot = open_snapshot(study)
        self._hold = attach(connection, self.snapshot, is_new=True)
        views = {name: _columns(connection, name) for name in catalog.views()}
        # DuckDB crashes if these are freed while a cursor lives, and a query holds its database.
        self._functions = pg_catalog.register_functions(connection, activity)
        pg_catalog.create(connection, views)
        self.reuse = Reuse(connection, min(options.cache_mb << 20, memory // 2))
        connection.execute("SET GLOBAL TimeZone = 'UTC'")
        lock_down(connection, self.snapshot)

    def cursor(self) -> Cursor:
        with self._lock:
            return self._connection.cursor()


class Databases:
    """Hands out the database of the latest snapshot. An earlier one, and its cache, are freed when
    their last client leaves."""

    def __init__(self, study: StrPath, options: Options, activity: Activity) -> None:
        self._study = study
        self._open = partial(Database, study, options, activity)
        self._latest = self._open()
        self._lock = threading.Lock()

    def latest(self) -> Database:
        with self._lock:
            if open_snapshot(self._study) != self._latest.snapshot:
                self._latest = self._open()
            return self._latest


def _columns(connection: Cursor, view: str) -> dict[str, DuckDBPyType]:
    """A view's columns and their types. The view is bound, not run."""
    relation = connection.sql(f"FROM {view}")
    return dict(zip(relation.columns, relation.types, strict=True))
