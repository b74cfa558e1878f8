"""A server on loopback for the tests, in this process so that they can count its UDFs' rows."""

import asyncio
import os
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg
import pytest

from comi_sql.serve.options import Options
from comi_sql.serve.server import Server

PASSWORD = "s3cret word"
ENDLESS = "SELECT sum(hash(range)) FROM range(1000000000000)"


@dataclass
class Endpoint:
    port: int

    def connect(self, **options):
        defaults = {"user": "comi", "password": PASSWORD, "dbname": "study", "autocommit": True}
        return psycopg.connect(
            host="127.0.0.1", hostaddr="127.0.0.1", port=self.port, **defaults | options
        )

    def rows(self, query, *parameters):
        with self.connect() as client:
            return client.execute(query, parameters or None).fetchall()


@contextmanager
def serving(study, **options):
    server = Server(study, PASSWORD, Options(port=0, **options))
    started = Future()

    async def run():
        started.set_result((asyncio.get_running_loop(), await server.listen()))
        await server.until_stopped()

    thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
    thread.start()
    loop, port = started.result(10)
    try:
        yield Endpoint(port)
    finally:
        loop.call_soon_threadsafe(server.stop)
        thread.join(10)
        assert not thread.is_alive(), "The server did not stop."


def require(found, what):
    """Skip without an outside program, except in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")
