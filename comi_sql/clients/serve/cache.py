"""Results of analyses, kept as tables. The least recently used go when the room is full."""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .tree import Cursor

SCHEMA = "cached"

_MOST_ENTRIES = 2000
_BYTES_PER_VALUE = 16
_BYTES_PER_COLUMN = 1 << 15  # What even a short column takes.
_SHARE = 4  # One result may take this part of the room.


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    table: str | None = None
    too_large: bool = False
    size: int = 0
    users: int = 0


class Cache:
    """Belongs to one snapshot, which never changes, so nothing in it goes stale."""

    def __init__(self, connection: Cursor, room: int) -> None:
        connection.execute(f"CREATE SCHEMA {SCHEMA}")
        self._cursor = connection.cursor()  # No client can interrupt this one.
        self._room = room
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def find(self, key: str) -> Iterator[str | None]:
        """The key's table, if there is one. It is not dropped before the block ends."""
        with self._using(key) as entry:
            yield entry.table

    @contextmanager
    def fill(
        self, key: str, sql: str, cursor: Cursor, check: Callable[[], None]
    ) -> Iterator[str | None]:
        """As `find`, after running `sql` if need be; None if its result is too large to keep.

        While another client runs it, this one waits, and calls `check`, which may raise.
        """
        with self._using(key) as entry:
            while not entry.lock.acquire(timeout=0.05):
                check()
            try:
                if entry.table is None and not entry.too_large:
                    self._compute(entry, sql, cursor)
            finally:
                entry.lock.release()
            yield entry.table

    def _compute(self, entry: _Entry, sql: str, cursor: Cursor) -> None:
        table, most = f"{SCHEMA}.t{uuid.uuid4().hex}", self._room // _SHARE
        width = len(cursor.execute(f"DESCRIBE {sql}").fetchall())
        most_rows = (most - width * _BYTES_PER_COLUMN) // (width * _BYTES_PER_VALUE)
        if most_rows <= 0:
            entry.too_large = True
            return
        try:
            cursor.execute(f"CREATE TABLE {table} AS FROM ({sql}) LIMIT {most_rows + 1}")
            size = _size(cursor, table, width, most_rows)
            if size is None or size > most:
                entry.too_large = True
            else:
                entry.size, entry.table = size, table
        finally:
            if entry.table is None:
                with self._lock:
                    self._cursor.execute(f"DROP TABLE IF EXISTS {table}")

    @contextmanager
    def _using(self, key: str) -> Iterator[_Entry]:
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
            self._entries.move_to_end(key)
            entry.users += 1
        try:
            yield entry
        finally:
            with self._lock:
                entry.users -= 1
                if not (entry.users or entry.table or entry.too_large):
                    del self._entries[key]
                self._evict()

    def _evict(self) -> None:
        """A query that has started keeps reading a dropped table: its transaction holds it."""
        size = sum(entry.size for entry in self._entries.values())
        for key, entry in list(self._entries.items()):
            if size <= self._room and len(self._entries) <= _MOST_ENTRIES:
                break
            if not entry.users:
                del self._entries[key]
                size -= entry.size
                if entry.table:
                    self._cursor.execute(f"DROP TABLE {entry.table}")


def _size(cursor: Cursor, table: str, width: int, most_rows: int) -> int | None:
    """An estimate in bytes, in which texts and lists count by their length. None if cut short."""
    ((rows,),) = cursor.execute(f"SELECT count(*) FROM {table}").fetchall()
    if rows > most_rows:
        return None
    lengths = [
        f"coalesce(sum(strlen(#{place}::VARCHAR)), 0)"
        for place, kind in enumerate(cursor.table(table).types, 1)
        if kind.id in ("varchar", "blob", "list", "array", "struct", "map")
    ]
    ((length,),) = cursor.execute(
        f"SELECT {' + '.join(['count(*)', *lengths])} FROM {table}"
    ).fetchall()
    return int(length + width * (rows * _BYTES_PER_VALUE + _BYTES_PER_COLUMN))
