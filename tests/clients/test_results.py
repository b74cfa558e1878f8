"""`comi-sql run`: the files that it writes, and what a failure leaves."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import portalocker
import pytest
from helpers import cli, column, frame, genes_to_read, rows, scans, value

import comi_sql
from comi_sql.clients.results.compute import views
from comi_sql.clients.results.export import export
from comi_sql.figures.pages.parts import file_name
from comi_sql.udfs.bimodality import bimodality_designs

pytestmark = pytest.mark.slow

TINY = "gene a b c d\n X 1 2 4 9\n Y 5 9 4 1"


@pytest.fixture(scope="module")
def out(study, tmp_path_factory):
    """A run's folder, moved from where it was written."""
    folder = tmp_path_factory.mktemp("results")
    comi_sql.run(study, folder / "cohort=it's [1]", top=1)
    return (folder / "cohort=it's [1]").rename(folder / "moved")


@pytest.fixture(scope="module")
def results(out):
    with duckdb.connect(out / "results.duckdb", read_only=True) as con:
        yield con


def flat(live, stored):
    """The live rows in the shape that the docs promise."""
    columns = []
    for name, kind in live.schema.items():
        if kind == pl.List(pl.String):
            columns.append(pl.col(name).list.join(", "))
        elif kind == pl.List:
            modes = max(live[name].list.len().max(), 2)
            columns += [
                pl.col(name).list.get(i, null_on_oob=True).alias(f"{name}_{i + 1}")
                for i in range(modes)
            ]
        else:
            columns.append(pl.col(name))
    return live.select(columns).cast(stored.schema)


@pytest.mark.parametrize("name", [view.name for view in views()])
def test_a_table_has_the_rows_of_its_view(con, results, out, name):
    stored = frame(results, f"FROM {name}")
    live = flat(frame(con, f"FROM {name}"), stored)
    assert stored.sort(pl.all()).equals(live.sort(pl.all()))
    assert pl.read_parquet(out / f"{name}.parquet").equals(stored)


def test_featured_genes_have_their_curves_and_values(con, results):
    featured = dict(rows(results, "SELECT reason, gene FROM featured_genes WHERE cohort = 'A'"))
    assert featured["comi"] == value(con, "SELECT gene FROM comi_scores('A') WHERE rank = 1")
    assert featured["cox"].startswith(("RISK", "SWITCH"))
    gene = featured["bimodal"]
    for stored, live in {
        "density": "density('A', $1)",
        "(FROM kaplan_meier WHERE split = 'mode')": "(SELECT *, 'mode' FROM kaplan_meier('A', $1, 'mode'))",
        "(FROM kaplan_meier WHERE split = 'median')": "(SELECT *, 'median' FROM kaplan_meier('A', $1))",
        "expression": "expression",
        "comi_symbols": "comi_symbols",
    }.items():
        query = "FROM {} WHERE cohort = 'A' AND gene = $1 ORDER BY ALL"
        assert (
            rows(results, query.format(stored), gene) == rows(con, query.format(live), gene) != []
        )


def test_everything_is_flat_and_commented(results):
    columns = frame(results, "FROM duckdb_columns() WHERE NOT internal")
    assert not columns["data_type"].str.contains(r"\[|STRUCT|MAP").any()
    assert columns["comment"].str.len_chars().fill_null(0).min() > 5
    assert all(column(results, "SELECT comment FROM duckdb_tables()"))


def test_the_database_opens_in_the_stock_shell_alone(con, out):
    query = "SELECT gene FROM comi_scores WHERE cohort = 'A' AND rank = 1"
    shell = Path(sys.executable).with_name("duckdb")
    command = [shell, "-readonly", "-noheader", "-csv", out / "results.duckdb", query]
    assert subprocess.check_output(command, text=True).strip() == value(con, query)


def test_provenance_and_a_cohort_that_serves_few_analyses(lab):
    lab.load(TINY)
    done = cli("run", lab.study, "--out", lab.folder / "out")
    assert done.returncode == 0, done.stderr
    with duckdb.connect(lab.folder / "out/results.duckdb") as con:
        assert rows(con, "FROM comi_scores") == []
        facts = rows(con, "FROM provenance")
    checksum = hashlib.sha256((lab.folder / "expression.tsv").read_bytes()).hexdigest()
    assert ("expression", "C", "expression.tsv", checksum) in facts
    assert ("parameter", "bimodality", "threshold_down", "0.2") in facts
    assert ("version", None, "duckdb", duckdb.__version__) in facts


