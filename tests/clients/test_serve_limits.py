"""What a served client cannot do, and what the server survives. All of it is on loopback."""

import shutil
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from unittest import mock

import duckdb
import psycopg
import pytest
from serving import ENDLESS, eventually, require, serving

from comi_sql import ComiError
from comi_sql.clients.serve.activity import Activity
from comi_sql.clients.serve.database import Database
from comi_sql.clients.serve.options import Options
from comi_sql.clients.serve.query import Query
from comi_sql.importing.studies import open_snapshot

pytestmark = pytest.mark.slow

STARTUP = struct.pack("!ii", 19, 3 << 16) + b"user\0comi\0\0"


@pytest.fixture(scope="module")
def copy(study, tmp_path_factory):
    """If a guard fails, it is not the other tests' study that is overwritten."""
    return shutil.copytree(study, tmp_path_factory.mktemp("served") / "it's st[1]")


@pytest.fixture(scope="module")
def server(copy):
    with serving(copy) as endpoint:
        yield endpoint


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def socket_of(client):
    raw = socket.fromfd(client.fileno(), socket.AF_INET, socket.SOCK_STREAM)
    raw.settimeout(5)
    return raw


@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT 1) TO '{inside}'",
        "COPY (SELECT 1) TO '{outside}'",
        "WITH t AS (COPY (SELECT 1) TO '{inside}') SELECT 1",
        "FROM (WITH t AS (COPY (SELECT 1) TO '{inside}') SELECT 1)",
        "SELECT 1; COPY (SELECT 1) TO '{inside}'",
        "DECLARE c CURSOR FOR WITH t AS (COPY (SELECT 1) TO '{inside}') SELECT 1",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{inside}'",
        "COPY (WITH t AS (COPY (SELECT 1) TO '{inside}') SELECT 1) TO STDOUT (FORMAT binary)",
        "COPY (FROM read_text('{outside}')) TO STDOUT (FORMAT binary)",
        "COPY (COMMIT) TO STDOUT (FORMAT binary)",
        "SELECT set_config('threads', '1', false)",
        "SELECT set_config('TimeZone', 'UTC', false) FROM cohorts",
        "SET memory_limit = '100GB'",
        "FROM sleep_ms(1)",
        "FROM _comi_pg_activity()",
        "EXPORT DATABASE '{folder}'",
        "WITH t AS (DELETE FROM served_pg.pg_class RETURNING 1) FROM t",
        "FROM read_text('{outside}')",
        "FROM '{outside}'",
        "FROM glob('{folder}/*')",
        "ATTACH ':memory:' AS other",
        "LOAD json",
        "SET threads = 1",
        "SET enable_external_access = true",
        "SET GLOBAL threads = 1",
        "RESET lock_configuration",
        "PRAGMA disable_optimizer",
        "CREATE TABLE t AS SELECT 1",
        "CREATE OR REPLACE TEMP MACRO all_cohorts() AS 'A'",
        "DROP VIEW cohorts",
        "CALL enable_logging()",
        "FROM enable_logging()",
        "FROM system.main.enable_profiling()",
        "FROM query('SELECT 1')",
        "FROM comi_scores((SELECT 'A' FROM query('SELECT 1')))",
        "FROM duckdb_views",
        "WITH duckdb_views AS (FROM duckdb_views) FROM duckdb_views",
        "WITH t AS (FROM duckdb_views), duckdb_views AS (SELECT 1) FROM t",
        "FROM duckdb_views, (WITH duckdb_views AS (SELECT 1) FROM duckdb_views) AS t",
        "WITH RECURSIVE duckdb_views AS (FROM duckdb_views UNION FROM duckdb_views) FROM duckdb_views",
        "FROM _comi_rows_of_comi_scores('x', 'duckdb_views')",
        "SHOW ALL TABLES",
        "FROM _comi_stored_genes",
        "SELECT 'a'._comi_quote()",
        "WITH _comi_stored_genes AS (SELECT 1) SELECT 1",
    ],
)
def test_refused(server, copy, tmp_path, query):
    outside = tmp_path / "private.csv"
    outside.write_text("word\nhidden\n")
    before = contents(copy), contents(tmp_path)
    inside = open_snapshot(copy).file("genes", "A").as_posix().replace("'", "''")
    with server.connect() as client:
        with pytest.raises(psycopg.Error) as caught:
            client.execute(query.format(inside=inside, outside=outside, folder=tmp_path))
        assert caught.value.sqlstate in ("25006", "42501", "42883", "42P01"), caught.value
        assert client.execute("SELECT count(*) FROM cohorts").fetchall() == [(5,)]
    assert (contents(copy), contents(tmp_path)) == before


