"""Real clients against the server."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pytest
import sqlalchemy
from helpers import rows, scans, udf_rows
from psycopg.generators import execute
from serving import ENDLESS, JOIN, VIEWS, Endpoint, jdbc, psql, serving

from comi_sql.clients.serve.guard import macro_parameters

pytestmark = pytest.mark.slow

# DuckDB's type as psql, the JDBC driver, java.sql.Types and SQLAlchemy name it.
TYPES = {
    "VARCHAR": ("text", "text", "12", "TEXT"),
    "BOOLEAN": ("boolean", "bool", "-7", "BOOLEAN"),
    "INTEGER": ("integer", "int4", "4", "INTEGER"),
    "BIGINT": ("bigint", "int8", "-5", "BIGINT"),
    "FLOAT": ("real", "float4", "7", "REAL"),
    "DOUBLE": ("double precision", "float8", "8", "DOUBLE PRECISION"),
}
TYPES |= {f"{k}[]": (f"{a}[]", f"_{b}", "2003", f"{d}[]") for k, (a, b, _, d) in TYPES.items()}


@pytest.fixture(scope="module")
def server(study):
    with serving(study) as endpoint:
        yield endpoint


def assert_columns(con, view, found, *names):
    """`found` has each column's name and type. Types that TYPES lacks have a test of their own."""
    described = rows(con, f"DESCRIBE {view}")
    assert [name for name, *_ in found] == [name for name, *_ in described]
    for (_, *served), (_, kind, *_) in zip(found, described, strict=True):
        if kind in TYPES:
            assert served == [TYPES[kind][place] for place in names]


def test_psql_lists_views_and_columns_without_an_analysis(server, con):
    with udf_rows() as seen:
        for command in (r"\dt", r"\dv", r"\d", r"\dv+", r"\dt public.*"):
            assert sorted(row[1] for row in psql(server, command)) == VIEWS
        assert psql(server, r"\df") == []
        for view in ("comi_scores", "bimodal_survival", "expression"):
            assert_columns(con, view, [row[:2] for row in psql(server, rf"\d {view}")], 0)
    assert not seen


def test_jdbc_lists_views_and_columns_without_an_analysis(server, con):
    with udf_rows() as seen:
        printed = jdbc(server)
    assert not seen
    assert sorted(printed["table"]) == [[view, "VIEW"] for view in VIEWS]
    for view in VIEWS:
        assert_columns(con, view, [c for name, *c in printed["column"] if name == view], 1, 2)
    assert ["public"] in printed["schema"]
    assert printed["catalog"] == [["study"]]
    assert printed["key"] == []
    assert printed["escaped"] == [[name] for name, *_ in rows(con, "DESCRIBE comi_scores")]
    assert printed["privilege"] == [["comi", "SELECT"]]
    assert printed["function"] == []
    assert printed["zone"] == [["America/Chicago", "2019-12-31 18:00:00-06"]]
    assert printed["paged"] == [[str(number)] for number in range(30)]


def test_sqlalchemy_reflects_the_views_without_an_analysis(server, con):
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: server.connect(autocommit=False)
    )
    with udf_rows() as seen:
        assert "public" in sqlalchemy.inspect(engine).get_schema_names()
        metadata = sqlalchemy.MetaData()
        metadata.reflect(engine, views=True)
    assert not seen
    assert sorted(metadata.tables) == VIEWS
    for view, table in metadata.tables.items():
        found = [(c.name, c.type.compile(engine.dialect)) for c in table.columns]
        assert_columns(con, view, found, 3)
    genes = metadata.tables["genes"]
    assert genes.comment.startswith("One row per gene")
    query = sqlalchemy.select(sqlalchemy.func.count()).where(genes.c.cohort.in_(["A", "B"]))
    with engine.connect() as client:
        assert client.scalar(query) == len(rows(con, "FROM genes WHERE cohort IN ('A', 'B')"))
    engine.dispose()


def test_information_schema_hides_private_objects(server):
    for table in ("tables", "views", "columns"):
        query = f"SELECT DISTINCT table_name FROM information_schema.{table} ORDER BY 1"
        assert [name for (name,) in server.rows(query)] == VIEWS


@pytest.mark.parametrize("binary", [False, True])
def test_values_keep_their_types(server, binary):
    cases = {
        "NULL": None,
        "'é''\"'": "é'\"",
        "0.1::REAL > 0": True,
        "0.25::REAL": 0.25,
        "typeof(1::REAL)": "FLOAT",
        "1e-300::float": 1e-300,
        "'inf'::DOUBLE": float("inf"),
        "1e-300::numeric": 1e-300,
        "1.50": Decimal("1.50"),
        "sum(1::BIGINT << 62) * 4": Decimal(2**64),
        "DATE '2020-02-29'": date(2020, 2, 29),
        "TIMESTAMPTZ '2020-01-01 02:00+02'": datetime(2020, 1, 1, tzinfo=UTC),
        "['a,b', NULL, 'NULL', '']": ["a,b", None, "NULL", ""],
        "[]::INT[]": [],
        "'{1,2}'::int[]": [1, 2],
        "[[1], [2, 3]]": [[1], [2, 3]],
        "{'a': ['nan'::DOUBLE], 'b': NULL}": {"a": ["NaN"], "b": None},
        "'a\\x00'::BLOB": b"a\0",
        "current_database()": "study",
    }
    with server.connect() as client:
        found = client.execute(f"SELECT {', '.join(cases)}", binary=binary).fetchone()
    assert dict(zip(cases, found, strict=True)) == cases


