"""A locked DuckDB database for each state of the study, which its clients share."""

import glob
import os
import threading

import duckdb
from duckdb.sqltypes import DuckDBPyType

from ..catalog import definitions
from ..connection import attach
from ..study import StrPath, open_snapshot
from . import pg_catalog
from .cache import Cache
from .tree import Cursor

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


class Database:
    def __init__(self, study: StrPath, cache_bytes: int, memory: str | None) -> None:
        self._connection = connection = duckdb.connect(config=_SETTINGS)
        if memory:
            connection.execute("SET memory_limit = ?", [memory])
        self._lock = threading.Lock()
        self.snapshot = open_snapshot(study)
        attach(connection, self.snapshot)
        self.views = {
            item.name: _columns(connection, item.name)
            for item in definitions()
            if item.kind == "view" and item.is_public
        }
        pg_catalog.create(connection, self.views)
        self.cache = Cache(connection, cache_bytes)
        connection.execute("SET GLOBAL TimeZone = 'UTC'")
        folder = f"{self.snapshot.folder}{os.sep}"  # DuckDB checks it as a pattern, then as a path.
        connection.execute("SET allowed_directories = ?", [[folder, glob.escape(folder)]])
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")

    def cursor(self) -> Cursor:
        with self._lock:
            return self._connection.cursor()


class Databases:
    """Hands out the latest. An earlier one, and its cache, go with their last client."""

    def __init__(self, study: StrPath, cache_bytes: int, memory: str | None) -> None:
        self._study = study
        self._cache_bytes = cache_bytes
        self._memory = memory
        self._latest = Database(study, cache_bytes, memory)
        self._lock = threading.Lock()

    def latest(self) -> Database:
        with self._lock:
            if open_snapshot(self._study) != self._latest.snapshot:
                self._latest = Database(self._study, self._cache_bytes, self._memory)
            return self._latest


def _columns(connection: Cursor, view: str) -> dict[str, DuckDBPyType]:
    """The view is bound, not run."""
    relation = connection.sql(f"FROM {view}")
    return dict(zip(relation.columns, relation.types, strict=True))
