"""Sharing the work of one call of a UDF, which DuckDB gives to a single thread."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from . import interrupts

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8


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
