"""A server on loopback for the tests, in this process so that they can count its UDFs' rows."""

import asyncio
import os
import shutil
import subprocess
import threading
import time
from collections import defaultdict
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from helpers import FIXTURES

from comi_sql.clients.serve.options import Options
from comi_sql.clients.serve.server import Server
from comi_sql.engine.catalog import views

PASSWORD = "s3cret word"
VIEWS = sorted(views())
ENDLESS = "SELECT sum(hash(range)) FROM range(1000000000000)"
JOIN = """
SELECT s.gene, b.use_log, s.rank, s.comi, b.p_value, b.mode_sizes
FROM comi_scores AS s
JOIN bimodal_survival({}, horizon := {}) AS b USING (cohort, gene)
WHERE s.cohort = {}
ORDER BY b.p_value, s.gene, b.use_log
"""

_JDBC = Path("/usr/share/java/postgresql.jar")


@dataclass
class Endpoint:
    port: int

    @property
    def url(self):
        return f"postgresql://comi:{quote(PASSWORD)}@127.0.0.1:{self.port}/study"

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


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def require(found, what):
    """Skip without an outside program, except in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


def psql(server, command):
    require(shutil.which("psql"), "psql")
    url = f"postgresql://comi@127.0.0.1:{server.port}/study"
    return _cells("psql", "-XAt", "-F", "\t", "-c", command, url)


def jdbc(server, *arguments):
    """The rows that Client.java prints, by their label."""
    require(shutil.which("javac") and _JDBC.exists(), "A JDK or libpostgresql-jdbc-java")
    url = f"jdbc:postgresql://127.0.0.1:{server.port}/study"
    source, printed = FIXTURES / "serve" / "Client.java", defaultdict(list)
    for label, *cells in _cells("java", "-cp", _JDBC, source, url, *arguments):
        printed[label].append(cells)
    return printed


def odbc(server, **options):
    try:
        import pyodbc
    except ImportError:  # Its library, unixODBC, is missing.
        pyodbc = None
    require(pyodbc and "PostgreSQL Unicode" in pyodbc.drivers(), "odbc-postgresql")
    login = {"server": "127.0.0.1", "port": server.port, "uid": "comi", "pwd": PASSWORD}
    login |= {"database": "study", "commlog": 0}
    return closing(pyodbc.connect(driver="{PostgreSQL Unicode}", **login, **options))


def _cells(*command):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PG")}
    done = subprocess.run(
        command, env=environment | {"PGPASSWORD": PASSWORD}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return [line.split("\t") for line in done.stdout.splitlines()]
