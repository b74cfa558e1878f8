"""An error keeps its class on its way through DuckDB, so that no code need read its wording."""

import shutil

import duckdb
import pytest

import comi_sql
from comi_sql import ComiError, plots
from comi_sql.design.cohort_errors import InsufficientDataError, NoMatchingSetError, UnknownError
from comi_sql.engine.messages import as_comi_error
from comi_sql.engine.reuse import reusing
from comi_sql.errors import DamagedStudyError, UdfFailedError
from comi_sql.report import write_report


def error_of(con, query):
    with pytest.raises(duckdb.Error) as caught:
        con.sql(query).fetchall()
    return caught.value


@pytest.mark.parametrize(
    ("query", "kind", "start"),
    [
        ("FROM cox_scan('NO_SURVIVAL')", InsufficientDataError, "Cohort 'NO_SURVIVAL' has"),
        ("FROM cox_model('A', 'NOSUCH')", UnknownError, "There is no gene 'NOSUCH'"),
        ("FROM cox_scan('A', horizon := -1)", ComiError, "horizon must be"),
        ("FROM gsea('A', min_size := 499)", NoMatchingSetError, "Cohort 'A' has no gene set"),
    ],
)
def test_the_class_and_the_message_survive_with_a_cache_and_without(con, query, kind, start):
    with reusing(con) as cached:
        for connection in (con, cached):
            error = error_of(connection, query)
            rebuilt = as_comi_error(error)
            assert type(rebuilt) is kind
            assert str(rebuilt).startswith(start)
            assert str(rebuilt) == str(error)


def test_a_bug_in_a_udf_is_told_from_bad_input():
    con = duckdb.connect()
    con.create_function("broken", lambda x: {}[x], ["INTEGER"], "INTEGER")
    assert type(as_comi_error(error_of(con, "SELECT broken(1)"))) is UdfFailedError


@pytest.mark.parametrize("table", ["values", "samples"])
def test_no_figure_page_or_run_passes_over_damage(study, tmp_path, table):
    copy = shutil.copytree(study, tmp_path / "study")
    path = next(copy.glob(f"snapshots/*/{table}/cohort=SMALL/**/data.parquet"))
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 1
    path.write_bytes(content)
    con = comi_sql.connect(copy)
    with pytest.raises(DamagedStudyError):
        plots.volcano(con, "SMALL", universe="all")
    with pytest.raises(DamagedStudyError):
        write_report(con, tmp_path / "report.html", cohorts=["SMALL"], universe="all")
    with pytest.raises((DamagedStudyError, duckdb.Error), match="The study is damaged"):
        comi_sql.run(copy, tmp_path / "results", cohorts=["SMALL"])


def test_a_name_that_reads_like_damage_is_only_a_wrong_name(con):
    with pytest.raises(ComiError) as caught:
        plots.box(con, "A", "it is damaged")
    assert not isinstance(caught.value, DamagedStudyError)