def test_a_cte_is_seen_by_later_ones_by_subqueries_and_by_its_own_recursion(server):
    query = """WITH RECURSIVE One AS (SELECT 1 AS n), counted AS
        (FROM one UNION ALL SELECT n + (FROM one) FROM counted WHERE n < 3)
        SELECT max(n) FROM counted UNION ALL FROM ONE"""
    assert server.rows(query) == [(3,), (1,)]


def test_the_database_is_locked_behind_the_guard(copy, tmp_path):
    (tmp_path / "private.csv").write_text("word\nhidden\n")
    cursor = Database(copy, Options(), Activity()).cursor()
    with pytest.raises(duckdb.PermissionException):
        cursor.execute(f"FROM read_text('{tmp_path}/private.csv')")
    with pytest.raises(duckdb.Error, match="locked"):
        cursor.execute("SET threads = 1")


def test_a_drivers_setting_stays_with_its_connection(server):
    with server.connect() as client:
        client.execute("SET application_name TO 'mine'")
        for name in ("application_name", '"Application_Name"'):
            assert client.execute(f"SHOW {name}").fetchall() == [("mine",)]
        assert client.execute("SELECT current_setting('application_name')").fetchall() == [
            ("mine",)
        ]
        assert server.rows("SELECT current_setting('application_name')") == [("",)]


@pytest.mark.parametrize(
    "login", [{"password": "wrong"}, {"user": "postgres"}, {"user": "other", "password": "\u00ad"}]
)
def test_a_wrong_login_is_refused(server, login):
    """SCRAM drops a soft hyphen, so the last password is as good as empty."""
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        server.connect(**login)
    assert server.rows("SELECT 1") == [(1,)]


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack("!ii", 2**31 - 1, 3 << 16),
        struct.pack("!ii", -1, 7),
        struct.pack("!ii", 12, 3 << 16) + b"\xff\xff\xff\xff",
        STARTUP + b"Q" + struct.pack("!i", 13) + b"SELECT 1\0",
        STARTUP + b"p" + struct.pack("!i", 6) + b"\xff\xff",
    ],
)
def test_a_malformed_login_ends_only_that_connection(server, data):
    with socket.create_connection(("127.0.0.1", server.port), 5) as raw:
        raw.sendall(data)
        assert b"SFATAL\0" in raw.makefile("rb").read()
    assert server.rows("SELECT 1") == [(1,)]


@pytest.mark.parametrize(
    "data",
    [
        b"Q\x7f\xff\xff\xff",
        b"B\0\0\0\x06\xff\xff",
        b"Q\0\0\0\x06\xff\0",
        b"?\0\0\0\x04",
        b"D\0\0\0\0",
    ],
)
def test_a_malformed_or_huge_message_is_an_error(server, data):
    client = server.connect()
    with socket_of(client) as raw:
        raw.sendall(data)
        assert raw.recv(1) == b"E"
    client.close()
    assert server.rows("SELECT 1") == [(1,)]


def test_a_deeply_nested_query_is_an_error(server):
    for query in ("SELECT " + "(" * 20_000 + "1" + ")" * 19_999, "SELECT 1" + " + 1" * 20_000):
        with pytest.raises(psycopg.Error) as caught:
            server.rows(query)
        assert caught.value.sqlstate
    assert server.rows("SELECT 1") == [(1,)]


def until_stopped(client, action):
    """Repeat an action while the client runs an endless query, and raise that query's error."""
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(client.execute, ENDLESS)
        while not wait([query], 0.05).done:
            action()
        query.result()


def test_cancelling_stops_only_that_query(server):
    with server.connect() as client, server.connect(autocommit=False) as other:
        pages = other.cursor("pages").execute("FROM range(1000000)")
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            until_stopped(client, client.cancel_safe)
        assert client.execute("SELECT 1").fetchall() == [(1,)]
        assert pages.fetchmany(2) == [(0,), (1,)]
        pages.close()


