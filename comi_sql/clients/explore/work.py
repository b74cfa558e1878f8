"""The explorer's work: a few jobs at a time, each of which stops when its reader leaves."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ...engine.connection import lock_down
from ...engine.reuse import connect_reusing, cursors_of
from ...errors import ComiError
from ...figures.pages import gene
from ...figures.pages.gene.rows import with_gene
from ...figures.pages.user_settings import page_context
from ...figures.query import Connection, fetch
from ...importing.studies import open_snapshot
from ...study.folder import StrPath

Result = TypeVar("Result")

_POLL_SECONDS = 0.1


class Workers:
    """The threads that run the explorer's jobs on one study. Slow jobs have a separate pool, so
    that a form never waits for a scan."""

    def __init__(self, study: StrPath, memory: int) -> None:
        snapshot = open_snapshot(study)
        if not snapshot.cohorts:
            raise ComiError(f"The study {study} has no cohort. Add one with comi-sql import.")
        self._first_cohort = min(snapshot.cohorts)
        self._con = connect_reusing(snapshot, memory // 4)
        self._con.execute(f"SET memory_limit = '{memory}B'; SET temp_directory = ''")
        lock_down(self._con, snapshot)
        self._quick = ThreadPoolExecutor(2)
        self._slow = ThreadPoolExecutor(3)
        self.cursors = cursors_of(self._con)

    async def run(
        self,
        job: Callable[[Connection], Result],
        has_left: Callable[[], Awaitable[bool]],
        is_slow: bool,
    ) -> Result:
        """Run a job on a cursor, and stop it if its reader `has_left`. A job has several queries,
        so it is interrupted again and again until it ends."""
        key = object()
        pool = self._slow if is_slow else self._quick
        future = pool.submit(self.cursors.run, key, job)
        waited = asyncio.wrap_future(future)
        while not (await asyncio.wait([waited], timeout=_POLL_SECONDS))[0]:
            if await has_left():
                while not future.cancel() and not future.done():
                    self.cursors.interrupt(key)
                    await asyncio.sleep(_POLL_SECONDS / 10)
                # Take its error, which asyncio would otherwise log as never retrieved.
                waited.add_done_callback(lambda done: done.cancelled() or done.exception())
                raise ComiError("The reader has left.")
        return waited.result()

    def warm_up(self) -> None:
        """Load the kernels and the fonts while the first reader types."""

        def job(con: Connection) -> None:
            context = page_context(con, [self._first_cohort], {})
            query = "SELECT arg_max(gene, mean) FROM genes WHERE cohort = ?"
            context = with_gene(context, fetch(con, query, self._first_cohort).item())
            gene.TOPICS[0].panel(context.for_cohort(self._first_cohort))

        self._slow.submit(self.cursors.run, object(), job)

    def stop(self) -> None:
        for pool in (self._quick, self._slow):
            pool.shutdown(wait=False, cancel_futures=True)
        self.cursors.stop()
