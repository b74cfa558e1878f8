"""Listening, and letting clients in: TLS, the password and the limits on connections."""

import asyncio
import logging
import os
import secrets
import signal
import ssl
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import duckdb
from pg_mimic import messages
from pg_mimic.auth import IdentityProvider, ScramSha256AuthPlugin
from pg_mimic.errors import FEATURE_NOT_SUPPORTED, PROTOCOL_VIOLATION, PgError
from pg_mimic.server import PgServer
from pg_mimic.session import Session
from pg_mimic.stream import ConnectionClosed, PgStream

from ...errors import ComiError
from ...progress import note
from ...study.folder import StrPath
from .activity import Activity
from .database import Databases
from .options import USER, Options
from .protocol import Client, fatal

_PROTOCOL_3_0 = 3 << 16
_LOGIN_SECONDS = 10
_LONGEST_BEFORE_LOGIN = 10_000
_LONGEST_MESSAGE = 1 << 20


def serve(study: StrPath, options: Options) -> None:
    """Serve until interrupted."""
    chosen_password = os.environ.get("COMI_SQL_PASSWORD")
    password = chosen_password or secrets.token_hex(12)
    server = Server(study, password, options)
    logging.getLogger("pg_mimic").setLevel(logging.ERROR)  # A traceback for each wrong password.

    async def run() -> None:
        port = await server.listen()
        with suppress(NotImplementedError):  # On Windows.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, server.stop)
        if not chosen_password:
            note(f"Password: {password} (set COMI_SQL_PASSWORD to choose one)")
        note(f"Serving {study} at host {options.host}, port {port}, user {USER}. Ctrl-C stops.")
        await server.until_stopped()

    with suppress(KeyboardInterrupt):
        asyncio.run(run())


class Server(PgServer):
    def __init__(self, study: StrPath, password: str, options: Options) -> None:
        super().__init__(Session, lambda user: ScramSha256AuthPlugin(), _OneUser(password))
        self._options = options
        self._tls = options.tls()
        self._activity = Activity()
        self._databases = Databases(study, options, self._activity)
        self._stopped = asyncio.Event()

    async def listen(self) -> int:
        """Start listening, and return the port, which the system chooses if the option is 0."""
        threads = ThreadPoolExecutor(self._options.max_connections)
        asyncio.get_running_loop().set_default_executor(threads)
        listener = await self.start_server(self._options.host, self._options.port)
        return int(listener.sockets[0].getsockname()[1])

    def stop(self) -> None:
        self._stopped.set()

    async def until_stopped(self) -> None:
        try:
            await self._stopped.wait()
        finally:
            for writer in self._writers:
                writer.transport.abort()
            self.close()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _handle_client(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        stream = _BoundedStream(reader, writer)
        try:
            async with asyncio.timeout(_LOGIN_SECONDS):
                client = await self._log_in(stream)
            if client:
                stream.longest = _LONGEST_MESSAGE
                await self._admit(client)
        except PgError as error:
            stream.write(fatal(error.sqlstate, error.message))
        except (ConnectionClosed, OSError):
            pass

    async def _log_in(self, stream: PgStream) -> Client | None:
        try:
            startup = await self._negotiate_startup(stream)
            if startup is None:
                return None
            client = Client(stream, self, self._allocate_pid(), secrets.randbits(31), startup)
            return client if await client.log_in() else None
        except (PgError, ConnectionClosed, OSError):
            raise
        except Exception as error:  # pg-mimic's decoders raise whatever bad bytes lead to.
            raise PgError(PROTOCOL_VIOLATION, "The login message is malformed.") from error

    async def _negotiate_startup(self, stream: PgStream) -> dict[str, str] | None:
        code, payload = await stream.read_startup_packet()
        if code == messages.GSSENC_REQUEST_CODE:
            stream.write(b"N")
            code, payload = await stream.read_startup_packet()
        if code == messages.SSL_REQUEST_CODE:
            if self._tls:
                await _start_tls(stream, self._tls)
            else:
                stream.write(b"N")
            code, payload = await stream.read_startup_packet()
        if code == messages.CANCEL_REQUEST_CODE:  # Most clients send this one in the clear.
            self.cancel(*messages.parse_cancel_request(payload))
            return None
        if code != _PROTOCOL_3_0:
            raise PgError(FEATURE_NOT_SUPPORTED, "This server speaks protocol 3.0 only.")
        if self._tls and not stream.writer.get_extra_info("ssl_object"):
            raise PgError("28000", "This server needs TLS. Connect with sslmode=require.")
        return messages.parse_startup_message(payload)

    async def _admit(self, client: Client) -> None:
        if len(self._connections) >= self._options.max_connections:
            raise PgError("53300", "sorry, too many clients already (see --max-connections)")
        self._connections[client.pid] = client
        self._activity.backends[client.pid] = client.backend
        try:
            try:
                database = await asyncio.to_thread(self._databases.latest)
            except (ComiError, duckdb.Error) as error:
                raise PgError("58000", str(error)) from error
            await client.talk(database, self._options.time_limit)
        finally:
            del self._connections[client.pid], self._activity.backends[client.pid]


async def _start_tls(stream: PgStream, context: ssl.SSLContext) -> None:
    """Upgrade a connection to TLS. Bytes that came before the handshake are refused, so that they
    cannot pass for encrypted ones."""
    if stream.reader._buffer:  # type: ignore[attr-defined]
        raise PgError(PROTOCOL_VIOLATION, "Unencrypted data came after the request for TLS.")
    stream.writer.transport.pause_reading()  # type: ignore[attr-defined]
    stream.write(b"S")
    await stream.writer.start_tls(context)


class _OneUser(IdentityProvider):
    def __init__(self, password: str) -> None:
        self._password = unicodedata.normalize("NFKC", password)  # As SCRAM clients do.

    async def get_password(self, username: str) -> str:
        # Given None, pg-mimic would let the user in with an empty password.
        return self._password if username == USER else secrets.token_hex()


class _BoundedStream(PgStream):
    """A stream that refuses messages of more than `longest` bytes."""

    longest = _LONGEST_BEFORE_LOGIN

    async def _read_exactly(self, n: int) -> bytes:
        if n > self.longest:
            raise PgError(PROTOCOL_VIOLATION, f"A message may have {self.longest:,} bytes at most.")
        return await super()._read_exactly(n)
