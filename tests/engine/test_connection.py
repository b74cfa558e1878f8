import gc
import subprocess
import sys
import tempfile

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import column, refuses, rows, value

import comi_sql
from comi_sql.simulate import simulate_cohort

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


def test_a_query_still_finds_the_callers_frames(con):
    own = pl.DataFrame({"gene": ["UP01"]})  # noqa: F841
    query = "SELECT count(*) FROM own AS g, cox_model('A', g.gene)"
    assert con.sql(query).fetchall() == con.cursor().execute(query).fetchall() == [(1,)]


def test_a_frame_goes_to_results_with_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cohort = simulate_cohort(30, 10, 1, 300)
    tables = {"samples": cohort.samples, "clinical": cohort.clinical}
    with comi_sql.load(cohort.expression, unit="counts", **tables) as con:
        assert value(con, "SELECT gene FROM comi_scores('data') WHERE rank = 1")[:2] in ("UP", "DO")
        long = con.sql("FROM expression ORDER BY gene").pl()
        for name, options in (("log2_value", {}), ("value", {"log2": False})):
            ours = comi_sql.matrix(con, "data", **options)
            wide = long.pivot("sample", index="gene", values=name).select(ours.columns)
            assert ours["gene"].to_list() == wide["gene"].to_list()
            np.testing.assert_allclose(ours.drop("gene"), wide.drop("gene"), rtol=1e-5)
        assert comi_sql.matrix(con, genes=["up02", "UP01"])["gene"].to_list() == ["UP02", "UP01"]
        with pytest.raises(comi_sql.ComiError, match="no gene 'TP53'"):
            comi_sql.matrix(con, genes=["TP53"])
    assert not list(tmp_path.iterdir())


def test_a_snapshot_goes_once_its_connections_are_closed_or_dropped(lab):
    def snapshots():
        lab.load("gene a b\n G 10 50").close()
        return len(list((lab.study / "snapshots").iterdir()))

    con = lab.load("gene a b\n G 70 80")
    cursor = lab.load("gene a b\n G 90 95").cursor()
    assert value(con, "SELECT max(value) FROM expression") == 80
    assert snapshots() == 3
    con.close()
    assert snapshots() == 2
    assert value(cursor, "SELECT max(value) FROM expression") == 95
    del cursor
    assert snapshots() == 1


def test_memory_is_no_name_for_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(comi_sql.ComiError, match="comi_sql.load"):
        comi_sql.import_cohort(
            ":memory:", "C", pl.DataFrame({"gene": ["G"], "a": [50]}), unit="rsem"
        )
    assert not list(tmp_path.iterdir())


def in_python(study, code):
    start = f"import os, sys, comi_sql\ncon = comi_sql.connect({str(study)!r})\n"
    start += "con.execute('SET enable_progress_bar = false')\n"
    done = subprocess.run(
        [sys.executable, "-c", start + code], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_forked_child_is_told_to_connect_and_can(study):
    code = f"""
import multiprocessing
def count(is_new):
    try:
        return (comi_sql.connect({str(study)!r}) if is_new else con).sql({TOP!r}).fetchall()
    except comi_sql.ComiError as error:
        return str(error)
count(False)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(count, [False, True]), count(False))"""
    assert "Call comi_sql.connect() in that process.', [(5,)]] [(5,)]" in in_python(study, code)


@pytest.mark.parametrize("ask", ["con.execute({!r}).fetchall()", "con.sql({!r}).pl()"])
def test_ctrl_c_is_a_keyboard_interrupt(study, ask):
    code = f"""
import signal
from comi_sql.udfs.core.declare import Udf
run = Udf.run
def pressing(self, *batch):
    if self.is_scan:
        Udf.run = run
        signal.raise_signal(signal.SIGINT)
    return run(self, *batch)
con.execute("SET threads = 1")
Udf.run = pressing
try:
    {ask.format(TOP)}
except KeyboardInterrupt:
    print(con.sql({TOP!r}).fetchall())"""
    assert in_python(study, code) == "[(5,)]\n"
