"""The real psqlODBC, asyncpg and ADBC drivers against the server."""

import asyncio
import ctypes
import ctypes.util
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import adbc_driver_postgresql.dbapi as adbc
import asyncpg
import pyarrow as pa
import pytest
from helpers import rows, udf_rows
from serving import JOIN, PASSWORD, VIEWS, odbc, serving

from comi_sql.clients.serve.guard import macro_parameters

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(study):
    with serving(study) as endpoint:
        yield endpoint


def names(con, view):
    return [name for name, *_ in rows(con, f"DESCRIBE {view}")]


def test_odbc_lists_views_columns_and_keys_without_an_analysis(server, con):
    with odbc(server) as client, udf_rows() as seen:
        cursor = client.cursor()
        assert sorted(row.table_name for row in cursor.tables(schema="public")) == VIEWS
        assert [row.table_name for row in cursor.tables(r"comi\_scores")] == ["comi_scores"]
        columns = {row.column_name: row.type_name for row in cursor.columns(r"comi\_scores")}
        assert list(columns) == names(con, "comi_scores")
        assert (columns["gene"], columns["comi"], columns["rank"]) == ("text", "float8", "int8")
        assert cursor.foreignKeys(table="genes").fetchall() == []
        assert cursor.foreignKeys(foreignTable="genes").fetchall() == []
        assert cursor.foreignKeys(table="genes", foreignTable="samples").fetchall() == []
        assert cursor.primaryKeys("genes").fetchall() == []
        assert cursor.statistics("genes").fetchall() == []
        assert cursor.procedures(schema="public").fetchall() == []
        assert cursor.procedureColumns(schema="public").fetchall() == []
        assert cursor.rowIdColumns("genes").fetchall() == []
    assert not seen


def test_odbc_reports_only_the_privilege_to_select(server):
    """Through the C interface, as pyodbc has no SQLTablePrivileges."""
    odbc(server).thing.close()  # Skips without the driver.
    api, to_the_end = ctypes.CDLL(ctypes.util.find_library("odbc")), -3
    environment, link, statement = (ctypes.c_void_p() for _ in range(3))
    api.SQLAllocEnv(ctypes.byref(environment))
    api.SQLAllocConnect(environment, ctypes.byref(link))
    login = f"driver={{PostgreSQL ANSI}};server=127.0.0.1;port={server.port};database=study;uid=comi;pwd={PASSWORD};commlog=0"
    api.SQLDriverConnect(link, None, login.encode(), to_the_end, None, 0, None, 0)
    api.SQLAllocStmt(link, ctypes.byref(statement))
    api.SQLTablePrivileges(statement, None, 0, b"public", to_the_end, b"genes", to_the_end)
    grantee, privilege = (ctypes.create_string_buffer(99) for _ in range(2))
    for column, text in ((5, grantee), (6, privilege)):
        api.SQLBindCol(statement, column, 1, text, ctypes.c_long(99), None)
    found = []
    while api.SQLFetch(statement) & 0xFFFF == 0:
        found.append((grantee.value, privilege.value))
    api.SQLDisconnect(link)
    assert [privilege for grantee, privilege in found if grantee == b"comi"] == [b"SELECT"]


@pytest.mark.parametrize("options", [{}, {"UseDeclareFetch": 1}, {"UseServerSidePrepare": 0}])
def test_odbc_reads_an_analysis_with_parameters(server, con, options):
    query = """SELECT gene, p_value, comi FROM survival_scan(?, horizon := ?) JOIN comi_scores USING (cohort, gene)
        WHERE p_value < ? AND gene LIKE ? ORDER BY gene"""
    values = ("A", 24, 0.5, "%1%")
    with odbc(server, **options) as client:
        found = list(map(tuple, client.execute(query, *values)))
        assert client.execute(r"SELECT 7 WHERE ? LIKE 'a\_é'", "a_é").fetchval() == 7
    assert found == rows(con, query, *values)
    assert len(found) > 100


def with_asyncpg(server, work, **options):
    async def run():
        async with asyncpg.create_pool(server.url, min_size=1, max_size=1, **options) as pool:
            return await work(pool)

    return asyncio.run(run())


def test_an_asyncpg_pool_resets_its_connection_and_keeps_it(server):
    async def work(pool):
        async with pool.acquire() as client:
            await client.execute("SET TIME ZONE 'Asia/Tokyo'")
            assert client.get_settings().TimeZone == "Asia/Tokyo"
            pid = client.get_server_pid()
        found = await pool.fetchrow("SELECT pg_backend_pid(), current_setting('TimeZone')")
        assert tuple(found) == (pid, "Europe/Rome")

    with_asyncpg(server, work, server_settings={"timezone": "Europe/Rome"})


