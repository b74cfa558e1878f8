import gc

import duckdb
import pytest
from helpers import column, refuses, rows, value

import comi_sql

TOP = "SELECT count(*) FROM comi_scores('B') WHERE rank <= 5"


def test_without_a_study_the_functions_work_and_the_views_are_empty(bare):
    assert value(bare, "SELECT comi([1, 9], [0, 1], 1).comi") == 6
    assert rows(bare, "FROM expression") == []
    refuses(bare, "FROM comi_scores('GBM')", "The cohorts are: none")


def test_registering_twice_leaves_the_users_tables_and_settings_alone(study):
    con = duckdb.connect()
    con.execute("CREATE TABLE samples AS SELECT 42 AS x; CREATE VIEW strata AS SELECT 7")
    con.execute("SET threads = 1; SET default_null_order = 'nulls_first'")
    settings = rows(con, "SELECT name, value FROM duckdb_settings()")
    for _ in range(2):
        with pytest.warns(UserWarning, match="'samples', 'strata'"):
            comi_sql.register(con, study)
    assert rows(con, "FROM samples, strata") == [(42, 7)]
    assert rows(con, "SELECT name, value FROM duckdb_settings()") == settings
    assert value(con, TOP) == 5


def test_a_users_macro_is_never_replaced(study):
    con = duckdb.connect()
    con.execute("CREATE MACRO density(x) AS x + 1")
    with pytest.raises(comi_sql.ComiError, match="'density'"):
        comi_sql.register(con, study)
    assert value(con, "SELECT density(1)") == 2


@pytest.mark.parametrize("read_only", [False, True])
def test_nothing_is_written_to_a_database_file(study, tmp_path, read_only):
    path = tmp_path / "own.duckdb"
    duckdb.connect(path).close()
    with duckdb.connect(path, read_only=read_only) as con:
        comi_sql.register(con, study)
        assert value(con, TOP) == 5
    with duckdb.connect(path) as con:
        assert rows(con, "SHOW TABLES") == []
        assert column(con, "SELECT function_name FROM duckdb_functions() WHERE NOT internal") == []


def test_the_cursor_that_registered_may_be_closed(study):
    con = duckdb.connect()
    with con.cursor() as cursor:
        comi_sql.register(cursor, study)
    del cursor
    gc.collect()
    assert value(con, TOP) == value(con.cursor(), TOP) == 5


@pytest.mark.parametrize(
    "setting",
    [
        "arrow_large_buffer_size = true",
        "arrow_output_version = '1.4'",
        "arrow_output_version = '1.4'; SET produce_arrow_string_view = true",
        "arrow_output_version = '1.4'; SET arrow_output_list_view = true",
    ],
)
def test_the_users_arrow_settings_change_no_result(study, con, setting):
    own, query = comi_sql.connect(study), "FROM cox_scan('B', ['sex']) ORDER BY gene"
    own.execute(f"SET {setting}")
    assert rows(own, query) == rows(con, query)


def test_results_go_to_polars_and_pandas(con):
    query = "SELECT gene, mode_sizes FROM bimodal_genes('B') ORDER BY ALL LIMIT 3"
    assert con.sql(query).pl()["gene"].to_list() == con.sql(query).df()["gene"].tolist()
