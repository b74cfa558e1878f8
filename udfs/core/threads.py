"""Sharing the work of one call of a UDF, which DuckDB gives to a single thread."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8


def mapped(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For jobs that are mostly kernels, since those release the GIL."""
    if (threads := min(len(items), os.cpu_count() or 1, _MOST_THREADS)) < 2:
        return list(map(job, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(job, items))
