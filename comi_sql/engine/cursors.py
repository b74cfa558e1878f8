"""Jobs on cursors of their own, which another thread can stop."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import duckdb

from . import guarded
from .reuse import Reuse, connection_id

Result = TypeVar("Result")
Job = Callable[[duckdb.DuckDBPyConnection], Result]

_PAUSE = 0.05


class Cursors:
    """Of a connection that has a cache."""

    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self._idle = con.cursor()
        (self._reuse,) = (own for own in guarded.sessions[con].held if isinstance(own, Reuse))
        self._running: dict[object, tuple[duckdb.DuckDBPyConnection, int]] = {}
        self._lock = threading.Lock()

    @property
    def busy(self) -> int:
        return len(self._running)

    def run(self, key: object, job: Job[Result]) -> Result:
        with self._lock:
            cursor = self._idle.cursor()
            cursor.execute("SET enable_progress_bar = false")
            self._running[key] = cursor, connection_id(cursor)
        with cursor:
            try:
                return job(cursor)
            finally:
                with self._lock:
                    del self._running[key]

    def interrupt(self, key: object) -> None:
        with self._lock, suppress(duckdb.Error):
            if key in self._running:
                cursor, number = self._running[key]
                cursor.interrupt()
                self._reuse.interrupt(number)

    def stop(self) -> None:
        """A job has several queries, so it is interrupted again and again until it ends."""
        while self._running:
            for key in list(self._running):
                self.interrupt(key)
            time.sleep(_PAUSE)
