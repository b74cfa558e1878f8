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
    """One connection. Its callables may be called from any thread."""

    cancel: Callable[[], object]
    terminate: Callable[[], object]
    row: dict[str, str | int]
    started: str = field(default_factory=_now)

    def begin(self, query: str) -> None:
        self.row |= {"state": "active", "query": query[:_LONGEST_QUERY], "query_start": _now()}

    def rest(self, state: str, application: str) -> None:
        self.row |= {"state": state, "application_name": application}


class Activity:
    """There is one user, so as in PostgreSQL any connection may see and stop any other."""

    def __init__(self) -> None:
        self.backends: dict[int, Backend] = {}

    def as_json(self) -> str:
        return json.dumps(
            [
                backend.row | {"pid": pid, "backend_start": backend.started}
                for pid, backend in self.backends.copy().items()
            ]
        )

    def stop(self, pid: int, for_good: bool) -> bool:
        backend = self.backends.get(pid)
        if backend:
            (backend.terminate if for_good else backend.cancel)()
        return backend is not None
