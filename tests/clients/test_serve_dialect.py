"""PostgreSQL's spellings and settings. The values in ANSWERS and ZONES are PostgreSQL 15's."""

import psycopg
import pytest
from psycopg.generators import execute
from serving import serving

ANSWERS = {
    "format('%s is %s%%', 'TP53', 5)": "TP53 is 5%",
    "format('%I.%I.%I.%I', 'public', 'My \"t\"', 'select', 'a1')": 'public."My ""t"""."select".a1',
    r"format('%L %L %L %L', 'it''s', NULL, 2, 'a\b')": r"'it''s' NULL '2' E'a\\b'",
    "format('[%s]', NULL)": "[]",
    "format(NULL, 1)": None,
    "format('%2$s %1$s %s', 'a', 'b')": "b a b",
    "format('%4s|%-4s|%*s|%*s|', 'a', 'b', 3, 'c', -3, 'd')": "   a|b   |  c|d  |",
    "format('{%s}', '%s')": "{%s}",
    "format('plain')": "plain",
    "(SELECT pg_catalog.format(f, 'x') FROM (VALUES ('<%s>')) AS t(f))": "<x>",
    "format('%s', format('%L', 'a'))": "'a'",
    "ARRAY[quote_ident('a b'), quote_ident(NULL), quote_literal(NULL), quote_nullable(NULL)]": ['"a b"', None, None, "NULL"],
    r"'comi_scores' LIKE 'comi\_scores'": True,
    r"'comiXscores' LIKE 'comi\_scores'": False,
    r"'comi_scores' NOT LIKE 'comi\_%'": False,
    r"'5% OFF' ILIKE '5\% off'": True,
    r"'5x OFF' NOT ILIKE '5\% off'": True,
    r"'a\b' LIKE 'a\\b'": True,
    r"'a\b' LIKE 'a\b' ESCAPE ''": True,
    r"'a_\' LIKE 'a!_\' ESCAPE '!'": True,
    r"'é_' LIKE '_' || '\_'": True,
    r"'a_' OPERATOR(pg_catalog.~~) 'a\_'": True,
    r"NULL LIKE 'a\_'": None,
    "parse_ident('Public . \"a.\"\"B\"')": ["public", 'a."B'],
    "parse_ident('s.f(int)', false)": ["s", "f"],
    "ARRAY[array_lower(ARRAY[5, 6], 1), array_upper(ARRAY[5, 6], 1)]": [1, 2],
    "ARRAY[array_lower('{}'::int[], 1), array_lower(ARRAY[5], 2), array_upper(ARRAY[5], 2)]": [None] * 3,
    "(SELECT parts[2] FROM string_to_array('a,b', ',') parts)": "b",
    "(SELECT t.u FROM (VALUES ('a')) AS v(x), upper(v.x) AS t(u))": "A",
    "(SELECT typreceive::text FROM pg_type WHERE typname = 'timestamptz')": "timestamptz_recv",
}  # fmt: skip

# What midnight UTC of 1 July 2020 reads as.
ZONES = {
    "TIME ZONE 'America/New_York'": "2020-06-30 20:00:00-04",
    "SESSION timezone TO 'asia/kolkata'": "2020-07-01 05:30:00+05:30",
    'timezone = "Europe/Berlin"': "2020-07-01 02:00:00+02",
    "TIME ZONE -7": "2020-06-30 17:00:00-07",
    "TIME ZONE '+02'": "2020-07-01 02:00:00+02",
    "TIME ZONE '+02:00'": "2020-06-30 22:00:00-02",
    "TIME ZONE 'UTC+3'": "2020-06-30 21:00:00-03",
    "TIME ZONE 'GMT-03:00'": "2020-07-01 03:00:00+03",
    "TIME ZONE INTERVAL '+09:00' HOUR TO MINUTE": "2020-07-01 09:00:00+09",
    "TIME ZONE '+00:00'": "2020-07-01 00:00:00+00",
    "TIME ZONE LOCAL": "2020-07-01 00:00:00+00",
}
MIDNIGHT = "'2020-07-01 00:00+00'::timestamptz"


