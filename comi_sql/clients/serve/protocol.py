"""One client's messages.

pg-mimic logs the client in, decodes and dispatches its messages and reports errors. Its handlers
gather a whole result before sending it and cannot stop a thread, so these take their place.
"""

import asyncio
import math
from contextlib import closing
from functools import partial

from pg_mimic import messages
from pg_mimic.connection import Connection
from pg_mimic.errors import PROTOCOL_VIOLATION, SYNTAX_ERROR, PgError
from pg_mimic.results import ResultColumn, format_code_for
from pg_mimic.server import PgServer
from pg_mimic.session import Session as UnusedSession
from pg_mimic.stream import PgStream

from . import rows
from .activity import Backend
from .commands import Command
from .database import Database
from .parameters import with_zone
from .query import Query
from .session import FAILED, IDLE, IN_TRANSACTION, Portal, Session, Statement
from .settings import Settings
from .tree import not_a_query, split
from .watch import Watch

_VALUES_PER_BATCH = 16384
_LAST_OF_A_STATEMENT = (messages.QUERY, messages.EXECUTE, messages.SYNC, messages.FLUSH)
_STATES = {
    IDLE: "idle",
    IN_TRANSACTION: "idle in transaction",
    FAILED: "idle in transaction (aborted)",
}


class Client(Connection):
    """One connection's side of PostgreSQL's simple and extended query protocols."""

    def __init__(
        self, stream: PgStream, server: PgServer, pid: int, secret: int, startup: dict[str, str]
    ) -> None:
        super().__init__(stream, UnusedSession(), server, pid, secret, startup)
        self._state = Session(Settings(self.database, pid))
        self._watch = Watch(stream)
        self._between_statements = True
        self._reported: dict[str, str] = {}
        terminate = partial(asyncio.get_running_loop().call_soon_threadsafe, self._terminate)
        address, port, *_ = stream.writer.get_extra_info("peername")
        activity_row = {"datname": self.database, "client_addr": address, "client_port": port}
        self.backend = Backend(self.request_cancel, terminate, activity_row)

    async def log_in(self) -> bool:
        return await self._authenticate()

    async def talk(self, database: Database, time_limit: float) -> None:
        """Answer a client that has logged in, until it leaves."""
        self._database = database
        self._time_limit = time_limit
        try:
            await self._greet()
            await self._command_loop()
        finally:
            self._state.close_portals(declared=True)

    def request_cancel(self) -> None:
        self._watch.cancel()

    def _terminate(self) -> None:
        text = "terminating connection due to administrator command"
        if not self.stream.writer.is_closing():
            self.stream.write(fatal("57P01", text))
            self.stream.writer.close()

    async def _greet(self) -> None:
        warnings = await asyncio.to_thread(self._state.settings.start_with, self.startup_params)
        for warning in warnings:
            fields = {"S": "WARNING", "V": "WARNING", "C": "01000", "M": warning}
            self.stream.write(messages.make_notice_response(fields))
        self._become_ready()
        self.stream.write(messages.make_backend_key_data(self.pid, self.secret))
        self.stream.write(messages.make_ready_for_query(IDLE))
        await self.stream.drain()

    def _become_ready(self) -> None:
        """End what an implicit transaction held, and tell the client of any settings that have
        changed. This comes before each ReadyForQuery."""
        if self._state.status == IDLE:
            self._state.close_portals(declared=False)
            self._state.settings.end_transaction()
        before = self._reported
        self._reported = self._state.settings.reported()
        for name, value in self._reported.items():
            if before.get(name) != value:
                self.stream.write(messages.make_parameter_status(name, value))
        self.backend.set_idle(_STATES[self._state.status], self._reported["application_name"])

    async def _dispatch(self, tag: bytes, payload: bytes) -> None:
        if self._between_statements:
            self._watch.restart(self._state.settings.time_limit(self._time_limit))
        self._between_statements = tag in _LAST_OF_A_STATEMENT
        await super()._dispatch(tag, payload)
        if self._ignore_until_sync and self._state.status != IDLE:
            self._state.status = FAILED
        self.tx_status = self._state.status
        if tag in (messages.QUERY, messages.SYNC):
            self._become_ready()

    async def _handle_simple_query(self, sql: str) -> None:
        for text in await asyncio.to_thread(split, sql) or [""]:
            with closing(Portal(Statement(text))) as portal:
                if columns := await self._open(portal):
                    self._describe(columns, [])
                await self._execute(portal, 0)

    async def _handle_parse(self, parsed: messages.ParsedParse) -> None:
        text, *more = await asyncio.to_thread(split, parsed.sql) or [""]
        if more:
            raise PgError(SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement")
        statement = Statement(text, [oid or None for oid in parsed.param_oids])
        sql = statement.command.query if statement.command else text
        if sql:
            with closing(self._new_query()) as query:
                count = await self._watch.run(query, partial(query.count_parameters, sql))
            statement.oids += [None] * (count - len(statement.oids))
        self._state.add_statement(parsed.statement_name, statement)
        self.stream.write(messages.make_parse_complete())

    async def _handle_bind(self, parsed: messages.ParsedBind) -> None:
        statement = self._state.statement(parsed.statement_name)
        if len(parsed.params) != len(statement.oids):
            raise PgError(
                PROTOCOL_VIOLATION,
                f"The statement takes {len(statement.oids)} parameters, not {len(parsed.params)}.",
            )
        oids: list[int | None] = list(statement.told_oids)
        binary = [format_code_for(parsed.param_format_codes, i) for i in range(len(oids))]
        values = [self._decode_param(v, binary[i], oids, i) for i, v in enumerate(parsed.params)]
        values = list(map(with_zone, values, oids, binary))
        portal = Portal(statement, values, parsed.result_format_codes)
        self._state.add_portal(parsed.portal_name, portal)
        self.stream.write(messages.make_bind_complete())

    async def _handle_describe(self, parsed: messages.ParsedDescribeOrClose) -> None:
        if parsed.kind == messages.TARGET_PORTAL:
            portal = self._state.portal(parsed.name)
            self._describe(await self._open(portal), portal.formats)
            return
        statement = self._state.statement(parsed.name)
        if statement.is_query:
            with closing(self._new_query()) as query:
                infer = partial(query.infer, statement.sql, statement.oids)
                statement.oids = await self._watch.run(query, infer)
                describe = partial(query.describe, statement.sql, statement.oids)
                statement.columns = await self._watch.run(query, describe)
        self.stream.write(messages.make_parameter_description(statement.told_oids))
        self._describe(statement.columns or self._state.columns(statement.command), [])

    async def _handle_execute(self, parsed: messages.ParsedExecute) -> None:
        portal = self._state.portal(parsed.portal_name)
        await self._open(portal)
        await self._execute(portal, parsed.max_rows)

    async def _handle_close(self, parsed: messages.ParsedDescribeOrClose) -> None:
        if parsed.kind == messages.TARGET_PORTAL:
            self._state.close_portal(parsed.name)
        else:
            self._state.close_statement(parsed.name)
        self.stream.write(messages.make_close_complete())

    def _new_query(self) -> Query:
        return Query(self._database, self._state.settings.values)

    def _describe(self, columns: list[ResultColumn] | None, formats: list[int]) -> None:
        fields = [
            messages.FieldSpec(column.name, column.oid, format_code=format_code_for(formats, i))
            for i, column in enumerate(columns or ())
        ]
        self.stream.write(
            messages.make_row_description(fields) if fields else messages.make_no_data()
        )

    async def _open(self, portal: Portal) -> list[ResultColumn] | None:
        """Start the portal's query if it has not started, and return its columns."""
        statement = portal.statement
        self._state.require_usable(statement)
        if not statement.is_query:
            return self._state.columns(statement.command)
        if portal.columns is None:
            portal.close()
            self.backend.begin(statement.sql)
            query = self._new_query()
            portal.query = query
            start = partial(query.start, statement.sql, statement.oids, portal.values)
            columns = await self._watch.run(query, start)
            promised = statement.columns or columns
            if [column.oid for column in promised] != [column.oid for column in columns]:
                raise PgError("0A000", "The result's types depend on a parameter. Give it a cast.")
            for name, value, local in query.setting_changes:
                self._state.settings.set(name, value, local=local)
            portal.columns = columns
        return portal.columns

    async def _execute(self, portal: Portal, most_rows: int) -> None:
        if command := portal.statement.command:
            tag = await self._run_command(command, portal)
        elif portal.statement.is_query:
            sent = await self._send_rows(portal, portal.formats, most_rows)
            if 0 < most_rows == sent:
                self.stream.write(messages.make_portal_suspended())
                return
            tag = f"SELECT {sent}"
        else:
            self.stream.write(messages.make_empty_query_response())
            return
        self.stream.write(messages.make_command_complete(tag))

    async def _run_command(self, command: Command, portal: Portal) -> str:
        if command.tag == "SHOW":
            value = self._state.settings.show(command.name)
            self.stream.write(messages.make_data_row([value.encode()]))
            return command.tag
        if command.tag == "DECLARE CURSOR":
            cursor = Portal(Statement(command.value, portal.statement.oids), portal.values)
            self._state.add_portal(command.name, cursor)
            await self._open(cursor)
            cursor.declared = True
            return command.tag
        if command.tag == "FETCH":
            most_rows = 0 if command.value.lower() == "all" else int(command.value or 1)
            sent = await self._send_rows(
                self._state.portal(command.name), portal.formats, most_rows
            )
            return f"FETCH {sent}"
        if command.tag == "COPY":
            inner = Statement(command.query, portal.statement.oids)
            with closing(Portal(inner, portal.values)) as source:
                return f"COPY {await self._copy(source)}"
        return self._state.apply(command)

    async def _copy(self, portal: Portal) -> int:
        """Send a query's rows as a binary COPY, and return their number. ADBC reads every result
        so, and wants the header with the first row."""
        if not portal.statement.is_query:
            raise not_a_query()
        self.stream.write(rows.copy_response(len(await self._open(portal) or ())))
        sent = await self._send_rows(portal, [1], 0, copy=True)
        ending = rows.COPY_TRAILER if sent else rows.COPY_HEADER + rows.COPY_TRAILER
        self.stream.write(rows.message(rows.COPY_DATA, ending) + rows.message(b"c", b""))
        return sent

    async def _send_rows(
        self, portal: Portal, formats: list[int], most_rows: int, *, copy: bool = False
    ) -> int:
        """Send `most_rows` rows, or all if that is 0, no faster than the client reads. Returns how
        many were sent."""
        sent = 0
        columns = portal.columns or []
        limit = most_rows if most_rows > 0 else math.inf
        tag = rows.COPY_DATA if copy else messages.DATA_ROW
        try:
            while portal.query and sent < limit:
                wanted = int(min(limit - sent, _VALUES_PER_BATCH // len(columns) + 1))
                fetch = partial(_encoded, portal.query, wanted, columns, formats, tag)
                batch = await self._watch.run(portal.query, fetch)
                if copy and batch and not sent:
                    batch[0] = rows.with_copy_header(batch[0])
                self.stream.write(b"".join(batch))
                sent += len(batch)
                if len(batch) < wanted:
                    portal.close()
                await self._watch.drain()
        except PgError:
            self._state.discard(portal)  # Rows were lost, so it must not be read on.
            raise
        return sent


def fatal(state: str, text: str) -> bytes:
    """The message of an error that ends the connection."""
    return messages.make_error_response({"S": "FATAL", "V": "FATAL", "C": state, "M": text})


def _encoded(
    query: Query, most_rows: int, columns: list[ResultColumn], formats: list[int], tag: bytes
) -> list[bytes]:
    return rows.encode(query.fetch(most_rows), columns, formats, tag)
