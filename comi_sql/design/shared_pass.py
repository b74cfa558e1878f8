"""A computation in several jobs, which are shared by the threads that need its result."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any


class SharedPass:
    """Runs each of `jobs` once, and gives the list of their results to `combine`.

    Each thread that asks for the result takes the jobs that no other has begun. So a scan's threads
    share what must come before the scan, such as a pass over all genes. If a job fails, the
    remaining ones are left to whoever asks next.
    """

    def __init__(self, jobs: Sequence[Callable[[], Any]], combine: Callable[[list[Any]], Any]):
        self._pending = dict(enumerate(jobs))
        self._job_locks = [Lock() for _ in jobs]
        self._job_results: list[Any] = [None] * len(jobs)
        self._combine = combine
        self._combining = Lock()
        self._is_combined = False
        self._result: Any = None

    def result(self) -> Any:
        if not self._is_combined:
            self._run_jobs(wait=False)
            self._run_jobs(wait=True)  # For those that other threads are running.
        with self._combining:
            if not self._is_combined:
                self._result = self._combine(self._job_results)
                self._is_combined = True
                # Neither the jobs' results nor whatever `combine` refers to need stay in memory.
                del self._job_results, self._combine
            return self._result

    def _run_jobs(self, wait: bool) -> None:
        for job, lock in enumerate(self._job_locks):
            if lock.acquire(blocking=wait):
                try:
                    if job in self._pending:
                        self._job_results[job] = self._pending[job]()
                        del self._pending[job]
                finally:
                    lock.release()
