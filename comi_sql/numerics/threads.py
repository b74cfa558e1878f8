"""Sharing the work of one call of a UDF, which DuckDB gives to a single thread."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from . import interrupts

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8
_limiting = threading.RLock()


def mapped(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For jobs that are mostly kernels, since those release the GIL."""
    since = interrupts.start()

    def stoppable(item: Item) -> Result:
        with interrupts.working(since):
            return job(item)

    if (threads := min(len(items), os.cpu_count() or 1, _MOST_THREADS)) < 2:
        return list(map(stoppable, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(stoppable, items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small products just before a scan. After a threaded one, BLAS's workers spin for a tenth
    of a second, and take the cores that the scan needs."""
    with _limiting, _blas().limit(limits=1):
        yield


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