@pytest.mark.parametrize(
    ("query", "values"),
    [
        (JOIN.format("$1", "$2", "$1"), ["A", 24]),
        ("SELECT gene FROM survival_scan($1, horizon := $2 * 12) WHERE p_value < $3 ORDER BY 1", ["A", 1.5, 0.05]),
        ("SELECT gene, comi FROM comi_scores($1, sigma := $2) WHERE rank BETWEEN $3 AND $4 ORDER BY 1", ["B", 0.5, 2, 9]),
        ("SELECT gene FROM comi_scores WHERE rank IN ($1, $2) AND cohort = ANY($3) ORDER BY 1", [1, 3, ["A", "B"]]),
        ("SELECT gene FROM comi_scores('A') WHERE rank = ANY($1) ORDER BY 1 LIMIT $2 OFFSET $3", [[1, 2, 5], 2, 1]),
        ("SELECT cohort FROM patients GROUP BY ALL HAVING count(*) > $1 AND $2 < avg(age) ORDER BY 1", [100, 0.5]),
        ("SELECT round(comi, $1), coalesce(comi, $2), gene || $3 FROM comi_scores('A') ORDER BY gene", [2, 0.5, "x"]),
        ("SELECT CASE WHEN $1 THEN $2 ELSE 0.5::DOUBLE END, $3::int, $4::float8[], $5 FROM range($6)", [True, 1.5, 7, [0.5], "t", 2]),
        ("SELECT $1::date, DATE '2020-01-01' < $2, $3::interval", [date(2001, 2, 3), date(2020, 1, 2), timedelta(1)]),
        ("SELECT gene, comi FROM comi_scores('A', subset := ARRAY(SELECT patient FROM patients WHERE age > $1)) ORDER BY 1", [50]),
        ("SELECT gene, beta FROM cox_scan($1, adjust_for := $2) ORDER BY 1", ["B", ["age"]]),
    ],
)  # fmt: skip
def test_asyncpg_sends_numbers_and_lists(server, con, query, values):
    found = with_asyncpg(server, lambda pool: pool.fetch(query, *values))
    assert list(map(tuple, found)) == rows(con, query, *values)
    assert found


def test_a_macros_numbers_and_lists_are_told_as_such(server):
    async def work(pool):
        async with pool.acquire() as client:
            for macro, parameters in macro_parameters().items():
                arguments = ", ".join(f"{name} := ${n}" for n, name in enumerate(parameters, 1))
                statement = await client.prepare(f"FROM {macro}({arguments})")
                told.update(
                    zip(parameters, (p.name for p in statement.get_parameters()), strict=True)
                )

    told = {}
    with_asyncpg(server, work)
    assert {told[name] for name in ("horizon", "sigma", "seed", "min_cluster_size")} == {"numeric"}
    assert {told[name] for name in ("subset", "adjust_for", "genes")} == {"text[]"}
    assert (told["cohort_name"], told["paired"], told["cutoffs"]) == ("text", "bool", "numeric[]")


def test_a_moment_is_the_same_in_any_time_zone(server):
    moment = datetime(2020, 6, 30, 22, tzinfo=UTC)
    query = "SELECT $1::timestamptz, $1::timestamptz::date, $2::timestamptz[]"
    zone = {"timezone": "Asia/Kolkata"}
    found = with_asyncpg(
        server, lambda pool: pool.fetchrow(query, moment, [moment]), server_settings=zone
    )
    assert tuple(found) == (moment, date(2020, 7, 1), [moment])


def test_adbc_lists_views_and_columns_without_an_analysis(server, con):
    with adbc.connect(server.url) as client, udf_rows() as seen:
        (catalog,) = client.adbc_get_objects().read_all().to_pylist()
        (schema,) = catalog["catalog_db_schemas"]
        assert (catalog["catalog_name"], schema["db_schema_name"]) == ("study", "public")
        listed = {
            table["table_name"]: {
                c["ordinal_position"]: c["column_name"] for c in table["table_columns"]
            }
            for table in schema["db_schema_tables"]
        }
        assert listed == {view: dict(enumerate(names(con, view), 1)) for view in VIEWS}
        assert client.adbc_get_table_schema("comi_scores").field("comi").type == pa.float64()
    assert not seen


@pytest.mark.parametrize(
    "query",
    [
        JOIN.format("'A'", 24, "'A'"),
        "FROM expression WHERE cohort = 'SMALL' ORDER BY gene, sample;",
        "SELECT range, range % 2 = 0 AS even, DATE '2020-02-29' AS day, NULL::TEXT AS t FROM range(20000)",
        "SELECT gene FROM genes WHERE false",
    ],
)
def test_adbc_reads_arrow_tables(server, con, query):
    with adbc.connect(server.url) as client, client.cursor() as cursor:
        cursor.execute(query)
        assert cursor.fetch_arrow_table().to_pylist() == con.sql(query).to_arrow_table().to_pylist()


def test_adbc_binds_parameters_and_sees_a_late_error(server, con):
    query = "SELECT gene, comi FROM comi_scores($1) WHERE rank <= $2 AND comi > $3 ORDER BY gene"
    with adbc.connect(server.url, autocommit=True) as client, client.cursor() as cursor:
        cursor.execute(query, ("A", 5, 0.01))
        assert cursor.fetchall() == rows(con, query, "A", 5, 0.01)
        cursor.execute("SELECT 1.50 AS n")
        assert Decimal(cursor.fetchone()[0]) == Decimal("1.5")
        late = "SELECT if(range < 900000, 1, error('late')) FROM range(1000000)"
        with pytest.raises((adbc.Error, OSError), match="late"):
            cursor.execute(late).fetch_arrow_table()
