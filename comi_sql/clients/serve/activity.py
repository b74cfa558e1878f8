"""Who is connected: the rows of pg_stat_activity, and stopping another connection's query."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

_LONGEST_QUERY = 1024  # As in PostgreSQL.


def _now() -> str:
    return datetime.now(UTC).isoformat()


@dataclass
class Backend:
    """One connection, with its `row` of pg_stat_activity. Any thread may call its callables."""

    cancel: Callable[[], object]
    terminate: Callable[[], object]
    row: dict[str, str | int]
    started: str = field(default_factory=_now)

    def begin(self, query: str) -> None:
        self.row |= {"state": "active", "query": query[:_LONGEST_QUERY], "query_start": _now()}

    def set_idle(self, state: str, application: str) -> None:
        self.row |= {"state": state, "application_name": application}


class Activity:
    """All connections. There is one user, so as in PostgreSQL each may see and stop any other."""

    def __init__(self) -> None:
        self.backends: dict[int, Backend] = {}

    def as_json(self) -> str:
        return json.dumps(
            [
                backend.row | {"pid": pid, "backend_start": backend.started}
                for pid, backend in self.backends.copy().items()
            ]
        )

    def stop(self, pid: int, terminate: bool) -> bool:
        """Cancel a connection's query, or end the connection. Returns whether it exists."""
        backend = self.backends.get(pid)
        if backend is None:
            return False
        if terminate:
            backend.terminate()
        else:
            backend.cancel()
        return True