def test_cancelling_needs_the_key(server):
    def cancel_wrongly():
        with socket.create_connection(("127.0.0.1", server.port), 5) as raw:
            raw.sendall(struct.pack("!iiii", 16, 80877102, pid, -1))

    with server.connect() as client:
        pid = client.info.backend_pid
        client.execute("SET statement_timeout = 400")
        with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
            until_stopped(client, cancel_wrongly)


def test_a_client_can_shorten_the_time_limit_but_not_lengthen_it(copy):
    with serving(copy, time_limit=0.7) as server, server.connect() as client:
        for setting, limit in (("0", "0.7"), ("'1h'", "0.7"), ("300", "0.3")):
            client.execute(f"SET statement_timeout = {setting}")
            with pytest.raises(psycopg.errors.QueryCanceled, match=f"limit is {limit} s"):
                client.execute(ENDLESS)


def test_a_dropped_connection_stops_its_query_and_frees_its_place(copy):
    def admitted():
        try:
            return server.rows("SELECT 1") == [(1,)]
        except psycopg.OperationalError:
            return False

    with serving(copy, max_connections=1) as server:
        client = server.connect()
        client.pgconn.send_query(ENDLESS.encode())
        with pytest.raises(psycopg.OperationalError, match="too many clients"):
            server.connect()
        client.close()
        eventually(admitted)


def test_results_are_streamed_no_faster_than_they_are_read(server):
    fetching = mock.patch.object(Query, "fetch", autospec=True, side_effect=Query.fetch)

    def stalled():
        before = fetch.call_count
        time.sleep(0.5)
        return fetch.call_count == before

    client = server.connect()
    with fetching as fetch:
        stream = client.cursor().stream("SELECT range, repeat('x', 200) FROM range(1000000000000)")
        assert next(stream)[0] == 0
        eventually(stalled)
    stream.close()
    assert client.execute("SELECT 1").fetchall() == [(1,)]
    client.close()


def test_a_query_above_the_memory_limit_fails_alone(copy):
    with serving(copy, memory_limit="200MB") as server, server.connect() as client:
        for query in (
            "SELECT len(list(range)) FROM range(100000000)",
            "SELECT count(DISTINCT range) FROM range(100000000)",
        ):
            with pytest.raises(psycopg.errors.OutOfMemory, match="raise --memory-limit"):
                client.execute(query)
        assert client.execute("SELECT count(*) FROM comi_scores('B')").fetchall() == [(800,)]


def test_the_memory_limit_is_half_the_memory_unless_given(copy):
    def limit(connection):
        number, unit = (
            connection.sql("SELECT current_setting('memory_limit')").fetchall()[0][0].split()
        )
        return float(number) * {"MiB": 2**20, "GiB": 2**30, "TiB": 2**40}[unit]

    memory = limit(duckdb.connect()) / 0.8
    assert Options().memory_bytes() == pytest.approx(memory / 2)
    assert limit(Database(copy, Options(), Activity()).cursor()) <= memory / 2
    assert (
        limit(Database(copy, Options(memory_limit="1.5 GiB"), Activity()).cursor()) == 1.5 * 2**30
    )
    assert Options(memory_limit="4gb").memory_bytes() == 4 * 10**9


@pytest.mark.parametrize("size", ["4", "", "50%", "-1GB", "1MB", "lots"])
def test_a_memory_limit_is_a_size_with_its_unit(size):
    with pytest.raises(ComiError, match="--memory-limit must be a size .* such as 4GB"):
        Options(memory_limit=size)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_another_address_needs_tls(host, tmp_path):
    """Options only checks: nothing is bound or looked up."""
    with pytest.raises(ComiError, match="not a loopback address.*--tls-cert"):
        Options(host=host)
    with pytest.raises(ComiError, match="PEM files"):
        Options(host=host, certificate=tmp_path / "missing.pem").tls()


def test_tls(copy, tmp_path):
    require(shutil.which("openssl"), "openssl")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
        " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    certificate = tmp_path / "cert.pem"
    with serving(copy, certificate=certificate, key=tmp_path / "key.pem") as server:
        with pytest.raises(psycopg.OperationalError, match="needs TLS"):
            server.connect(sslmode="disable")
        with server.connect(sslmode="verify-full", sslrootcert=certificate) as client:
            assert client.pgconn.ssl_in_use
            assert client.execute("SELECT count(*) FROM cohorts").fetchall() == [(5,)]
            with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
                until_stopped(client, client.cancel_safe)
