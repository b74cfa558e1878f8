"""BI tools that no package provides, by statements of ours with the constructs that they use."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import rows
from serving import ENDLESS, VIEWS, eventually, serving

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(study):
    with serving(study) as endpoint:
        yield endpoint


def names(con, view):
    return [name for name, *_ in rows(con, f"DESCRIBE {view}")]


def test_power_bi_finds_every_type_that_a_column_has(server):
    """Npgsql 4.0 knows only the types whose receiving function is in pg_proc."""
    found = server.rows("""
        /*** Arrays come after their elements. ***/
        SELECT t.oid, t.typname,
            CASE WHEN pg_proc.proname = 'array_recv' THEN t.typelem WHEN t.typtype = 'r' THEN rngsubtype ELSE 0 END,
            CASE WHEN pg_proc.proname IN ('array_recv', 'oidvectorrecv') THEN 1 ELSE 0 END AS later
        FROM pg_type AS t
        JOIN pg_proc ON pg_proc.oid = t.typreceive
        JOIN pg_namespace AS n ON (n.oid = t.typnamespace)
        LEFT OUTER JOIN pg_class AS c ON (c.oid = t.typrelid)
        LEFT OUTER JOIN pg_range ON (pg_range.rngtypid = t.oid)
        WHERE t.typtype IN ('b', 'r', 'e', 'd') OR (t.typtype = 'c' AND c.relkind = 'c')
        ORDER BY later""")
    assert {(701, "float8", 0, 0), (25, "text", 0, 0), (1022, "_float8", 701, 1)} <= set(found)
    assert sorted(row[:1] for row in found) == server.rows("SELECT oid FROM pg_type ORDER BY 1")
    assert set(server.rows("SELECT atttypid FROM pg_attribute")) <= {row[:1] for row in found}
    enums = "SELECT pg_type.oid, enumlabel FROM pg_enum JOIN pg_type ON enumtypid = pg_type.oid"
    assert server.rows(f"{enums} ORDER BY oid, enumsortorder") == []


def test_power_bi_lists_columns_and_reads_them_in_binary(server, con):
    with server.connect() as client:
        listed = client.execute(
            """select COLUMN_NAME, case when DATA_TYPE like '%x%' then 'text' else DATA_TYPE end as DATA_TYPE,
                ORDINAL_POSITION as "Place"
            from INFORMATION_SCHEMA.columns where TABLE_SCHEMA = 'public' and TABLE_NAME = 'comi_scores'
            order by TABLE_NAME, ORDINAL_POSITION""",
            binary=True,
        )
        assert [column.name for column in listed.description] == [
            "column_name",
            "data_type",
            "Place",
        ]
        assert [name for name, *_ in listed] == names(con, "comi_scores")
        client.execute("DISCARD ALL")
        query = """select "$T"."gene" as "gene", "$T"."comi" as "Comi" from {}"comi_scores" "$T"
            where "$T"."cohort" = 'A' order by "$T"."gene" limit 100"""
        found = client.execute(query.format('"public".'), binary=True).fetchall()
        assert found == rows(con, query.format(""))
        client.execute(
            "SET SESSION AUTHORIZATION DEFAULT; RESET ALL; CLOSE ALL; UNLISTEN *;"
            " SELECT pg_advisory_unlock_all(); DISCARD SEQUENCES; DISCARD TEMP"
        )


def test_metabase_sees_the_columns_types(server):
    with server.connect() as client:
        client.execute("SET SESSION TIMEZONE TO 'Europe/Paris'; SET ROLE NONE")
        found = client.execute("""
            SELECT "c"."column_name" AS "name", FORMAT('%s', "c"."udt_name") AS "type-name",
                FORMAT('"%s"."%s"', "c"."udt_schema", "c"."udt_name") AS "whole-name",
                COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST("c"."table_schema" AS TEXT),
                    CAST("c"."table_name" AS TEXT)) AS REGCLASS) AS OID), "c"."ordinal_position") AS "comment"
            FROM "information_schema"."columns" AS "c"
            WHERE c.table_schema !~ '^information_schema|pg_' AND "c"."table_name" IN ('comi_scores')
            UNION ALL
            SELECT "a"."attname", FORMAT('%s', "t"."typname"), NULL, COL_DESCRIPTION("a"."attrelid", "a"."attnum")
            FROM "pg_catalog"."pg_attribute" AS "a" JOIN "pg_catalog"."pg_type" AS "t" ON "t"."oid" = "a"."atttypid"
            JOIN "pg_class" AS "r" ON "r"."oid" = "a"."attrelid" AND "r"."relkind" = 'm'::char
            ORDER BY "type-name" ASC""").fetchall()
    kinds = {name: (kind, whole) for name, kind, whole, _ in found}
    assert kinds["comi"] == ("float8", '"pg_catalog"."float8"')
    assert kinds["gene"] == ("text", '"pg_catalog"."text"')


def test_only_reading_is_reported_as_allowed(server):
    found = server.rows("""
        SELECT v.viewname AS table,
            pg_catalog.has_any_column_privilege(current_user, '"public"."' || v.viewname || '"', 'select') AS select,
            pg_catalog.has_any_column_privilege(current_user, v.viewname, 'update') AS update,
            pg_catalog.has_table_privilege(current_user, v.viewname, 'delete') AS delete
        FROM pg_catalog.pg_views v WHERE pg_catalog.has_schema_privilege(current_user, v.schemaname, 'usage')""")
    assert sorted(found) == [(view, True, False, False) for view in VIEWS]
    cases = {
        "has_table_privilege('genes', 'INSERT, Select')": True,
        "has_table_privilege('genes', 'INSERT, UPDATE, TRUNCATE, REFERENCES, TRIGGER')": False,
        "has_table_privilege('genes', 'SELECT WITH GRANT OPTION')": False,
        "has_column_privilege('genes', 'gene', 'UPDATE')": False,
        "has_schema_privilege('public', 'CREATE')": False,
        "has_database_privilege('study', 'CONNECT')": True,
        "has_database_privilege('comi', 'study', 'CREATE, TEMP')": False,
        "has_tablespace_privilege('pg_default', 'CREATE')": False,
    }
    assert server.rows(f"SELECT {', '.join(cases)}") == [tuple(cases.values())]
    for table in ("table_privileges", "role_table_grants", "column_privileges"):
        query = f"SELECT DISTINCT privilege_type FROM information_schema.{table}"
        assert server.rows(query) == [("SELECT",)]


ON_THE_PATH = """quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(part[n]) = '"$user"' THEN user ELSE trim(part[n]) END
    FROM string_to_array(current_setting('search_path'), ',') part,
        generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
            array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS n)"""


@pytest.mark.parametrize("path", ["public", '"$user", public'])
def test_grafana_lists_views_and_columns(server, con, path):
    with server.connect() as client:
        client.execute(f"SET search_path = {path}")
        listed = client.execute(f"""
            SELECT CASE WHEN {ON_THE_PATH} THEN quote_ident(table_name) ELSE 'elsewhere' END AS "table"
            FROM information_schema.tables ORDER BY CASE WHEN {ON_THE_PATH} THEN 0 ELSE 1 END, 1""")
        assert [name for (name,) in listed] == VIEWS
        for table in ("'cohorts'", "'public.cohorts'"):
            columns = client.execute(f"""
                SELECT column_name FROM information_schema.columns
                WHERE CASE WHEN array_length(parse_ident({table}), 1) = 2
                    THEN table_schema = (parse_ident({table}))[1] AND table_name = (parse_ident({table}))[2]
                    ELSE quote_ident(table_name) = {table} AND {ON_THE_PATH} END
                ORDER BY ordinal_position""")
            assert [name for (name,) in columns] == names(con, "cohorts")
        assert client.execute("SELECT user").fetchall() == [("comi",)]


@pytest.mark.parametrize("verb", ["cancel", "terminate"])
def test_supersets_stop_button_stops_only_that_query(server, verb):
    with server.connect(application_name="lab") as client, server.connect() as other:
        ((pid,),) = client.execute("SELECT pg_backend_pid()")
        shown = f"SELECT application_name, state, query FROM pg_stat_activity WHERE pid = {pid}"
        stop = f"SELECT pg_{verb}_backend(pid) FROM pg_stat_activity WHERE pid='{pid}'"
        assert server.rows(shown) == [("lab", "idle", "SELECT pg_backend_pid()")]
        with ThreadPoolExecutor(1) as pool:
            query = pool.submit(client.execute, ENDLESS)
            try:
                eventually(lambda: server.rows(shown) == [("lab", "active", ENDLESS)])
                assert server.rows(stop) == [(True,)]
                assert (
                    query.exception(60).sqlstate == {"cancel": "57014", "terminate": "57P01"}[verb]
                )
            finally:
                client.cancel_safe()
        if verb == "cancel":
            assert client.execute("SELECT 1").fetchall() == [(1,)]
        else:
            eventually(lambda: server.rows(shown) == [])
        assert other.execute(f"SELECT pg_{verb}_backend(-1)").fetchall() == [(False,)]


def test_describing_or_planning_a_stop_stops_nothing(server):
    with server.connect() as client:
        stop = f"pg_terminate_backend({client.info.backend_pid})"
        server.rows(f"DESCRIBE SELECT {stop}")
        assert server.rows(f"SELECT {stop} FROM comi_scores WHERE cohort = 'A' AND rank < 0") == []
        assert client.execute("SELECT 1").fetchall() == [(1,)]
