"""Stopping a client's statement: on request, at the time limit, or when the client has gone."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import TypeVar

import duckdb
from pg_mimic.errors import PgError
from pg_mimic.stream import ConnectionClosed, PgStream

from .query import Query, as_pg_error

T = TypeVar("T")

_CANCELLED = "57014"
_POLL_SECONDS = 0.05


class Watch:
    def __init__(self, stream: PgStream) -> None:
        self._stream = stream
        self._cancelled = False
        self._limit = math.inf
        self._deadline = math.inf

    def restart(self, limit: float) -> None:
        """Start the clock for a new statement, which may take `limit` seconds."""
        self._cancelled = False
        self._limit = limit
        self._deadline = time.monotonic() + limit

    def cancel(self) -> None:
        self._cancelled = True

    async def run(self, query: Query, work: Callable[[], T]) -> T:
        """Do a query's work on a thread. It has always ended when this returns or raises."""
        future = asyncio.get_running_loop().run_in_executor(None, work)
        stop = None
        while not future.done():
            stop = stop or self._reason_to_stop()
            if stop:
                query.interrupt()
            try:
                await asyncio.wait([future], timeout=_POLL_SECONDS)
            except asyncio.CancelledError:  # The server is stopping.
                stop = ConnectionClosed()
        error = future.exception()
        if stop:
            raise stop
        if isinstance(error, duckdb.Error):
            raise as_pg_error(error, query.sql)
        if isinstance(error, RecursionError):
            raise PgError("54001", "The query is nested too deeply.")
        return future.result()

    async def drain(self) -> None:
        """Wait until the client has taken what was written."""
        while not (stop := self._reason_to_stop()):
            try:
                async with asyncio.timeout(_POLL_SECONDS):
                    return await self._stream.drain()
            except TimeoutError:
                continue
        raise stop

    def _reason_to_stop(self) -> Exception | None:
        # at_eof() stays false while the client's last message, its goodbye, is unread.
        ended = self._stream.reader._eof  # type: ignore[attr-defined]
        if ended or self._stream.writer.is_closing():
            return ConnectionClosed()
        if self._cancelled:
            return PgError(_CANCELLED, "canceling statement due to user request")
        if time.monotonic() > self._deadline:
            return PgError(
                _CANCELLED,
                "canceling statement due to statement timeout",
                H=f"The limit is {self._limit:g} s. The server's is set by --time-limit.",
            )
        return None
