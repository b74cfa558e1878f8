"""Work in parts, shared by the threads that need its result."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any


class Pass:
    """Each thread that asks takes the parts that no other has begun, so a scan's own threads do
    what must come before it. A failure leaves the rest to whoever asks next."""

    def __init__(self, jobs: Sequence[Callable[[], Any]], combine: Callable[[list[Any]], Any]):
        self._jobs, self._combine = dict(enumerate(jobs)), combine
        self._locks = [Lock() for _ in jobs]
        self._parts: list[Any] = [None] * len(jobs)
        self._combining, self._results = Lock(), list[Any]()

    def result(self) -> Any:
        if not self._results:
            self._take_parts(waits=False)
            self._take_parts(waits=True)  # For those that other threads are doing.
        with self._combining:
            if not self._results:
                self._results.append(self._combine(self._parts))
                # Neither the parts nor whatever `combine` refers to need stay in memory.
                del self._parts, self._combine
            return self._results[0]

    def _take_parts(self, waits: bool) -> None:
        for place, lock in enumerate(self._locks):
            if lock.acquire(blocking=waits):
                try:
                    if place in self._jobs:
                        self._parts[place] = self._jobs[place]()
                        del self._jobs[place]
                finally:
                    lock.release()
