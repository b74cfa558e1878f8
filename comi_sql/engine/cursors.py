"""Jobs on cursors of their own, which another thread can stop."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

import duckdb

from . import guarded
from .reuse import Reuse, connection_id

Result = TypeVar("Result")
Job = Callable[[duckdb.DuckDBPyConnection], Result]

# A second job uses the cores while the first plans, sorts or draws. More would cost memory.
_AT_ONCE = 2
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


@contextmanager
def side_by_side(
    con: duckdb.DuckDBPyConnection, jobs: Iterable[Job[Result]]
) -> Iterator[Iterator[Result]]:
    """Starts the jobs, and gives their results in order. Leaving stops any that are not done."""
    cursors = Cursors(con)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            yield pool.map(lambda job: cursors.run(object(), job), jobs)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            cursors.stop()