def test_a_table_of_as_many_columns_as_an_import_takes_is_written(tmp_path):
    columns = {f"note_{k}": range(1000) if k % 2 else ["some text"] * 1000 for k in range(5000)}
    pl.DataFrame(columns).write_parquet(tmp_path / "in")
    export({"patients": "Wide."}, {"patients": f"read_parquet('{tmp_path}/in')"}, tmp_path)
    with duckdb.connect(tmp_path / "results.duckdb") as con:
        assert value(con, "SELECT sum(note_4999) FROM patients") == sum(range(1000))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("failing", ["provenance.provenance", "run.report_chapter"])
def test_a_failed_run_leaves_the_earlier_results_and_the_next_replaces_them(
    lab, out, monkeypatch, failing
):
    folder = shutil.copytree(out, lab.folder / "out")
    (folder / "notes.txt").write_text("mine")
    before = files(folder)
    lab.load(TINY)

    def fail(*arguments):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(f"comi_sql.clients.results.{failing}", fail)
        comi_sql.run(lab.study, folder)
    assert files(folder) == before

    (folder / ".comi-draft").mkdir()  # As a killed run leaves it.
    (folder / "results.duckdb.wal").write_text("a client's")
    comi_sql.run(lab.study, folder)
    assert files(folder).keys() == before.keys()
    assert pl.read_parquet(folder / "cohorts.parquet")["cohort"].to_list() == ["C"]


def test_the_report_shares_each_cohorts_scans_with_the_tables(study, con, tmp_path):
    with scans() as counts:
        comi_sql.run(study, tmp_path, cohorts=["B"], top=1)
    assert genes_to_read(con, bimodality_designs, "B", "expressed") in counts


def test_files_that_no_run_wrote_are_not_replaced(study, tmp_path):
    (tmp_path / "survival.parquet").write_text("mine")
    with pytest.raises(comi_sql.ComiError, match="'survival.parquet', which no run wrote"):
        comi_sql.run(study, tmp_path)
    assert files(tmp_path) == {"survival.parquet": b"mine"}


def test_a_second_run_at_once_is_refused(study, tmp_path):
    with (
        portalocker.Lock(tmp_path / ".comi-results"),
        pytest.raises(comi_sql.ComiError, match="Another run"),
    ):
        comi_sql.run(study, tmp_path)


def test_a_run_is_of_the_users_cohorts_and_settings(study, con, tmp_path):
    settings = ["group_by=sex", "target=Male", "adjust_for=age", "horizon=60"]
    options = [word for setting in settings for word in ("--set", setting)]
    cohorts = "--cohort", "B", "--cohort", "NO_SURVIVAL"
    done = cli("run", study, "--out", tmp_path, "--top", 1, *cohorts, *options)
    assert done.returncode == 0, done.stderr
    with duckdb.connect(tmp_path / "results.duckdb") as results:
        for name in ("patients", "samples", "genes", "expression", "comi_scores"):
            assert column(results, f"SELECT DISTINCT cohort FROM {name} ORDER BY 1") == list(
                cohorts[1::2]
            )
        for name, arguments in (
            ("cox_scan", "horizon := 60"),
            ("differential_expression", "group_by := 'sex', target := 'Male'"),
        ):
            tested = "SELECT gene, p_value FROM {} WHERE cohort = 'B' AND p_value IS NOT NULL"
            live = rows(con, tested.format(f"{name}('B', adjust_for := ['age'], {arguments})"))
            # Another process may compile a sum in another order.
            assert dict(rows(results, tested.format(name))) == pytest.approx(dict(live), rel=1e-12)
        assert value(results, "SELECT max(months) FROM kaplan_meier") == 60
        facts = rows(results, "FROM provenance")
    assert ("parameter", "cox_scan", "horizon", "60") in facts
    assert any(row[:3] == ("not_analysed", "cox_scan", "NO_SURVIVAL") for row in facts)
    assert "between sex Male and sex Female" in (tmp_path / "report.html").read_text("utf-8")


def test_one_genes_page_never_replaces_anothers(lab):
    lab.load("gene a b c\n CD4 10 20 30\n CD4+ 30 20 10\n CD4. 15 25 35", "ER-")
    pages = [comi_sql.gene_report(lab.study, name, lab.folder / "out") for name in ("CD4", "CD4+")]
    assert [page.name for page in pages] == ["CD4.html", "CD4_pos.html"]
    assert file_name("ER+", "ER-", "HLA-A") == "ER_pos-ER_neg-HLA_A"
    with pytest.raises(comi_sql.ComiError, match="CD4.html is the page of 'CD4'"):
        comi_sql.gene_report(lab.study, "CD4.", lab.folder / "out")