def test_parameters_are_values_and_never_sql(server):
    values = ("'; FROM genes; --", None, True, -3, 2**40, 0.1, date(2001, 2, 3), b"\0'", [1, None])
    assert server.rows("SELECT " + ", ".join(["%s"] * len(values)), *values) == [values]
    assert server.rows("SELECT cohort FROM cohorts WHERE cohort = ANY(%s)", ["B", "x,y"]) == [
        ("B",)
    ]


def test_a_list_parameter_is_a_subset(server, con):
    patients = [p for (p,) in rows(con, "SELECT patient FROM patients WHERE cohort = 'A' LIMIT 80")]
    query = "SELECT gene, comi FROM comi_scores('A', subset := {}) ORDER BY rank LIMIT 5"
    assert server.rows(query.format("%s"), patients) == rows(con, query.format("?"), patients)


def test_every_macro_is_described_before_its_parameters_have_values(server):
    """As JDBC's getMetaData() asks."""
    with server.connect() as client, scans() as counts:
        for name, parameters in macro_parameters().items():
            arguments = (f"{parameter} := ${n}" for n, parameter in enumerate(parameters, 1))
            client.pgconn.send_prepare(b"", f"FROM {name}({', '.join(arguments)})".encode())
            client.wait(execute(client.pgconn))
            client.pgconn.send_describe_prepared(b"")
            (described,) = client.wait(execute(client.pgconn))
            assert described.nfields, (name, described.error_message)
    assert counts == []


def test_a_pivot_lists_its_values(server):
    query = "PIVOT (SELECT cohort FROM cohorts) ON cohort"
    assert server.rows(f"{query} IN ('A', 'Z')") == [(1, 0)]
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="list its values with IN"):
        server.rows(query)


def test_a_cte_does_not_hide_a_qualified_view(server):
    assert server.rows("WITH cohorts AS (SELECT 1) SELECT count(*) FROM public.cohorts") == [(5,)]


def test_an_error_after_the_first_rows_is_not_a_short_result(server):
    with pytest.raises(psycopg.Error, match="late"):
        server.rows("SELECT if(range < 200000, 1, error('late')) FROM range(300000)")


def test_qualified_names_and_batches(server):
    with server.connect() as client:
        cursor = client.execute(
            "/* a; */ SELECT ';' -- b;\n;; "
            'SELECT "public"."cohorts"."cohort" FROM "public"."cohorts" ORDER BY 1 LIMIT 1; -- c'
        )
        assert cursor.fetchall() == [(";",)]
        assert cursor.nextset()
        assert cursor.fetchall() == [("A",)]
        assert client.execute("-- nothing").description is None


def test_a_named_cursor_reads_in_pages(server):
    with server.connect(autocommit=False) as client, client.cursor("pages") as cursor:
        cursor.execute("FROM range(%s)", [250])
        assert cursor.fetchmany(2) == [(0,), (1,)]
        assert client.execute("SELECT 1").fetchall() == [(1,)]
        assert list(cursor) == [(number,) for number in range(2, 250)]


def test_an_error_is_plain_and_fails_the_transaction(server):
    with server.connect(autocommit=False) as client:
        with pytest.raises(psycopg.Error, match="^There is no cohort 'Z'. The cohorts are: 'A'"):
            client.execute("FROM comi_scores(%s)", ["Z"])
        with pytest.raises(psycopg.errors.InFailedSqlTransaction):
            client.execute("SELECT 1")
        client.rollback()
        client.execute("SELECT 1")
        with pytest.raises(psycopg.errors.UndefinedTable), client.transaction():
            client.execute("FROM nothing")
        assert client.execute("SELECT 2").fetchall() == [(2,)]


def test_twenty_clients_at_once(server, con):
    query = JOIN.format("%s", "%s", "%s")
    cases = [(cohort, horizon, cohort) for cohort in "AB" for horizon in (10, 20)] * 5
    expected = {case: rows(con, JOIN.format("?", "?", "?"), *case) for case in set(cases)}
    clients = [server.connect() for _ in cases]

    def ask(client, case):
        with client:
            return client.execute(query, case).fetchall()

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(ask, clients, cases)) == [expected[case] for case in cases]


@pytest.mark.parametrize("given", ["", "pässword"])
def test_the_command_has_a_password_and_stops_during_a_query(study, given):
    environment = os.environ | {"COMI_SQL_PASSWORD": given}
    command = [sys.executable, "-m", "comi_sql", "serve", study, "--port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            password = given or re.match(r"Password: (\w{24}) ", process.stderr.readline())[1]
            port = re.search(r"host 127\.0\.0\.1, port (\d+)", process.stderr.readline())[1]
            with pytest.raises(psycopg.OperationalError, match="password authentication"):
                Endpoint(port).connect()
            with Endpoint(port).connect(password=password) as client:
                assert client.execute("SELECT count(*) FROM cohorts").fetchall() == [(5,)]
                client.pgconn.send_query(ENDLESS.encode())
                process.send_signal(signal.SIGINT)
                assert process.wait(10) == 0
                client.close()
            assert process.stderr.read() == ""
        finally:
            process.kill()