@pytest.fixture(scope="module")
def server(study):
    with serving(study) as endpoint:
        yield endpoint


def value(client, expression, *parameters):
    return client.execute(f"SELECT {expression}", parameters or None).fetchone()[0]


def test_expressions_have_postgresqls_answers(server):
    with server.connect() as client:
        assert {each: value(client, each) for each in ANSWERS} == ANSWERS


def test_a_pattern_may_be_a_parameter(server):
    query = "SELECT cohort FROM cohorts WHERE cohort LIKE %s ORDER BY 1"
    assert server.rows(query, r"%O\_%") == [("NO_NORMALS",), ("NO_SURVIVAL",)]


def test_duckdbs_format_still_works(server):
    assert server.rows("SELECT format('{} {:.1f}%', 'a', 0.25::DOUBLE + 1)") == [("a 1.2%",)]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("format('%s %s', 1)", "^too few arguments"),
        ("format('%d', 1)", 'not "%d"$'),
        ("format('%I', NULL)", "^null values"),
        ("format('%999999999s', 1)", "pads to"),
        ("format('{' || '}', 1)", "must be a constant"),
        ("parse_ident('a b')", "not a valid identifier"),
    ],
)
def test_a_wrong_text_is_an_error(server, expression, message):
    with pytest.raises(psycopg.Error, match=message):
        server.rows(f"SELECT {expression}")


def test_a_time_zone_is_one_connections_own(server):
    with server.connect() as client, server.connect() as other:
        moment = value(other, MIDNIGHT)
        for setting, text in ZONES.items():
            client.execute(f"SET {setting}")
            assert value(client, f"{MIDNIGHT}::text") == text, setting
            assert value(client, MIDNIGHT) == moment
            assert client.info.parameter_status("TimeZone") == value(
                client, "current_setting('timezone')"
            )
            assert value(other, f"{MIDNIGHT}::text") == "2020-07-01 00:00:00+00"
        for wrong in ("Mars/Olympus", "UTC+05:30", "+99", "'; SET threads = 1"):
            with pytest.raises(psycopg.errors.InvalidParameterValue, match="Asia/Kolkata"):
                value(client, "set_config('TimeZone', %s, false)", wrong)


def test_a_time_zone_may_be_asked_for_at_login(server):
    with server.connect(options="-c TimeZone=Asia/Tokyo") as client:
        client.execute("SET TIME ZONE 'UTC'; RESET ALL")
        assert value(client, f"{MIDNIGHT}::text") == "2020-07-01 09:00:00+09"
    with server.connect(options="-c TimeZone=GMT-05:30") as client:
        assert client.info.parameter_status("TimeZone") == "UTC"


def test_settings_follow_the_transaction(server):
    steps = {
        "BEGIN; SET LOCAL TIME ZONE 'Asia/Tokyo'": "Asia/Tokyo",
        "COMMIT": "UTC",
        "BEGIN; SET TIME ZONE 'Asia/Tokyo'; ROLLBACK": "UTC",
        "BEGIN; SET TIME ZONE 'Asia/Seoul'; SAVEPOINT s; SET TIME ZONE 1; ROLLBACK TO s": "Asia/Seoul",
        "SELECT set_config('TimeZone', 'Europe/Oslo', true)": "Europe/Oslo",
        "END": "Asia/Seoul",
        "SELECT set_config('TimeZone', 'Europe/Rome', false)": "Europe/Rome",
        "DISCARD ALL": "UTC",
    }
    with server.connect(prepare_threshold=None) as client:
        for statements, zone in steps.items():
            client.execute(statements)
            assert client.execute("SHOW TIME ZONE").fetchall() == [(zone,)], statements


def test_an_integer_parameter_is_not_rounded(server):
    with server.connect() as client:
        client.pgconn.send_query_params(
            b"SELECT $1", [b"1.5"], [psycopg.postgres.types["int8"].oid]
        )
        (done,) = client.wait(execute(client.pgconn))
        assert b'for an integer: "1.5"' in done.error_message
