"""What one client has open: its transaction, settings, prepared statements and portals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pg_mimic.errors import PgError
from pg_mimic.results import ResultColumn
from pg_mimic.types import TEXT

from . import commands
from .commands import Command
from .query import Query
from .settings import Settings, SettingsState

# The statuses of a transaction, as ReadyForQuery sends them.
IDLE = b"I"
IN_TRANSACTION = b"T"
FAILED = b"E"

_MOST_STATEMENTS = 1000
_MOST_PORTALS = 32


@dataclass
class Statement:
    """A prepared query or command, or an empty statement. `oids` has its parameters' types, and
    `columns` any that the client has been promised."""

    sql: str
    oids: list[int | None] = field(default_factory=list)
    columns: list[ResultColumn] | None = None
    command: Command | None = field(init=False)

    def __post_init__(self) -> None:
        self.command = commands.recognise(self.sql)

    @property
    def is_query(self) -> bool:
        return bool(self.sql) and self.command is None

    @property
    def told_oids(self) -> list[int]:
        """The parameters' types as a client is told them: one that is still open is text."""
        return [oid or TEXT for oid in self.oids]


@dataclass
class Portal:
    """A statement with its parameters. A declared one is an SQL cursor, and outlives COMMIT."""

    statement: Statement
    values: Sequence[Any] = ()
    formats: list[int] = field(default_factory=list)
    declared: bool = False
    query: Query | None = None
    columns: list[ResultColumn] | None = None

    def close(self) -> None:
        if self.query:
            self.query.close()
            self.query = None


class Session:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.status = IDLE
        self._savepoints: dict[str, SettingsState] = {}  # The transaction's start has no name.
        self._statements: dict[str, Statement] = {}
        self._portals: dict[str, Portal] = {}

    def statement(self, name: str) -> Statement:
        if name not in self._statements:
            raise PgError("26000", f'prepared statement "{name}" does not exist')
        return self._statements[name]

    def portal(self, name: str) -> Portal:
        if name not in self._portals:
            raise PgError("34000", f'cursor "{name}" does not exist')
        return self._portals[name]

    def add_statement(self, name: str, statement: Statement) -> None:
        if name and len(self._statements) >= _MOST_STATEMENTS:
            raise PgError("54000", f"A connection may prepare {_MOST_STATEMENTS} statements.")
        self._statements[name] = statement

    def add_portal(self, name: str, portal: Portal) -> None:
        self.close_portal(name)
        if name and len(self._portals) >= _MOST_PORTALS:
            raise PgError("54000", f"A connection may have {_MOST_PORTALS} cursors open.")
        self._portals[name] = portal

    def close_statement(self, name: str) -> None:
        self._statements.pop(name, None)

    def close_portal(self, name: str) -> None:
        if portal := self._portals.pop(name, None):
            portal.close()

    def discard(self, portal: Portal) -> None:
        portal.close()
        self._portals = {name: kept for name, kept in self._portals.items() if kept is not portal}

    def close_portals(self, *, declared: bool) -> None:
        for name, portal in list(self._portals.items()):
            if declared or not portal.declared:
                self.close_portal(name)

    def require_usable(self, statement: Statement) -> None:
        """In a failed transaction, refuse any statement that does not end it."""
        ends_failure = statement.command and statement.command.tag in commands.ENDING_FAILURE
        if self.status == FAILED and not ends_failure:
            raise PgError(
                "25P02",
                "current transaction is aborted, commands ignored until end of transaction block",
            )

    def columns(self, command: Command | None) -> list[ResultColumn] | None:
        """The columns of a command's result, if it has one."""
        if command and command.tag == "SHOW":
            return [ResultColumn(command.name, TEXT)]
        if command and command.tag == "FETCH":
            return self.portal(command.name).columns
        return None

    def apply(self, command: Command) -> str:
        """Carry out a command that has no result, and return its tag.

        The data cannot change under a connection, so a transaction holds only settings.
        """
        match command:
            case ("BEGIN", _, _):
                self.status = IN_TRANSACTION
                self._savepoints.setdefault("", self.settings.state)
            case ("COMMIT" | "ROLLBACK", _, _):
                return self._end_transaction("ROLLBACK" if self.status == FAILED else command.tag)
            case ("SAVEPOINT", name, _) if self.status != IDLE:
                self._savepoints[name] = self.settings.state
            case ("RELEASE", name, _):
                self._savepoints.pop(name, None)
            case ("ROLLBACK TO", name, _):
                self.status = IDLE if self.status == IDLE else IN_TRANSACTION
                self.settings.state = self._savepoints.get(name, self.settings.state)
                return "ROLLBACK"
            case ("SET" | "SET LOCAL", name, value) if name:
                self.settings.set(name, value, local=command.tag == "SET LOCAL")
                return "SET"
            case ("RESET", "all", _):
                self.settings.reset()
            case ("RESET", name, _):
                self.settings.set(name, "default")
            case ("DEALLOCATE", "all", _):
                self._statements.clear()
                return "DEALLOCATE ALL"
            case ("DEALLOCATE", name, _):
                self.close_statement(name)
            case ("CLOSE CURSOR", "all", _):
                self.close_portals(declared=True)
            case ("CLOSE CURSOR", name, _):
                self.close_portal(name)
            case ("DISCARD ALL", _, _):
                self.settings.reset()
                self._statements.clear()
                self.close_portals(declared=True)
        return command.tag

    def _end_transaction(self, tag: str) -> str:
        if tag == "ROLLBACK":
            self.settings.state = self._savepoints.get("", self.settings.state)
        self.settings.end_transaction()
        self._savepoints.clear()
        self.status = IDLE
        return tag
