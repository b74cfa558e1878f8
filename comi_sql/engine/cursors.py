"""Jobs on cursors of their own, which another thread can stop."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import duckdb

from ..numerics import interrupts

Result = TypeVar("Result")
Work = Callable[[duckdb.DuckDBPyConnection], Result]

_PAUSE = 0.05


@dataclass(eq=False)
class Job:
    """Work for a `client` on a cursor. That cursor's id may be the client of further jobs."""

    client: object
    cursor: duckdb.DuckDBPyConnection
    cursor_id: int
    stopped: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.stopped.is_set():
            raise duckdb.InterruptException("Interrupted")


class Cursors:
    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self._idle, self._lock = con.cursor(), threading.Lock()
        self._jobs: set[Job] = set()

    @property
    def busy(self) -> int:
        return len(self._jobs)

    @contextmanager
    def job(self, client: object) -> Iterator[Job]:
        with self._lock:
            cursor = self._idle.cursor()
        with cursor:
            cursor.execute("SET enable_progress_bar = false")
            job = Job(client, cursor, connection_id(cursor))
            with self._lock:
                self._jobs.add(job)
            try:
                yield job
            finally:
                with self._lock:
                    self._jobs.remove(job)

    def run(self, client: object, work: Work[Result]) -> Result:
        with self.job(client) as job:
            return work(job.cursor)

    def interrupt(self, client: object) -> None:
        """Stop a client's jobs, and those that are being done for them."""
        with self._lock:
            jobs = [job for job in self._jobs if job.client == client]
            for job in jobs:
                job.stopped.set()
                job.cursor.interrupt()
        for job in jobs:
            self.interrupt(job.cursor_id)

    def stop(self) -> None:
        """A job has several queries, so it is interrupted again and again until it ends."""
        while jobs := self._jobs.copy():
            for job in jobs:
                self.interrupt(job.client)
            time.sleep(_PAUSE)

    @contextmanager
    def beside(self, threads: int) -> Iterator[Callable[[Work[Any]], Future[Any]]]:
        """Yields a function that gives work to other threads. Leaving stops what is not done."""
        with interrupts.counting(), ThreadPoolExecutor(threads) as pool:
            try:
                yield lambda work: pool.submit(self.run, pool, work)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self.stop()


def connection_id(con: duckdb.DuckDBPyConnection) -> int:
    return int(con.execute("SELECT current_connection_id()").fetchall()[0][0])
