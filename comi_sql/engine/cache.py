"""Results that were computed, up to a number of bytes. The least recently used go first."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import pyarrow as pa

_SHARE = 4  # One result may take this part of the room.
_BYTES_PER_ENTRY = 4096
_PAUSE = 0.05


class Cache:
    def __init__(self, room: int) -> None:
        self._room, self._size = room, 0
        self._results: OrderedDict[Hashable, pa.Array] = OrderedDict()
        self._claimed: set[Hashable] = set()
        self._changed = threading.Condition()

    @contextmanager
    def claim(self, key: Hashable, check: Callable[[], None]) -> Iterator[pa.Array | None]:
        """The key's result, if it is kept. Others who want it wait until the block ends, and
        meanwhile call `check`, which may raise."""
        with self._changed:
            while not self._changed.wait_for(lambda: key not in self._claimed, _PAUSE):
                check()
            self._claimed.add(key)
            if (result := self._results.get(key)) is not None:
                self._results.move_to_end(key)
        try:
            yield result
        finally:
            with self._changed:
                self._claimed.remove(key)
                self._changed.notify_all()

    def keep(self, key: Hashable, result: pa.Array) -> None:
        """For a key that is claimed, and has no result."""
        if _size(result) * _SHARE <= self._room:
            with self._changed:
                self._results[key] = result
                self._size += _size(result)
                while self._size > self._room:
                    self._size -= _size(self._results.popitem(last=False)[1])


def _size(result: pa.Array) -> int:
    return int(result.get_total_buffer_size()) + _BYTES_PER_ENTRY
